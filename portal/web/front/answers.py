"""Takes the application's whole answer at once, so that a slow reader holds no thread and no transaction."""

import contextlib
import itertools
import tempfile
from dataclasses import dataclass, field
from typing import IO, Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

IN_MEMORY_BYTES = 512 * 2**10
"""Above any page or static file, so a stranger's request never needs the disk."""


@dataclass
class Answer:
    status: int = 500
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""
    file: IO[bytes] | None = None
    """Holds a large body instead. It has no name, so no crash leaves customers' data behind."""

    def start(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
        self.status, self.headers = int(status[:3]), headers

    def set_header(self, name: str, value: str) -> None:
        self.headers = [*(header for header in self.headers if header[0].lower() != name.lower()), (name, value)]


def answer_of(application: WSGIApplication, environ: WSGIEnvironment) -> Answer:
    answer, body = Answer(), bytearray()
    response = application(environ, answer.start)
    try:
        pieces = iter(response)
        for piece in pieces:
            if len(body) + len(piece) > IN_MEMORY_BYTES:
                with contextlib.ExitStack() as on_failure:
                    answer.file = on_failure.enter_context(tempfile.TemporaryFile())
                    answer.file.writelines(itertools.chain([body, piece], pieces))
                    answer.file.flush()
                    on_failure.pop_all()
                return answer
            body += piece
    finally:
        if hasattr(response, "close"):
            response.close()
    answer.body = bytes(body)
    return answer
