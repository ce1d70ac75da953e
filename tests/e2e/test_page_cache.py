"""The page cache. Each run of page.php gives a new body, so equal bodies mean that a copy answered."""

import gzip
import json

import pytest
from harness import wait_until

ON = "site.page_cache=60s"
# It takes its steps from a file, since a header would be part of the cache's key.
PAGE = """<?php
$_SERVER['HTTP_X_STEPS'] = @file_get_contents(__DIR__ . '/../steps');
$printed = true;
require __DIR__ . '/index.php';
echo json_encode(['run' => bin2hex(random_bytes(8)), 'server' => $_SERVER]);
"""
URL = "/page.php"


def set_steps(gate, steps):
    (gate.scratch / "steps.new").write_text(steps)
    (gate.scratch / "steps.new").rename(gate.scratch / "steps")


@pytest.fixture
def caching(gate):
    def start(*settings, steps="", config=None):
        gate.write("page.php", PAGE)
        set_steps(gate, steps)
        return gate.start(*([] if config else [ON]), "limiter.max_wait=40s", *settings, config=config)

    return start


def said(reply):
    return reply.headers["Cache-Status"]


def is_kept(gate, target=URL, **headers):
    return gate.get(target, headers=headers).body == gate.get(target, headers=headers).body


def test_it_is_off_until_it_is_turned_on(gate):
    gate.write("page.php", PAGE)
    gate.start()
    assert not is_kept(gate)
    assert said(gate.get(URL)) is None


def test_a_page_is_kept_and_every_report_says_so(caching):
    gate = caching()
    first, again = gate.get(URL), gate.get(URL)
    assert (again.body, again.headers["Content-Type"]) == (first.body, first.headers["Content-Type"])
    assert said(first) == "phpgate; fwd=uri-miss; stored"
    assert said(again).startswith("phpgate; hit; ttl=") and again.headers["Age"].isdigit()
    assert said(gate.get(URL, headers={"Cookie": "id=1"})) == "phpgate; fwd=bypass; detail=cookie"
    gate.wait_for_log(r"outcome=cache .* cache=hit$", access=True)
    gate.wait_for("page_cache", lambda cache: (cache["hits"], cache["misses"], cache["passes"]) == (1, 1, 1))
    assert gate.status("page_cache.held_bytes") > len(first.body)
    assert gate.status("requests.admitted") == 2
    assert 'phpgate_page_cache_requests_total{result="hit"} 1\n' in gate.get("/status/metrics").text
    assert "1 hits" in gate.control("status").stdout
    assert "kept, and fresh" in gate.control("explain", f"http://localhost{URL}").stdout


def test_what_may_change_a_page_gets_a_copy_of_its_own(caching):
    gate = caching()
    differences = [
        {"Host": "other.test"},
        {"Host": "localhost:81"},
        {"X-Forwarded-Host": "evil.test"},
        {"X-Forwarded-Proto": "https"},
        {"Forwarded": "host=evil.test"},
        {"X-Api-Key": "secret"},
        {"X-HTTP-Method-Override": "DELETE"},
        {"Origin": "https://other.test"},
        {"Accept": "application/json"},
        {"Accept": "text/html;q=0, application/json"},
        {"Accept": "text/html, application/activity+json"},
    ]
    for number, headers in enumerate(differences):
        url = f"{URL}/{number}"
        special = gate.get(url, headers=headers).body
        assert gate.get(url).body != special, headers
        assert gate.get(url, headers=headers).body == special, headers


def test_php_does_not_see_what_is_ignored_on_a_fill_but_does_on_a_pass(caching):
    gate = caching()
    ignored = {"Cookie": "_ga=planted; _ga_X1=planted", "Referer": "planted", "X-Forwarded-For": "planted"}
    filled = gate.get(f"{URL}?UTM_source=planted&a=1&fbclid=planted", headers=ignored | {"If-None-Match": "planted"})
    assert b"planted" not in filled.body
    assert filled.json()["server"]["REQUEST_URI"] == f"{URL}?a=1"
    assert gate.get(f"{URL}?a=1", headers={"User-Agent": "other", "Accept": "text/html,*/*"}).body == filled.body
    passed = gate.get(f"{URL}?a=1&fbclid=planted", headers={"Cookie": "_ga=1; id=1"}).json()["server"]
    assert (passed["QUERY_STRING"], passed["HTTP_COOKIE"]) == ("a=1&fbclid=planted", "_ga=1; id=1")


