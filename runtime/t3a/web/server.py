"""A listening socket, and uvicorn on a thread of its own, so that signals stay with the command."""

import asyncio
import ipaddress
import logging
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from t3a.base.errors import InputError

IDLE_SECONDS = 10  # after which a connection that asks for nothing is closed
FINISH_SECONDS = 2.0  # for a download, or a clip that a browser has paused
BUSY_SECONDS = 30.0  # for work that has been accepted


class _Protocol(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """uvicorn times a connection only from its first answer on."""
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(IDLE_SECONDS, self.timeout_keep_alive_handler)


class Server:
    """Takes its port at once, so that one in use is found before a model is loaded. Port 0 is any that is free."""

    def __init__(self, host: str, port: int, *, fix: str = "Choose another --host or --port.") -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            with ExitStack() as stack:
                # asyncio turns Nagle's delay off only on sockets that name their protocol.
                self._socket = stack.enter_context(socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP))
                # On POSIX a restart then has its port at once. Windows would let two servers share it.
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
                self._socket.bind((host, port))
                stack.pop_all()
        except (OSError, TypeError) as error:  # the latter for a name that IDNA cannot spell
            raise InputError(f"cannot serve on {host}:{port}: {getattr(error, 'strerror', error)}. {fix}") from None
        address, self.port = self._socket.getsockname()[:2]
        self.local = ipaddress.ip_address(address).is_loopback
        self.url = f"http://{f'[{address}]' if family == socket.AF_INET6 else address}:{self.port}/"
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    @property
    def alive(self) -> bool:
        return bool(self._running and self._running[1].is_alive())

    def start(self, app: ASGIApp) -> None:
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # it warns of each malformed request
        config = uvicorn.Config(
            app, loop="asyncio", http=_Protocol, ws="none", lifespan="off", log_config=None, access_log=False,
            proxy_headers=False, server_header=False, timeout_keep_alive=IDLE_SECONDS,
        )  # fmt: skip
        self._socket.listen(config.backlog)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([self._socket],), name="t3a-http", daemon=True)
        thread.start()
        self._running = server, thread

    def close(self, seconds: float = FINISH_SECONDS, busy: Callable[[], bool] = bool) -> None:
        """Accept nothing more, and hang up on those who are still there `seconds` after we were last `busy`."""
        if not self._running:
            self._socket.close()
            return
        (server, thread), self._running = self._running, None
        server.should_exit, deadline = True, time.monotonic() + BUSY_SECONDS
        while busy() and time.monotonic() < deadline:
            time.sleep(0.05)
        thread.join(seconds)
        for connection in list(server.server_state.connections):
            with suppress(RuntimeError):  # its loop has just ended
                connection.loop.call_soon_threadsafe(connection.transport.abort)
        thread.join(0.3)
