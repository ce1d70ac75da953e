"""HTTP/1.0 and 1.1 as the listener speaks them."""

import hashlib
import json
import random
import socket
import subprocess

import pytest
from harness import BrokenReply, Connection, printed, request_bytes

CHUNKED = {"Transfer-Encoding": "chunked"}
POST = b"POST /env.php HTTP/1.1\r\nHost: a\r\n"


def in_chunks(body, size):
    pieces = (body[at : at + size] for at in range(0, len(body), size))
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"


def test_a_connection_is_kept_until_the_client_says_close(gate):
    client = gate.start().connect()
    for _ in range(3):
        reply = client.get("/hello.php")
        assert (reply.status, reply.body) == (200, b"hello\n")
    assert reply.headers["Date"].endswith(" GMT")
    assert client.get("/hello.php", headers={"Connection": "close"}).headers["Connection"] == "close"
    assert client.rest() == b""


def test_http_1_0_is_kept_only_on_request_and_never_chunked(gate):
    client = gate.start().connect()
    kept = client.send(b"GET /hello.php HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").reply()
    assert (kept.headers["Connection"].lower(), kept.body) == ("keep-alive", b"hello\n")
    streamed = client.send(b"GET / HTTP/1.0\r\nX-Steps: print 2048\r\n\r\n").reply()
    assert streamed.headers["Transfer-Encoding"] is None
    assert streamed.body == printed(2048)
    assert client.rest() == b""


def test_pipelined_requests_are_answered_in_order(gate):
    gate.write("file.txt", "static")
    gate.start()
    requests = [
        request_bytes(steps="wait 50; say slow"),
        request_bytes("GET", "/file.txt"),
        request_bytes("POST", body=b"x" * 100_000, steps="say posted"),
        request_bytes("POST", headers=CHUNKED, steps="say chunked") + in_chunks(b"abc", 2),
        *(request_bytes(steps=f"say {number}") for number in range(200)),
    ]
    client = gate.connect().send(b"".join(requests))
    assert [client.reply().text for _ in requests] == ["slow", "static", "posted", "chunked", *map(str, range(200))]


def test_replies_that_may_have_no_body_send_none(gate):
    client = gate.start().connect()
    assert client.request("HEAD", "/", steps="print 300").status == 200
    for status in (204, 304):
        reply = client.get("/", steps=f"header Status: {status}; say unwanted")
        assert (reply.status, reply.headers["Transfer-Encoding"]) == (status, None)
    assert client.request("HEAD", "/missing.php").status in (200, 404)
    assert client.get("/hello.php").body == b"hello\n"


def test_every_method_reaches_php(gate):
    client = gate.start().connect()
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "MKCOL", "REPORT", "LOCK", "PURGE"):
        seen = client.request(method, "/env.php", body=b"12345").json()
        assert (seen["server"]["REQUEST_METHOD"], seen["body_bytes"]) == (method, 5)


def test_a_target_may_hold_bytes_beyond_ascii(gate):
    gate.write("中文/index.html", "found")
    client = gate.start().connect()
    assert client.get("/中文/").text == "found"
    assert client.get("/中文?é").headers["Location"] == "/%E4%B8%AD%E6%96%87/?%C3%A9"
    seen = client.get("/env.php/é?q=ü").json()
    assert (seen["server"]["REQUEST_URI"], seen["server"]["PATH_INFO"]) == ("/env.php/é?q=ü", "/é")
    assert seen["get"] == {"q": "ü"}
    assert client.send(b"GET /hello.php?latin=\xe9 HTTP/1.1\r\nHost: a\r\n\r\n").reply().text == "hello\n"
    gate.wait_for_log(r"GET /hello\.php\?latin=\\xE9 ", access=True)


@pytest.mark.parametrize("chunked", [False, True])
def test_bodies_arrive_whole_at_every_buffer_boundary(gate, chunked):
    client = gate.start().connect()
    edges = [kibibytes * 1024 + offset for kibibytes in (16, 32, 60, 64, 120, 128, 256) for offset in (-1, 0, 1)]
    for size in (0, 1, *edges, 5_000_000):
        body = random.Random(size).randbytes(size)
        if chunked:
            client.send(request_bytes("PUT", "/env.php", CHUNKED) + in_chunks(body, 7001))
        else:
            client.send(request_bytes("PUT", "/env.php", body=body))
        seen = client.reply().json()
        assert (seen["body_md5"], seen["server"]["CONTENT_LENGTH"]) == (hashlib.md5(body).hexdigest(), str(size))
        assert "HTTP_TRANSFER_ENCODING" not in seen["server"]


