"""site.user: a site's PHP runs as its account, and its files are read with that account's rights."""

import base64
import os
import pwd
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import processes, wait_until
from harness.customers import Customer, needs_root

pytestmark = needs_root
both_kinds = pytest.mark.parametrize("binary", ["php-cgi", "php-fpm"])
PID = "echo getmypid();"
WHO = "echo posix_getpwuid(posix_getuid())['name'];"


@pytest.fixture
def games(gate):
    return Customer(gate, "games")


@pytest.fixture
def news(gate):
    return Customer(gate, "news")


def host(gate, *configs, settings=()):
    """Sessions go to a folder of the test's, which is shared as Debian's is."""
    sessions = gate.scratch / "sessions"
    sessions.mkdir(exist_ok=True)
    sessions.chmod(0o1733)
    return gate.start(
        "server.user=www-data", f"php.value.session.save_path={sessions}", *settings, config="".join(configs)
    )


def is_withheld(reply):
    return "private to" not in reply.text and reply.status in (403, 404)


@both_kinds
def test_each_site_has_its_own_account_and_shares_nothing(gate, games, news, binary):
    gate.environment["DATABASE_PASSWORD"] = "the gate's"
    default = Customer(gate)
    host(gate, games.config, news.config, settings=[f"php.binary={binary}"])
    for site in (games, news, default):
        assert site.run(WHO) == site.user
        assert site.get("/notes.txt").text == f"private to {site.user}"
    account = pwd.getpwnam("games")
    status = games.run("readfile('/proc/self/status');")
    assert "Uid:" + f"\t{account.pw_uid}" * 4 in status and "Gid:" + f"\t{account.pw_gid}" * 4 in status
    assert f"Groups:\t{account.pw_gid} \n" in status and "CapPrm:\t0000000000000000" in status
    assert games.run("echo getenv('DATABASE_PASSWORD'), getenv('USER');") == "games"
    assert default.run("echo getenv('DATABASE_PASSWORD');") == "the gate's"

    assert news.run("echo (int) apcu_store('key', 1);") == "1"
    assert games.run("echo (int) apcu_exists('key');") == "0"
    assert str(news.root) not in games.run("print_r(array_keys(opcache_get_status()['scripts']));")
    folders = news.run("echo sys_get_temp_dir(), ' ', ini_get('upload_tmp_dir'), ' ', session_save_path();").split()
    for folder in folders:
        assert (Path(folder).owner(), Path(folder).stat().st_mode & 0o777) == ("news", 0o700)


def test_a_session_outlasts_a_restart(gate, games):
    host(gate, games.config)
    games.run("session_id('one'); session_start(); $_SESSION['cart'] = 3;")
    gate.stop()
    host(gate, games.config)
    assert games.run("session_id('one'); session_start(); echo $_SESSION['cart'];") == "3"


def test_a_folder_that_another_account_has_made_first_is_not_used(gate, games):
    taken = gate.temp / "phpgate-games"
    taken.mkdir()
    taken.chmod(0o777)
    shutil.chown(taken, "news")
    host(gate, games.config)
    folder = Path(games.run("echo sys_get_temp_dir();"))
    assert (folder.parent, folder.owner()) == (gate.temp, "games")


