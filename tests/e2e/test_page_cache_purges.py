"""HTTP PURGE, as applications send it."""

from harness import Connection, free_port

SITES = "[site]\npage_cache = 1m\n[site shop]\nhosts = shop.test, www.shop.test\nroot = www\npage_cache = 1m\n"
MUG, CUP, ALIAS, BLOG = PAGES = [
    ("shop.test", "/page.php/mug"),
    ("shop.test", "/page.php/cup"),
    ("www.shop.test", "/page.php/mug"),
    ("blog.test", "/page.php/mug"),
]
SHOP = {MUG, CUP, ALIAS}


def test_a_purge_drops_all_that_it_may_mean_and_spares_other_sites(gate):
    port = free_port()
    gate.write("page.php", "<?php echo bin2hex(random_bytes(8));")
    gate.start(f"status.listen=127.0.0.1:{port}", config=SITES)
    cases = [
        ("/page.php/mug", {"X-Purge-Method": "default", "Accept-Encoding": "gzip", "Referer": "x"}, b"", {MUG}),
        ("/page.php/m.*", {"X-Purge-Method": "regex"}, b"", {MUG}),
        ("/page.php/.*", {}, b"", {MUG, CUP}),
        ("/", {"X-Magento-Tags-Pattern": "((^|,)item_7(,|$))"}, b"", SHOP),
        ("/", {"xkey": "item_7"}, b"", SHOP),
        ("/", {}, b'{"tags": ["item_7"]}', SHOP),
        ("/mug", {"X-Purge-Method": "regex"}, b"", SHOP),
        ("/.*/mug", {}, b"", SHOP),
        ("/page.php/.+", {}, b"", SHOP),
        ("/page.php/(mug|cup)", {}, b"", SHOP),
        ("/page.php/mug$", {}, b"", SHOP),
        ("/page.php/[a-z]+", {}, b"", SHOP),
        ("/page.php/?[a-z]+", {}, b"", SHOP),
        ("/page.php/mu[g]", {}, b"", SHOP),
        ("/page.php/mug/?", {}, b"", SHOP),
        ("/page.php/mug/?.*", {"X-Purge-Method": "regex"}, b"", SHOP),
        ("/page.php/Mug_(cup)?s=red+mug&f[c]=1", {}, b"", set()),
        ("/page.php/(mug)/.*", {}, b"", SHOP),
        ("/page.php/mug", {"Host": f"127.0.0.1:{port}"}, b"", {MUG, ALIAS, BLOG}),
        ("/", {"Host": "cache", "Surrogate-Key": "item_7"}, b"", set(PAGES)),
    ]

    def read_all():
        return {page: gate.get(page[1], headers={"Host": page[0]}).body for page in PAGES}

    for method, target, headers, body, dropped in [("BAN", "/", {}, b"", SHOP), *(("PURGE", *case) for case in cases)]:
        before = read_all()
        with Connection(port) as connection:
            reply = connection.request(method, target, headers={"Host": "shop.test"} | headers, body=body)
        assert {page for page, text in read_all().items() if text != before[page]} == dropped, (target, headers)
        assert reply.text == f"purged {len(dropped)}\n"


def test_a_pattern_is_one_even_if_a_visitor_has_asked_for_it_as_a_page(gate):
    gate.write("page.php", "<?php echo bin2hex(random_bytes(8));")
    gate.start("site.page_cache=1m")
    for pattern in ("/page.php/(mug|cup)", "/page.php/(mug|cup).*"):
        before = gate.get("/page.php/mug").body
        assert gate.get(pattern).status == 200
        assert gate.request("PURGE", pattern).text == "purged 2\n"
        assert gate.get("/page.php/mug").body != before