def test_what_php_marks_as_personal_is_not_kept_and_the_reason_is_told(caching):
    gate = caching()
    for detail, header in {
        "set-cookie": "Set-Cookie: a=1",
        "private": "Cache-Control: max-age=60, private",
        "no-store": "Cache-Control: no-store",
        "expired": "Expires: Thu, 01 Jan 1998 00:00:00 GMT",
        "vary": "Vary: *",
        "opt-out": "X-Accel-Expires: 0",
        "temporary": "Location: /de/",
        "status": "Status: 403",
        "stream": "X-Accel-Buffering: no",
    }.items():
        url = f"{URL}/{detail}"
        set_steps(gate, f"header {header}")
        first, again = gate.get(url), gate.get(f"{url}?fbclid=1")
        assert first.body != again.body and again.json()["server"]["QUERY_STRING"] == "fbclid=1", header
        assert said(first) == f"phpgate; fwd=uri-miss; detail={detail}"
        assert said(again) == f"phpgate; fwd=bypass; detail={detail}"
        assert "not kept, because" in gate.control("explain", f"http://localhost{url}").stdout, header


def test_permanent_redirects_and_404s_are_kept_but_no_5xx(caching):
    gate = caching()
    for status, kept in {301: True, 302: False, 404: True, 500: False, 503: False}.items():
        set_steps(gate, f"header Status: {status}")
        assert (is_kept(gate, f"{URL}/{status}"), gate.get(f"{URL}/{status}").status) == (kept, status)


@pytest.mark.parametrize("steps", ["print 70; crash", "header Content-Length: 900000; print 70"])
def test_a_reply_that_is_cut_short_is_not_kept(caching, steps):
    gate = caching(steps=steps)
    gate.begin(URL, headers={"Connection": "close"}).rest()
    set_steps(gate, "")
    assert gate.get(URL).json()
    gate.wait_for("page_cache.pages", 1)


def test_head_conditions_and_ranges_are_answered_from_the_copy(caching):
    gate = caching(steps='header ETag: "v1"; header Last-Modified: Thu, 01 Jan 1998 00:00:00 GMT')
    assert gate.request("HEAD", URL, headers={"If-None-Match": '"v1"'}).status == 304
    whole = gate.get(URL)
    assert whole.json()["server"]["REQUEST_METHOD"] == "GET"
    assert gate.request("HEAD", URL).headers["Content-Length"] == str(len(whole.body))
    assert gate.get(URL, headers={"If-Modified-Since": "Fri, 02 Jan 1998 00:00:00 GMT"}).status == 304
    assert gate.get(URL, headers={"If-Match": '"v0"'}).status == 412
    part = gate.get(URL, headers={"Range": "bytes=2-11"})
    assert (part.status, part.body) == (206, whole.body[2:12])
    assert gate.get(URL, headers={"Range": "bytes=999999-"}).status == 416
    assert gate.status("requests.admitted") == 1


def test_the_gzipped_form_is_kept_beside_the_plain_one(caching):
    gate = caching("site.gzip=on", steps='header ETag: "v1"; print 60')
    accepts = {"Accept-Encoding": "gzip"}
    plain = gzip.decompress(gate.get(URL, headers=accepts).body)
    before = gate.status("page_cache.held_bytes")

    def has_both():
        assert gzip.decompress(gate.get(URL, headers=accepts).body) == plain
        return gate.status("page_cache.held_bytes") > before

    wait_until(has_both, "the gzipped form")
    packed = gate.get(URL, headers=accepts)
    assert (gzip.decompress(packed.body), packed.headers["Vary"]) == (plain, "Accept-Encoding")
    assert gate.get(URL).body == plain
    assert gate.get(URL, headers=accepts | {"If-None-Match": packed.headers["ETag"]}).status == 304
    assert gate.status("requests.admitted") == 1


def test_what_php_compressed_itself_goes_only_to_like_clients(caching):
    gate = caching()
    gate.write("own.php", "<?php ob_start('ob_gzhandler'); header_remove('Vary'); echo 'text ', uniqid();")
    assert is_kept(gate, "/own.php", **{"Accept-Encoding": "gzip"})
    assert gate.get("/own.php").body.startswith(b"text ")