@pytest.mark.parametrize("thief", ["games", None])
def test_nothing_leads_to_a_file_that_the_site_could_not_read(gate, news, thief):
    site = Customer(gate, thief)
    name = thief or "default"
    news.write(".htaccess", "Header set X-Secret 'private to news'\n")
    news.write("large.txt", "private to news" * 10000)
    passwords = news.write("users", "ann:{SHA}" + "qUqP5cyxm6YcTAhz05Hph5gvu9M=\n")
    signed_in = {"Authorization": "Basic " + base64.b64encode(b"ann:test").decode()}
    site.write("staff/page.txt", "staff")
    site.write("send.php", "<?php header('X-Sendfile: ' . $_GET['file']);")
    site.write("users", "")
    news.write("staff/page.txt", "staff")
    rules = (
        f"[path news /staff]\npassword_file = {passwords}\n[path {name} /staff]\npassword_file = {site.root}/users\n"
    )
    host(gate, site.config, news.config, rules, settings=[f"[site {name}].sendfile_roots={gate.scratch}"])
    # What the owner has just been given is in the gate's caches.
    for link, target in (("a.txt", news.secret), ("b", news.root), ("users", passwords)):
        site.link(link, target)
    site.link("large.txt", news.root / "large.txt")
    for path, stolen in (("/notes.txt", "/a.txt"), ("/notes.txt", "/b/notes.txt"), ("/large.txt", "/large.txt")):
        assert "private to news" in news.get(path).text
        assert is_withheld(site.get(stolen))
    assert is_withheld(site.get(f"/send.php?file={news.secret}"))
    assert site.get(f"/send.php?file={site.secret}").text == f"private to {site.user}"
    assert news.get("/staff/page.txt", signed_in).status == 200
    assert site.get("/staff/page.txt", signed_in).status != 200
    site.link(".htaccess", news.root / ".htaccess")
    assert "private" not in str(wait_until(lambda: (reply := site.get("/notes.txt")).status != 200 and reply).headers)


def test_a_file_that_can_be_seen_but_not_read_is_not_served_from_anothers_cache(gate, games, news):
    news.root.chmod(0o755)
    news.secret.chmod(0o600)
    os.utime(news.secret, (1, 1))
    host(gate, games.config, news.config)
    games.link("a.txt", news.secret)
    for _ in range(5):
        assert news.get("/notes.txt").status == 200
        assert is_withheld(games.get("/a.txt"))


def test_a_link_that_changes_between_the_look_and_the_open_gains_nothing(gate, news):
    """The default site's files are opened by the gate itself, which has the others' open too."""
    site = Customer(gate)
    news.write("large.txt", "private to news" * 10000)
    host(gate, news.config)
    download = gate.begin("/large.txt", headers={"Host": news.host})
    site.write("plain.txt", "plain" * 10000)
    flip = (
        "for ($end = microtime(true) + 1; microtime(true) < $end;) {"
        "link('plain.txt', 'a'); rename('a', 'x.txt');"
        "symlink('/proc/self/fd/' . rand(10, 40), 'b'); rename('b', 'x.txt'); }"
    )
    flipping = gate.begin("/run.php", "POST", body=(flip + "touch('done');").encode())
    while not (site.root / "done").exists():
        news.get("/large.txt")
        assert "private to" not in site.get("/x.txt").text
    assert (flipping.reply().status, download.reply().status) == (200, 200)


@pytest.mark.parametrize("thief", ["games", None])
def test_an_error_page_is_read_with_the_sites_rights_at_the_start_too(gate, news, thief):
    site = Customer(gate, thief)
    (site.root / "404.html").symlink_to(news.secret)
    gate.config_path.write_text(site.config + news.config)
    page = f"-d[site {thief or 'default'}].error_page.404={site.root}/404.html"
    result = gate.run("check", "--config", gate.config_path, "--root", gate.root, "-dserver.user=www-data", page)
    assert result.returncode == 1 and "404.html: Permission denied" in result.stderr


