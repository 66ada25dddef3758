"""Does together what many threads ask for at about the same time, so that they share one commit."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batches(Generic[Item, Result]):
    """`work` gives a result for each item. It may rest after each batch, for the next to gather."""

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]], gather_seconds: float = 0) -> None:
        self._work, self._gather_seconds = work, gather_seconds
        self._waiting: SimpleQueue[tuple[Item, Future[Result]]] = SimpleQueue()
        self._started = threading.Lock()

    def add(self, item: Item) -> Future[Result]:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._serve, name="batches", daemon=True).start()
        self._waiting.put((item, future := Future[Result]()))
        return future

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            while not self._waiting.empty():
                batch.append(self._waiting.get())
            items, futures = zip(*batch, strict=True)
            try:
                for future, result in zip(futures, self._work(items), strict=True):
                    future.set_result(result)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
            if self._gather_seconds:
                time.sleep(self._gather_seconds)