def test_a_crowd_waits_for_one_run_even_if_its_first_client_leaves(caching):
    gate = caching(steps="hold")
    first = gate.begin(URL)
    script = gate.next_held()
    crowd = [gate.begin(f"{URL}?fbclid={number}") for number in range(30)]
    gate.wait_for("gate.live_requests", 32)
    first.reset()
    crowd.pop().reset()
    script.release("print 100")
    replies = [client.reply() for client in crowd]
    assert len({reply.body for reply in replies}) == 1 and "collapsed" in said(replies[0])
    assert gate.status("requests.admitted") == 1


def test_pages_that_turn_out_personal_do_not_queue_behind_each_other(caching):
    gate = caching(steps="header Set-Cookie: basket=1; hold")
    clients = [gate.begin(URL) for _ in range(5)]
    first = gate.next_held()
    gate.wait_for("gate.live_requests", 6)
    first.release()
    clients += [gate.begin(URL) for _ in range(3)]
    for script in [gate.next_held() for _ in range(7)]:
        script.release()
    assert len({client.reply().body for client in clients}) == 8


def test_a_reply_that_never_ends_holds_nobody_up(caching):
    gate = caching(steps="say begun; hold")
    first = gate.begin(URL)
    assert first.head().status == 200
    assert gate.begin(URL).head().status == 200


def test_an_expired_copy_stands_in_while_it_is_being_renewed(caching):
    gate = caching("site.page_cache=1s")
    old = gate.get(URL).body
    gate.wait_for_expiry(URL)
    set_steps(gate, "header Cache-Control: max-age=60; hold")
    replies = [gate.get(URL) for _ in range(3)]
    assert {reply.body for reply in replies} == {old}
    assert all(said(reply).endswith("detail=stale") for reply in replies)
    gate.next_held().release()
    wait_until(lambda: gate.get(URL).body != old, "the new page")
    assert gate.status("requests.admitted") == 2


@pytest.mark.parametrize("fault", ["header Status: 500", "crash", "print 70; crash", "print 5; no_such_step"])
def test_an_expired_copy_stands_in_while_php_fails(caching, fault):
    gate = caching("site.page_cache=1s")
    old = gate.get(URL).body
    gate.wait_for_expiry(URL)
    set_steps(gate, fault)
    assert [gate.get(URL).body for _ in range(3)] == [old] * 3


def test_the_whole_crowd_gets_a_copy_that_may_stand_in_only_for_errors(caching):
    gate = caching(steps="header Cache-Control: s-maxage=1, stale-if-error=600")
    old = gate.get(URL).body
    gate.wait_for_expiry(URL)
    set_steps(gate, "header Status: 500; hold")
    crowd = [gate.begin(URL) for _ in range(6)]
    script = gate.next_held()
    gate.wait_for("gate.live_requests", 7)
    script.release()
    assert {client.reply().body for client in crowd} == {old}


def test_one_visitors_403_drops_the_copy_but_does_not_turn_the_cache_off(caching):
    gate = caching("site.page_cache=1s", "page_cache.max_stale=off")
    gate.get(URL)
    gate.wait_for_expiry(URL)
    set_steps(gate, "header Status: 403")
    assert gate.get(URL).status == 403
    set_steps(gate, "")
    assert said(gate.get(URL)).endswith("stored")


def test_a_crowd_shares_the_timeout_of_the_run_that_it_waits_for(caching):
    gate = caching("php.request_timeout=2s", steps="hold")
    crowd = [gate.begin(URL) for _ in range(4)]
    assert [client.reply().status for client in crowd] == [504] * 4
    assert gate.status("requests.admitted") == 1


def test_an_expired_copy_stands_in_when_the_limiter_refuses(caching):
    gate = caching("site.page_cache=1s", "limiter.rate=0.01", "limiter.burst=1")
    old = gate.get(URL).body
    gate.wait_for_expiry(URL)
    assert gate.get(URL).body == old
    assert gate.get(f"{URL}?other").reason == "rate"


