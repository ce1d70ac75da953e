"""Telling a leak from PHP's own cache, and what follows from a suspicion."""

import random

import pytest


def suspects(gate):
    return {route["route"]: route["leaks"] for route in gate.status("routes") if route["leaks"]}


def leak_until_suspected(gate, steps):
    client = gate.connect()
    for _ in range(300):
        assert client.get("/innocent").status == client.get("/guilty", steps=steps).status == 200
        if gate.status("limiter.leak_suspected"):
            return
    pytest.fail("the leak went unnoticed")


@pytest.mark.parametrize("kind, steps", [("memory", "leak 256"), ("handles", "leak_handles 1")])
def test_a_leak_is_laid_at_the_door_of_its_route(gate, kind, steps):
    leak_until_suspected(gate.start("php.max_workers=1"), steps)
    assert suspects(gate) == {"GET /guilty": [kind]}
    gate.wait_for_log(r"leak.*/guilty|/guilty.*leak")
    assert gate.post().status == 200


def test_what_php_caches_of_its_heap_is_no_leak(gate):
    client = gate.start("php.max_workers=1").connect()
    chance = random.Random(1)
    sizes = [*range(0, 64, 4), *(chance.choice([0, 0, 0, 2, 6, 30, 60]) for _ in range(150)), *[40] * 30]
    for mebibytes in sizes:
        assert client.get("/page", steps=f"grow {mebibytes}").status == 200
    assert not gate.status("limiter.leak_suspected")


def test_writes_are_refused_until_the_suspicion_clears(gate):
    gate.start("php.max_workers=1", "limiter.read_only_on_leak=on", "limiter.leak_hold=2s")
    leak_until_suspected(gate, "leak 256")
    refused = gate.post(steps="mark ran")
    assert (refused.status, refused.reason, gate.marks()) == (503, "read_only", [])
    assert gate.get().status == 200
    gate.wait_for("limiter.leak_suspected", False)
    assert (gate.post().status, suspects(gate)) == (200, {})


def test_a_leak_never_fills_the_budget(gate):
    gate.start("memory.budget=100M", "limiter.max_wait=30s")
    with gate.load("/", steps="leak 1024") as load:
        load.wait_for_more(400)
    assert gate.status("memory.used_bytes") < 100 << 20
