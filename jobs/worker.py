"""The worker process: one RQ worker for each kind of job, each on a thread, and the tick."""

import contextlib
import gc
import logging
import signal
import threading
import time

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.job import Job as RqJob
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty
from sqlalchemy.exc import SQLAlchemyError

from jobs import tasks, tick
from jobs.send_pool import send_pool
from portal.core import clock, logs, queue
from portal.core.database import new_session
from portal.core.queue import Job
from portal.core.settings import settings

log = logging.getLogger(__name__)
RESTART_SECONDS = 1


class ThreadWorker(SimpleWorker):
    """RQ's worker without its signals, which belong to the main thread."""

    death_penalty_class = TimerDeathPenalty
    max_connection_wait_time = 2.0

    def __init__(self, job: Job, busy: threading.Lock) -> None:
        super().__init__([job.value], connection=queue.connect(timeout=30), serializer=JSONSerializer, worker_ttl=30)
        self._busy = busy

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        """Listens for no commands, since none is sent. That saves a thread and a connection for each worker."""

    def execute_job(self, job: RqJob, queue: Queue) -> None:
        with self._busy:
            super().execute_job(job, queue)


def serve(job: Job, busy: threading.Lock) -> None:
    """Runs one kind of job, and starts again after any failure, which would otherwise go unnoticed."""
    while not tasks.stopping.is_set():
        try:
            with contextlib.suppress(RedisError):  # The tick reports the outage.
                ThreadWorker(job, busy).work(logging_level="CRITICAL")
        except Exception:
            log.exception("The %s worker failed and will start again", job)
        time.sleep(RESTART_SECONDS)


def _tick_until_stopped() -> None:
    poll_seconds = settings().worker_poll_ms / 1000
    next_poll, was_well = 0.0, True
    while not tasks.stopping.is_set():
        try:
            with new_session() as session:
                jobs = tick.due_jobs(session, clock.now())
            is_poll = time.monotonic() >= next_poll
            for job in [*jobs, *(tick.PERIODIC if is_poll else ())]:
                queue.enqueue(job)
            queue.redis().set(queue.WORKER_PULSE, 1, ex=queue.PULSE_SECONDS)
            next_poll, was_well = time.monotonic() + poll_seconds if is_poll else next_poll, True
        except (RedisError, SQLAlchemyError) as error:
            if was_well:
                log.warning("Waiting for PostgreSQL or Redis: %s", logs.describe(error))
            was_well = False
        time.sleep(min(tick.TICK_SECONDS, poll_seconds))


def collect_garbage_seldom() -> None:
    """Makes garbage collection rare, or every few batches would walk all that start-up loaded."""
    gc.freeze()
    gc.set_threshold(100_000, 0, 0)  # Older objects too, or the cycles of past batches would pile up.


def run() -> None:
    """Works until SIGINT or SIGTERM, and then finishes the batches and calls under way."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: tasks.stopping.set())
    collect_garbage_seldom()
    busy = {job: threading.Lock() for job in Job}
    for job, lock in busy.items():
        threading.Thread(target=serve, args=[job, lock], name=job, daemon=True).start()
    _tick_until_stopped()
    log.info("Stopping once the work under way is done")
    for lock in busy.values():
        lock.acquire()
    send_pool.wait_until_idle()
