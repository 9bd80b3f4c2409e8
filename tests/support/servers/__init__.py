"""Servers for the tests of remote sources. All of them listen on loopback only."""

import contextlib
import os
import socket
from pathlib import Path


def is_network_setting(name: str) -> bool:
    """Whether this environment variable could send a request elsewhere, or lend it rights."""
    trust = ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
    prefixes = ("AWS_", "BEARER_TOKEN", "PELICAN_", "RCLONE_", "_CONDOR_CREDS")
    return name.startswith(prefixes) or name.lower().endswith("_proxy") or name in trust


def plain_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_network_setting(name)}


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def from_conda(path: str) -> Path | None:
    """A file of the conda-forge packages that install.sh has put into $CONDA_SERVERS."""
    prefix = os.environ.get("CONDA_SERVERS")
    return Path(prefix, path) if prefix and Path(prefix, path).exists() else None
