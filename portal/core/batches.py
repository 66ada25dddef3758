"""Does together what many ask for at about the same time, so that they share one commit."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Generic, TypeVar

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
PATIENCE_SECONDS = 1.0
"""How long an item waits for the batch ahead of it, which may be stuck."""


class Batches(Generic[Item, Result]):
    """`work` gives a result for each item. None, also after a failure or too long a wait, leaves it to its caller.

    It rests after each batch for the next to gather, so an item that comes alone does not wait.
    """

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result | None]], gather_seconds: float = 0) -> None:
        self._work, self._gather_seconds = work, gather_seconds
        self._waiting: SimpleQueue[tuple[Item, Future[Result | None]]] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    def run(self, item: Item) -> Result | None:
        future = self._add(item)
        wait([future], PATIENCE_SECONDS)
        return None if future.cancel() else future.result()

    async def run_async(self, item: Item) -> Result | None:
        ended = asyncio.wrap_future(future := self._add(item))
        await asyncio.wait([ended], timeout=PATIENCE_SECONDS)
        return None if future.cancel() else await ended

    def _add(self, item: Item) -> Future[Result | None]:
        with self._starting:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._serve, name="batches", daemon=True)
                self._thread.start()
        future: Future[Result | None] = Future()
        self._waiting.put((item, future))
        return future

    def _serve(self) -> None:
        while True:
            waiting = [self._waiting.get()]
            while not self._waiting.empty():
                waiting.append(self._waiting.get())
            if batch := {future: item for item, future in waiting if future.set_running_or_notify_cancel()}:
                for future, result in zip(batch, self._results(list(batch.values())), strict=True):
                    future.set_result(result)
            time.sleep(self._gather_seconds)

    def _results(self, items: Sequence[Item]) -> Sequence[Result | None]:
        try:
            return self._work(items)
        except Exception:
            log.warning("A batch failed, so each of its items is tried alone", exc_info=True)
            return [None] * len(items)
