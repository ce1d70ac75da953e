"""The gate's own heap stays bounded. These are small forms of tests/bench/bounds and soak, counted in exact bytes."""

import contextlib
import random
import string

from harness import printed, request_bytes, wait_until

KIB = 1024


def heap_at_rest(gate, heap):
    assert gate.get().status == 200
    gate.wait_until_nothing_is_left()
    return heap.live_bytes


def test_an_idle_connection_keeps_nothing_of_its_last_request(gate, heap):
    before = heap_at_rest(gate.start("log.access=off"), heap)
    for _ in range(300):
        assert gate.connect().get("/hello.php", headers={"Cookie": "v" * 20_000}).status == 200
    assert heap.live_bytes - before < 300 * 2 * KIB + 256 * KIB


def test_large_transfers_stay_out_of_the_heap(gate, heap):
    before = heap_at_rest(gate.start("log.access=off"), heap)
    heap.limit_bytes = before + 1024 * KIB
    download = gate.begin(steps="print 32768")
    gate.wait_for("gate.spool_bytes", lambda size: size > 16384 * KIB)
    assert gate.request("PUT", "/env.php", body=bytes(6_000_000)).json()["body_bytes"] == 6_000_000
    assert download.reply().body == printed(32768)
    assert heap.refusals == 0


def test_unique_urls_stop_adding_to_the_heap(gate, heap):
    chance = random.Random(1)

    def visit(count):
        with gate.connect() as client:
            for _ in range(count // 100):
                words = ("".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(100))
                client.send(b"".join(request_bytes("GET", f"/hello.php/{word}?{word}={word}") for word in words))
                assert all(client.reply().status == 200 for _ in range(100))

    gate.start("log.access=off", "php.max_workers=1")
    visit(3000)
    before = heap_at_rest(gate, heap)
    visit(3000)
    assert heap_at_rest(gate, heap) - before < 64 * KIB


def test_a_crowd_of_unfinished_heads_is_thinned_out(gate, heap):
    before = heap_at_rest(gate.start("log.access=off", "server.max_header=1M"), heap)
    for _ in range(100):
        with contextlib.suppress(ConnectionError):
            gate.connect().send(b"GET / HTTP/1.1\r\nName: " + b"v" * 900_000)
    gate.wait_for_log("hold too much memory")
    assert gate.get("/hello.php").status == 200
    wait_until(lambda: heap.live_bytes - before < 34 * 1024 * KIB, "the heap to be back within its bound")


def test_reloads_and_recycles_leave_nothing_in_the_heap(gate, heap):
    def churn(times):
        for _ in range(times):
            assert gate.control("reload").returncode == gate.control("recycle").returncode == 0
            assert gate.get().status == 200

    gate.start("log.access=off", "php.max_workers=1", config="")
    churn(2)
    before = heap_at_rest(gate, heap)
    churn(8)
    wait_until(lambda: heap.live_bytes - before < 8 * KIB, "the heap to be back where it was")