@pytest.mark.parametrize(
    ("setting", "control"),
    [
        ("1h", "max-age=1, must-revalidate"),
        ("1h", "s-maxage=1"),
        ("1h", "max-age=1, stale-if-error=0"),
        ("off", "max-age=1"),
    ],
)
def test_no_copy_stands_in_where_that_is_forbidden(caching, setting, control):
    gate = caching(f"page_cache.max_stale={setting}", steps=f"header Cache-Control: {control}")
    gate.get(URL)
    gate.wait_for_expiry(URL)
    set_steps(gate, "header Status: 500")
    wait_until(lambda: gate.get(URL).status == 500, "PHP's own answer")


def test_a_successful_change_drops_its_url_and_where_it_redirects_to(caching):
    gate = caching()
    own, other = gate.get(URL).body, gate.get(f"{URL}?p=1").body
    set_steps(gate, "header Status: 403")
    gate.post(URL)
    assert gate.get(URL).body == own
    set_steps(gate, f"header Location: http://localhost{URL}?p=1#comment")
    assert gate.post(URL).status == 302
    set_steps(gate, "")
    assert gate.get(URL).body != own and gate.get(f"{URL}?p=1").body != other


def test_a_page_that_was_being_made_during_a_purge_is_not_kept(caching):
    gate = caching(steps="hold")
    client = gate.begin(URL)
    script = gate.next_held()
    set_steps(gate, "")
    gate.control("purge")
    script.release()
    assert client.reply().body != gate.get(URL).body


def test_commands_drop_copies(caching):
    gate = caching()
    for command, dropped in [
        (["purge", f"http://LOCALHOST{URL}/a?utm_x=1"], {"/a"}),
        (["purge", f"{URL}/a*"], {"/a", "/a/b"}),
        (["purge", f"https://other.test{URL}/*"], set()),
        (["purge", f"{URL}/a?colour=red|blue"], set()),
        (["purge"], {"/a", "/a/b", "/c"}),
        (["recycle"], {"/a", "/a/b", "/c"}),
    ]:
        before = {path: gate.get(URL + path).body for path in ("/a", "/a/b", "/c")}
        assert gate.control(*command).returncode == 0
        assert {path for path, body in before.items() if gate.get(URL + path).body != body} == dropped, command


def test_a_reload_drops_the_copies_of_the_sites_that_it_changes(caching):
    config = "[site]\npage_cache = 60s\n[site b]\nhosts = b.test\nroot = www\npage_cache = 60s\n"
    gate = caching(config=config)
    before = [gate.get(URL, headers={"Host": host}).body for host in ("a.test", "b.test")]
    assert gate.reload(config + "[path b /x]\ndeny = on\n").returncode == 0
    assert gate.status("page_cache.pages") == 1
    after = [gate.get(URL, headers={"Host": host}).body for host in ("a.test", "b.test")]
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)


def test_rules_come_before_the_cache_and_can_turn_it_off(caching):
    rules = "[path /page.php/inner]\nallow = 192.0.2.1\n[path /page.php/cart]\npage_cache = off\n"
    gate = caching("server.trusted_proxies=127.0.0.1", config=f"[site]\npage_cache = 60s\n{rules}")
    assert is_kept(gate, f"{URL}/inner", **{"X-Forwarded-For": "192.0.2.1"})
    assert gate.get(f"{URL}/inner", headers={"X-Forwarded-For": "192.0.2.2"}).status == 403
    assert not is_kept(gate, f"{URL}/cart")


def test_rule_files_come_before_the_cache_and_their_variables_tell_pages_apart(caching, gate):
    rules = "SetEnvIf User-Agent (phone) DEVICE=$1\nRewriteEngine On\nRewriteCond %{HTTP_USER_AGENT} bot\n"
    gate.write(".htaccess", rules + "RewriteRule ^ - [F]\nRewriteRule ^post$ page.php [L]\n")
    caching("site.rules=on")
    shared = gate.get("/post?fbclid=planted").body
    assert b"planted" not in shared and gate.get("/post").body == shared
    assert gate.get("/post", headers={"User-Agent": "phone"}).json()["server"]["REDIRECT_DEVICE"] == "phone"
    assert gate.get("/post", headers={"User-Agent": "bot"}).status == 403


def test_a_page_beyond_the_largest_is_sent_whole_and_not_kept(caching):
    gate = caching("page_cache.max_page=100K", steps="print 300")
    first = gate.get(URL, headers={"If-None-Match": '"v0"'})
    assert json.loads(first.body[300 * 1024 :])
    assert said(gate.get(URL)).endswith("detail=too-large")


