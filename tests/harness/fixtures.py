"""The pytest fixtures. Whatever they start ends with the test."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.backends import Backend, php_cgi, php_fpm
from harness.certificates import Certificate, make_certificate
from harness.gate import Gate

GATES = pytest.StashKey[list[Gate]]()


@pytest.fixture
def cleanup() -> Iterator[contextlib.ExitStack]:
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_gate(request: pytest.FixtureRequest, cleanup: contextlib.ExitStack) -> Callable[..., Gate]:
    """Makes gates, for a test that needs several, or another command than $PHPGATE."""

    def make(command: Sequence[str] | None = None) -> Gate:
        made = Gate(command)
        cleanup.callback(made.close)
        request.node.stash.setdefault(GATES, []).append(made)
        return made

    return make


@pytest.fixture
def gate(new_gate: Callable[..., Gate]) -> Gate:
    """A gate that has not been started."""
    return new_gate()


@pytest.fixture
def fpm(gate: Gate, cleanup: contextlib.ExitStack) -> Callable[..., Backend]:
    """Starts a PHP-FPM: gate.start(fpm("pm.max_requests = 3", children=2, tcp=False).setting)."""

    def start(*settings: str, **options: Any) -> Backend:
        backend = php_fpm(gate.scratch, *settings, **options)
        cleanup.callback(backend.stop)
        return backend

    return start


@pytest.fixture
def cgi_backend(cleanup: contextlib.ExitStack) -> Backend:
    """php-cgi with four children, on a TCP port."""
    backend = php_cgi()
    cleanup.callback(backend.stop)
    return backend


@pytest.fixture
def certificate(tmp_path: Path) -> Certificate:
    """For localhost and 127.0.0.1."""
    return make_certificate(tmp_path)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Shows the gates' logs beside a failure."""
    report = (yield).get_result()
    if report.failed:
        for made in item.stash.get(GATES, []):
            report.sections.append(("the gate's error log", made.error_log()[-6000:]))
            report.sections.append(("the gate's access log", made.access_log()[-1500:]))
