"""Runs phpgate.exe under Wine. PHP is Linux's php-cgi through php.backend, or test_worker.exe as own workers."""

import tempfile

import pytest
from harness import php_cgi
from wine_prefix import PHPGATE, Wine


@pytest.fixture(scope="session", autouse=True)
def wine():
    with tempfile.TemporaryDirectory(prefix="wine-") as folder, pytest.MonkeyPatch.context() as patch:
        prefix = Wine(folder)
        for name, value in prefix.environment.items():
            patch.setenv(name, value)
        patch.setenv("PHPGATE", f"wine {PHPGATE}")
        try:
            prefix.start()
            yield prefix
        finally:
            prefix.stop()


@pytest.fixture
def new_gate(new_gate):
    def make():
        made = new_gate()
        # Debian's Wine looks for its server there, and would start a second one.
        del made.environment["TMPDIR"]
        return made

    return make


@pytest.fixture(scope="session")
def backend():
    server = php_cgi(children=8)
    yield server
    server.stop()


@pytest.fixture
def real_php(gate, backend):
    """The settings with which `gate` reaches real PHP."""
    return backend.setting, f"php.remote_root={gate.root}"
