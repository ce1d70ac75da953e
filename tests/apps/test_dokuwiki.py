"""DokuWiki behind conf/examples/dokuwiki.ini. The tests share one installation."""

import contextlib
import shutil

import pytest
from debian_packages import unpacked
from harness import PROJECT, Gate
from visitor import Visitor, field

PACKAGES = ("dokuwiki", "libjs-jquery", "libjs-jquery-cookie", "libjs-jquery-ui", "php-geshi", "php-phpseclib")
LOGIN = {"u": "admin", "p": "only-for-this-test"}


def lay_out(root):
    """Undoes Debian's spreading of the wiki over /etc and /var, for the layout that the example guards."""
    tree = unpacked(*PACKAGES)
    links = shutil.ignore_patterns("tpl", "plugins", "preload.php", ".htaccess", "*.auth.php")
    shutil.copytree(tree / "usr/share/dokuwiki", root, ignore=links)
    shutil.copytree(tree / "etc/dokuwiki", root / "conf", ignore=links)
    shutil.copytree(tree / "var/lib/dokuwiki/lib", root / "lib", dirs_exist_ok=True)
    shutil.copytree(tree / "var/lib/dokuwiki/data", root / "data")
    for script in root.rglob("*.php"):
        source = script.read_bytes()
        moved = source.replace(b"'/usr/share/", f"'{tree}/usr/share/".encode())
        moved = moved.replace(b"/var/lib/dokuwiki", bytes(root))
        if moved != source:
            script.write_bytes(moved)


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Gate()) as gate, Visitor(gate.url()) as installer:
        gate.root = gate.scratch / "dokuwiki"
        lay_out(gate.root)
        gate.start("limiter.max_wait=60s", config=(PROJECT / "conf/examples/dokuwiki.ini").read_text())
        form = {"title": "Behind the gate", "acl": "on", "superuser": LOGIN["u"], "fullname": "Admin"}
        form |= {"email": "admin@example.org", "password": LOGIN["p"], "confirm": LOGIN["p"]}
        form |= {"policy": "1", "license": "0"}
        done = installer.post("/install.php", data={"submit": "1", **{f"d[{name}]": form[name] for name in form}})
        assert "finished successfully" in done.text, done.text
        with open(gate.root / "conf/local.php", "a") as settings:
            settings.write("$conf['userewrite'] = 2;\n$conf['updatecheck'] = 0;\n$conf['dnslookups'] = 0;\n")
        yield gate


@pytest.fixture
def reader(site):
    with Visitor(site.url()) as visitor:
        yield visitor


@pytest.fixture
def admin(site):
    with Visitor(site.url()) as visitor:
        assert "Log Out" in visitor.post("/doku.php", data={"do": "login", **LOGIN}).text
        yield visitor


def test_the_start_page_and_its_assets(reader):
    assert "Behind the gate" in reader.get("/").text
    for path, kind in [("/lib/exe/css.php", "text/css"), ("/lib/exe/jquery.php", "application/javascript")]:
        reply = reader.get(path)
        assert (reply.headers["Content-Type"].startswith(kind), len(reply.content) > 50_000) == (True, True), path
    assert reader.get("/lib/tpl/dokuwiki/images/logo.png").content.startswith(b"\x89PNG")


def test_an_edit_at_a_clean_url(admin, reader):
    page = "/doku.php/notes:日本"
    assert "<textarea" not in reader.get(page, params={"do": "edit"}).text
    editor = admin.get(page, params={"do": "edit"}).text
    form = {name: field(editor, name) for name in ("sectok", "id", "changecheck")}
    saved = admin.post(page, data={**form, "wikitext": "Saved **through the gate**", "do[save]": "1"})
    assert [step.status_code for step in saved.history] == [302]
    assert "<strong>through the gate</strong>" in reader.get(page).text


def test_a_media_file_is_uploaded_and_fetched_in_part(admin, reader):
    picture = reader.get("/lib/tpl/dokuwiki/images/logo.png").content
    token = field(admin.get("/doku.php/start?do=edit").text, "sectok")
    query = {"call": "mediaupload", "qqfile": "logo.png", "ns": "notes", "sectok": token}
    stored = admin.post("/lib/exe/ajax.php", params=query, data=picture)
    assert stored.json().get("success"), stored.text
    part = reader.get("/lib/exe/fetch.php/notes:logo.png", headers={"Range": "bytes=10-99"})
    assert (part.status_code, part.content) == (206, picture[10:100])


@pytest.mark.parametrize(
    "path",
    ["data/pages/wiki/syntax.txt", "conf/users.auth.php", "conf/mime.conf", "bin/dwpage.php", "inc/lang/en/edit.txt"],
)
def test_private_files_are_denied(site, path):
    assert (site.root / path).is_file()
    assert site.get(f"/{path}").reason == "forbidden"
