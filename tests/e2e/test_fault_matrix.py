"""Everything that can happen, in every state of a request. Nothing is left afterwards, and nothing has run twice."""

import contextlib

import pytest
from harness import descriptors, is_listening, is_running, printed, processes, request_bytes, wait_until

BODY = bytes(400_000)  # large enough for a spool file
REPLY_KIB = 16 * 1024

# The setting that times each state, and what the client gets when that time is up.
TIMERS = {
    "head": ("server.header_timeout", 408),
    "body": ("server.transfer_timeout", 408),
    "queued": ("limiter.max_wait", 503),
    "running": ("php.request_timeout", 504),
    "replying": ("php.request_timeout", "cut"),
    "spooled": ("server.transfer_timeout", "cut"),
    "idle": ("server.idle_timeout", "cut"),
}


class Visit:
    """A POST that has been brought to one state, and can be taken on from there."""

    def __init__(self, gate, state):
        steps = {"running": "hold", "replying": "say part; hold", "spooled": f"print {REPLY_KIB}"}.get(state, "")
        request = request_bytes("POST", body=BODY, steps=f"mark ran; {steps}")
        cut = {"head": 20, "body": len(request) - 1, "idle": 0}.get(state, len(request))
        self.unsent = request[cut:]
        self.script = gate.hold() if state == "queued" else None
        self.client = gate.connect().send(request[:cut])
        self.head = None
        if state == "idle":
            assert self.client.get("/hello.php").status == 200
        elif state == "body":
            gate.wait_for("gate.spool_bytes", lambda size: size > 0)
        elif state == "queued":
            gate.wait_for("requests", lambda counts: counts["queued"] or counts["refused"])
        elif "hold" in steps:
            self.script = gate.next_held()
        if state in ("replying", "spooled"):
            self.head = self.client.head()
        if state == "spooled":
            gate.wait_for("requests.running", 0)

    def go_on(self):
        with contextlib.suppress(ConnectionError):
            self.client.send(self.unsent)
        self.release()

    def release(self):
        if self.script:
            self.script.release()

    def outcome(self):
        try:
            reply = self.client.body(self.head) if self.head else self.client.reply()
        except ConnectionError:
            return "cut"
        assert len(reply.body) < 1024 or reply.status != 200 or reply.body == printed(REPLY_KIB)
        return reply.status

    def close(self):
        self.release()
        self.client.close()
        if hasattr(self.script, "client"):
            self.script.client.close()


@pytest.fixture(params=TIMERS)
def state(request):
    return request.param


@contextlib.contextmanager
def visiting(gate, state, *settings):
    """Checks at the end that the gate is as it was before."""
    gate.start("php.max_workers=1", "server.min_rate=off", *settings, config="[limiter]\nmax_wait = 40s\n")
    assert gate.get().status == 200
    gate.wait_until_nothing_is_left()
    before = min(len(descriptors(gate.pid)) for _ in range(20))
    with contextlib.closing(Visit(gate, state)) as visit:
        yield visit
    if gate.process.poll() is None and is_listening(gate.port):
        assert gate.get().status == 200
        gate.wait_until_nothing_is_left()
        wait_until(lambda: len(descriptors(gate.pid)) <= before, "descriptors to be closed")
    assert gate.marks() in ([], ["ran"])


@pytest.mark.parametrize("how", ["close", "reset"])
def test_the_client_leaves(gate, state, how):
    with visiting(gate, state) as visit:
        getattr(visit.client, how)()
    assert gate.marks() == ([] if visit.unsent else ["ran"])


def test_the_worker_dies(gate, state):
    with visiting(gate, state) as visit:
        (pid,) = gate.worker_pids()
        processes.kill(pid)
        wait_until(lambda: not is_running(pid), "the worker to die")
        visit.go_on()
        assert visit.outcome() == {"running": 502, "replying": "cut"}.get(state, 200)
    assert gate.marks() == ["ran"]


def test_the_time_is_up(gate, state):
    setting, expected = TIMERS[state]
    with visiting(gate, state, f"{setting}=1500ms") as visit:
        if state == "spooled":
            gate.wait_for("gate.connections", 1)
        assert visit.outcome() == expected
    assert gate.marks() == (["ran"] if state in ("running", "replying", "spooled") else [])


def test_the_settings_are_reloaded(gate, state):
    with visiting(gate, state) as visit:
        assert gate.reload("[limiter]\nmax_wait = 39s\n[php]\nenv.NEW_WORKERS = yes\n").returncode == 0
        visit.go_on()
        assert visit.outcome() == 200
    assert gate.marks() == ["ran"]


def test_the_gate_is_told_to_stop(gate, state):
    with visiting(gate, state) as visit:
        gate.ask_to_stop()
        wait_until(lambda: not is_listening(gate.port), "the port to close")
        visit.go_on()
        outcome = visit.outcome()
        assert outcome in ((200, "cut") if state in ("head", "idle") else (200,))
    gate.wait_for_exit()
    assert gate.marks() == (["ran"] if outcome == 200 else [])
