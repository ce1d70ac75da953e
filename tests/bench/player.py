"""Open-loop load: each request is sent at its time, however many are still unanswered."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.scenario import Arrival

SAMPLE_S = 0.05


@dataclass
class Result:
    kind: str
    verdict: str  # served, refused, late or broken
    reason: str  # the gate's, if it gave one
    sent_s: float
    ended_s: float


@dataclass
class Recording:
    results: list[Result] = field(default_factory=list)
    memory: list[tuple[float, int]] = field(default_factory=list)  # seconds and bytes

    def count(self, kind: str | None = None, verdict: str | None = None) -> int:
        return sum(kind in (None, result.kind) and verdict in (None, result.verdict) for result in self.results)


def _judge(reply: bytes) -> tuple[str, str]:
    reason = re.search(rb"\r\nPhpgate-Reason: *(\w+)", reply, re.IGNORECASE)
    if reply.startswith(b"HTTP/1.1 200") and b"done " in reply:
        return "served", ""
    return "refused" if reply.startswith(b"HTTP/1.1 503") else "broken", reason[1].decode() if reason else ""


async def _exchange(port: int, request: bytes) -> bytes:
    incoming, outgoing = await asyncio.open_connection("127.0.0.1", port)
    try:
        outgoing.write(request)
        return await incoming.read()
    finally:
        outgoing.close()


async def _play(port: int, arrivals: list[Arrival], used_bytes: Callable[[], int]) -> Recording:
    recording = Recording()
    zero = time.monotonic()

    def now_s() -> float:
        return time.monotonic() - zero

    async def visit(arrival: Arrival) -> None:
        sent_s = now_s()
        try:
            verdict = _judge(await asyncio.wait_for(_exchange(port, arrival.request), arrival.stream.patience_s))
        except OSError as error:
            verdict = "late" if isinstance(error, TimeoutError) else "broken", ""
        recording.results.append(Result(arrival.stream.kind, *verdict, sent_s, now_s()))

    async def watch_memory() -> None:
        while True:
            recording.memory.append((now_s(), used_bytes()))
            await asyncio.sleep(SAMPLE_S)

    watcher = asyncio.create_task(watch_memory())
    async with asyncio.TaskGroup() as visits:
        for arrival in arrivals:
            await asyncio.sleep(arrival.at_s - now_s())
            visits.create_task(visit(arrival))
    watcher.cancel()
    return recording


def play(port: int, arrivals: list[Arrival], used_bytes: Callable[[], int]) -> Recording:
    return asyncio.run(_play(port, arrivals, used_bytes))