def test_links_of_a_deploy_work_and_changes_show_at_once(gate, games):
    for release in ("1", "2"):
        games.write(f"{release}/page.txt", f"release {release}")
    games.write("storage/photo.txt", "photo")
    (games.root / "current").symlink_to("1")
    (games.root / "1/storage").symlink_to("../storage")
    gate.start("server.user=root", "site.front_controller=off", config=games.config.replace("\nuser", "/current\nuser"))
    assert games.get("/storage/photo.txt").text == "photo"

    def settled(path, status):
        """The gate keeps a look only at what has not just changed."""
        wait_until(lambda: all(games.get(path).status == status for _ in range(50)) and is_old(games.root / "1"))
        assert games.get(path).status == status

    settled("/new.txt", 404)
    games.write("1/new.txt", "new")
    assert games.get("/new.txt").text == "new"
    settled("/new.txt", 200)
    games.write("1/new.txt", "newer")
    assert games.get("/new.txt").text == "newer"
    settled("/new.txt", 200)
    (games.root / "1/new.txt").unlink()
    assert games.get("/new.txt").status == 404

    (games.root / "next").symlink_to("2")
    (games.root / "next").rename(games.root / "current")
    wait_until(lambda: games.get("/page.txt").text == "release 2", "the next release")


def is_old(folder):
    return all(time.time() - path.lstat().st_ctime > 0.1 for path in (folder, *folder.iterdir()))


def socket_of(site):
    return Path(re.search(r"/\S+\.sock", processes.command_line(int(site.run(PID))))[0])


def is_not_run_by_news(site):
    reply = site.gate.post("/run.php", WHO.encode(), headers={"Host": site.host})
    return reply.status in (502, 503) or reply.text == site.user


@pytest.mark.parametrize("thief", ["games", None])
def test_a_link_in_place_of_its_socket_does_not_reach_another_sites_php(gate, news, thief):
    site = Customer(gate, thief)
    site.root.chmod(0o755)
    host(gate, site.config, news.config, settings=["limiter.max_wait=1s", "php.min_workers=0"])
    own, others = socket_of(site), socket_of(news)
    # The gate holds each socket open, to see whether it is deleted.
    number = wait_until(lambda: [n for n, path in processes.descriptors(gate.pid).items() if path == str(others)])[0]
    held = gate.hold(headers={"Host": site.host})
    own.rename(own.with_name("moved"))
    own.symlink_to(others if thief else f"/proc/self/fd/{number}")
    assert is_not_run_by_news(site)
    held.finish()


def test_a_backend_is_reached_with_the_sites_rights(gate, games):
    default = Customer(gate)
    games.root.chmod(0o755)
    link = games.root / "fpm.sock"
    host(gate, games.config, "php = own\n", f"[php own]\nbackend = unix:{link}\n", settings=["limiter.max_wait=1s"])
    link.symlink_to(socket_of(default))
    assert gate.post("/run.php", WHO.encode(), headers={"Host": games.host}).status in (502, 503)


def test_its_php_does_not_start_in_the_gates_folder(gate, games):
    host(gate, games.config, settings=["php.binary=php-fpm"])
    assert os.readlink(f"/proc/{processes.parent_of(int(games.run(PID)))}/cwd") == "/"


def test_a_php_in_the_sites_own_folder_is_found(gate, games):
    program = games.write("php", '#!/bin/sh\nexec php-cgi "$@"\n')
    program.chmod(0o700)
    host(gate, games.config, f"php = own\n[php own]\nbinary = {program}\n")
    assert games.run(WHO) == "games"


def test_a_page_that_is_a_link_into_proc_tells_nothing(gate, games):
    (games.root / "404.html").symlink_to("/proc/self/maps")
    host(gate, games.config, f"front_controller = off\nerror_page.404 = {games.root}/404.html\n")
    assert "libc" not in games.get("/missing").text


def test_a_request_holds_no_descriptor_for_its_looks(gate, games):
    games.write(
        ".htaccess",
        "RewriteEngine On\n" + "".join(f"RewriteCond {games.root}/{n} -f\nRewriteRule ^ - [F]\n" for n in range(40)),
    )
    wait_until(lambda: is_old(games.root))
    host(gate, games.config)
    games.run("")
    wait_until(lambda: str(games.root) not in processes.descriptors(gate.pid).values(), "the witnesses to go")
    held = gate.hold(headers={"Host": games.host})
    wait_until(lambda: str(games.root) not in processes.descriptors(gate.pid).values())
    held.finish()


