"""Self-signed certificates."""

import ssl
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Certificate:
    path: Path
    key: Path

    def client_context(self, *protocols: str) -> ssl.SSLContext:
        """Trusts this certificate alone, and offers these protocols by ALPN."""
        context = ssl.create_default_context(cafile=self.path)
        if protocols:
            context.set_alpn_protocols(protocols)
        return context


def make_certificate(folder: Path, *hosts: str, uses_rsa: bool = False) -> Certificate:
    """A new certificate, P-256 unless RSA is asked for, for these names (by default localhost) and 127.0.0.1."""
    hosts = hosts or ("localhost",)
    home = Path(tempfile.mkdtemp(prefix="certificate-", dir=folder))
    made = Certificate(home / "certificate.pem", home / "key.pem")
    names = ",".join([*(f"DNS:{host}" for host in hosts), "IP:127.0.0.1"])
    key = ["rsa:2048"] if uses_rsa else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command = ["openssl", "req", "-x509", "-newkey", *key, "-nodes"]
    command += ["-days", "30", "-subj", f"/CN={hosts[0]}", "-addext", f"subjectAltName={names}"]
    subprocess.run([*command, "-out", made.path, "-keyout", made.key], check=True, capture_output=True)
    return made
