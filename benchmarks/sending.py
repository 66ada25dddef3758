"""One worker sends a backlog through one number, against the most that Meta allows."""

import time
from collections.abc import Iterator

from benchmarks import meta, rb
from benchmarks.harness import Result, connect, medians, wait_for_none
from benchmarks.processes import Processes

META_LIMIT = 80


def run(quick: bool) -> Iterator[Result]:
    sends, rounds = (200, 1) if quick else (700, 3)
    processes = Processes()
    with meta.stand_in() as provider:
        [rate] = medians(lambda: _sends_per_second(processes, provider, sends), rounds=rounds)
    yield Result("Sending, against Meta's limit", "/s", rate, META_LIMIT, at_least=0.75)
    yield processes.memory("worker", "sending")


def _sends_per_second(processes: Processes, provider: meta.Meta, sends: int) -> float:
    rb.fill_inbox(provider.open_shop(offset_minutes=60), sends)
    with processes.worker(), connect() as database:
        wait_for_none("events WHERE next_try_at IS NOT NULL")
        database.execute("UPDATE sends SET due_at = now(), next_try_at = now()")
        started = time.perf_counter()
        return sends / (max(provider.wait_for_calls(sends)) - started)
