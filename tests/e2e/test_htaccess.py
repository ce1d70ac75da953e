"""How the gate finds, obeys and reloads .htaccess files. The directives themselves have unit tests."""

import base64
import hashlib
import os
import time

import pytest
from harness import Connection, free_port, make_certificate, wait_until

SCRIPT = "<?php echo json_encode($_SERVER);"
RULES_ALONE = "site.front_controller=off"
DENY_ALL = "Require all denied\n"


def lay_out(gate, rules, *names):
    """`rules` is the root's file, or each folder's."""
    for name in names:
        gate.write(name, SCRIPT if name.endswith(".php") else name)
    for folder, text in (rules if isinstance(rules, dict) else {"": rules}).items():
        path = gate.write(f"{folder}/.htaccess".lstrip("/"), text)
        os.utime(path, (0, time.time() - 60))
    return gate


def statuses(gate, *targets, **options):
    return [gate.get(target, **options).status for target in targets]


def test_php_sees_what_it_would_under_apache(gate):
    rules = """RewriteEngine On
        SetEnv STAGE live
        RewriteRule ^shop/(\\d+)$ app.php?item=$1 [QSA,L,E=KIND:item]
        RewriteCond %{REQUEST_FILENAME} !-f
        RewriteRule (.*) app.php/$1 [L,E=PHP_VALUE:memory_limit=1]
        RewriteRule ^ - [E=PHP_ADMIN_VALUE:x=1,E=SCRIPT_FILENAME:/etc/passwd]"""
    lay_out(gate, rules, "app.php").start(RULES_ALONE)
    seen = gate.get("/shop/7?a=%26").json()
    assert (seen["SCRIPT_NAME"], seen["QUERY_STRING"]) == ("/app.php", "item=7&a=%26")
    assert (seen["REQUEST_URI"], seen["REDIRECT_URL"], seen["REDIRECT_KIND"]) == ("/shop/7?a=%26", "/shop/7", "item")
    assert seen["STAGE"] == "live" and "Apache" in seen["SERVER_SOFTWARE"] and "PHP_ADMIN_VALUE" not in seen
    seen = gate.get("/a/b%20c").json()
    assert (seen["PATH_INFO"], seen["REDIRECT_URL"]) == ("/a/b c", "/a/b c")


def test_redirects_and_refusals_reach_the_client(gate):
    rules = {
        "": "RewriteEngine On\nRewriteRule ^old/(.*) /new/$1 [R=301,L]\nRewriteRule ^(a+)+\\1$ - [F]",
        "near": "Require ip 127.0.0.1",
        "far": "Require ip 10",
        "up": "php_flag engine off",
    }
    lay_out(gate, rules, "near/a.txt", "far/a.txt", "up/a.php").start(RULES_ALONE)
    moved = gate.get("/old/a%20b%0d%0a?q=1")
    assert (moved.status, moved.headers["Location"]) == (301, "http://localhost/new/a%20b%0d%0a?q=1")
    assert statuses(gate, "/near", "/near/a.txt", "/far/a.txt") == [301, 200, 403]
    assert statuses(gate, "/up/a.php", "/up/a.php/x.png") == [403, 403]
    assert gate.get("/" + "a" * 60 + "!a").reason == "rule_error"
    gate.wait_for_log(r"\.htaccess:3: ")


def test_a_rewritten_path_passes_every_check(gate):
    rules = """RewriteEngine On
        RewriteRule ^get/(.*) $1 [L]
        RewriteRule ^pic/(.*) $1.png [L]
        RewriteRule ^up$ ../outside.txt [L]
        RewriteRule ^office/open$ open.txt [L]
        RewriteRule ^office/moved$ /open.txt [R,L]
        RewriteRule ^proxy http://127.0.0.1/ [P]
        RewriteCond %{DOCUMENT_ROOT}/../outside.txt -f
        RewriteRule ^probe$ open.txt"""
    lay_out(gate, {"": rules, "data": DENY_ALL}, ".env", "a.inc", "data/a.txt", "office/a.txt", "open.txt")
    (gate.scratch / "outside.txt").write_text("outside")
    gate.start(RULES_ALONE, config="[path /office]\ndeny = on\n")
    refused = ["/get/.env", "/get/a.inc", "/get/data/a.txt", "/get/office/a.txt", "/office/open", "/pic/open.txt%3F"]
    refused += ["/office/moved"]
    assert statuses(gate, *refused) == [403] * len(refused)
    assert statuses(gate, "/get/open.txt", "/up", "/get/%252e%252e/outside.txt") == [200, 400, 400]
    assert statuses(gate, "/probe", "/proxy") == [404, 500]