def test_a_request_may_arrive_a_byte_at_a_time(gate):
    client = gate.start().connect()
    for byte in (
        POST + b"X-Long:  a b \r\nTransfer-Encoding: chunked\r\n\r\n3;ext=1\r\nabc\r\n0\r\nX-Trailer: t\r\n\r\n"
    ):
        client.send(bytes([byte]))
        gate.status()  # gives the gate a turn, so that it reads this byte alone
    seen = client.reply().json()
    assert (seen["body_bytes"], seen["server"]["HTTP_X_LONG"]) == (3, "a b")
    assert "HTTP_X_TRAILER" not in seen["server"]


def test_continue_is_sent_only_for_a_body_that_is_wanted(gate):
    gate.start("server.max_body=1K")
    wanted = gate.begin("/env.php", "POST", headers={"Expect": "100-Continue", "Content-Length": "3"})
    assert wanted.reply().status == 100
    assert wanted.send(b"abc").reply().json()["body_bytes"] == 3
    assert gate.begin("/", "POST", headers={"Expect": "100-continue", "Content-Length": "2000"}).reply().status == 413
    assert gate.post("/", b"abc", headers={"Expect": "miracles"}).status == 417
    assert gate.post("/", b"abc", headers={"Expect": ""}).status == 200


def test_curl_uploads_a_file(gate):
    content = random.Random(1).randbytes(1_500_000)
    upload = gate.write("upload.bin", content)
    gate.start()
    command = ["curl", "-sSf", "--noproxy", "*", "-F", "note=hi", "-F", f"file=@{upload}", gate.url("/env.php")]
    seen = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert (seen["post"], seen["files"]["file"]["md5"]) == ({"note": "hi"}, hashlib.md5(content).hexdigest())


def test_a_client_that_has_finished_sending_still_gets_its_replies(gate):
    client = gate.start().connect().send(2 * request_bytes(steps="wait 30; say whole"))
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.reply().text, client.reply().text, client.rest()] == ["whole", "whole", b""]


def test_ipv6_beside_ipv4(gate):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    gate.start(f"server.listen=127.0.0.1:{gate.port}, [::1]:{gate.port}", "site.root=www", flags=False)
    with Connection(gate.port, "::1") as client:
        assert client.get("/env.php").json()["server"]["REMOTE_ADDR"] == "::1"