def test_a_flood_of_unique_urls_stays_in_bounds_and_evicts_no_popular_page(caching):
    gate = caching("page_cache.size=256K", "log.access=off", steps="print 10")
    popular = gate.get(URL).body
    assert gate.get(URL).body == popular
    client = gate.connect()
    assert all(client.get(f"{URL}?n={number}").status == 200 for number in range(200))
    cache = gate.status("page_cache")
    assert cache["held_bytes"] <= 256 * 1024 and cache["evicted"] > 150
    assert gate.get(URL).body == popular


def test_it_counts_against_the_budget_and_gives_way_to_a_request(caching):
    gate = caching("memory.budget=200M", "page_cache.size=100M", steps="print 1500")
    gate.teach("/export/1", "grow 60; header Cache-Control: private")
    for number in range(60):
        gate.get(f"{URL}?n={number}")
    assert gate.status("page_cache.held_bytes") > 40 << 20
    gate.wait_for("memory.used_bytes", lambda used: used > gate.status("page_cache.held_bytes"))
    scripts = [gate.hold(f"/export/{number}", "GET", "grow 60", headers={"Cookie": "a=1"}) for number in (2, 3)]
    assert gate.status("page_cache.held_bytes") < 55 << 20
    assert [script.finish().status for script in scripts] == [200, 200]
    assert gate.status("requests.refused") == 0


def test_a_hit_keeps_its_date_and_adds_to_phps_age(caching):
    gate = caching(steps="header Age: 20; header Connection: X-Hop; header X-Hop: 1")
    first = gate.get(URL)
    wait_until(lambda: gate.get("/status").headers["Date"] != first.headers["Date"], "the next second")
    hit = gate.get(URL)
    assert (hit.body, hit.headers["Date"], hit.headers["X-Hop"]) == (first.body, first.headers["Date"], None)
    assert 20 <= int(hit.headers["Age"]) < 60


def test_visitors_share_a_copy_however_a_cdn_names_their_address(caching):
    gate = caching("server.trusted_proxies=127.0.0.1", "page_cache.ignored_headers=X-Trace")
    forms = {
        "Fastly-Client-IP": "{}",
        "X-Unheard-Of": "{}:4711",
        "X-Hops": "{}, 10.0.0.1",
        "Fly-Request-Id": "id-{}",
        "Forwarded": "for={};proto=https",
        "X-Trace": "id-{}",
        "Referer": "http://{}/",
    }

    def read_as_two_visitors(target):
        return {
            gate.get(
                target, headers={"X-Forwarded-For": who} | {name: form.format(who) for name, form in forms.items()}
            ).text
            for who in ("192.0.2.1", "192.0.2.2")
        }

    [page] = read_as_two_visitors(URL)
    seen = {name: value for name, value in json.loads(page)["server"].items() if name.startswith("HTTP_")}
    assert seen["HTTP_FORWARDED"] == "proto=https" and "192.0.2.1" not in str(seen)
    set_steps(gate, "header Vary: X-Unheard-Of")
    assert len(read_as_two_visitors(URL + "?varies")) == 2


def test_a_header_with_more_than_addresses_reaches_php(caching):
    gate = caching("server.trusted_proxies=127.0.0.1")
    for value in ("192.0.2.1,DE", "192.0.2.1,FR", "DE,192.0.2.1"):
        page = gate.get(URL, headers={"X-Forwarded-For": "192.0.2.1", "X-Geo": value}).json()
        assert page["server"]["HTTP_X_GEO"] == value


def test_a_copy_made_without_an_address_that_it_varies_by_is_not_for_those_who_have_one(caching):
    gate = caching("server.trusted_proxies=127.0.0.1")
    set_steps(gate, "header Vary: X-Visitor")
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert gate.get(URL, headers=proxied).body == gate.get(URL, headers=proxied).body
    assert gate.get(URL, headers=proxied | {"X-Visitor": "192.0.2.1"}).json()["server"]["HTTP_X_VISITOR"] == "192.0.2.1"


def test_a_list_that_starts_with_none_replaces_the_default(caching):
    gate = caching("page_cache.ignored_parameters=none, ref")
    assert gate.get(URL + "?ref=1").body == gate.get(URL).body != gate.get(URL + "?utm_source=a").body
