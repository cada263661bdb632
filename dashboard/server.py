"""Starting the dashboard, in a process of its own."""

import ipaddress
import os
import socket
import subprocess
import sys
from pathlib import Path

from tunneling.errors import BorewiseError

PASSWORD_VARIABLE = "BOREWISE_DASHBOARD_PASSWORD"
SHORTEST_PASSWORD = 8


def start(
    folder: Path, port: int, host: str = "127.0.0.1", site_file: Path | None = None
) -> subprocess.Popen[bytes]:
    """The server ends when it is terminated, and also when this process ends in any way."""
    password_for(host)
    _check_free(host, port)
    arguments = [str(Path(folder).resolve()), str(port), host, str(site_file or "")]
    return subprocess.Popen(
        # -P: a file named dashboard.py or storage.py in the user's folder must not be imported.
        [sys.executable, "-P", "-m", "dashboard.serving", *arguments],
        stdin=subprocess.PIPE,
        # Each refresh runs in a new thread, and glibc would keep a heap for each.
        env={"MALLOC_ARENA_MAX": "2", **os.environ},
    )


def address(port: int, host: str = "127.0.0.1") -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def password_for(host: str) -> str | None:
    """The password to ask for. Only a server on loopback may go without."""
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password and not _is_loopback(host):
        raise BorewiseError(
            f"Other computers can reach --host {host}, so the dashboard needs a password. "
            f"Set {PASSWORD_VARIABLE}."
        )
    if password and len(password) < SHORTEST_PASSWORD:
        raise BorewiseError(f"{PASSWORD_VARIABLE} needs {SHORTEST_PASSWORD} characters or more.")
    return password or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise BorewiseError(
            f"The dashboard cannot listen on {address(port, host)}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