MALFORMED = {
    "no Host": (b"GET / HTTP/1.1\r\n\r\n", 400),
    "two Hosts": (b"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", 400),
    "a Host with a path": (b"GET / HTTP/1.1\r\nHost: a/b c\r\n\r\n", 400),
    "a space before the colon": (b"GET / HTTP/1.1\r\nHost: a\r\nName : b\r\n\r\n", 400),
    "a folded line": (b"GET / HTTP/1.1\r\nHost: a\r\nName: b\r\n c\r\n\r\n", 400),
    "a bare line feed": (b"GET / HTTP/1.1\r\nHost: a\nName: b\r\n\r\n", 400),
    "a bare carriage return": (b"GET / HTTP/1.1\r\nHost: a\r\nName: b\rc\r\n\r\n", 400),
    "a NUL in a value": (b"GET / HTTP/1.1\r\nHost: a\r\nName: b\0c\r\n\r\n", 400),
    "a space in the target": (b"GET /a b HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "a tab in the target": (b"GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "a DEL in the target": (b"GET /a\x7fb HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "a target that is no path": (b"GET a.php HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "no target": (b"GET  HTTP/1.1\r\nHost: a\r\n\r\n", 400),
    "a bare line feed after the version": (b"GET / HTTP/1.1\nHost: a\n\n", 400),
    "the start of TLS": (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", 400),
    "two lengths": (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
    "a signed length": (POST + b"Content-Length: +1\r\n\r\na", 400),
    "a length that overflows": (POST + b"Content-Length: 18446744073709551617\r\n\r\na", 400),
    "a length and chunks": (POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "chunks in 1.0": (b"POST /env.php HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "a bad chunk size": (POST + b"Transfer-Encoding: chunked\r\n\r\n0x1\r\na\r\n0\r\n\r\n", 400),
    "a chunk that overruns": (POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n", 400),
    "an empty coding": (POST + b"Transfer-Encoding:\r\n\r\n", 400, 501),
    "another coding": (POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 400, 501),
    "chunked twice": (POST + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n0\r\n\r\n", 400, 501),
    "a tunnel": (b"CONNECT localhost:80 HTTP/1.1\r\nHost: a\r\n\r\n", 400, 405, 501),
    "version 2.0": (b"GET / HTTP/2.0\r\nHost: a\r\n\r\n", 505),
    "version 0.9": (b"GET /\r\n\r\n", 400, 505),
}


def test_a_malformed_request_is_refused_and_nothing_after_it_is_read(gate):
    gate.start()
    for name, (request, *statuses) in MALFORMED.items():
        client = gate.connect().send(request + request_bytes(steps="mark smuggled"))
        assert client.reply().status in statuses, name
        assert client.rest() == b"", name
    assert gate.status("requests.admitted") == 0


def test_the_unread_body_of_a_refused_request_is_no_request(gate):
    gate.write("file.txt")
    client = gate.start().begin("/file.txt", "POST", body=request_bytes(steps="mark smuggled"))
    assert client.reply().status == 405
    client.socket.shutdown(socket.SHUT_WR)
    assert (client.rest(), gate.marks()) == (b"", [])


def test_an_offer_to_upgrade_is_passed_over(gate):
    client = gate.start().connect()
    offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
    assert client.request("POST", "/env.php", headers=offer, body=b"abc").json()["body_bytes"] == 3
    assert client.get("/hello.php").status == 200


def test_output_reaches_the_client_while_the_script_runs(gate):
    script = gate.start().hold(steps="say first")
    assert script.client.head().status == 200
    assert script.client.chunk() == b"first"
    script.release("say second")
    assert [script.client.chunk(), script.client.chunk()] == [b"second", b""]


def test_a_reply_ends_at_its_own_length(gate):
    script = gate.start().hold(steps="header Content-Length: 4; say fourteen")
    assert script.client.reply().text == "four"
    assert script.client.get("/hello.php").text == "hello\n"


@pytest.mark.parametrize("steps", ["header Content-Length: 9; say short; hold", "say part; hold"])
def test_a_reply_that_is_cut_short_does_not_look_whole(gate, steps):
    client = gate.start().begin(steps=steps)
    head = client.head()
    gate.next_held().release("" if "Length" in steps else "crash")
    with pytest.raises((BrokenReply, ConnectionResetError)):
        client.body(head)


def test_a_cut_reply_with_no_framing_ends_in_a_reset(gate):
    client = gate.start().connect().send(b"GET / HTTP/1.0\r\nX-Steps: say part; hold\r\n\r\n")
    head = client.head()
    gate.next_held().release("crash")
    with pytest.raises(ConnectionResetError):
        client.body(head)


def test_replies_that_queued_long_arrive_whole_and_in_order_whoever_leaves(gate):
    """These leave in batches, so there are more of them than one batch holds."""
    gate.write("echo.php", "<?php echo $_SERVER['QUERY_STRING'];")
    gate.start("php.max_workers=1", "limiter.max_wait=60s")
    script = gate.hold()
    clients = [gate.begin(f"/echo.php?{number}", "POST") for number in range(100)]
    for client in clients:
        client.send(request_bytes("GET", "/echo.php?next"))
    gate.wait_for("requests.queued", 100)
    assert script.do("wait 20") and script.finish().status == 200
    for client in clients[::3]:
        client.reset()
    for number, client in enumerate(clients):
        if number % 3:
            assert [client.reply().text for _ in range(2)] == [str(number), "next"]
            client.close()
    script.client.close()
    gate.wait_until_nothing_is_left()
