"""A storm's description, as in scenarios/*.toml, and the requests that a seed makes of it."""

import random
import string
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import request_bytes

FOLDER = Path(__file__).resolve().parent / "scenarios"
PATIENCE_S = {"light": 1.0, "heavy": 5.0}


@dataclass
class Stream:
    """Requests of one kind that arrive at random, as a Poisson process."""

    kind: str  # light or heavy
    target: str  # {id} and {slug} are filled in at random, here and in the body
    memory_mb: float
    duration_ms: float
    per_second: float
    during_s: tuple[float, float]
    body: str | None = None  # makes it a POST
    leak_kb: int = 0
    growth_steps: int = 0  # by default ten, or one below 10 MB
    patience_s: float = 0  # by default PATIENCE_S

    def __post_init__(self) -> None:
        self.patience_s = self.patience_s or PATIENCE_S[self.kind]
        self.growth_steps = self.growth_steps or (10 if self.memory_mb >= 10 else 1)

    def request(self, chance: random.Random) -> bytes:
        def fill(template: str) -> str:
            slug = "-".join("".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 8))) for _ in "ab")
            return template.replace("{slug}", slug).replace("{id}", str(chance.randint(1, 999_999)))

        step = f"grow {self.memory_mb / self.growth_steps:g}; wait {self.duration_ms / self.growth_steps:g};"
        steps = (f"leak {self.leak_kb};" if self.leak_kb else "") + step * self.growth_steps
        if self.body is None:
            return request_bytes("GET", fill(self.target), {"Connection": "close"}, steps=steps)
        headers = {"Connection": "close", "Content-Type": "application/json"}
        return request_bytes("POST", fill(self.target), headers, fill(self.body).encode(), steps)


@dataclass
class Neighbour:
    """Another program under the same cap."""

    memory_mb: int
    start_s: float | None = None  # None: it has grown before the storm begins
    growth_s: float = 0
    stay_s: float = 3600


@dataclass
class Arrival:
    at_s: float
    stream: Stream
    request: bytes


@dataclass
class Scenario:
    name: str
    cap_mb: int
    streams: list[Stream]
    neighbour: Neighbour | None = None
    php_memory_limit_mb: int = 128

    def arrivals(self, seed: int) -> list[Arrival]:
        chance = random.Random(seed)

        def of(stream: Stream) -> Iterator[Arrival]:
            now_s, end_s = stream.during_s
            while True:
                now_s += chance.expovariate(stream.per_second)
                if now_s >= end_s:
                    return
                yield Arrival(now_s, stream, stream.request(chance))

        return sorted((arrival for stream in self.streams for arrival in of(stream)), key=lambda one: one.at_s)


def scenario_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_scenario(name: str) -> Scenario:
    """One of scenario_names, or a file."""
    path = FOLDER / f"{name}.toml" if name in scenario_names() else Path(name)
    if not path.is_file():
        raise SystemExit(f"{name} is neither a file nor one of: {', '.join(scenario_names())}")
    try:
        fields = tomllib.loads(path.read_text())
        streams = [Stream(**stream) for stream in fields.pop("stream")]
        if "neighbour" in fields:
            fields["neighbour"] = Neighbour(**fields["neighbour"])
        return Scenario(path.stem, streams=streams, **fields)
    except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        raise SystemExit(f"{path}: {error!r}; {__file__} lists the fields") from None
