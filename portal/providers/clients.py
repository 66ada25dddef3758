"""Lends each call an HTTP client of its own.

In a pool that threads share, httpcore can close a spare connection just as another thread sends on it, which leaves
that message's fate unknown. It also scans the whole pool for every request.
"""

import contextlib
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


class Clients:
    """They serve all organizations, so they keep no credentials or cookies. None retries or follows a redirect."""

    def __init__(self, timeout: httpx.Timeout) -> None:
        self._timeout, self._tls = timeout, httpx.create_ssl_context()
        self._spare: deque[tuple[float, httpx.Client]] = deque()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[httpx.Client]:
        """The one that came back last, whose connection is the likeliest to be open."""
        with self._lock:
            while len(self._spare) > 1 and time.monotonic() - self._spare[0][0] > KEEP_ALIVE_SECONDS:
                self._spare.popleft()[1].close()
            client = self._spare.pop()[1] if self._spare else None
        client = client or self.new()
        try:
            yield client
        finally:
            with self._lock:
                self._spare.append((time.monotonic(), client))

    def new(self) -> httpx.Client:
        client = httpx.Client(
            verify=self._tls,
            timeout=self._timeout,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            headers={"Accept-Encoding": "gzip"},
        )
        # httpx has no argument for httpcore's backend. The mounts are the proxies that the environment names.
        transports: list[Any] = [client._transport, *client._mounts.values()]
        for transport in filter(None, transports):
            transport._pool._network_backend = DeadlineBackend()
        return client
