"""Wake-ups. The work itself is rows in PostgreSQL, so Redis may lose any of this at any time."""

import contextlib
import functools
import threading
import time
from enum import StrEnum
from queue import SimpleQueue

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer
from sqlalchemy import event
from sqlalchemy.orm import Session

from portal.core.settings import settings

WORKER_PULSE = "jornadas:worker-pulse"
PULSE_SECONDS = 10
GATHER_SECONDS = 0.02


class Job(StrEnum):
    """Each names a function in `jobs.tasks` and has an RQ queue of its own, so none waits for another."""

    PROCESS_EVENTS = "process_events"
    PROCESS_BACKLOG = "process_backlog"
    DISPATCH_SENDS = "dispatch_sends"
    APPLY_CHANGES = "apply_changes"
    PLAN_BIRTHDAYS = "plan_birthdays"
    CHECK_SENDERS = "check_senders"
    MATCH_RECEIPTS = "match_receipts"
    FETCH_MEDIA = "fetch_media"
    MARK_READ = "mark_read"
    SEND_MAIL = "send_mail"
    RUN_IMPORTS = "run_imports"
    FIX_AUDIENCES = "fix_audiences"
    RUN_CAMPAIGNS = "run_campaigns"
    COUNT_FIGURES = "count_figures"
    APPLY_RETENTION = "apply_retention"
    SWEEP = "sweep"


_kept: dict[Job, threading.Event] = {}


def connect(timeout: float) -> Redis:
    url = settings().redis_url.get_secret_value()
    return Redis.from_url(url, socket_timeout=timeout, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1))


@functools.cache
def redis() -> Redis:
    return connect(timeout=2)


@functools.cache
def _queue(job: Job) -> Queue:
    return Queue(job.value, connection=redis(), serializer=JSONSerializer)


def enqueue(job: Job) -> None:
    """Queues the job unless one of its kind is waiting, since a job drains all that is due."""
    if _queue(job).count == 0:
        _queue(job).enqueue_call(f"jobs.tasks.{job}", timeout=-1, result_ttl=0, failure_ttl=60)


def wake(job: Job) -> None:
    """Returns at once: a request never waits for Redis. The worker's tick covers a lost wake-up."""
    if kept := _kept.get(job):
        kept.set()
    else:
        _wake_ups().put(job)


def keep_wake_ups(job: Job) -> threading.Event:
    """Has this process's wake-ups for the job set an event, and no longer go to Redis."""
    return _kept.setdefault(job, threading.Event())


def wake_after_commit(session: Session, job: Job) -> None:
    session.info.setdefault("wake", set()).add(job)


@event.listens_for(Session, "after_commit")
def _wake_for_commit(session: Session) -> None:
    for job in session.info.pop("wake", ()):
        wake(job)


@functools.cache
def _wake_ups() -> SimpleQueue[Job]:
    requests: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_forward, args=[requests], name="wake-ups", daemon=True).start()
    return requests


def _forward(requests: SimpleQueue[Job]) -> None:
    while True:
        jobs = {requests.get()}
        while not requests.empty():
            jobs.add(requests.get())
        with contextlib.suppress(RedisError):
            for job in jobs:
                enqueue(job)
        time.sleep(GATHER_SECONDS)  # A burst of commits costs one round trip, not one each.
