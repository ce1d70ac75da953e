"""Real PHP, files, TLS and both buckets, through Windows' sockets and files."""

import hashlib
import random
import socket
import subprocess

import pytest
from harness import DEADLINE_S, Connection, free_port, wait_until
from wine_prefix import native

MIB = 1 << 20


def test_php_gets_its_variables_and_a_spooled_body(gate, real_php):
    spool = gate.scratch / "暂存 区"
    spool.mkdir()
    gate.start(*real_php, f"server.spool_dir={native(spool)}")
    body = random.Random(1).randbytes(3 * MIB)
    seen = gate.post("/env.php/a:b/c?x=1", body).json()
    assert seen["body_md5"] == hashlib.md5(body).hexdigest()
    assert seen["server"]["SCRIPT_FILENAME"] == f"{gate.root}/env.php"
    assert seen["server"]["PATH_INFO"] == "/a:b/c"
    assert seen["server"]["REMOTE_ADDR"] == "127.0.0.1"
    wait_until(lambda: not list(spool.iterdir()), "the spool to empty")


def test_a_long_reply_waits_for_its_reader_and_frees_php(gate, real_php):
    gate.start(*real_php)
    client = gate.begin(steps="print 8192; mark done")
    wait_until(gate.marks, "PHP to finish")
    body = client.reply().body
    assert [int(body[at : at + 8].rstrip(b".")) for at in range(0, len(body), 1024)] == list(range(8192))


def test_more_connections_than_a_default_select_takes(gate, real_php):
    gate.start(*real_php)
    gate.write("a.txt", "a")
    connections = [gate.connect() for _ in range(200)]
    assert [connection.get("/a.txt").text for connection in connections] == ["a"] * 200


def test_a_backend_that_is_down_gives_502(gate):
    gate.start(f"php.backend=127.0.0.1:{free_port()}")
    assert gate.get("/hello.php").status == 502


def test_a_busy_port_stops_start_up_with_the_cure(gate, real_php):
    with socket.create_server(("127.0.0.1", gate.port)):
        result = gate.run("--root", gate.root, "--listen", f"127.0.0.1:{gate.port}", "-d", real_php[0])
    assert result.returncode == 1
    assert f"cannot listen on 127.0.0.1:{gate.port}: the port is in use" in result.stderr


def test_the_token_bucket_refuses_beyond_its_burst(gate, real_php):
    gate.start(*real_php, "limiter.rate=0.01", "limiter.burst=3")
    replies = [gate.get("/hello.php") for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 200, 200, 503]
    assert replies[3].reason == "rate"
    assert int(replies[3].headers["Retry-After"]) >= 1


def test_the_leaky_bucket_paces_and_overflows_under_pressure(gate, real_php):
    pressure = "memory.pressure=1%", "memory.critical=1M", "limiter.pace=all", "limiter.unknown_cost=1M"
    gate.start(*real_php, *pressure, "limiter.leaky_rate=0.01", "limiter.leaky_capacity=2")
    assert gate.status("level") == "pressure"
    assert gate.get("/hello.php").status == 200
    waiting = [gate.begin("/hello.php") for _ in range(2)]
    gate.wait_for("requests.queued", 2)
    refused = gate.get("/hello.php")
    assert refused.status == 503
    assert int(refused.headers["Retry-After"]) >= 100
    for client in waiting:
        client.reset()


def test_static_files(gate, real_php):
    content = random.Random(2).randbytes(5 * MIB)
    path = gate.write("media/film.bin", content)
    gate.write("docs/index.html", "<p>docs")
    gate.start(*real_php)

    whole = gate.get("/media/film.bin")
    assert whole.body == content
    assert gate.get("/MEDIA/Film.BIN", headers={"Range": "bytes=4000000-4000009"}).body == content[4000000:4000010]
    assert gate.get("/media/film.bin", headers={"If-None-Match": whole.headers["ETag"]}).status == 304
    assert gate.get("/docs?a=1").headers["Location"] == "/docs/?a=1"
    assert gate.get("/docs/").text == "<p>docs"
    path.write_text("changed")
    assert gate.get("/media/film.bin", headers={"If-None-Match": whole.headers["ETag"]}).text == "changed"


def test_spaces_and_chinese_in_every_path(gate, backend):
    home = gate.scratch / "我的 网站"
    root = home / "公开 目录"
    root.mkdir(parents=True)
    (root / "图 片.txt").write_text("picture")
    (root / "首 页.php").write_text("<?php echo basename(__FILE__);")
    config = home / "配置 文件.ini"
    config.write_text(
        f"\ufeff[site]\r\nroot = 公开 目录\r\n[php]\r\nbackend = {backend.address}\r\nremote_root = {root}\r\n"
        f"[log]\r\naccess = .\\访问 日志.log\r\n[server]\r\nlisten = 127.0.0.1:{gate.port}\r\n"
    )
    gate.spawn("--config", native(config))
    gate.wait_for_log("serves http")
    assert gate.get("/%E5%9B%BE%20%E7%89%87.txt").text == "picture"
    assert gate.get("/%E9%A6%96%20%E9%A1%B5.php").text == "首 页.php"
    wait_until(lambda: (home / "访问 日志.log").read_text().count(" 200 ") == 2, "both lines in the access log")
    assert "公开 目录/图 片.txt" in gate.run("explain", "/图 片.txt", "--config", config).stdout


def test_a_path_beyond_260_characters(gate, real_php):
    """With a log, since Wine cannot give the real name of a served file that lies so deep."""
    log = gate.write("/".join(["long-folder-name"] * 20) + "/access.log")
    gate.start(*real_php, f"log.access={native(log)}").get("/hello.php")
    wait_until(lambda: "/hello.php" in log.read_text(), "the line in the log")


def test_a_site_on_a_share(gate, real_php, wine):
    shares = wine.prefix / "dosdevices/unc/files"
    shares.mkdir(parents=True)
    (shares / "www").symlink_to(gate.root)
    gate.write("a.txt", "shared")
    gate.start(*real_php, "site.root=\\\\files\\www", f"server.listen=127.0.0.1:{gate.port}", flags=False)
    assert gate.get("/a.txt").text == "shared"
    assert gate.get("/hello.php").text == "hello\n"


@pytest.fixture
def tls_port(gate, real_php, certificate):
    port = free_port()
    files = f"site.certificate={native(certificate.path)}", f"site.key={native(certificate.key)}"
    gate.start(*real_php, f"server.listen_tls=127.0.0.1:{port}", *files)
    return port


def test_tls(tls_port, certificate):
    with Connection(tls_port, tls=certificate.client_context("http/1.1")) as connection:
        assert connection.socket.version() == "TLSv1.3"
        assert connection.get("/env.php").json()["server"]["HTTPS"] == "on"


def test_http2(gate, tls_port, certificate):
    content = random.Random(3).randbytes(2 * MIB)
    path = gate.write("large.bin", content)

    def curl(target, *options):
        command = ["curl", "-sS", "--http2", "--cacert", certificate.path, "-w", "%{http_version}", *options]
        url = f"https://127.0.0.1:{tls_port}{target}"
        return subprocess.run([*command, url], capture_output=True, check=True, timeout=DEADLINE_S).stdout

    assert curl("/large.bin") == content + b"2"
    assert hashlib.md5(content).hexdigest().encode() in curl("/env.php", "-T", path)
