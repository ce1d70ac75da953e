"""Reloading and stopping while requests are under way."""

import contextlib
import itertools
import signal

import pytest
from harness import Connection, Load, descriptors, free_port, is_listening, processes, request_bytes, wait_until

ROUNDS = 15


def test_a_reload_keeps_workers_estimates_counters_and_connections(gate):
    client = gate.start("php.max_workers=1", config="[php]\nvariable.MODE = old\n").connect()
    pid = client.get("/export", steps="grow 30; wait 25").pid
    routes = gate.status("routes")
    assert gate.reload("[php]\nvariable.MODE = new\n").returncode == 0
    assert (gate.status("routes"), gate.status("requests.admitted")) == (routes, 1)
    seen = client.get("/env.php").json()
    assert (seen["server"]["MODE"], seen["pid"], gate.status("config.generation")) == ("new", pid, 2)


def test_a_bad_file_leaves_the_old_settings_and_says_why(gate):
    gate.start(config="[server]\nmax_body = 1K\n")
    gate.config_path.write_text("[server]\nmax_bodi = 1M\n")
    gate.process.send_signal(signal.SIGHUP)
    gate.wait_for("config.error", lambda error: error and "phpgate.ini:2" in error)
    assert (gate.status("config.generation"), gate.post("/", bytes(2000)).status) == (1, 413)
    assert gate.reload("[server]\nmax_body = 1M\n").returncode == 0
    assert (gate.status("config.error"), gate.post("/", bytes(2000)).status) == (None, 200)


def test_a_reload_clamps_the_token_bucket_and_does_not_refill_it(gate):
    gate.start("limiter.rate=0.01", config="[limiter]\nburst = 100\n")
    gate.reload("[limiter]\nburst = 2\n")
    assert [gate.get().status for _ in range(3)] == [200, 200, 503]
    gate.reload("[limiter]\nburst = 100\n")
    assert gate.get().status == 503


def test_a_higher_ceiling_frees_those_who_wait(gate):
    script = gate.start("limiter.max_wait=40s", config="[php]\nmax_workers = 1\n").hold()
    waiting = gate.begin()
    gate.wait_for("requests.queued", 1)
    gate.reload("[php]\nmax_workers = 4\n")
    assert waiting.reply().status == script.finish().status == 200


def test_listeners_come_and_go_and_a_busy_port_changes_nothing(gate, new_gate):
    def listening_on(*ports):
        return f"[site]\nroot = www\n[server]\nlisten = {', '.join(f'127.0.0.1:{port}' for port in ports)}\n"

    extra, busy = free_port(), new_gate().start().port
    gate.start(config=listening_on(gate.port), flags=False)
    assert gate.reload(listening_on(gate.port, extra, busy)).returncode != 0
    assert not is_listening(extra)
    assert gate.reload(listening_on(gate.port, extra)).returncode == 0
    with Connection(extra) as client:
        client.send(request_bytes(steps="hold"))
        script = gate.next_held()
        assert gate.reload(listening_on(gate.port)).returncode == 0
        assert not is_listening(extra)
        script.release()
        assert client.reply().status == 200


def test_a_port_moves_between_one_address_and_all(gate):
    def answers_on(ip):
        with contextlib.suppress(ConnectionRefusedError), Connection(gate.port, ip) as client:
            return client.get("/hello.php").status == 200
        return False

    narrow, wide = (f"[server]\nlisten = {ip}:{gate.port}\n" for ip in ("127.0.0.1", "*"))
    script = gate.start("site.root=www", config=narrow, flags=False).hold()
    assert "cannot open the log" in gate.reload(wide + "[log]\naccess = absent/log\n").stderr
    assert (answers_on("127.0.0.1"), answers_on("127.0.0.2")) == (True, False)
    for config in wide, narrow:
        assert gate.reload(config).returncode == 0
        assert (answers_on("127.0.0.1"), answers_on("127.0.0.2")) == (True, config == wide)
    assert script.finish().status == 200


def test_a_pool_that_is_removed_finishes_its_requests(gate):
    script = gate.start("limiter.max_wait=40s", config="[site]\nphp = old\n[php old]\nmax_workers = 1\n").hold()
    waiting = gate.begin()
    gate.wait_for("requests.queued", 1)
    assert gate.reload("").returncode == 0
    assert gate.get().status == script.finish().status == waiting.reply().status == 200
    wait_until(lambda: not processes.is_running(script.pid), "the old pool to end")


def test_a_reload_moves_from_own_workers_to_a_backend_and_back(gate, fpm):
    backend = fpm()
    with gate.start("limiter.max_wait=30s", config="").load() as load:
        for config, is_fpm in (f"[php]\nbackend = {backend.address}\n", True), ("", False):
            assert gate.reload(config).returncode == 0
            load.wait_for_more(20)
            assert (processes.parent_of(gate.get().pid) == backend.process.pid) == is_fpm


@pytest.mark.parametrize("command", ["reload", "recycle"])
def test_under_load_no_request_fails_or_runs_twice(gate, command):
    gate.start("php.max_workers=2", "limiter.max_wait=30s", config="")
    assert gate.get().status == 200
    gate.wait_for("workers", lambda workers: [worker["state"] for worker in workers] == ["idle"] * 2)
    descriptors_before, processes_before = len(descriptors(gate.pid)), len(gate.lineage.members())
    numbers = itertools.count()
    with Load(gate.port, lambda: request_bytes("POST", body=b"x", steps=f"mark {next(numbers)}; wait 5")) as load:
        for _ in range(ROUNDS):
            assert gate.control(command).returncode == 0
            load.wait_for_more(4)
    assert sorted(map(int, gate.marks())) == list(range(load.served))
    gate.wait_until_nothing_is_left()
    wait_until(lambda: len(descriptors(gate.pid)) <= descriptors_before, "descriptors to be closed")
    wait_until(lambda: len(gate.lineage.members()) <= processes_before, "old processes to end")


def test_a_stopping_gate_takes_no_more_and_finishes_what_it_has(gate):
    script = gate.start().hold()
    gate.ask_to_stop()
    wait_until(lambda: not is_listening(gate.port), "the port to close")
    reply = script.finish()
    assert (reply.status, reply.headers["Connection"]) == (200, "close")
    script.client.close()
    gate.wait_for_exit()


def test_a_stopping_gate_waits_no_longer_than_its_timeout(gate):
    script = gate.start("server.stop_timeout=200ms").hold()
    gate.stop()
    assert not script.client.rest().startswith(b"HTTP/1.1 200")
