"""Does together what many ask for at about the same time, so that they share one commit."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
_Reply = Callable[[Result | None], object]
PATIENCE_SECONDS = 1.0
"""How long an item waits for the batch ahead of it, which may be stuck."""


class Batches(Generic[Item, Result]):
    """`work` gives a result for each item. None, also after a failure or too long a wait, leaves it to its caller.

    After a batch it waits up to `gather_seconds` for as many callers as it had then, served or waiting.
    So those who come straight back share the next one, and one who works alone never waits.
    """

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result | None]], gather_seconds: float = 0) -> None:
        self._work, self._gather_seconds = work, gather_seconds
        self._waiting: dict[_Reply[Result], Item] = {}
        self._expected = 1
        self._arrivals = threading.Condition()
        self._thread: threading.Thread | None = None

    def run(self, item: Item) -> Result | None:
        result: SimpleQueue[Result | None] = SimpleQueue()
        self._add(item, result.put)
        try:
            return result.get(timeout=PATIENCE_SECONDS)
        except Empty:
            self._give_up(result.put)
            return result.get()

    async def run_async(self, item: Item) -> Result | None:
        loop = asyncio.get_running_loop()
        result: asyncio.Future[Result | None] = loop.create_future()

        def settle(given: Result | None) -> None:
            if not result.cancelled():
                result.set_result(given)

        def reply(given: Result | None) -> None:
            loop.call_soon_threadsafe(settle, given)

        self._add(item, reply)
        timer = loop.call_later(PATIENCE_SECONDS, self._give_up, reply)
        try:
            return await result
        finally:
            timer.cancel()

    def _add(self, item: Item, reply: _Reply[Result]) -> None:
        with self._arrivals:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._serve, name="batches", daemon=True)
                self._thread.start()
            self._waiting[reply] = item
            if self._has_gathered():
                self._arrivals.notify()

    def _give_up(self, reply: _Reply[Result]) -> None:
        """Answers None, unless the item's batch has begun."""
        with self._arrivals:
            if reply in self._waiting:
                del self._waiting[reply]
                reply(None)

    def _has_gathered(self) -> bool:
        return len(self._waiting) >= self._expected

    def _serve(self) -> None:
        while True:
            batch = self._next_batch()
            results = self._results(list(batch.values()))
            with self._arrivals:
                self._expected = len(batch) + len(self._waiting)
            for reply, result in zip(batch, results, strict=True):
                reply(result)

    def _next_batch(self) -> dict[_Reply[Result], Item]:
        with self._arrivals:
            self._arrivals.wait_for(self._has_gathered, self._gather_seconds)
            self._expected = 1
            self._arrivals.wait_for(self._has_gathered)
            batch, self._waiting = self._waiting, {}
            return batch

    def _results(self, items: Sequence[Item]) -> Sequence[Result | None]:
        try:
            return self._work(items)
        except Exception:
            log.warning("A batch failed, so each of its items is tried alone", exc_info=True)
            return [None] * len(items)