def test_rules_guard_routes_and_scripts_and_the_rest_reaches_the_front_controller(gate):
    rules = """RewriteEngine On
        RewriteRule ^admin/ - [F]
        RewriteRule ^tool\\.php$ / [R=302,L]
        RewriteRule ^vendor/ app.php [L]
        RewriteRule ^shop/(.*) app.php?route=$1 [L]"""
    lay_out(gate, rules, "app.php", "tool.php", "vendor/run.php").start()
    assert statuses(gate, "/admin/users", "/tool.php") == [403, 302]
    assert gate.get("/vendor/run.php").json()["SCRIPT_NAME"] == "/app.php"
    assert gate.get("/shop/mug").json()["QUERY_STRING"] == "route=mug"
    assert gate.get("/some/page").text.startswith("done")


def test_a_url_without_a_rule_file_is_served_as_if_rules_were_off(new_gate):
    def answers(*settings):
        gate = lay_out(new_gate(), {"other": DENY_ALL}, "app.php", "blog/index.php", "docs/a.txt").start(*settings)
        replies = [gate.get("/docs"), gate.get("/docs/"), gate.post("/blog"), gate.get("/docs/a.txt/x")]
        server = gate.get("/app.php/a").json()
        return [(reply.status, reply.headers["Location"]) for reply in replies], set(server), server["SERVER_SOFTWARE"]

    assert answers() == answers("site.rules=off")


def test_a_folders_rules_cover_its_routes_and_its_front_controller(gate):
    lay_out(gate, {"closed": DENY_ALL}, "closed/app.php").start("site.front_controller=closed/app.php")
    assert statuses(gate, "/closed", "/closed/", "/closed/no/file", "/page", "/hello.php") == [403] * 4 + [200]


def test_a_new_folder_is_under_its_rules_at_once(gate):
    lay_out(gate, {"made": DENY_ALL}, "made/a.txt").start()
    assert statuses(gate, "/new/a.txt", "/new/a.txt") == [200, 200]
    (gate.root / "made").rename(gate.root / "new")
    assert gate.get("/new/a.txt").status == 403


def test_deny_in_a_stored_file_is_read_as_on(gate):
    lay_out(gate, "Redirect /old /new").start(config="[site]\nrules = Deny ; as in 0.2.0\n")
    assert gate.get("/old").status == 302
    warning = "phpgate.ini:2: site.rules: deny is read as on"
    gate.wait_for_log(warning)
    assert warning in gate.control("check").stdout


def test_off_ignores_the_files(gate):
    lay_out(gate, DENY_ALL, "a.txt").start("site.rules=off")
    assert gate.get("/a.txt").status == 200


def test_the_front_controller_is_under_the_rules_too(gate):
    lay_out(gate, "<Files index.php>\nRequire all denied\n</Files>").start()
    assert statuses(gate, "/", "/page", "/hello.php") == [403, 403, 200]


def test_headers_types_and_expiry(gate):
    rules = """Header set X-One "a b"
        Header append X-One c
        Header always set X-Always 100%%
        Header edit Set-Cookie ^(.*)$ "$1; Secure"
        Header set X-Html yes "expr=%{CONTENT_TYPE} =~ m#text/html#"
        Header unset ETag
        RequestHeader set X-Added by-rule
        AddType application/x-thing thing
        AddCharset iso-8859-2 .thing
        ExpiresActive On
        ExpiresByType application/x-thing "access plus 1 hour 2 minutes"
        """
    lay_out(gate, rules, "a.thing").write("a.php", "<?php setcookie('k', 'v'); echo $_SERVER['HTTP_X_ADDED'];")
    gate.start(RULES_ALONE)
    file, page, missing = (gate.get(target) for target in ("/a.thing", "/a.php", "/missing"))
    assert file.headers["Content-Type"] == "application/x-thing; charset=iso-8859-2"
    assert (file.headers["X-One"], file.headers["Cache-Control"]) == ("a b, c", "max-age=3720")
    assert file.headers["ETag"] is None and file.headers["X-Html"] is None
    assert (page.text, page.headers["Set-Cookie"], page.headers["X-Html"]) == ("by-rule", "k=v; Secure", "yes")
    assert (missing.headers["X-Always"], missing.headers["X-One"]) == ("100%", None)


def test_rules_hold_for_cached_pages(gate):
    rules = """RewriteEngine On
        RewriteCond %{HTTP_USER_AGENT} robot
        RewriteRule ^ - [F]
        RewriteRule ^page$ app.php
        Header append X-Rule once"""
    lay_out(gate, rules).write("app.php", "<?php echo hrtime(true);")
    gate.start(RULES_ALONE, "site.page_cache=1m")
    first, second = gate.get("/page"), gate.get("/page")
    assert first.text == second.text and first.headers["X-Rule"] == second.headers["X-Rule"] == "once"
    assert gate.get("/page", headers={"User-Agent": "robot"}).status == 403


