"""Private FastCGI servers, for php.backend."""

import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.ports import free_port
from harness.waiting import wait_until

# The harness's own PHP settings, read after the system's.
PHP_ENVIRONMENT = {"PHP_INI_SCAN_DIR": f":{Path(__file__).parent / 'php.d'}"}


def accepts(address: str) -> bool:
    """Whether a server listens at an address that is written as for php.backend."""
    host, _, rest = address.partition(":")
    with socket.socket(socket.AF_UNIX if host == "unix" else socket.AF_INET) as probe:
        return probe.connect_ex(rest if host == "unix" else (host, int(rest))) == 0


class Backend:
    """A running server. It can be stopped, and started again at the same address."""

    def __init__(self, command: Sequence[str], address: str, environment: Mapping[str, str] | None = None) -> None:
        self.address = address
        self.setting = f"php.backend={address}"
        self._command = command
        self._environment = {**os.environ, **PHP_ENVIRONMENT, **(environment or {})}
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.DEVNULL, start_new_session=True
        )
        wait_until(lambda: accepts(self.address) or self.process.poll() is not None, f"{self._command[0]} to listen")
        assert self.process.poll() is None, f"{self._command[0]} did not start"

    def stop(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            wait_until(lambda: not accepts(self.address), f"{self._command[0]} to stop")


def fpm_command(config: Path, pools: Mapping[str, Sequence[str]]) -> list[str]:
    """Writes PHP-FPM's config, with these lines for each pool, and returns the command that runs it."""
    programs = sorted(Path("/usr/sbin").glob("php-fpm*"))
    lines = ["[global]", f"error_log = {config.with_suffix('.log')}"]
    for name, settings in pools.items():
        lines += [f"[{name}]", f"user = {os.getuid()}", f"group = {os.getgid()}", "pm = static", *settings]
    config.write_text("\n".join(lines) + "\n")
    return [str(programs[-1]) if programs else "php-fpm", "--nodaemonize", "-R", "--fpm-config", str(config)]


def php_fpm(folder: Path, *settings: str, children: int = 5, tcp: bool = False) -> Backend:
    """`settings` are further lines for the pool, such as "pm.max_requests = 3"."""
    port = free_port()
    listen = f"127.0.0.1:{port}" if tcp else f"{folder}/fpm-{port}.sock"
    pool = [f"listen = {listen}", f"pm.max_children = {children}", *settings]
    return Backend(fpm_command(folder / f"fpm-{port}.conf", {"www": pool}), listen if tcp else f"unix:{listen}")


def php_cgi(children: int = 4) -> Backend:
    """php-cgi on a TCP port, which a gate under Wine can reach."""
    address = f"127.0.0.1:{free_port()}"
    environment = {"PHP_FCGI_CHILDREN": str(children), "PHP_FCGI_MAX_REQUESTS": "0"}
    return Backend(["php-cgi", "-b", address], address, environment)
