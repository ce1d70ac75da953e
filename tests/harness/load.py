"""Background load, to show that something else disturbs no request."""

import threading
from collections.abc import Callable
from typing import Self

from harness.client import Connection
from harness.waiting import wait_until


class Load:
    """Within a `with`, clients repeat a request on kept connections. Leaving it fails unless every reply was 200."""

    def __init__(self, port: int, request: Callable[[], bytes], clients: int = 4) -> None:
        self._port, self._request = port, request
        self._counts = [0] * clients
        self._failures: list[object] = []
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(index,)) for index in range(clients)]

    @property
    def served(self) -> int:
        return sum(self._counts)

    def wait_for_more(self, count: int = 1) -> None:
        goal = self.served + count
        wait_until(lambda: self.served >= goal or self._failures, f"{count} more replies")

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures, f"after {self.served} good replies: {self._failures}"

    def _run(self, index: int) -> None:
        try:
            with Connection(self._port) as connection:
                while not self._ending.is_set():
                    reply = connection.send(self._request()).reply()
                    if reply.status != 200:
                        self._failures.append(reply)
                        return
                    self._counts[index] += 1
        except OSError as error:
            self._failures.append(error)
