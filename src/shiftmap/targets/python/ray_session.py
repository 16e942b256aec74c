"""This process's one connection to Ray, shared by the targets that use it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from shiftmap.core.errors import Error, import_extra
from shiftmap.targets.failures import call_error
from shiftmap.targets.redact import public_url, url_secrets

LOCAL = "local"
_KNOCK_SECONDS = 10
_QUIET = {"logging_level": "ERROR", "log_to_driver": False}
_users: list[str] = []  # the address, once for each target, while the connection is ours


@contextmanager
def ray_session(address: str) -> Iterator[ModuleType]:
    """A connection that the user's own program made is used as it is, and left open."""
    ray = import_extra("ray", extra="ray", needed_for="a Ray cluster")
    if ray.is_initialized() and not _users:
        yield ray
        return
    if not _users:
        _connect(ray, address)
    elif address != _users[0]:
        raise Error("one run cannot use two Ray clusters", fix="give every target one address")
    _users.append(address)
    try:
        yield ray
    finally:
        _users.pop()
        if not _users:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    try:
        if address == LOCAL:
            _start_local(ray)
        else:
            _knock(address)
            ray.init(address, **_QUIET)
    except Exception as cause:
        raise Error(
            f"cannot connect to Ray: {call_error(cause, url_secrets(address))}",
            code="unreachable",
            place=public_url(address),
            fix="check the address with `ray status`, or use --ray local for this machine",
        ) from None


def _knock(address: str) -> None:
    """Ray itself retries a wrong address for minutes, deaf to Ctrl-C."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port:
        socket.create_connection((parts.hostname, parts.port), _KNOCK_SECONDS).close()


def _start_local(ray: Any) -> None:
    """A private cluster that neither listens beyond loopback nor calls out.

    With the dashboard and usage statistics both off, Ray still starts its API server, which asks
    three clouds' metadata addresses where it is running. No option stops that, and actors do not
    need the server, so it is left out.
    """
    # Despite its name, the first of these keeps Ray on loopback on Linux too.
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, private),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(LOCAL, include_dashboard=False, **_QUIET)