def test_a_link_in_place_of_a_password_file_hides_no_file_of_another_site(gate, games, news):
    for site in (games, news):
        site.root.chmod(0o755)
    (games.root / "users").symlink_to(news.secret)
    host(gate, games.config, news.config, f"[path games /staff]\npassword_file = {games.root}/users\n")
    assert news.get("/notes.txt").status == 200


def test_a_reload_adds_changes_and_removes_an_account(gate, games):
    games.root.chmod(0o755)
    plain = games.config.replace("user = games\n", "")
    host(gate, plain)
    for config, user in ((games.config, "games"), (plain + "user = news\n", "news"), (plain, "www-data")):
        assert gate.reload(config).returncode == 0
        assert games.run(WHO) == user


@both_kinds
def test_its_workers_are_measured_paused_and_stopped(gate, games, news, binary):
    settings = ["memory.budget=230M", "limiter.max_wait=20s", f"php.binary={binary}"]
    host(
        gate,
        games.config,
        news.config,
        "[path games /slow]\ntimeout = 100ms\n",
        settings=[*settings, "php.min_workers=0"],
    )
    as_games = {"headers": {"Host": games.host}}
    for _ in range(10):
        assert gate.request("POST", "/order", steps="wait 15", **as_games).status == 200
    first = gate.hold("/import", "POST", steps="grow 120", headers={"Host": news.host})
    gate.wait_for_sample()
    second = gate.begin("/order", "POST", steps="grow 2; wait 5;" * 60, **as_games)
    paused = wait_until(lambda: next((each for each in gate.status("workers") if each["state"] == "paused"), None))
    wait_until(lambda: processes.is_paused(paused["pid"]), "the keeper to pause it")
    own_score = int(Path(f"/proc/{gate.pid}/oom_score_adj").read_text())
    assert int(Path(f"/proc/{paused['pid']}/oom_score_adj").read_text()) == min(own_score + 500, 1000)
    assert (first.finish().status, second.reply().status) == (200, 200)

    endless = gate.hold("/slow", **as_games)
    assert endless.client.reply().status == 504
    wait_until(lambda: not processes.is_running(endless.pid), "the worker to end")


def test_its_php_has_ended_when_the_gate_exits(gate, games):
    host(gate, games.config)
    worker = int(games.run(PID))
    keeper = processes.parent_of(processes.parent_of(worker))
    assert processes.name(keeper) == "gate-keeper"
    # The gate may not signal another account's PHP, so it depends on the keeper, which is made late here.
    os.kill(keeper, signal.SIGSTOP)
    threading.Timer(1, os.kill, (keeper, signal.SIGCONT)).start()
    gate.ask_to_stop()
    wait_until(lambda: gate.process.poll() is not None, "the gate to exit")
    assert not processes.is_running(worker)


def test_its_php_ends_with_a_gate_that_is_killed(gate, games):
    host(gate, games.config)
    worker = int(games.run(PID))
    gate.expected_exit = -9
    gate.process.kill()
    wait_until(lambda: not processes.is_running(worker), "PHP to end")
    wait_until(
        lambda: [folders for _, folders, _ in os.walk(gate.temp)] == [["phpgate-games"], []], "its folders to go"
    )


@pytest.mark.parametrize(("user", "cause"), [("no-such-user", "there is no user"), ("root", "has root's rights")])
def test_an_unusable_account_is_refused(gate, user, cause):
    result = gate.run("check", "--root", gate.root, f"-dsite.user={user}")
    assert result.returncode == 1 and "site.user: " in result.stderr and cause in result.stderr


def test_without_root_it_is_refused_with_the_reason(gate):
    program = shutil.copy(gate.command[0], gate.scratch)
    result = subprocess.run(
        [program, "--root", gate.root, "-dsite.user=games"], user="games", capture_output=True, text=True, timeout=20
    )
    assert result.returncode == 1 and "site.user: only a gate that is started as root" in result.stderr