def test_error_documents_index_and_fallback(gate):
    rules = {
        "": 'ErrorDocument 404 /lost.php\nErrorDocument 403 /no.html\nErrorDocument 410 "All gone"\nRedirect gone /g',
        "shut": DENY_ALL,
        "app": "DirectoryIndex missing.html home.txt\nFallbackResource /app/run.php",
    }
    lay_out(gate, rules, "lost.php", "no.html", "app/home.txt", "app/index.html", "app/run.php").start()
    lost = gate.get("/nothing")
    assert (lost.status, lost.json()["REDIRECT_STATUS"], lost.json()["REDIRECT_URL"]) == (404, "404", "/nothing")
    shut = gate.post("/shut/", headers={"Range": "bytes=0-1"})
    assert (shut.status, shut.text) == (403, "no.html")
    assert (gate.get("/g").status, gate.get("/g").text) == (410, "All gone")
    assert gate.get("/app/").text == "app/home.txt"
    assert gate.get("/app/a/b").json()["SCRIPT_NAME"] == "/app/run.php"


def test_what_is_not_understood_closes_its_folder_or_is_skipped(gate):
    closing = ["RewriteRule ( - [F]", "#" * 2**20 + "\n"]
    rules = {str(number): text for number, text in enumerate(closing)}
    harmless = {"fine": "Frobnicate on\nphp_value a 1\nphp_value b 2\nHeader bad\n<Odd>\nHeader set A b\n</Odd>"}
    lay_out(gate, rules | harmless, "fine/a.txt", *(f"{folder}/sub/a.txt" for folder in rules)).start()
    assert statuses(gate, *(f"/{folder}/sub/a.txt" for folder in rules)) == [403] * len(rules)
    assert statuses(gate, "/fine/a.txt", "/fine/a.txt") == [200, 200]
    gate.wait_for_log(r"/0/\.htaccess:1: its pattern is not valid.*closed")
    gate.stop()
    assert gate.error_log().count("Frobnicate") == gate.error_log().count(".user.ini") == 1


@pytest.mark.parametrize("owns_files", [True, False])
def test_a_change_needs_no_reload_and_half_a_file_opens_nothing(gate, owns_files):
    if not owns_files and os.geteuid() != 0:
        pytest.skip("only root can make files for another account to serve")
    lay_out(gate, {"data": DENY_ALL, "clock": ""}, "data/a.txt", "clock/a.txt")
    if owns_files:
        gate.start()
    else:
        # LeakSanitizer cannot inspect a process that has changed its user.
        gate.environment["ASAN_OPTIONS"] = "detect_leaks=0"
        gate.start("server.user=nobody")
    assert statuses(gate, "/data/a.txt", "/clock/a.txt") == [403, 200]
    with open(gate.root / "data/.htaccess", "w") as half:
        # Two changes elsewhere take longer to be seen than this one would.
        for text, status in (DENY_ALL, 403), ("", 200):
            gate.write("clock/.htaccess", text)

            def has_changed(status=status):
                assert gate.get("/data/a.txt").status == 403
                return gate.get("/clock/a.txt").status == status

            wait_until(has_changed)
        half.write("Require all granted\n")
    wait_until(lambda: gate.get("/data/a.txt").status == 200)
    (gate.root / "clock/.htaccess").write_text(DENY_ALL)
    wait_until(lambda: gate.get("/clock/a.txt").status == 403)
    (gate.root / "clock/.htaccess").unlink()
    wait_until(lambda: gate.get("/clock/a.txt").status == 200)


def test_a_file_first_seen_half_written_is_waited_for(gate):
    lay_out(gate, {}, "data/a.txt").start()
    with open(gate.root / "data/.htaccess", "w") as half:
        gate.begin("/data/a.txt").close()
        assert gate.get("/data/a.txt").reason == "rules_changing"
        waiting = gate.begin("/data/a.txt")
        half.write(DENY_ALL)
    assert waiting.reply().status == 403


def test_explain_and_check(gate):
    rules = {"": "RewriteEngine On\nRewriteRule ^a$ app.php?x [L]\nFrobnicate 1", "data": DENY_ALL}
    lay_out(gate, rules, "app.php", "data/users.sqlite").start(RULES_ALONE)
    explained = gate.control("explain", "/a").stdout
    assert ".htaccess:2: RewriteRule ^a$ app.php?x [L] => /app.php?x" in explained
    assert "data/.htaccess:1: Require all denied" in gate.control("explain", "/data/users.sqlite").stdout
    checked = gate.control("check")
    assert checked.returncode == 0 and ".htaccess:3: skipped" in checked.stdout


