"""Debian's web applications, unpacked rather than installed, so that no web server comes with them."""

import fcntl
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "phpgate" / "apps"


def run(*command: str | Path, cwd: Path | str | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def unpacked(*packages: str) -> Path:
    """A folder that stands for /, with the current version of these packages. It is shared, so copy from it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    listing = run("apt-get", "download", "--print-uris", *packages, cwd=CACHE)
    file_names = sorted(line.split()[1] for line in listing.splitlines())
    tree = CACHE / f"{packages[0]}-{hashlib.sha256(' '.join(file_names).encode()).hexdigest()[:12]}"
    with open(CACHE / f"{packages[0]}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
                run("apt-get", "download", *packages, cwd=downloads)
                # In the order given, as a later package may put a folder where an earlier one has a link.
                for package in packages:
                    run("dpkg", "-x", next(Path(downloads).glob(f"{package}_*.deb")), "tree", cwd=downloads)
                Path(downloads, "tree").rename(tree)
    return tree
