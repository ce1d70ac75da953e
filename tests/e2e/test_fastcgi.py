"""What PHP is told, and what becomes of its replies."""

import base64
import shutil

from harness import printed


def test_cgi_variables(gate):
    client = gate.start().connect()
    headers = {"Host": "example.org:8000", "Content-Type": "application/x-www-form-urlencoded", "X-Two-Words": "é"}
    seen = client.request("POST", "/env.php/a%20b/c?x=1%262&y", headers=headers, body=b"field=value").json()
    expected = {
        "GATEWAY_INTERFACE": "CGI/1.1",
        "SERVER_PROTOCOL": "HTTP/1.1",
        "REQUEST_METHOD": "POST",
        "REQUEST_SCHEME": "http",
        "REQUEST_URI": "/env.php/a%20b/c?x=1%262&y",
        "QUERY_STRING": "x=1%262&y",
        "SCRIPT_NAME": "/env.php",
        "SCRIPT_FILENAME": f"{gate.root}/env.php",
        "PATH_INFO": "/a b/c",
        "PHP_SELF": "/env.php/a b/c",
        "DOCUMENT_ROOT": str(gate.root),
        "CONTENT_TYPE": "application/x-www-form-urlencoded",
        "CONTENT_LENGTH": "11",
        "SERVER_NAME": "example.org",
        "SERVER_ADDR": "127.0.0.1",
        "REMOTE_ADDR": "127.0.0.1",
        "REMOTE_PORT": str(client.socket.getsockname()[1]),
        "HTTP_HOST": "example.org:8000",
        "HTTP_X_TWO_WORDS": "é",
        "HTTPS": None,
    }
    assert {name: seen["server"].get(name) for name in expected} == expected
    assert seen["server"]["SERVER_SOFTWARE"].startswith("phpgate")
    assert (seen["get"], seen["post"]) == ({"x": "1&2", "y": ""}, {"field": "value"})
    assert gate.get("/env.php", headers={"Host": f"a:{gate.port}"}).json()["server"]["SERVER_PORT"] == str(gate.port)


def test_the_front_controller_gets_paths_that_name_no_file(gate):
    shutil.copy(gate.root / "env.php", gate.root / "index.php")
    seen = gate.start().request("DELETE", "/posts/7?draft=1").json()["server"]
    assert (seen["SCRIPT_NAME"], seen["REQUEST_URI"]) == ("/index.php", "/posts/7?draft=1")
    assert seen["QUERY_STRING"] == "draft=1"


def test_an_absolute_target_names_the_host(gate):
    seen = gate.start().get("http://example.org/env.php?a=b", headers={"Host": "other"}).json()["server"]
    assert (seen["HTTP_HOST"], seen["REQUEST_URI"]) == ("example.org", "/env.php?a=b")


def test_repeated_headers_are_joined(gate):
    lines = b"Accept: a\r\nCookie: x=1\r\naccept: b\r\nCookie: y=2\r\n"
    seen = gate.start().raw(b"GET /env.php HTTP/1.1\r\nHost: a\r\n" + lines + b"\r\n").json()
    assert (seen["server"]["HTTP_ACCEPT"], seen["cookies"]) == ("a, b", {"x": "1", "y": "2"})


def test_authorization_reaches_php(gate):
    credentials = "Basic " + base64.b64encode(b"ann:secret").decode()
    seen = gate.start().get("/env.php", headers={"Authorization": credentials}).json()["server"]
    assert (seen["HTTP_AUTHORIZATION"], seen["PHP_AUTH_USER"], seen["PHP_AUTH_PW"]) == (credentials, "ann", "secret")


def test_no_header_or_inherited_variable_poses_as_another(gate):
    gate.environment |= {"HTTPS": "on", "HTTP_X_ADMIN": "1", "PATH_INFO": "/inherited", "APP_MODE": "inherited"}
    headers = {"Proxy": "http://localhost:1", "X_User": "forged", "X-User": "real", "X.User": "forged"}
    seen = gate.start().get("/env.php", headers=headers).json()["server"]
    assert not {"HTTP_PROXY", "HTTPS", "HTTP_X_ADMIN"} & set(seen)
    assert not seen.get("PATH_INFO")
    assert (seen["HTTP_X_USER"], seen["APP_MODE"]) == ("real", "inherited")


def test_a_query_is_no_command_line(gate):
    gate.start()
    for query in ("-s", "-d+auto_prepend_file%3Denv.php", "%ADs"):
        assert gate.get(f"/hello.php?{query}").text == "hello\n"


