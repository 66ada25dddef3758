"""How every provider is called: the bounds on each call, and what its failures say about a message."""

import contextlib
import functools
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from portal.core import deadlines
from portal.providers.clients import SharedClient
from portal.providers.sockets import deadline
from portal.providers.whatsapp import Fault, MediaTooLargeError, Outcome, ProviderError, Result

MAX_REPLY_BYTES = 2 * 2**20
"""As it travels, and again once inflated. The largest reply is a page of 100 templates."""
_BEFORE_THE_REQUEST = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class ReplyTooLargeError(httpx.TransportError):
    pass


def within(seconds: float) -> httpx.Timeout:
    """A time-out for `request`, which applies its `read` to the whole call."""
    return httpx.Timeout(seconds, connect=5, pool=5)


TIMEOUT = within(deadlines.PROVIDER_SECONDS)


@functools.cache
def client() -> httpx.Client:
    """The HTTP client of all organizations. It keeps no credentials or cookies, and neither retries nor redirects."""
    return SharedClient(TIMEOUT)


def request(
    method: str,
    url: str,
    timeout: httpx.Timeout | None = None,
    most_bytes: int | None = None,
    when_sent: Callable[[], None] | None = None,
    **options: Any,
) -> httpx.Response:
    """Makes one call, under a total deadline and a cap on the reply's size. Raises httpx.HTTPError."""
    shared, timeout, has_left = client(), timeout or TIMEOUT, False

    def trace(step: str, about: dict[str, Any]) -> None:
        nonlocal has_left
        if step == "http11.send_request_headers.started" and about["request"].method != b"CONNECT":
            has_left = True
        elif step == "http11.send_request_body.complete" and when_sent:
            when_sent()

    try:
        with (
            deadline(timeout.read or 0),
            shared.stream(method, url, timeout=timeout, extensions={"trace": trace}, **options) as response,
        ):
            if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
                raise httpx.ProxyError("The proxy refused to forward the request")
            return httpx.Response(response.status_code, content=_read(response, most_bytes or MAX_REPLY_BYTES))
    except httpx.HTTPError as error:
        if has_left or isinstance(error, _BEFORE_THE_REQUEST):
            raise
        raise httpx.ProxyError("The proxy opened no tunnel") from error


def _read(response: httpx.Response, most: int) -> bytes:
    """The body, inflated here because httpx would inflate it without a limit."""
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        _require_within(most, body)
    if response.headers.get("Content-Encoding", "").lower() != "gzip":
        return bytes(body)
    try:
        inflated = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, most + 1)
    except zlib.error:
        raise httpx.DecodingError("The reply is not gzip") from None
    _require_within(most, inflated)
    return inflated


def _require_within(most: int, body: bytes | bytearray) -> None:
    if len(body) > most:
        raise ReplyTooLargeError(f"The reply is over {most} bytes")


def download(method: str, url: str, most_bytes: int, **options: Any) -> httpx.Response:
    """Makes a call whose reply holds a customer's file. Raises MediaTooLargeError or ProviderError."""
    with as_provider_error():
        try:
            return request(method, url, within(deadlines.MEDIA_SECONDS), most_bytes, **options)
        except ReplyTooLargeError:
            raise MediaTooLargeError from None


def outcome_of(error: httpx.HTTPError) -> Outcome:
    if isinstance(error, _BEFORE_THE_REQUEST):
        return Outcome(Result.NOT_SENT, fault=Fault.UNREACHABLE, detail=type(error).__name__)
    has_answered = isinstance(error, ReplyTooLargeError | httpx.DecodingError)
    fault = Fault.UNCLEAR_ANSWER if has_answered else Fault.NO_ANSWER
    return Outcome(Result.MAYBE_SENT, fault=fault, detail=type(error).__name__)


def body_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except (ValueError, RecursionError):
        return None


@contextlib.contextmanager
def as_provider_error() -> Iterator[None]:
    """Raises a failed request as ProviderError, for calls that send no message."""
    try:
        yield
    except httpx.HTTPError as error:
        raise ProviderError(outcome_of(error).fault or Fault.NO_ANSWER) from None
