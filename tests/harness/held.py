"""PHP scripts that block until the test lets them go on. The other end is the `hold` step of site/index.php."""

import socket

from harness.client import Connection, Reply
from harness.waiting import DEADLINE_S


class Held:
    """A script that is blocked inside PHP."""

    client: Connection  # set by Gate.hold

    def __init__(self, line: socket.socket) -> None:
        line.settimeout(DEADLINE_S)
        self._line = line
        self._answers = line.makefile("r")
        pid, self.target = self._answers.readline().split()
        self.pid = int(pid)

    def do(self, steps: str) -> bool:
        """Has the script take more steps, and waits for them. False if it ended on the way."""
        try:
            self._line.sendall(steps.encode() + b"\n")
            return self._answers.readline() != ""
        except ConnectionError:
            return False

    def release(self, steps: str = "") -> None:
        """Lets the script take these last steps and end, and does not wait."""
        if steps:
            self._line.sendall(steps.encode() + b"\n")
        self._answers.close()
        self._line.close()

    def finish(self, steps: str = "") -> Reply:
        self.release(steps)
        return self.client.reply()


class Holder:
    """Where scripts report that they are blocked."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self._listener.settimeout(DEADLINE_S)
        self._held: list[Held] = []
        self.port: int = self._listener.getsockname()[1]

    def next(self) -> Held:
        self._held.append(Held(self._listener.accept()[0]))
        return self._held[-1]

    def close(self) -> None:
        """Releases every script, and lets later ones pass."""
        self._listener.close()
        for script in self._held:
            script.release()
