"""One worker sends a backlog through one number, against the most that Meta allows, and through five at once."""

import bisect
import time
from collections.abc import Iterator, Sequence

from benchmarks import meta, rb
from benchmarks.harness import ROUNDS, Median, Result, connect, medians, wait_for_none
from benchmarks.processes import Processes

META_LIMIT = 80
NUMBERS = 5


def run(quick: bool) -> Iterator[Result]:
    sends, rounds = (200, 1) if quick else (1_500, ROUNDS)
    processes = Processes()
    with meta.stand_in() as provider:
        backlog = Backlog(processes, provider, sends)
        one, several = medians(lambda: backlog.send(1), lambda: backlog.send(NUMBERS), rounds=rounds)
    yield Result("One number, against Meta's limit", "/s", one, META_LIMIT, at_least=0.93)
    in_proportion = Median(NUMBERS * rate for rate in one.rounds)
    yield Result("Five numbers at once, against five times one", "/s", several, in_proportion, at_least=0.8)
    most = max(_most_in_a_second(sorted(times)) for times in provider.arrivals.values())
    yield Result("The most that any number sent in any second", "calls", most, at_most=META_LIMIT)
    yield processes.memory("worker", "sending")


class Backlog:
    def __init__(self, processes: Processes, provider: meta.Meta, sends: int) -> None:
        self._processes, self._provider, self._sends = processes, provider, sends

    def send(self, numbers: int) -> float:
        """Makes the messages of that many shops of one chain due at once. Returns how many went a second."""
        rb.fill_inbox(self._provider.open_chain(numbers, offset_minutes=60), numbers * self._sends)
        with self._processes.worker(), connect() as database:
            wait_for_none("events WHERE next_try_at IS NOT NULL")
            database.execute("UPDATE sends SET due_at = now(), next_try_at = now()")
            started = time.perf_counter()
            calls = self._provider.wait_for_calls(numbers * self._sends)
        return len(calls) / (max(calls) - started)


def _most_in_a_second(arrivals: Sequence[float]) -> int:
    return max(bisect.bisect_left(arrivals, at + 1) - place for place, at in enumerate(arrivals))
