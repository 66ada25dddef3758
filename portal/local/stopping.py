"""Turns a request to stop into an exception, but only at moments when no child can be lost or left half stopped."""

import contextlib
import signal
import time
from collections.abc import Iterator
from typing import Self


class Stopped(BaseException):
    """Not an Exception, so that no handler on the way swallows it."""


class StopSignals:
    """Leaves the `with` block quietly after SIGINT, SIGTERM or SIGHUP."""

    def __init__(self) -> None:
        self._requested = False
        self._interruptible = False

    def __enter__(self) -> Self:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored means `nohup`.
            numbers.append(signal.SIGHUP)
        self._previous = {number: signal.signal(number, self._receive) for number in numbers}
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        return kind is Stopped

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            self._interruptible = True
            if self._requested:
                raise Stopped
            yield
        finally:
            self._interruptible = False

    def sleep(self, seconds: float) -> None:
        with self.interruptible():
            time.sleep(seconds)

    def _receive(self, *_: object) -> None:
        self._requested = True
        if self._interruptible:
            self._interruptible = False
            raise Stopped
