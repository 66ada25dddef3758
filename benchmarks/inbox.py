"""One worker takes stored events to scheduled sends, against the webhook that stores them and against empty RQ jobs."""

import time
from collections.abc import Iterator

from rq import Queue, SimpleWorker
from rq.serializers import JSONSerializer

from benchmarks import rb
from benchmarks.harness import (
    ROUNDS,
    SENDER,
    Median,
    Result,
    connect,
    expect,
    fresh_organization,
    in_child,
    medians,
    wait_for_none,
)
from benchmarks.processes import Processes, suspended
from benchmarks.webhook import Chains
from portal.core import queue

FOLLOW_UP = {
    "name": "Pós-venda",
    "trigger": "venda_convertida",
    "sender": SENDER,
    "active": True,
    "steps": [{"text": "Obrigada pela compra!", "offset_minutes": 60}],
}
_jobs_done: list[None] = []


def run(quick: bool) -> Iterator[Result]:
    events, jobs, rounds = (500, 200, 1) if quick else (3_000, 500, ROUNDS)
    processes = Processes()
    taken, processed = _behind_the_webhook(processes, 1_000 if quick else 5_000, rounds)
    yield Result("Inbox to scheduled sends, against the webhook", "/s", processed, taken, at_least=1)
    ours, empty = medians(
        lambda: _events_per_second(processes, events), lambda: in_child(empty_jobs_per_second, jobs)[0], rounds=rounds
    )
    yield Result("One organization's inbox, against empty RQ jobs", "/s", ours, empty, at_least=3)
    yield processes.memory("worker", "processing events")


def _behind_the_webhook(processes: Processes, events: int, rounds: int) -> list[Median]:
    """The webhook and the worker have the machine in turn, for the same events. The first turn warms both up."""
    chains = Chains(FOLLOW_UP)

    def take() -> float:
        with suspended(worker):
            return chains.sell(port, events)

    def process() -> float:
        started = time.perf_counter()
        wait_for_none("events WHERE next_try_at IS NOT NULL")
        return events / (time.perf_counter() - started)

    with processes.web() as port, processes.worker() as worker:
        medians(take, process, rounds=1)
        rates = medians(take, process, rounds=rounds)
    _expect_scheduled((1 + rounds) * events)
    return rates


def _expect_scheduled(events: int) -> None:
    expect("SELECT count(*) FROM events WHERE state = 'processed' AND failures = 0", events)
    expect("SELECT count(*), count(DISTINCT contact_id) FROM sends WHERE state = 'scheduled'", events, events)


def _events_per_second(processes: Processes, events: int) -> float:
    rb.fill_inbox(rb.switch_on(fresh_organization(FOLLOW_UP)), events)
    with connect() as database:
        database.execute("UPDATE events SET next_try_at = received_at + interval '1 day'")  # Until the worker is up.
        with processes.worker():
            database.execute("UPDATE events SET next_try_at = received_at")
            started = time.perf_counter()
            queue.enqueue(queue.Job.PROCESS_EVENTS)
            wait_for_none("events WHERE next_try_at IS NOT NULL")
            seconds = time.perf_counter() - started
    _expect_scheduled(events)
    return events / seconds


class _Worker(SimpleWorker):
    def subscribe(self) -> None:
        """The thread that listens for commands can take a minute to end, which would flatter the ratio."""


def nothing() -> None:
    _jobs_done.append(None)


def empty_jobs_per_second(jobs: int) -> float:
    """Only running them is timed. They keep no result and write no log, which is RQ at its fastest."""
    empty = Queue("empty", connection=queue.redis(), serializer=JSONSerializer)
    empty.enqueue_many([Queue.prepare_data(nothing, result_ttl=0) for _ in range(jobs)])
    worker = _Worker([empty], connection=queue.connect(timeout=30), serializer=JSONSerializer)
    started = time.perf_counter()
    worker.work(burst=True, logging_level="CRITICAL")
    seconds = time.perf_counter() - started
    if len(_jobs_done) != jobs:
        raise AssertionError(f"RQ ran {len(_jobs_done)} of {jobs} jobs")
    return jobs / seconds
