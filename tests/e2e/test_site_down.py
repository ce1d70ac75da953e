"""What one site lacks takes down that site alone."""

import shutil

from harness import free_port
from harness.customers import Customer, needs_root

SHOP = {"Host": "shop.test"}
CHALLENGES = ".well-known/acme-challenge"

# The site's name, its settings, and what the log says of it.
FAULTS = [
    ("page", "error_page.404 = gone.html", "site.error_page.404: "),
    ("password", "[path password /staff]\npassword_file = gone", "path.password_file: "),
    ("mount", "[path mount /manual]\nroot = gone", "path.root: "),
    ("certificate", "certificate = gone.pem\nkey = gone.pem", "site.certificate: "),
    ("damaged", "certificate = www/a.txt\nkey = www/a.txt", "a.txt"),
    ("folder", "error_log = gone/error.log", "site.error_log: "),
    ("log", "access_log = /proc/version/a.log", "access_log"),
    ("program", "php = gone\n[php gone]\nbinary = /gone/php-cgi", "/gone/php-cgi"),
    ("rule", "[path rule /blog]\npool = gone", "/gone/php-cgi"),
    # A name with an empty label fails without a question to any name server.
    ("backend", "php = far\n[php far]\nbackend = no..name:9000", "php.backend: cannot look up no..name"),
    ("upstream", "[path upstream /app]\nproxy = http://no..name", "path.proxy: cannot look up no..name"),
    ("ini", "php = strict\n[php strict]\nini = gone.ini", "php.ini: "),
]


def site(name, settings):
    return f"[site {name}]\nhosts = {name}.test\nroot = www\n{settings}\n"


def test_each_fault_takes_down_its_own_site(gate):
    gate.write("a.txt", "text")
    gate.write(f"{CHALLENGES}/token", "proof")
    last = site("shop", "[path shop /env.php]\npool = last\n[php last]\nvariable.POOL = last")
    config = "".join(site(name, settings) for name, settings, _ in FAULTS) + last
    gate.start(f"server.listen_tls=127.0.0.1:{free_port()}", config=config)
    for name, _, cause in FAULTS:
        gate.wait_for_log(rf"error: \[site {name}\] answers 503 .*{cause}")
        for target in ("/a.txt", "/hello.php", "/staff/a", f"/{CHALLENGES}/missing"):
            reply = gate.get(target, headers={"Host": f"{name}.test"})
            assert (reply.status, reply.reason) == (503, "site_down"), name
            assert "gone" not in reply.text
        assert gate.get(f"/{CHALLENGES}/token", headers={"Host": f"{name}.test"}).text == "proof", name
    down = {row["site"]: row["error"] for row in gate.status("down_sites")}
    assert list(down) == [name for name, _, _ in FAULTS]
    assert all(cause in down[name] for name, _, cause in FAULTS), down
    assert "WARNING   site mount is down: path.root: " in gate.control("status").stdout
    assert gate.get("/hello.php").status == 200
    assert gate.get("/env.php", headers=SHOP).json()["server"]["POOL"] == "last"
    assert [pool["name"] for pool in gate.status("pools")] == ["default", "last"]
    assert [gate.control(command).returncode for command in ("recycle", "check", "reload")] == [0, 1, 0]


def test_a_site_without_its_certificate_keeps_its_folder_for_challenges(gate):
    gate.write(f"../common/{CHALLENGES}/token", "proof")
    gate.write(f"{CHALLENGES}/token", "the root's")
    settings = "certificate = gone.pem\nkey = gone.pem\nredirect_to_https = on\n"
    settings += "[path shop /.well-known]\nroot = common/.well-known"
    gate.start(f"server.listen_tls=127.0.0.1:{free_port()}", config=site("shop", settings))
    assert gate.get(f"/{CHALLENGES}/token", headers=SHOP).text == "proof"
    assert gate.get("/hello.php", headers=SHOP).reason == "site_down"


@needs_root
def test_a_site_that_is_down_reads_challenges_with_its_own_account_or_not_at_all(gate):
    games, gates_own = Customer(gate, "games"), Customer(gate)
    (games.root / ".well-known").mkdir()
    games.write(f"{CHALLENGES}/token", "proof")
    (games.root / CHALLENGES / "secret").symlink_to(gates_own.write("secret", "private"))
    (gate.root / ".well-known").mkdir()
    gates_own.write(f"{CHALLENGES}/token", "proof")
    sites = games.config + "error_page.404 = gone\n" + site("shop", "user = no-such-user")
    gate.start("server.user=www-data", config=sites)
    assert games.get(f"/{CHALLENGES}/token").text == "proof"
    assert games.get(f"/{CHALLENGES}/secret").reason == "site_down"
    assert gate.get(f"/{CHALLENGES}/token", headers=SHOP).reason == "site_down"


