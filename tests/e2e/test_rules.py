"""[path] rules, the per-client rate and the site's own 503 page."""

import pytest


def client(address):
    return {"X-Forwarded-For": address}


def test_a_path_has_its_own_timeout(gate):
    gate.start(config="[path /quick]\ntimeout = 300ms\n[path /quick/report]\ntimeout = 1h\n")
    report = gate.hold("/quick/report")
    assert gate.get("/quick/x", steps="hold").status == 504
    assert report.finish().status == 200


def test_a_path_has_its_own_body_limit(gate):
    gate.start("server.max_body=1K", config="[path /upload]\nmax_body = 1M\n[path /upload/icon]\nmax_body = 10\n")
    sizes = {"/other": 1024, "/upload": 1 << 20, "/upload/icon": 10}
    for target, size in sizes.items():
        assert gate.post(target, b"x" * size).status == 200
        assert gate.request("POST", target, headers={"Content-Length": str(size + 1)}).status == 413
    chunked = gate.begin("/upload/icon", "POST", headers={"Transfer-Encoding": "chunked"})
    assert chunked.send(b"b\r\n01234567890\r\n0\r\n\r\n").reply().status == 413


def test_every_allow_list_must_hold_the_client(gate):
    gate.write("admin/a.txt")
    gate.start(
        "server.trusted_proxies=127.0.0.1",
        config="[path /admin]\nallow = 192.0.2.0/24, 2001:db8::/32\n[path /admin/keys]\nallow = 192.0.2.1, 10.0.0.1\n",
    )

    def statuses(address):
        targets = ("/", "/admin/a.txt", "/index.php/admin/users", "/admin/keys")
        return [gate.get(target, headers=client(address)).status for target in targets]

    assert statuses("192.0.2.1") == [200, 200, 200, 200]
    assert statuses("192.0.2.2") == statuses("2001:db8::5") == [200, 200, 200, 403]
    assert statuses("10.0.0.1") == statuses("192.0.2.1, 198.51.100.9") == [200, 403, 403, 403]


def test_rules_add_headers(gate):
    gate.write("assets/a.css")
    gate.write("fonts/a.woff2")
    gate.start(
        "site.static_extensions=css",
        "site.cache=1m",
        config="[path /]\nheader.X-Frame-Options = DENY\nheader.Set-Cookie = rule=1\n[path /fonts]\ncache = 1d\n"
        "[path /assets]\nheader.X-Frame-Options = SAMEORIGIN\nheader.Cache-Control = immutable\n",
    )
    page = gate.get(steps="header X-Frame-Options: none; header Set-Cookie: php=1").headers
    assert (page.get_all("X-Frame-Options"), page.get_all("Set-Cookie")) == (["DENY"], ["php=1", "rule=1"])
    assert page["Cache-Control"] is None
    found, missing = gate.get("/assets/a.css").headers, gate.get("/assets/b.css").headers
    assert found.get_all("X-Frame-Options") == missing.get_all("X-Frame-Options") == ["SAMEORIGIN"]
    assert found.get_all("Cache-Control") == ["immutable"] and "immutable" not in str(missing)
    assert gate.get("/fonts/a.woff2").headers["Cache-Control"] == "max-age=86400"


def test_a_prefix_has_a_second_root(gate):
    (gate.scratch / "tools").mkdir()
    (gate.scratch / "tools/a.txt").write_text("second")
    (gate.scratch / "tools/index.php").write_text("<?php echo __FILE__, ' ', $_SERVER['SCRIPT_NAME'];")
    gate.write("extra/a.txt", "first")
    gate.start(config="[path /extra]\nroot = tools\n")
    assert gate.get("/extra/a.txt").text == "second"
    assert gate.get("/extra/").text == f"{gate.scratch}/tools/index.php /extra/index.php"
    assert gate.get("/extra../phpgate.ini").text.startswith("done")


def test_priority_keeps_a_share_of_the_rate(gate):
    gate.start("limiter.rate=0.001", "limiter.burst=8", config="[path /checkout]\npriority = on\n")
    assert [gate.get("/flood").status for _ in range(10)] == [200] * 8 + [503] * 2
    assert gate.get("/checkout/../flood").status == 503
    assert [gate.get("/checkout").status for _ in range(3)] == [200, 200, 503]


def test_priority_goes_first_in_a_full_queue(gate):
    gate.start(
        "php.max_workers=1", "limiter.max_wait=60s", "limiter.max_queue=6", config="[path /checkout]\npriority = on\n"
    )
    running = gate.hold("/flood")
    flood = [gate.begin("/flood", steps="mark flood") for _ in range(6)]
    gate.wait_for("requests.queued", 6)
    checkout = gate.begin("/checkout", steps="mark checkout")
    gate.wait_for("requests.refused", 1)
    running.release()
    assert checkout.reply().status == 200
    assert sorted(connection.reply().status for connection in flood) == [200] * 5 + [503]
    assert gate.marks()[0] == "checkout"


def test_one_client_is_limited_and_others_are_not(gate):
    gate.write("a.css")
    gate.start("server.trusted_proxies=127.0.0.1", "limiter.client_rate=0.001", "limiter.client_burst=2")
    replies = [gate.get(headers=client("192.0.2.1")) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert 900 < int(replies[2].headers["Retry-After"]) <= 1000
    assert gate.get("/a.css", headers=client("192.0.2.1")).status == 200
    assert gate.get(headers=client("192.0.2.2")).status == 200


def test_a_dry_run_only_logs_the_client_rate(gate):
    gate.start("limiter.client_rate=0.001", "limiter.client_burst=1", "limiter.dry_run=on")
    assert [gate.get().status for _ in range(3)] == [200] * 3
    gate.wait_for_log("127.0.0.1 is over limiter.client_rate")


@pytest.mark.parametrize("accept", ["text/html", None])
def test_a_site_has_its_own_503_page(gate, accept):
    (gate.scratch / "busy.html").write_text("<h1>Back soon</h1>")
    gate.start(
        "limiter.rate=0.001",
        "limiter.burst=1",
        config="[site]\nbusy_page = busy.html\n[site b]\nroot = www\nhosts = b.example\n",
    )
    assert gate.get().status == 200
    reply = gate.get(headers={"Accept": accept})
    assert (reply.status, reply.text, reply.headers.get_content_type()) == (503, "<h1>Back soon</h1>", "text/html")
    assert int(reply.headers["Retry-After"]) >= 1 and reply.headers["Cache-Control"] == "no-store"
    other = gate.get(headers={"Host": "b.example", "Accept": accept})
    assert other.status == 503 and "Back soon" not in other.text
