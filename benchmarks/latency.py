"""From the webhook's 202 to the provider's call, against the contract's poll."""

import random
import statistics
import time
from collections.abc import Iterator

from benchmarks import meta, rb
from benchmarks.harness import ROUNDS, Median, Result, p95
from benchmarks.processes import Processes
from portal.connections.models import Connection

POLL_MS = 30_000
SALES_PER_SECOND = 5


def run(quick: bool) -> Iterator[Result]:
    first, later, rounds = (10, 10, 1) if quick else (60, 100, ROUNDS)
    processes = Processes()
    with meta.stand_in() as provider:
        turns = [_delays_ms(processes, provider, first + later) for _ in range(rounds)]
    cold, warm = Median(p95(each[:first]) for each in turns), Median(p95(each[first:]) for each in turns)
    yield Result("202 to provider call, p95, against the poll", "ms", warm, POLL_MS, at_most=1 / 300)
    yield Result("The same, the median", "ms", Median(statistics.median(each[first:]) for each in turns), POLL_MS)
    yield Result("The same, p95 of new processes' first sales", "ms", cold, POLL_MS)
    yield processes.memory("web", "under light load")
    yield processes.memory("worker", "under light load")


def _delays_ms(processes: Processes, provider: meta.Meta, sales: int) -> list[float]:
    connection = provider.open_shop(offset_minutes=0)
    with processes.web() as port, processes.worker():
        answered = rb.post(port, _now_and_then(connection, sales))
        called = provider.wait_for_calls(sales)
    return [1000 * (call - answer) for answer, call in zip(answered, called, strict=True)]


def _now_and_then(connection: Connection, sales: int) -> Iterator[bytes]:
    """Uneven gaps, so that the sales do not fall into step with the worker's tick."""
    chance = random.Random(sales)
    for number in range(sales):
        time.sleep(chance.expovariate(SALES_PER_SECOND))
        yield rb.signed_sale(connection, number)
