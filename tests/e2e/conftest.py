"""Fixtures that put faults into the gate. The general ones are in harness/fixtures.py."""

import ctypes
import mmap

import pytest
from harness import PROJECT
from harness.fake_backend import FakeBackend


class Heap(ctypes.Structure):
    """The account that tools/posix/preload_heap.c keeps."""

    _fields_ = [(name, ctypes.c_int64) for name in ("allocations", "refusals", "live_bytes", "limit_bytes")]


def built(name):
    assert (PROJECT / name).exists(), f"{PROJECT / name} is missing; run scripts/build, and scripts/build sanitize"
    return str(PROJECT / name)


@pytest.fixture
def release_gate(gate):
    """The gate without sanitizers, which have their own allocator and system calls."""
    gate.command = [built("build/phpgate")]
    return gate


@pytest.fixture
def heap(release_gate):
    account = release_gate.scratch / "heap"
    account.write_bytes(bytes(ctypes.sizeof(Heap)))
    release_gate.environment |= {"LD_PRELOAD": built("build-sanitize/tests/preload_heap.so"), "TEST_HEAP": str(account)}
    with open(account, "r+b") as file:
        return Heap.from_buffer(mmap.mmap(file.fileno(), 0))


@pytest.fixture
def faults(release_gate):
    """The folder whose files switch on the faults of tools/posix/preload_faults.c."""
    folder = release_gate.scratch
    release_gate.environment |= {
        "LD_PRELOAD": built("build-sanitize/tests/preload_faults.so"),
        "TEST_FAULTS": str(folder),
    }
    return folder


@pytest.fixture
def fake():
    with FakeBackend() as backend:
        yield backend