def test_an_error_page_does_not_carry_out_the_refused_request(gate):
    lay_out(gate, {"admin": DENY_ALL + "ErrorDocument 403 /app.php"}, "admin/x.txt")
    seen = "[$_SERVER['REQUEST_METHOD'], $_POST, file_get_contents('php://input')]"
    gate.write("app.php", f"<?php echo json_encode({seen});")
    gate.start(RULES_ALONE)
    reply = gate.post("/admin/delete", b"a=1", headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert (reply.status, reply.json()) == (403, ["GET", [], ""])


def test_a_rule_files_lifetime_comes_before_the_sites_and_after_a_path_rules(gate):
    rules = """ExpiresActive On
        ExpiresByType text/html A60
        <Files b.txt>
        Header unset Cache-Control
        </Files>"""
    lay_out(gate, rules, "a.html", "a.txt", "b.txt", "fixed/a.html")
    gate.start("site.cache=1h", config="[path /fixed]\ncache = 1d\n")
    lifetimes = [gate.get(name).headers["Cache-Control"] for name in ("/a.html", "/a.txt", "/b.txt", "/fixed/a.html")]
    assert lifetimes == ["max-age=60", "max-age=3600", None, "max-age=86400"]
    unchanged = gate.get("/a.html", headers={"If-None-Match": gate.get("/a.html").headers["ETag"]})
    assert (unchanged.status, unchanged.headers["Cache-Control"]) == (304, None)


def test_a_tested_header_is_named_in_vary_and_does_not_keep_a_page_from_the_cache(gate):
    lay_out(gate, "RewriteEngine On\nRewriteCond %{HTTP:X-Forwarded-For} .\nRewriteRule ^ - [E=PROXIED:1]")
    gate.write("fresh.php", "<?php echo '<html>', hrtime(true), '</html>';")
    gate.start("site.page_cache=1m", "server.trusted_proxies=127.0.0.1")
    first, second = (gate.get("/fresh.php", headers={"X-Forwarded-For": f"192.0.2.{last}"}) for last in (1, 2))
    assert first.body == second.body and "X-Forwarded-For" in second.headers["Vary"]


def test_rules_see_the_version_of_tls(gate):
    port, certificate = free_port(), make_certificate(gate.scratch)
    rules = "RewriteEngine On\nRewriteCond %{SSL:SSL_PROTOCOL} =TLSv1.3\nRewriteRule ^a - [G]\n"
    rules += "Header set X-Version %{SSL_PROTOCOL}s \"expr=ssl('SSL_PROTOCOL') == 'TLSv1.3'\"\n"
    lay_out(gate, rules + "Require expr -n %{SSL_PROTOCOL}", "a.txt", "b.txt")
    gate.start(
        f"server.listen_tls=127.0.0.1:{port}", f"site.certificate={certificate.path}", f"site.key={certificate.key}"
    )
    with Connection(port, tls=certificate.client_context()) as secure:
        assert [secure.request("GET", target).status for target in ("/a.txt", "/b.txt")] == [410, 200]
        assert secure.request("GET", "/b.txt").headers["X-Version"] == "TLSv1.3"
    assert statuses(gate, "/b.txt") == [403]


def test_a_condition_sees_whether_a_file_is_executable(gate):
    lay_out(gate, "RewriteEngine On\nRewriteCond %{REQUEST_FILENAME} -x\nRewriteRule ^ - [G]", "a.txt", "b.txt")
    (gate.root / "b.txt").chmod(0o755)
    assert statuses(gate.start(), "/a.txt", "/b.txt") == [200, 410]


def test_iffile_follows_its_file(gate):
    lay_out(gate, f"<IfFile {gate.root}/closed>\n{DENY_ALL}</IfFile>", "a.txt").start()
    assert statuses(gate, "/a.txt") == [200]
    gate.write("closed")
    wait_until(lambda: statuses(gate, "/a.txt") == [403])


def test_osenv_gives_what_the_sites_scripts_see(gate):
    gate.environment["FROM_GATE"] = "g"
    lay_out(gate, 'Header set Seen "expr=%{osenv:FROM_GATE}-%{osenv:FROM_POOL}-%{osenv:UNSET}"', "a.txt")
    assert gate.start("php.env.FROM_POOL=p").get("/a.txt").headers["Seen"] == "g-p-"


def test_a_group_file_admits_its_members(gate):
    hashed = base64.b64encode(hashlib.sha1(b"secret").digest()).decode()
    gate.write(".users", "".join(f"{user}:{{SHA}}{hashed}\n" for user in ("ann", "bob", "c d")))
    gate.write(".groups", '\ufeffstaff: anna ann "c d"\r\n#staff: bob\r\nguests: bob\r\n')
    lay_out(gate, "AuthType Basic\nAuthUserFile .users\nAuthGroupFile .groups\nRequire group staff", "a.txt").start()
    for user, status in {"ann": 200, "bob": 401, "c d": 200}.items():
        credentials = base64.b64encode(f"{user}:secret".encode()).decode()
        assert statuses(gate, "/a.txt", headers={"Authorization": f"Basic {credentials}"}) == [status]
