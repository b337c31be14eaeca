"""Serving the console until it is stopped."""

import contextlib
import os
import signal
import socket
from collections.abc import Callable
from urllib.parse import quote

import uvicorn

from guardian_ros.console.access import Access
from guardian_ros.console.app import create_app
from guardian_ros.console.console import Console
from guardian_ros.core.errors import SetupError


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(f"{error.strerror}. Choose another --port or --host.") from error


def serve(
    console: Console, listener: socket.socket, access: Access, announce: Callable[[str], object]
) -> None:
    """Give `announce` the address, and serve until SIGINT or SIGTERM. For the main thread."""
    host, port = listener.getsockname()[:2]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    address = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
    config = uvicorn.Config(
        create_app(console, access),
        log_level="warning",
        ws="none",
        lifespan="off",  # Its task would print a traceback at a second Ctrl-C, which launch sends.
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    # Nagle's rule would hold each small reply for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    os.nice(10)  # On a busy machine, the node goes first.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again at its end.
    with contextlib.closing(console), contextlib.suppress(KeyboardInterrupt):
        announce(f"{address}?token={quote(access.token)}" if access.token else address)
        uvicorn.Server(config).run([listener])
