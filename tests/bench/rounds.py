"""Contenders take turns, so that a drift in the machine's speed hits all alike."""

import http.client
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import processes

from bench.generators import Burst, wrk
from bench.stage import Server

RATE, CPU, PSS, LATENCY = "requests a second", "front CPU a request, µs", "total PSS, MB", "bystander's latency, ms"
BYSTANDER_PAUSE_S = 0.02
# For PHP to finish the requests that were running when the last turn ended.
SETTLE_S = 0.3

Figures = dict[str, float]


@dataclass
class Contender:
    server: Server
    path: str
    connections: int = 16
    generator: Callable[[str, int, int], Burst] = wrk
    tls: bool = False
    refuses: bool = False  # nearly every reply should be a refusal

    def measure(self, seconds: int) -> Figures:
        origin = f"https://127.0.0.1:{self.server.tls_port}" if self.tls else f"http://127.0.0.1:{self.server.port}"
        cpu_before_s = processes.cpu_seconds(self.server.front_pid)
        burst = self.generator(origin + self.path, self.connections, seconds)
        cpu_s = processes.cpu_seconds(self.server.front_pid) - cpu_before_s
        as_meant = burst.not_ok > 0.8 * burst.replies if self.refuses else not burst.not_ok
        if burst.lost or not burst.replies or not as_meant:
            raise SystemExit(f"the replies from {origin}{self.path} are not what this row measures: {burst}")
        pss_mb = self.server.pss_bytes() / 2**20
        return {RATE: burst.replies / burst.seconds, CPU: 1e6 * cpu_s / burst.replies, PSS: pss_mb}


@dataclass
class WithBystander(Contender):
    """Beside the load, if there is any, a client at another address asks for a page now and then."""

    def measure(self, seconds: int) -> Figures:
        ending = threading.Event()
        with ThreadPoolExecutor() as pool:
            latency_ms = pool.submit(self._visit_until, ending)
            try:
                figures = super().measure(seconds) if self.connections else {}
                time.sleep(0 if self.connections else seconds)
            finally:
                ending.set()
            return figures | {LATENCY: latency_ms.result()}

    def _visit_until(self, ending: threading.Event) -> float:
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, source_address=("127.0.0.2", 0))
        times_ms = []
        while not ending.wait(BYSTANDER_PAUSE_S):
            began = time.perf_counter()
            connection.request("GET", self.path)
            with connection.getresponse() as reply:
                reply.read()
                if reply.status != 200:
                    raise SystemExit(f"the bystander was answered {reply.status}")
            times_ms.append(1000 * (time.perf_counter() - began))
        connection.close()
        return statistics.median(times_ms)


def take_turns(contenders: Mapping[str, Contender], rounds: int, seconds: int) -> dict[str, Figures]:
    """Each contender's medians. A first round, which warms it up, does not count."""
    names = list(contenders)
    runs: dict[str, list[Figures]] = {name: [] for name in names}
    for number in range(1 + rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(SETTLE_S)
            runs[name].append(contenders[name].measure(seconds))
    return {
        name: {figure: statistics.median(run[figure] for run in counted) for figure in warm_up}
        for name, (warm_up, *counted) in runs.items()
    }
