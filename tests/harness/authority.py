"""A certificate authority on loopback: pebble, Let's Encrypt's test server, and a relay for what pebble lacks."""

import base64
import contextlib
import http.client
import json
import os
import ssl
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from harness.certificates import Certificate
from harness.client import Connection
from harness.ports import free_port, is_listening
from harness.waiting import wait_until


class Pebble:
    """Its own DNS server gives 127.0.0.1 for every name. It fetches challenges there, and refuses some good nonces."""

    def __init__(
        self,
        certificate: Certificate,
        http_port: int,
        cleanup: contextlib.ExitStack,
        bad_nonce_percent: int = 15,
        **settings: Any,
    ) -> None:
        self.certificate = certificate
        self.port, self.management_port, self.dns_management_port = free_port(), free_port(), free_port()
        self.directory = f"https://127.0.0.1:{self.port}/dir"
        settings |= {
            "listenAddress": f"127.0.0.1:{self.port}",
            "managementListenAddress": f"127.0.0.1:{self.management_port}",
            "certificate": str(certificate.path),
            "privateKey": str(certificate.key),
            "httpPort": http_port,
            "tlsPort": free_port(),
        }
        config = certificate.path.with_name(f"pebble-{self.port}.json")
        config.write_text(json.dumps({"pebble": settings}))
        dns = f"127.0.0.1:{free_port()}"
        resolver = ["pebble-challtestsrv", "-dns01", dns, "-management", f"127.0.0.1:{self.dns_management_port}"]
        resolver += ["-defaultIPv4=127.0.0.1", "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01="]
        chances = {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": str(bad_nonce_percent), "PEBBLE_AUTHZREUSE": "0"}
        for command in (resolver, ["pebble", "-config", str(config), "-dnsserver", dns]):
            server = subprocess.Popen(command, env={"PATH": os.environ["PATH"], **chances})
            cleanup.enter_context(server)
            cleanup.callback(server.kill)
        ports = (self.port, self.management_port, self.dns_management_port)
        wait_until(lambda: all(map(is_listening, ports)), "pebble to listen")

    def client_context(self) -> ssl.SSLContext:
        """Trusts what it issues."""
        with Connection(self.management_port, tls=self.certificate.client_context()) as connection:
            return ssl.create_default_context(cadata=connection.get("/roots/0").text)

    def resolve(self, host: str, is_right: bool) -> None:
        """A wrong name leads to a loopback address on which the gate does not listen."""
        with Connection(self.dns_management_port) as connection:
            body = json.dumps({"host": host, "addresses": ["127.0.0.2"]}).encode()
            assert connection.request("POST", "/clear-a" if is_right else "/add-a", body=body).status == 200


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def problem(status: int, kind: str, detail: str, headers: dict[str, str] | None = None) -> Answer:
    body = json.dumps({"type": f"urn:ietf:params:acme:error:{kind}", "detail": detail}).encode()
    return Answer(status, body, headers or {})


@dataclass
class Call:
    step: str  # the first name in its path, such as "order-plz"
    path: str
    payload: Any
    forward: Callable[[], Answer]


class Relay:
    """Stands before pebble, which makes its URLs from the Host header. It adds renewal advice (RFC 9773).

    `faults` has a function for a step, which answers in place of pebble. If that gives None, the relay hangs up.
    """

    def __init__(self, pebble: Pebble, cleanup: contextlib.ExitStack) -> None:
        self.pebble = pebble
        self.port = free_port()
        self.directory = f"https://127.0.0.1:{self.port}/dir"
        self.calls: list[Call] = []
        self.placed_orders: list[str] = []  # the URLs of those that pebble has accepted
        self.faults: dict[str, Callable[[Call], Answer | None]] = {}
        self._trust = pebble.certificate.client_context()
        server = ThreadingHTTPServer(("127.0.0.1", self.port), self._handler())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pebble.certificate.path, pebble.certificate.key)
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(server.server_close)
        cleanup.callback(server.shutdown)

    def calls_to(self, step: str) -> list[Call]:
        return [call for call in self.calls if call.step == step]

    def _answer(self, request: BaseHTTPRequestHandler, upstream: http.client.HTTPSConnection) -> Answer | None:
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        payload = base64.urlsafe_b64decode(json.loads(body)["payload"] + "==") if body else b""

        def forward() -> Answer:
            upstream.request(request.command, request.path, body, dict(request.headers))
            reply = upstream.getresponse()
            headers = {name: reply.headers[name] for name in ("Location", "Replay-Nonce") if name in reply.headers}
            answer = Answer(reply.status, reply.read(), headers)
            if request.path == "/order-plz" and reply.status == 201:
                self.placed_orders.append(headers["Location"])
            if request.path == "/dir":
                advice = {"renewalInfo": f"https://127.0.0.1:{self.port}/advice"}
                answer.body = json.dumps(json.loads(answer.body) | advice).encode()
            return answer

        call = Call(request.path.split("/")[1], request.path, json.loads(payload or "null"), forward)
        self.calls.append(call)
        return self.faults.get(call.step, lambda _: forward())(call)

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        relay = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                self.upstream = http.client.HTTPSConnection("127.0.0.1", relay.pebble.port, context=relay._trust)
                with contextlib.suppress(OSError), contextlib.closing(self.upstream):
                    super().handle()

            def do_GET(self) -> None:
                answer = relay._answer(self, self.upstream)
                if not answer:
                    self.close_connection = True
                    return
                self.send_response_only(answer.status)
                for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

            def do_HEAD(self) -> None:
                self.do_GET()

            def do_POST(self) -> None:
                self.do_GET()

        return Handler