def test_variables_that_span_several_records_arrive_whole(gate):
    gate.start("server.max_header=512K")
    headers = {f"X-Big-{number}": chr(ord("a") + number) * (30_000 + number) for number in range(9)}
    seen = gate.get("/env.php", headers=headers).json()["server"]
    assert [seen[f"HTTP_X_BIG_{number}"] for number in range(9)] == list(headers.values())


def test_a_variable_too_large_for_a_record_is_refused_and_costs_no_worker(gate):
    gate.start("server.max_header=512K")
    assert gate.get("/env.php", headers={"Cookie": "v" * 70_000}).status == 431
    assert gate.status("supervisor.retired_by") == {}


def test_statuses_and_headers_pass(gate):
    gate.start()
    reply = gate.get(steps="header HTTP/1.1 418 Short and stout; header Set-Cookie: a=1; header Set-Cookie: b=2")
    assert (reply.status, reply.phrase, reply.reason) == (418, "Short and stout", None)
    assert reply.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    moved = gate.get(steps="header Location: /elsewhere")
    assert (moved.status, moved.headers["Location"]) == (302, "/elsewhere")
    own = gate.get(steps="header Status: 503 Down; say maintenance")
    assert (own.status, own.text, gate.status("requests.refused")) == (503, "maintenance", 0)


def test_a_large_head_after_much_stderr(gate):
    script = """<?php for ($i = 0; $i < 30; $i++) {
        error_log(str_repeat('e', 900));
        header("X-$i: " . str_repeat('v', 1000));
    }"""
    gate.write("heads.php", script)
    reply = gate.start().get("/heads.php")
    assert (reply.status, reply.headers["X-29"]) == (200, "v" * 1000)


def test_a_script_cannot_break_the_framing(gate):
    client = gate.start().connect()
    assert client.get("/", steps="header Transfer-Encoding: chunked; say plain").text == "plain"
    assert client.get("/", steps="header Content-Length: 2; say too long").text == "to"
    assert client.get("/hello.php").text == "hello\n"


def test_replies_of_every_size_arrive_whole(gate):
    client = gate.start().connect()
    for kibibytes in (1, 7, 8, 9, 63, 64, 65, 255, 256, 257, 4096):
        assert client.get("/", steps=f"print {kibibytes}").body == printed(kibibytes)
    gate.write("empty.php")
    assert client.get("/empty.php").body == b""


def test_a_script_may_leave_a_large_body_unread(gate):
    client = gate.start("php.max_workers=1").connect()
    for _ in range(3):
        assert client.request("PUT", "/hello.php", body=bytes(3_000_000)).text == "hello\n"
        assert client.request("PUT", "/", body=bytes(3_000_000), steps="print 2048").body == printed(2048)


def test_stderr_is_logged_with_its_request_and_stays_one_line(gate):
    gate.write("warn.php", '<?php error_log("first\\x1b[2J\\rsecond"); echo "page";')
    assert gate.start().get("/warn.php").text == "page"
    line = gate.wait_for_log(r"^.*first.*$")[0]
    assert "/warn.php" in line and "second" in line and line.isprintable()


def test_a_fatal_error_is_a_500_and_keeps_the_worker(gate):
    gate.write("fatal.php", "<?php missing();")
    before = gate.start("php.max_workers=1").get().pid
    assert gate.get("/fatal.php").status == 500
    gate.wait_for_log("Call to undefined function missing")
    assert gate.get().pid == before


def test_a_worker_outlasts_the_500_requests_at_which_php_would_close(gate):
    client = gate.start("php.max_workers=1").connect()
    assert len({client.request("POST", "/", body=b"x").pid for _ in range(520)}) == 1


def test_a_dead_worker_is_a_502_and_nothing_runs_twice(gate):
    gate.start()
    for method in ("GET", "POST"):
        reply = gate.request(method, "/", steps=f"mark {method}; crash")
        assert (reply.status, reply.reason) == (502, "backend_died")
    assert (gate.get().status, gate.marks()) == (200, ["GET", "POST"])


def test_a_stream_is_timed_by_its_silence(gate):
    gate.start("php.request_timeout=1s")
    assert gate.get(steps="say .; wait 200;" * 10).text == "." * 10


def test_a_script_may_call_its_own_site(gate):
    gate.write("outer.php", f"<?php echo 'inner said ', file_get_contents('{gate.url('/hello.php')}');")
    assert gate.start("php.min_workers=1", "memory.budget=160M").get("/outer.php").text == "inner said hello\n"
