"""A gate with `certificate = auto`, and its authority."""

import contextlib
import ssl
from typing import Any

from harness.authority import Pebble, Relay
from harness.certificates import make_certificate
from harness.client import Connection
from harness.gate import Gate
from harness.ports import free_port
from harness.waiting import wait_until

HOST = "shop.test"


def site(hosts: str = HOST, name: str = "shop") -> str:
    return f"[site {name}]\nhosts = {hosts}\nroot = www\ncertificate = auto\n"


class AutoHttps:
    """The gate talks to the relay, or to whatever else on loopback a test puts in `directory`."""

    def __init__(self, gate: Gate, cleanup: contextlib.ExitStack, *settings: str, **pebble: Any) -> None:
        self.gate = gate
        self.settings = settings
        self.port = free_port()
        self.store = gate.scratch / "state/certificates/v1"
        # Wine rejects the rare ECDSA signature that has a half shorter than the key.
        self.pebble = Pebble(make_certificate(gate.scratch, uses_rsa=True), gate.port, cleanup, **pebble)
        self.relay = Relay(self.pebble, cleanup)
        self.directory = self.relay.directory
        self.trust = self.pebble.client_context()

    def config(self, sites: str) -> str:
        server = f"[server]\nstate_dir = state\nlisten_tls = 127.0.0.1:{self.port}\n"
        ca_file = self.gate.native(self.pebble.certificate.path)
        return f"{server}[acme]\ndirectory = {self.directory}\nca_file = {ca_file}\n{sites}"

    def start(self, sites: str = site(), *settings: str) -> None:
        self.gate.start(*self.settings, *settings, config=self.config(sites))

    def spawn(self) -> None:
        """Does not wait, for a gate that may be killed before it has answered."""
        gate = self.gate
        gate.config_path.write_text(self.config(site()))
        settings = [f"-d{setting}" for setting in (*self.settings, f"server.listen=127.0.0.1:{gate.port}")]
        gate.spawn("--config", gate.native(gate.config_path), "--root", gate.native(gate.root), *settings)

    def reload(self, sites: str = site()) -> None:
        result = self.gate.reload(self.config(sites))
        assert result.returncode == 0, result.stderr

    def end_pause(self) -> None:
        """As if the pause after a failed try were over."""
        (self.store / f"host-{HOST}.json").unlink()
        self.reload()

    def served(self, host: str = HOST, trust: ssl.SSLContext | None = None) -> bytes | None:
        """The certificate that a client gets, if it is good for that name."""
        try:
            with Connection(self.port, tls=trust or self.trust, server_name=host) as connection:
                assert isinstance(connection.socket, ssl.SSLSocket)
                return connection.socket.getpeercert(True)
        except OSError:
            return None

    def wait_for_certificate(self, host: str = HOST, other_than: bytes | None = None) -> bytes:
        def new_one() -> bytes | None:
            served = self.served(host)
            return served if served != other_than else None

        return wait_until(new_one, f"a certificate for {host}")

    def status(self, host: str = HOST) -> dict[str, Any]:
        return wait_until(lambda: next((row for row in self.gate.status("certificates") if row["host"] == host), None))

    def wait_for_error(self, text: str, host: str = HOST) -> dict[str, Any]:
        wait_until(lambda: text in (self.status(host)["error"] or ""), f"{text!r} in the status")
        return self.status(host)
