"""Ends a connection politely when its request was answered before its body was read, as a refusal often is.

The server just drops it. A proxy that is still sending then reports 502 in place of the answer,
and a client that has finished sends its next request down the dead connection.
"""

import contextlib
import io
from collections.abc import Iterable
from typing import Any
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wsgi import ClosingIterator

MOST_DISCARDED = 256 * 2**20
CHUNK = 2**16
RECEIVED = "jornadas.received"
"""In the environ where the front has dealt with the body, so that this is needed only under another server."""


class _Body(io.RawIOBase):
    def __init__(self, stream: InputStream, declared_length: str) -> None:
        self._stream, self._declared_length, self._taken, self._ended = stream, declared_length, 0, False

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._taken += len(data)
        self._ended = not data
        return len(data)

    @property
    def was_read(self) -> bool:
        return self._ended or str(self._taken) == self._declared_length

    def discard_rest(self) -> None:
        with contextlib.suppress(OSError):  # The client may hang up once it has its answer.
            while not self.was_read and self._taken < MOST_DISCARDED:
                self.read(CHUNK)


def close_after_unread_body(application: WSGIApplication) -> WSGIApplication:
    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = environ.get("CONTENT_LENGTH", "")
        if RECEIVED in environ or (not length and "HTTP_TRANSFER_ENCODING" not in environ):
            return application(environ, start_response)
        body = environ["wsgi.input"] = _Body(environ["wsgi.input"], length)

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            return start_response(status, headers if body.was_read else [*headers, ("Connection", "close")], exc_info)

        answer = application(environ, start)
        return answer if body.was_read else ClosingIterator(answer, body.discard_rest)  # The answer goes first.

    return call
