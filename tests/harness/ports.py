"""Loopback ports that no other test process will be given."""

import os
import socket

# Below the range that Linux gives to outgoing connections.
PORTS = range(20000, 32000)

_claims: dict[int, socket.socket] = {}
_MOST_CLAIMS = 128


def free_port() -> int:
    """A port that stays this process's own until it has asked for 128 more."""
    start = max(_claims, default=os.getpid() * 97)
    for offset in range(1, len(PORTS)):
        port = PORTS[(start - PORTS.start + offset) % len(PORTS)]
        # An abstract socket's name is a machine-wide lock that ends with its process.
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0phpgate-tests-port-{port}")
            with socket.socket() as probe:
                probe.bind(("", port))
        except OSError:
            claim.close()
            continue
        _claims[port] = claim
        if len(_claims) > _MOST_CLAIMS:
            _claims.pop(next(iter(_claims))).close()
        return port
    raise RuntimeError("no port is free")


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError:
        return False
    return True
