"""The IIS examples, as far as they can be tried without IIS: its requests are imitated from its documentation."""

import shlex
import shutil
from xml.etree import ElementTree

import pytest
from harness import PROJECT, Connection, free_port
from wine_prefix import native

EXAMPLES = PROJECT / "conf/examples/iis"
FROM_IIS = {"Host": "shop.example", "X-Forwarded-For": "198.51.100.7:50123", "X-ARR-SSL": "2048|256|CN=ca|CN=shop"}


@pytest.fixture
def wwwroot(wine, gate):
    (wine.drive_c / "inetpub").mkdir()
    (wine.drive_c / "inetpub/wwwroot").symlink_to(gate.root)
    yield
    shutil.rmtree(wine.drive_c / "inetpub")


def serve_and_check(gate, real_php, *arguments):
    status_port = free_port()
    settings = [*real_php, f"status.listen=127.0.0.1:{status_port}"]
    gate.spawn(*arguments, *(word for setting in settings for word in ("-d", setting)))
    gate.wait_for_log("serves http")
    server = gate.get("/env.php", headers=FROM_IIS).json()["server"]
    assert (server["REMOTE_ADDR"], server["HTTPS"], server["HTTP_HOST"]) == ("198.51.100.7", "on", "shop.example")
    assert gate.get("/status").text.startswith("done"), "on the proxied port, the path is the site's"
    with Connection(status_port) as connection:
        assert connection.get("/status").json()["config"]["generation"] == 1


def test_arr(gate, real_php, wwwroot):
    config = EXAMPLES / "arr/phpgate.ini"
    target = ElementTree.parse(EXAMPLES / "arr/web.config").find(".//action").get("url")
    assert f"listen = {target.removeprefix('http://').partition('{')[0]}\n" in config.read_text()
    serve_and_check(gate, real_php, "--config", native(config), "--listen", f"127.0.0.1:{gate.port}")


def test_http_platform_handler(gate, real_php, wwwroot):
    line = ElementTree.parse(EXAMPLES / "httpplatform/web.config").find(".//httpPlatform").get("arguments")
    line = line.replace("C:\\Program Files\\phpgate", native(EXAMPLES / "httpplatform"))
    serve_and_check(gate, real_php, *shlex.split(line.replace("%HTTP_PLATFORM_PORT%", str(gate.port))))
