"""A requests adapter whose read timeout covers the whole response, headers included.

A socket timeout restarts on every byte, so a slow server could hold a request open indefinitely.
"""

import http.client
import io
import socket
import time
from typing import Any

from requests.adapters import HTTPAdapter


class DeadlineAdapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        base = type(pool).ConnectionCls
        pool.ConnectionCls = type(base.__name__, (base,), {"response_class": _DeadlineResponse})
        return pool


class _DeadlineResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_DeadlineReader(sock, self.fp.detach()))


class _DeadlineReader(io.RawIOBase):
    """Turns the socket's current timeout, which is the read timeout, into a deadline."""

    def __init__(self, sock: socket.socket, stream: Any) -> None:
        self._socket, self._stream = sock, stream
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        if (remaining_seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError("The response exceeded its read timeout.")
        self._socket.settimeout(remaining_seconds)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
