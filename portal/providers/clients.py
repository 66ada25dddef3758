"""Lends each call a pool of connections of its own.

In a pool that threads share, httpcore can close a spare connection just as another thread sends on it, which leaves
that message's fate unknown. It also scans the whole pool for every request.
"""

import contextlib
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from portal.providers.sockets import DeadlineBackend

KEEP_ALIVE_SECONDS = 2
"""Short: reusing a connection that the server is closing would turn a send into "maybe sent"."""


class _Client(httpx.Client):
    def __init__(self, timeout: httpx.Timeout, tls: ssl.SSLContext) -> None:
        super().__init__(
            verify=tls,
            timeout=timeout,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE_SECONDS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            headers={"Accept-Encoding": "gzip"},
        )
        # httpx has no argument for httpcore's backend. The mounts are the proxies that the environment names.
        transports: list[Any] = [self._transport, *self._mounts.values()]
        for transport in filter(None, transports):
            transport._pool._network_backend = DeadlineBackend()


class SharedClient(_Client):
    """Any number of threads may `stream` at once: each does so through a client that it borrows."""

    def __init__(self, timeout: httpx.Timeout) -> None:
        self._tls = httpx.create_ssl_context()
        super().__init__(timeout, self._tls)
        self._spare: deque[tuple[float, httpx.Client]] = deque()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def stream(self, *arguments: Any, **options: Any) -> Iterator[httpx.Response]:
        with self.borrowed() as own, own.stream(*arguments, **options) as response:
            yield response

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[httpx.Client]:
        """The one that came back last, whose connection is the likeliest to be open."""
        with self._lock:
            while len(self._spare) > 1 and time.monotonic() - self._spare[0][0] > KEEP_ALIVE_SECONDS:
                self._spare.popleft()[1].close()
            client = self._spare.pop()[1] if self._spare else None
        client = client or _Client(self.timeout, self._tls)
        try:
            yield client
        finally:
            with self._lock:
                self._spare.append((time.monotonic(), client))
