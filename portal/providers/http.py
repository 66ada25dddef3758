"""One HTTP client for all providers, and what its failures say about a message."""

import contextlib
import functools
from collections.abc import Iterator
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from portal.providers.whatsapp import Fault, Outcome, ProviderError, Result

TIMEOUT = httpx.Timeout(30, connect=5, pool=5)


@functools.cache
def client() -> httpx.Client:
    """The HTTP client of all organizations. It keeps no credentials or cookies, and neither retries nor redirects."""
    # A short keep-alive: reusing a connection that the server is closing would turn a send into "maybe sent".
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=2)
    return httpx.Client(timeout=TIMEOUT, limits=limits, cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))


def outcome_of(error: httpx.HTTPError) -> Outcome:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout):
        return Outcome(Result.NOT_SENT, fault=Fault.UNREACHABLE, detail=type(error).__name__)
    return Outcome(Result.MAYBE_SENT, fault=Fault.NO_ANSWER, detail=type(error).__name__)


def body_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


@contextlib.contextmanager
def as_provider_error() -> Iterator[None]:
    """Raises a failed request as ProviderError, for calls that send no message."""
    try:
        yield
    except httpx.HTTPError as error:
        raise ProviderError(outcome_of(error).fault or Fault.NO_ANSWER) from None
