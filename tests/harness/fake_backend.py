"""A FastCGI server that misbehaves in ways that PHP will not."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections.abc import Callable

END_REQUEST, PARAMS, STDIN, STDOUT, STDERR, GET_VALUES = 3, 4, 5, 6, 7, 9
HEADER = struct.Struct("!BBHHBx")

Behaviour = Callable[[socket.socket], object]


def record(kind: int, content: bytes = b"", padding: int = 0) -> bytes:
    return HEADER.pack(1, kind, 1, len(content), padding) + content + bytes(padding)


def whole_reply(output: bytes = b"Content-Type: text/plain\r\n\r\nfine") -> bytes:
    pieces = (record(STDOUT, output[at : at + 60_000]) for at in range(0, len(output), 60_000))
    return b"".join(pieces) + record(STDOUT) + record(END_REQUEST, bytes(8))


def answer_well(line: socket.socket) -> None:
    line.sendall(whole_reply())


class FakeBackend(socketserver.ThreadingTCPServer):
    """Reads one request on each connection, hands the connection to `behaviour`, and then closes it."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behaviour: Behaviour = answer_well
        self.requests = 0
        self.setting = f"php.backend=127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    server: FakeBackend
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            if self._read_request():
                self.server.requests += 1
                self.server.behaviour(self.connection)

    def _read_request(self) -> bool:
        while len(header := self.rfile.read(HEADER.size)) == HEADER.size:
            _, kind, _, length, padding = HEADER.unpack(header)
            self.rfile.read(length + padding)
            if kind == GET_VALUES:
                return False
            if kind == STDIN and not length:
                return True
        return False
