"""WebSockets through path.proxy. The apps suite has a real server and a real browser."""

import random
import select
import threading

from harness import Connection, free_port, make_certificate, request_bytes
from harness.upstream import HANDSHAKE, SWITCHING

GOING_AWAY = (1001).to_bytes(2, "big")


def shake_hands(client, upstream, **headers):
    client.send(request_bytes("GET", "/api", HANDSHAKE | headers))
    call = upstream.take().send(SWITCHING)
    assert client.head().status == 101
    return client, call


def test_it_carries_both_ways_holds_no_place_and_outlives_its_rule(gate, upstream):
    gate.start("site.gzip=on", "site.page_cache=1m", config=upstream.rule())
    client = gate.connect().send(request_bytes("GET", "/api", HANDSHAKE) + b"early")
    call = upstream.take().send(SWITCHING + b"hello")
    head = client.head()
    for headers in call.headers, head.headers:
        assert (headers.get_all("Connection"), headers.get_all("Upgrade")) == (["Upgrade"], ["websocket"])
    assert (head.status, head.headers["Transfer-Encoding"], head.headers["Content-Length"]) == (101, None, None)
    assert (client.reader.read(5), call.reader.read(5)) == (b"hello", b"early")
    gate.wait_for_log('" 101 ', access=True)
    assert gate.status("requests.running") == 0
    assert gate.reload("").returncode == 0
    client.send(b"last").close()
    assert call.reader.read() == b"last"


def test_a_refused_handshake_leaves_plain_http(gate, upstream):
    client = gate.start(config=upstream.rule() + "[path /api/no]\ndeny = on\n").connect()
    client.send(request_bytes("GET", "/api", HANDSHAKE) + request_bytes("GET", "/api/no"))
    call = upstream.take().send()
    assert [client.reply().status, client.reply().status, call.reader.read()] == [200, 403, b""]


def test_a_demand_to_upgrade_names_only_what_the_gate_passes_on(gate, upstream):
    client = gate.start(config=upstream.rule()).connect()
    for status, offer, expected in (426, "websocket", "websocket"), (426, "h2c", None), (200, "websocket", None):
        client.send(request_bytes("GET", "/api"))
        head = f"HTTP/1.1 {status} X\r\nConnection: Upgrade, close\r\nUpgrade: {offer}\r\nContent-Length: 0\r\n\r\n"
        upstream.take().send(head.encode())
        reply = client.reply()
        assert (reply.status, reply.headers["Upgrade"]) == (status, expected)
        assert reply.headers["Connection"] == (expected and "Upgrade")


def fill(sender):
    """Writes until nothing more is taken, and returns what was."""
    sent, dice = [], random.Random(1)
    while select.select([], [sender], [], 0.3)[1]:
        block = dice.randbytes(16384)
        sent.append(block[: sender.send(block)])
        assert len(sent) < 4096, "the gate takes bytes without a limit"
    return b"".join(sent)


def test_a_side_that_does_not_read_holds_the_other_back(gate, upstream):
    client, call = shake_hands(gate.start(config=upstream.rule()).connect(), upstream)
    up, down = fill(client.socket), fill(call.socket)
    assert call.reader.read(len(up)) == up
    call.close()
    assert client.rest() == down


def test_over_tls(gate, upstream):
    port, certificate = free_port(), make_certificate(gate.scratch)
    settings = f"site.certificate={certificate.path}", f"site.key={certificate.key}"
    gate.start(f"server.listen_tls=127.0.0.1:{port}", *settings, config=upstream.rule())
    client, call = shake_hands(Connection(port, tls=certificate.client_context()), upstream)
    assert call.headers["X-Forwarded-Proto"] == "https"
    data = random.Random(1).randbytes(3_000_000)
    for sender, receiver in (client, call), (call, client):
        writer = threading.Thread(target=sender.send, args=[data])
        writer.start()
        assert receiver.reader.read(len(data)) == data
        writer.join()


def test_one_client_has_a_limit_and_all_leave_room_for_pages(gate, upstream):
    limits = "server.max_client_websockets=2", "server.max_connections=4", "server.trusted_proxies=127.0.0.1"
    gate.start(*limits, config=upstream.rule())

    def from_host(number):
        return {"X-Forwarded-For": f"192.0.2.{number}"}

    opened = [shake_hands(gate.connect(), upstream, **from_host(1)) for _ in range(2)]
    assert gate.get("/api", headers=HANDSHAKE | from_host(1)).reason == "client_websockets"
    opened.append(shake_hands(gate.connect(), upstream, **from_host(2)))
    assert gate.get("/api", headers=HANDSHAKE | from_host(3)).reason == "websockets_full"
    assert gate.get("/hello.php").status == 200
    opened[0][0].reset()
    gate.wait_for("gate.websockets", 2)
    assert opened[0][1].reader.read() == b""
    shake_hands(gate.connect(), upstream, **from_host(1))


def test_a_stop_closes_each_side_after_its_frame(gate, upstream):
    gate.start(config=upstream.rule())
    (client, call), (stuck, stuck_call) = (shake_hands(gate.connect(), upstream) for _ in range(2))
    frame = b"\x82\x7e\x01\x00" + bytes(256)
    for sender, receiver in (call, client), (stuck_call, stuck):
        sender.send(frame + frame[:3])
        assert receiver.reader.read(len(frame) + 3) == frame + frame[:3]
    gate.ask_to_stop()
    assert call.reader.read(8) == b"\x88\x82" + bytes(4) + GOING_AWAY
    call.send(frame[3:] + frame).close()
    assert client.rest() == frame[3:] + b"\x88\x02" + GOING_AWAY
    assert stuck.rest() == b""
    gate.wait_for_exit()
    assert "stop_timeout" not in gate.error_log()
