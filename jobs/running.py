"""Runs a job, whether RQ or the tick asks for it, and knows which of this process's jobs are hung."""

import logging
import threading

from jobs import tasks
from portal.core import progress
from portal.core.deadlines import STOP_GRACE_SECONDS
from portal.core.queue import Job
from portal.core.settings import settings

log = logging.getLogger(__name__)
WAIT_OUTSIDE = (Job.SEND_MAIL, Job.CHECK_SENDERS, Job.RUN_IMPORTS, Job.FETCH_MEDIA, Job.MARK_READ)
"""They wait for a server or a child process, and show no progress until it answers or its deadline passes."""

_under_way: dict[Job, progress.Progress] = {}


def run(job: Job) -> None:
    """The caller holds the lock of the job's kind."""
    with progress.watched() as _under_way[job]:
        try:
            getattr(tasks, job)()
        except Exception:
            log.exception("The job %s failed", job)
        finally:
            del _under_way[job]


def start_unless_busy(job: Job, busy: threading.Lock) -> None:
    """Returns at once. The job gets a thread, so that neither the tick nor another job waits for it."""

    def take_turn() -> None:
        if busy.acquire(blocking=False):
            try:
                run(job)
            finally:
                busy.release()

    threading.Thread(target=take_turn, name=job, daemon=True).start()


def hung() -> list[Job]:
    """The jobs that have made no progress for a whole lease, however long ago they began."""
    return [job for job, made in _under_way.copy().items() if made.idle_seconds > _patience(job)]


def _patience(job: Job) -> int:
    return max(settings().lease_seconds, STOP_GRACE_SECONDS if job in WAIT_OUTSIDE else 0)
