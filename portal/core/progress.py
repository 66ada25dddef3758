"""Tells long work from stuck work. Each SQL statement that ends is progress; work that runs none calls `mark`."""

import contextlib
import time
from collections.abc import Iterator
from contextvars import ContextVar

from sqlalchemy import Engine, event


class Progress:
    def __init__(self) -> None:
        self.marked_at = time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self.marked_at


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextlib.contextmanager
def watched() -> Iterator[Progress]:
    """Follows this thread's progress, for another thread to read."""
    token = _current.set(progress := Progress())
    try:
        yield progress
    finally:
        _current.reset(token)


def mark() -> None:
    if progress := _current.get():
        progress.marked_at = time.monotonic()


def count_statements(engine: Engine) -> None:
    event.listen(engine, "after_cursor_execute", lambda *_: mark())
