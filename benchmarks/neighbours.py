"""A quiet organization's latency while another does something large, against its latency when nobody does."""

import contextlib
import itertools
import json
import logging
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from unittest import mock

from benchmarks import meta, rb
from benchmarks.harness import Result, p95, wait_until
from benchmarks.noise import Noise
from benchmarks.processes import Processes
from portal.connections.models import Connection
from portal.core import database, logs

SALES_PER_SECOND = 5
WARM_UP_SECONDS = 3
LONGEST_HOLD_MS = 250


@dataclass(frozen=True)
class Delays:
    """In milliseconds, for each of the quiet organization's sales."""

    webhook: list[float]
    to_provider: list[float]


def run(quick: bool) -> Iterator[Result]:
    scale, seconds = (0.01, 4) if quick else (1, 40)
    with meta.stand_in() as provider, tempfile.TemporaryDirectory() as folder:
        shop = provider.open_shop(offset_minutes=0)
        noise, log = Noise(provider, Path(folder), scale, seconds), Path(folder) / "log"
        with _logging_to(log) as holds, (processes := Processes(log)).web() as port, processes.worker():
            quiet = QuietShop(provider, shop, port)
            quiet.sell_during(lambda: time.sleep(WARM_UP_SECONDS))
            idle = quiet.sell_during(lambda: time.sleep(seconds))
            for name, make_noise in noise.scenarios():
                holds.longest_ms()
                busy = quiet.sell_during(make_noise)
                yield Result(f"Webhook p95, a neighbour {name}", "ms", p95(busy.webhook), p95(idle.webhook), 2)
                yield Result("... from 202 to provider, p95", "ms", p95(busy.to_provider), p95(idle.to_provider), 2)
                yield Result("... longest hold of a lock", "ms", holds.longest_ms(), at_most=LONGEST_HOLD_MS)
            provider.is_back.set()  # Or the worker would wait for its open calls before it stops.


class LockHolds:
    """Reads the lines that every process logs when it has held an organization's lock for long."""

    def __init__(self, log: IO[str]) -> None:
        self._log = log

    def longest_ms(self) -> float:
        """Since the last call. A hold too short to be logged counts as the least that is."""
        lines = (json.loads(line) for line in self._log.readlines() if '"Lock held"' in line)
        return max((line["ms"] for line in lines), default=database.NOTED_HOLD_MS)


@contextlib.contextmanager
def _logging_to(log: Path) -> Iterator[LockHolds]:
    """This process makes the neighbours' decisions, so its own holds count too."""
    handler = logging.FileHandler(log)
    handler.setFormatter(logs.SafeFormatter())
    database.log.setLevel(logging.INFO)
    database.log.addHandler(handler)
    with contextlib.closing(handler), log.open() as file, mock.patch.dict(os.environ, JORNADAS_LOG_LEVEL="info"):
        yield LockHolds(file)
    database.log.removeHandler(handler)


class QuietShop:
    def __init__(self, provider: meta.Meta, connection: Connection, port: int) -> None:
        self._provider, self._connection, self._port = provider, connection, port
        self._numbers, self._chance = itertools.count(), random.Random(1)

    def sell_during(self, work: Callable[[], None]) -> Delays:
        """Posts sales at random moments for as long as the work lasts. Each must get exactly one message."""
        self._provider.calls.clear()
        posted: dict[str, float] = {}

        def sales() -> Iterator[bytes]:
            while not working.done():
                time.sleep(self._chance.expovariate(SALES_PER_SECOND))
                request = rb.signed_sale(self._connection, number := next(self._numbers))
                posted[rb.phone_of(number)] = time.perf_counter()
                yield request

        with ThreadPoolExecutor(1) as beside:
            working = beside.submit(work)
            answered = rb.post(self._port, sales(), patience_seconds=None)
            working.result()
        wait_until(lambda: len(self._provider.calls) >= len(posted), f"{len(posted)} calls")
        if sorted(phone for phone, _ in self._provider.calls) != list(posted):
            raise AssertionError("Some customer got no message, or two")
        called = [called_at for _, called_at in sorted(self._provider.calls)]
        return Delays(_between(list(posted.values()), answered), _between(answered, called))


def _between(starts: list[float], ends: list[float]) -> list[float]:
    return [1000 * (end - start) for start, end in zip(starts, ends, strict=True)]
