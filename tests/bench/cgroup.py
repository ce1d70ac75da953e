"""A memory cap: a cgroup, v1 or v2, that is made below our own and removed afterwards."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import processes, wait_until

MOUNT = Path("/sys/fs/cgroup")
ADVICE = "run as root, and on cgroup v2 in a cgroup of its own: systemd-run --scope -p Delegate=yes COMMAND"


@dataclass
class FileNames:
    limit: str
    swap: str
    usage: str
    events: str


V1 = FileNames("memory.limit_in_bytes", "memory.swappiness", "memory.usage_in_bytes", "memory.oom_control")
V2 = FileNames("memory.max", "memory.swap.max", "memory.current", "memory.events")


@dataclass
class Cap:
    folder: Path
    names: FileNames

    def inside(self, command: Sequence[str]) -> list[str]:
        """The command, changed so that it runs under the cap."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.folder / "cgroup.procs"), *command]

    def used_bytes(self) -> int:
        return int((self.folder / self.names.usage).read_text())

    def oom_kills(self) -> int:
        counters = dict(line.split() for line in (self.folder / self.names.events).read_text().splitlines())
        return int(counters["oom_kill"])

    def remove(self) -> None:
        def is_emptied() -> bool:
            members = (self.folder / "cgroup.procs").read_text().split()
            for pid in members:
                processes.kill(int(pid))
            return not members

        wait_until(is_emptied, "the cgroup to empty")
        self.folder.rmdir()


def _own_cgroup() -> tuple[Path, FileNames]:
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controller: path.lstrip("/") for _, controllers, path in entries for controller in controllers.split(",")}
    return (MOUNT / "memory" / paths["memory"], V1) if "memory" in paths else (MOUNT / paths[""], V2)


def _delegate_memory(own: Path, undo: contextlib.ExitStack) -> None:
    """A v2 cgroup hands a controller to its children only while it has no process itself, so we step down."""
    control = own / "cgroup.subtree_control"
    if "memory" in control.read_text().split():
        return
    seat = own / f"bench-{os.getpid()}"
    seat.mkdir()
    undo.callback(seat.rmdir)
    (seat / "cgroup.procs").write_text(str(os.getpid()))
    undo.callback((own / "cgroup.procs").write_text, str(os.getpid()))
    control.write_text("+memory")
    undo.callback(control.write_text, "-memory")


@contextlib.contextmanager
def memory_cap(megabytes: int) -> Iterator[Cap]:
    own, names = _own_cgroup()
    cap = Cap(own / f"capped-{os.getpid()}", names)
    with contextlib.ExitStack() as undo:
        try:
            if names is V2:
                _delegate_memory(own, undo)
            cap.folder.mkdir()
            undo.callback(cap.remove)
            (cap.folder / names.limit).write_text(str(megabytes << 20))
            if (cap.folder / names.swap).exists():
                (cap.folder / names.swap).write_text("0")
        except OSError as error:
            raise SystemExit(f"cannot make a memory cap below {own}: {error.strerror}; {ADVICE}") from None
        yield cap
