"""Shares a process's threads, so that no organization can take them all."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from portal.core import time_outs

T = TypeVar("T")
THREADS = 16
"""As many as the pool has connections. Two organizations with all their lines full still leave some."""
LONGEST_WAIT_SECONDS = 30


class Line(NamedTuple):
    """The requests of one kind of one organization, which run in order of arrival and a few at a time."""

    organization_id: int | None
    kind: str
    threads: int


COMMON = Line(None, "common", threads=4)
"""For requests of no organization, such as signing in and the probes, and for the front's own quick work."""


class _Threads:
    """A bare thread pool. The standard one's two layers of futures are a noticeable part of a webhook's cost."""

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        for _ in range(THREADS):
            threading.Thread(target=self._work, name="request", daemon=True).start()

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        self._waiting.put((work, future := asyncio.get_running_loop().create_future()))
        return future

    def _work(self) -> None:
        while True:
            self._do(*self._waiting.get())

    @staticmethod
    def _do(work: Callable[[], T], future: asyncio.Future[T]) -> None:
        try:
            future.get_loop().call_soon_threadsafe(future.set_result, work())
        except Exception as error:
            future.get_loop().call_soon_threadsafe(future.set_exception, error)


class Lines:
    def __init__(self) -> None:
        self._threads = _Threads()
        self._turns: dict[Line, asyncio.Semaphore] = {}
        self._unavailable: set[Line] = set()

    async def run(self, line: Line, work: Callable[[], T]) -> T:
        """Runs `work` on a thread, when the line's turn comes."""
        async with self._turns_of(line):
            return await self._threads.run(work)

    async def run_in_time(
        self,
        line: Line,
        work: Callable[[], T],
        is_unavailable: Callable[[T], bool],
        try_first: Callable[[], Awaitable[T | None]] | None = None,
    ) -> T | None:
        """Like `run`, but gives None for work whose turn came too late. In its turn, `try_first` may make it needless.

        A burst may wait long. Behind a request that ended as unavailable, waiting would only add its time-out again.
        """
        arrived = time.monotonic()
        async with self._turns_of(line):
            patience = time_outs.LOCK_WAIT_SECONDS if line in self._unavailable else LONGEST_WAIT_SECONDS
            if time.monotonic() - arrived > patience:
                return None
            result = (await try_first() if try_first else None) or await self._threads.run(work)
            (self._unavailable.add if is_unavailable(result) else self._unavailable.discard)(line)
            return result

    def _turns_of(self, line: Line) -> asyncio.Semaphore:
        if line not in self._turns:
            self._turns[line] = asyncio.Semaphore(line.threads)
        return self._turns[line]
