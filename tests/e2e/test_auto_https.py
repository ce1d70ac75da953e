"""`certificate = auto`, against pebble on loopback. No test here lets a gate run with the default authority."""

import base64
import itertools
import json
import os
import queue
import re
import shutil
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from harness import free_port, make_certificate, wait_until
from harness.authority import Answer, problem
from harness.auto_https import HOST, AutoHttps, site
from harness.customers import needs_root

SAMPLE = Path(__file__).parent / "certificate_store"


@pytest.fixture
def https(gate, cleanup):
    return AutoHttps(gate, cleanup)


def window(start, hours=1):
    times = {"start": start.isoformat(), "end": (start + timedelta(hours=hours)).isoformat()}
    return Answer(200, json.dumps({"suggestedWindow": times}).encode())


def id_of(certificate):
    command = ["openssl", "x509", "-inform", "der", "-noout", "-serial", "-ext", "authorityKeyIdentifier"]
    serial, _, key = subprocess.check_output(command, input=certificate).decode().splitlines()
    number = int(serial.removeprefix("serial="), 16)
    parts = bytes.fromhex(key.replace(":", "")), number.to_bytes(number.bit_length() // 8 + 1)
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def ordered_hosts(https):
    return [call.payload["identifiers"][0]["value"] for call in https.relay.calls_to("order-plz")]


def test_a_guarded_site_gets_a_certificate_and_keeps_it_without_the_authority(gate, https):
    gate.write(".htaccess", "Require all denied\n")
    guards = "maintenance = on\n[path shop /]\nallow = 192.0.2.7\nredirect = https://other.test/\n"
    https.start(site() + guards, "acme.email=admin@shop.test")
    first = https.wait_for_certificate()
    gate.wait_for_log(rf"got a certificate: the certificate of {HOST} has \d+ days left")
    assert https.relay.calls_to("sign-me-up")[0].payload["contact"] == ["mailto:admin@shop.test"]
    assert gate.get("/a?b", headers={"Host": HOST}).headers["location"] == f"https://{HOST}:{https.port}/a?b"
    assert gate.status("requests.by_outcome.challenge") >= 1
    assert gate.status("config.generation") == 1
    gate.stop()

    https.relay.faults["dir"] = lambda call: None
    https.start()
    assert https.served() == first
    assert https.status()["error"] is None
    assert https.status()["days_left"] > 80

    del https.relay.faults["dir"]
    (https.store / f"host-{HOST}.pem").unlink()
    https.reload()
    assert https.served(), "the old one serves until the new one is there"
    https.wait_for_certificate(other_than=first)
    assert https.relay.calls_to("my-account")[-1].payload == {"contact": []}


def test_a_changed_list_of_hosts_and_a_bad_name_cost_the_other_names_nothing(gate, https):
    https.start()
    first = https.wait_for_certificate()
    https.pebble.resolve("bad.test", False)
    https.reload(site(f"bad.test, con.shop.test, {HOST}", "renamed"))
    https.wait_for_certificate("con.shop.test")
    assert https.served() == first

    bad = https.wait_for_error("connection refused", "bad.test")
    assert (bad["site"], bad["days_left"]) == ("renamed", None)
    reason = r"bad\.test has no certificate yet: the authority says: .*connection refused.*port 80\. The next try"
    gate.wait_for_log(reason)
    for command in ("status", "report"):
        assert re.search(reason, gate.control(command).stdout)
    metrics = gate.get("/status/metrics").text
    assert 'phpgate_certificate_failing{host="bad.test"} 1\n' in metrics
    remaining_s = int(re.search(rf'certificate_remaining_seconds{{host="{HOST}"}} (\d+)', metrics)[1])
    assert remaining_s // 86400 == https.status()["days_left"]
    assert gate.get("/hello.php", headers={"Host": "bad.test"}).status == 200, "no redirect to a broken HTTPS"
    gate.stop()
    assert "bad.test has no certificate yet: the authority says" in gate.control("report").stdout


def test_it_renews_when_the_authority_asks_and_names_the_old_certificate(gate, https):
    # Read as UTC, this hour would be over.
    later = datetime.now(timezone(timedelta(hours=-8))) + timedelta(hours=2)
    past = datetime.now(UTC) - timedelta(days=1)
    advice = queue.Queue()

    def refuse_to_replace(call):
        return problem(409, "alreadyReplaced", "no") if "replaces" in call.payload else call.forward()

    https.relay.faults["order-plz"] = refuse_to_replace
    https.relay.faults["advice"] = lambda call: window(advice.get())
    https.start()
    first = https.wait_for_certificate()
    advice.put(past)
    advice.put(later)
    second = https.wait_for_certificate(other_than=first)
    wait_until(lambda: 0 <= https.status()["next_order_time_ms"] / 1000 - int(later.timestamp()) <= 3600)
    asked = [call.path.removeprefix("/advice/") for call in https.relay.calls_to("advice")]
    assert asked == [id_of(first), id_of(second)]
    assert {call.payload.get("replaces") for call in https.relay.calls_to("order-plz")} == {None, id_of(first)}
    assert gate.status("config.generation") == 1


def test_it_renews_in_good_time_without_advice(gate, cleanup):
    https = AutoHttps(gate, cleanup, certificateValidityPeriod=6)
    https.directory = https.pebble.directory
    https.start()
    https.wait_for_certificate(other_than=https.wait_for_certificate())


def test_the_old_certificate_stays_while_the_authority_is_down(gate, https):
    old = make_certificate(gate.scratch, HOST)
    files = f"certificate = {gate.native(old.path)}\nkey = {gate.native(old.key)}\n"
    https.start(site().replace("certificate = auto\n", files))
    https.relay.faults["dir"] = lambda call: None
    https.reload(site() + site("blog.test", "blog"))
    for host in (HOST, "blog.test"):
        https.wait_for_error("cannot reach", host)
    assert https.served(trust=old.client_context())
    del https.relay.faults["dir"]
    https.wait_for_certificate()
    https.wait_for_certificate("blog.test")
    assert https.status()["error"] is None


def test_another_authority_replaces_the_certificate_but_not_with_a_bad_one(gate, https):
    https.directory = https.pebble.directory
    https.start()
    first = https.wait_for_certificate()
    https.directory = https.relay.directory
    https.relay.faults["certZ"] = lambda call: Answer(200, https.pebble.certificate.path.read_bytes())
    https.reload()
    assert https.wait_for_error("does not match")["days_left"] > 80
    gate.wait_for_log(r"has \d+ days left, and could not be renewed")
    gate.stop()
    https.start()
    assert https.served() == first
    assert https.status()["error"]


@pytest.mark.parametrize(("status", "others_wait"), [(429, False), (503, True)])
def test_retry_after_outlasts_a_reload_and_a_restart(gate, https, status, others_wait):
    refusal = problem(status, "rateLimited", "slow\ndown \x1b[31m", {"Retry-After": "7200"})
    https.relay.faults["order-plz"] = lambda call: refusal if HOST in str(call.payload) else call.forward()
    sites = site(f"{HOST}, blog.test")
    https.start(sites)
    due_ms = https.wait_for_error("slow down  [31m (rateLimited)")["next_order_time_ms"]
    assert 7100 < due_ms / 1000 - time.time() <= 7201
    if not others_wait:
        https.wait_for_certificate("blog.test")
    https.reload(sites + site("new.test", "new"))
    https.status("new.test")
    assert https.status()["next_order_time_ms"] == due_ms
    gate.stop()
    https.start(sites)
    assert https.status()["next_order_time_ms"] == due_ms
    assert (https.status("blog.test")["next_order_time_ms"] == due_ms) == others_wait
    assert ordered_hosts(https).count(HOST) == 1


def test_a_kill_at_each_step_loses_nothing_and_one_certificate_is_issued(gate, https):
    def kill_once_pebble_has_acted(call):
        answer = call.forward()
        if answer.status >= 400:
            return answer
        del https.relay.faults[call.step]
        gate.process.kill()
        return None

    steps = ("dir", "nonce-plz", "sign-me-up", "order-plz", "authZ", "chalZ", "finalize-order", "certZ")
    for step in steps:
        https.relay.faults[step] = kill_once_pebble_has_acted
        https.spawn()
        wait_until(lambda: gate.process.poll() is not None, f"the step {step}")
    https.start()
    https.wait_for_certificate()
    assert len({call.path for call in https.relay.calls_to("finalize-order")}) == 1
    assert {path.name for path in https.store.glob("*.pem")} == {f"host-{HOST}.pem"}


@pytest.mark.parametrize("step", ["certZ", "my-order"])
def test_a_refusal_for_a_rate_does_not_cost_an_order(gate, https, step):
    https.relay.faults["certZ"] = https.relay.faults[step] = lambda call: problem(429, "rateLimited", "not now")
    if step == "my-order":
        https.relay.faults["authZ"] = lambda call: None
    https.start()
    https.wait_for_error("not now")
    https.relay.faults.clear()
    https.end_pause()
    https.wait_for_certificate()
    assert len(https.relay.placed_orders) == 1


def test_a_certificate_that_cannot_be_stored_is_not_issued_again(gate, https):
    obstacle = https.store / f"host-{HOST}.pem"
    obstacle.mkdir(parents=True)
    https.start()
    https.wait_for_error("cannot write")
    obstacle.rmdir()
    https.end_pause()
    https.wait_for_certificate()
    assert len(https.relay.placed_orders) == 1
    assert not list(https.store.glob("*.order"))


def test_an_order_that_leads_nowhere_is_given_up_after_two_days(gate, https):
    https.relay.faults["certZ"] = lambda call: problem(404, "malformed", "no such certificate")
    https.start()
    https.wait_for_error("no such certificate")
    lost = https.relay.calls_to("certZ")[0].path
    https.relay.faults["certZ"] = lambda call: None if call.path == lost else call.forward()
    os.utime(https.store / f"host-{HOST}.order", (0, time.time() - 49 * 3600))
    https.end_pause()
    https.wait_for_certificate()
    assert len(https.relay.placed_orders) == 2


def test_a_name_gets_its_certificate_once_it_leads_to_the_gate(gate, https):
    https.pebble.resolve(HOST, False)
    https.start()
    https.wait_for_error("connection refused")
    https.pebble.resolve(HOST, True)
    https.end_pause()
    https.wait_for_certificate()
    assert https.status()["error"] is None


def test_challenges_are_answered_during_an_overload(gate, https):
    gate.write(".well-known/acme-challenge/token", "proof")
    full = "php.max_workers=1", "limiter.max_wait=100ms"
    https.start(site(), *full)
    https.wait_for_certificate()
    script = gate.hold(headers={"Host": "new.test"})
    https.reload(site(f"{HOST}, new.test"))
    https.wait_for_certificate("new.test")
    assert gate.get("/.well-known/acme-challenge/token", headers={"Host": HOST}).text == "proof"
    assert gate.get("/.well-known/acme-challenge/missing", headers={"Host": HOST}).status == 503
    assert script.finish().status == 200


def test_a_site_that_is_down_gets_its_certificate(gate, https):
    https.start(site() + "error_page.404 = gone.html\n")
    https.wait_for_certificate()
    assert gate.get("/hello.php", headers={"Host": HOST}).reason == "site_down"


def test_a_hundred_sites_share_one_account_and_do_not_slow_a_reload(gate, https):
    def bytes_read_by_the_loop():
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{gate.pid}/task/{gate.pid}/io").read_text())[1])

    hosts = [f"site{number}.test" for number in range(100)]
    sites = "".join(site(host, host.removesuffix(".test")) for host in hosts)
    https.start(sites)
    for host in hosts:
        https.wait_for_certificate(host)
    assert [host for host, _ in itertools.groupby(ordered_hosts(https))] == hosts
    assert len(https.relay.calls_to("dir")) <= 2

    before = bytes_read_by_the_loop()
    https.reload(sites)
    assert bytes_read_by_the_loop() - before < sum(path.stat().st_size for path in https.store.glob("*.pem"))
    assert all(https.served(host) for host in hosts)


def test_an_authority_that_hangs_holds_up_neither_requests_nor_the_stop(gate, https, cleanup):
    released = threading.Event()
    cleanup.callback(released.set)
    https.relay.faults["order-plz"] = lambda call: released.wait() and None
    https.start()
    wait_until(lambda: https.relay.calls_to("order-plz"))
    assert gate.get("/hello.php", headers={"Host": HOST}).text == "hello\n"
    assert gate.get("/.well-known/acme-challenge/guess", headers={"Host": HOST}).status == 200, "the application's"
    gate.stop()
    assert "next try" not in gate.error_log()


@pytest.mark.parametrize("trusts_the_system", [False, True])
def test_an_authority_that_is_not_trusted_is_told_nothing(gate, https, trusts_the_system):
    ca_file = "none" if trusts_the_system else gate.native(make_certificate(gate.scratch, "other.test").path)
    https.start(site(), f"acme.ca_file={ca_file}")
    https.wait_for_error("set acme.ca_file")
    assert not https.relay.calls


def test_a_damaged_store_is_replaced_and_none_of_it_is_served(gate, https):
    https.store.mkdir(parents=True)
    for name in (f"host-{HOST}.pem", f"host-{HOST}.json", f"host-{HOST}.order", "authority.json"):
        (https.store / name).write_text('{"cut off')
    (gate.root / "keys").symlink_to(https.store)
    https.start(site() + "[path /]\nserve_private = on\n")
    https.wait_for_certificate()
    assert {gate.get(f"/keys/{name}").status for name in (f"host-{HOST}.pem", "account.key", "authority.json")} == {403}


@needs_root
@pytest.mark.parametrize("account", ["", "user = games\n"])
def test_scripts_cannot_read_the_keys(gate, https, account):
    gate.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    gate.write("read.php", "<?php echo json_encode(@file_get_contents($_GET['file']));")
    https.start(site() + account + "redirect_to_https = off\n", "server.user=www-data")
    first = https.wait_for_certificate()
    for key in (https.store / f"host-{HOST}.pem", https.store / "account.key"):
        assert key.exists()
        assert gate.get(f"/read.php?file={key}", headers={"Host": HOST}).text == "false"
    assert {path.stat().st_mode & 0o077 for path in (gate.scratch / "state").glob("certificates/**/*")} == {0}
    gate.stop()
    https.start(site(), "server.user=www-data")
    assert https.served() == first


def test_the_first_format_of_the_store_still_opens(gate, https):
    shutil.copytree(SAMPLE, https.store.parent)
    for record in [*https.store.glob("*.json"), *https.store.glob("*.order")]:
        record.write_text(record.read_text().replace("127.0.0.1:14000", f"127.0.0.1:{https.relay.port}"))
    https.start(site(f"{HOST}, bad.test, new.test"))
    shop, bad = https.status(), https.status("bad.test")
    assert (shop["expiry_time_ms"], shop["next_order_time_ms"], shop["error"]) == (4952229111000, 4102446037000, None)
    assert "connection refused" in bad["error"]
    assert bad["next_order_time_ms"] / 1000 > time.time() + 3600
    anybody = ssl.create_default_context()
    anybody.check_hostname, anybody.verify_mode = False, ssl.CERT_NONE
    assert (
        (SAMPLE / f"v1/host-{HOST}.pem").read_text().startswith(ssl.DER_cert_to_PEM_cert(https.served(trust=anybody)))
    )

    https.wait_for_certificate("new.test")
    assert https.relay.calls_to("my-order")[0].path in (SAMPLE / "v1/host-new.test.order").read_text()
    assert (https.store / "account.key").read_text() == (SAMPLE / "v1/account.key").read_text()
    assert set(ordered_hosts(https)) == {"new.test"}


def test_check_names_what_cannot_work(gate):
    def check(text):
        gate.config_path.write_text(f"[acme]\ndirectory = https://127.0.0.1:{free_port()}/dir\n{text}")
        result = gate.run("check", "--config", gate.config_path, "--root", gate.root)
        return result.returncode, result.stdout + result.stderr

    server = "[server]\nstate_dir = state\nlisten = *:80\n"
    for text, expected in {
        server + site("*.shop.test"): "a wildcard needs a DNS challenge",
        server + site("192.0.2.7"): "it is an address",
        server + site("my_shop.test"): "only letters, digits and hyphens",
        server + "[site]\ncertificate = auto\n": "add hosts",
        server + site() + "key = key.pem\n": "site.key has no use",
        server + "listen_tls = none\n" + site(): "server.listen_tls is none",
        site(): "set server.state_dir",
        "[server]\nstate_dir = state\nlisten = none\nlisten_tls = *:443\n" + site(): "needs port 80",
        "email = a@shop.test,b@shop.test\n": "must be one address",
        "ca_file = missing.pem\n": "acme.ca_file",
        server + "[status]\nlisten = 127.0.0.1:443\n" + site(): "overlaps 0.0.0.0:443 in server.listen_tls",
    }.items():
        code, said = check(text)
        assert (code, expected in said) == (1, True), said
    code, said = check("[server]\nstate_dir = state\n" + site())
    assert (code, "warning: site.certificate = auto needs port 80" in said) == (0, True), said
    code, said = check(server + site())
    assert (code, "warning" in said) == (0, False), said
    assert not (gate.scratch / "state").exists()


def test_a_gate_without_automatic_certificates_does_not_load_libcurl(gate):
    assert "libcurl" not in Path(f"/proc/{gate.start().pid}/maps").read_text()


def test_the_files_of_other_clients_pass_every_guard_and_nothing_else_does(gate):
    folder = "/.well-known/acme-challenge"
    gate.write(".htaccess", "RedirectMatch 404 /\\.\n")
    for name in ("to-K_en1", "notes.txt", "run.php", "below/token"):
        gate.write(f"{folder[1:]}/{name}", "proof")
    os.symlink(gate.write("private/notes", "secret"), f"{gate.root}{folder}/link")
    rules = "[path /]\nallow = 192.0.2.7\ndeny = on\nredirect = https://other.test/\nblock_agents = check\n"
    gate.start(config=f"[site]\nmaintenance = on\n{rules}")
    assert gate.get(f"{folder}/to-K_en1", headers={"User-Agent": "check"}).text == "proof"
    for name in ("notes.txt", "run.php", "below/token", "below", "link", "missing", "../../private/notes"):
        assert gate.get(f"{folder}/{name}").status == 403, name
