"""The worker process: one RQ worker for each kind of job, each on a thread, and the tick.

The tick queues the jobs that are due. While Redis does not answer, it starts them itself.
"""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping
from typing import cast

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.job import Job as RqJob
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty
from sqlalchemy.exc import SQLAlchemyError

from jobs import at_once, running, tasks, tick
from jobs.relay import Relay
from jobs.send_pool import send_pool
from portal.core import clock, logs, progress, queue
from portal.core.database import engine, new_session
from portal.core.memory import collect_garbage_seldom, share_one_heap
from portal.core.queue import Job
from portal.core.settings import settings
from portal.providers import http

log = logging.getLogger(__name__)
RESTART_SECONDS = 1


class TurnTakingJob(RqJob):
    """Holds its kind's lock for the work alone. RQ's calls to Redis before and after it may hang."""

    busy: threading.Lock

    @property
    def func(self) -> Callable[[], None]:
        return self._take_turn

    def _take_turn(self) -> None:
        with self.busy:
            running.run(Job(self.origin))


class ThreadWorker(SimpleWorker):
    """RQ's worker without its signals, which belong to the main thread."""

    death_penalty_class = TimerDeathPenalty
    max_connection_wait_time = 2.0

    def __init__(self, job: Job, busy: threading.Lock) -> None:
        connection = queue.connect(timeout=30)
        super().__init__(
            [job.value], connection=connection, serializer=JSONSerializer, worker_ttl=30, job_class=TurnTakingJob
        )
        self._busy = busy

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        """Listens for no commands, since none is sent. That saves a thread and a connection for each worker."""

    def execute_job(self, job: RqJob, queue: Queue) -> None:
        cast(TurnTakingJob, job).busy = self._busy
        super().execute_job(job, queue)


def serve(job: Job, busy: threading.Lock) -> None:
    """Runs one kind of job, and starts again after any failure, which would otherwise go unnoticed."""
    while not tasks.stopping.is_set():
        try:
            with contextlib.suppress(RedisError):  # The relay reports the outage.
                ThreadWorker(job, busy).work(logging_level="CRITICAL")
        except Exception:
            log.exception("The %s worker failed and will start again", job)
        time.sleep(RESTART_SECONDS)


def _tick_until_stopped(busy: Mapping[Job, threading.Lock]) -> None:
    poll_seconds, relay = settings().worker_poll_ms / 1000, Relay()
    next_poll, had_database, had_redis = 0.0, True, True
    while not tasks.stopping.is_set():
        try:
            with new_session() as session:
                jobs = tick.due_jobs(session, clock.now())
                session.commit()  # A rollback would discard the connection's prepared statements.
        except SQLAlchemyError as error:
            if had_database:
                log.warning("Waiting for PostgreSQL: %s", logs.describe(error))
            had_database = False
        else:
            has_redis = relay.is_answering()
            if time.monotonic() >= next_poll or (had_redis and not has_redis):  # The last poll may be lost in Redis.
                jobs, next_poll = [*jobs, *tick.PERIODIC], time.monotonic() + poll_seconds
            relay.pass_on(jobs if has_redis else [])
            if not has_redis:
                for job in jobs:
                    running.start_unless_busy(job, busy[job])
            had_database, had_redis = True, has_redis
        time.sleep(min(tick.TICK_SECONDS, poll_seconds))


def run() -> None:
    """Works until SIGINT or SIGTERM, and then finishes the batches and calls under way."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: tasks.stopping.set())
    http.client()  # Loads the certificates, so that the first send does not wait for them.
    share_one_heap()
    collect_garbage_seldom()
    progress.count_statements(engine())
    tasks.in_worker.set()
    busy = {job: threading.Lock() for job in Job}
    for job, lock in busy.items():
        threading.Thread(target=serve, args=[job, lock], name=job, daemon=True).start()
    at_once.serve(Job.DISPATCH_SENDS, busy[Job.DISPATCH_SENDS])
    _tick_until_stopped(busy)
    log.info("Stopping once the work under way is done")
    for lock in busy.values():
        lock.acquire()
    send_pool.wait_until_idle()