def test_a_reload_brings_a_site_back_with_its_password(gate):
    gate.start(config=site("shop", "[path shop /]\npassword_file = www/users"))
    gate.write("users", "ann:x")
    assert gate.get("/hello.php", headers=SHOP).status == 503
    assert gate.get("/users").status == 403
    assert gate.reload().returncode == 0
    assert gate.get("/hello.php", headers=SHOP).status == 401


def test_a_reload_refuses_only_what_it_has_changed(gate):
    page = gate.write("../404.html")
    shop = site("shop", "error_page.404 = 404.html")
    gate.start(config=shop)
    page.unlink()
    for changed in (shop + "gzip = on\n", site("new", "error_page.404 = 404.html")):
        assert "phpgate.ini:4: site.error_page.404: " in gate.reload(changed).stderr
        assert gate.get("/hello.php", headers=SHOP).status == 200
    result = gate.reload(shop + site("new", ""))
    assert result.returncode == 0
    assert "[site shop] answers 503" in result.stdout
    gate.wait_for_log(r"error: \[site shop\] answers 503")
    assert [gate.get("/hello.php", headers={"Host": host}).status for host in ("shop.test", "new.test")] == [503, 200]


def test_a_reload_keeps_working_sites_whose_shared_php_has_gone(gate):
    binary = gate.scratch / "php-cgi"
    binary.symlink_to(shutil.which("php-cgi"))
    gate.start(config=site("shop", f"php = own\n[php own]\nbinary = {binary}\nmin_workers = 1"))
    assert gate.get("/hello.php", headers=SHOP).status == 200
    binary.unlink()
    assert gate.reload().returncode == 1
    assert gate.get("/hello.php", headers=SHOP).status == 200


def test_a_failed_look_up_does_not_take_down_a_working_site(gate):
    gate.start(config=site("shop", ""))
    result = gate.reload(site("shop", "[path shop /app]\nproxy = http://no..name"))
    assert "phpgate.ini:5: path.proxy: cannot look up no..name" in result.stderr
    assert gate.get("/hello.php", headers=SHOP).status == 200


@needs_root
def test_a_customer_who_closes_its_root_cannot_block_a_reload(gate):
    games = Customer(gate, "games")
    Customer(gate)
    gate.start("server.user=www-data", config=games.config)
    games.run("chmod('.', 0);")
    assert gate.reload().returncode == 0
    assert (games.get("/notes.txt").reason, gate.get("/hello.php").status) == ("site_down", 200)


@needs_root
def test_a_missing_account_takes_down_its_site(gate):
    Customer(gate)
    shop = site("shop", "user = no-such-user\n[program queue]\nsite = shop\ncommand = sleep 60")
    gate.start("server.user=www-data", config=shop)
    assert gate.status("programs") == []
    assert (gate.get("/hello.php", headers=SHOP).reason, gate.get("/hello.php").status) == ("site_down", 200)
    assert "[site shop] answers 503" in gate.reload().stdout
    assert 'no user "nor-this"' in gate.reload(site("new", "user = nor-this")).stderr


def test_the_gate_does_not_start_if_no_site_has_its_php(gate):
    result = gate.run("--root", gate.root, "-dphp.binary=/gone", f"-d[site a].root={gate.root}", "-d[site a].hosts=a")
    assert result.returncode == 1
    assert "/gone" in result.stderr


def test_a_missing_root_takes_down_only_its_site(gate):
    gate.start(
        config="""
        [site shop]
        hosts = shop.test
        root = shop/www
        error_page.404 = shop/404.html
        access_log = shop/access.log
        certificate = shop/cert.pem
        key = shop/key.pem
        [path shop /staff]
        password_file = shop/users
        """
    )
    gate.wait_for_log(r"error: \[site shop\] answers 503 .*: site.root: .*shop/www does not exist")
    reply = gate.get("/hello.php", headers=SHOP)
    assert (reply.status, reply.reason, gate.get("/hello.php").status) == (503, "site_down", 200)
    assert gate.status("requests.refused") == 0
    assert "site.root: " in gate.control("explain", "http://shop.test/").stdout
    assert "phpgate.ini:4: site.root:" in gate.control("check").stderr
    shutil.copytree(gate.root, gate.scratch / "shop/www")
    assert gate.get("/hello.php", headers=SHOP).reason == "site_down", "it has no log, pages or certificate yet"


def test_a_site_that_lacked_only_its_root_serves_once_that_is_back(gate):
    gate.start(config="[site shop]\nhosts = shop.test\nroot = shop\n")
    assert gate.get("/hello.php", headers=SHOP).reason == "site_down"
    assert [row["site"] for row in gate.status("down_sites")] == ["shop"]
    shutil.copytree(gate.root, gate.scratch / "shop")
    gate.wait_for("down_sites", [])
    assert gate.get("/hello.php", headers=SHOP).status == 200


def test_the_gate_does_not_start_without_any_root(gate):
    result = gate.run("--root", "gone", "-d", "[site a].root=lost", "-d", "[site a].hosts=a.test")
    assert result.returncode == 1
    assert "gone does not exist" in result.stderr
