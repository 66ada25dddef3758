"""Runs a job in this process as soon as this process asks for it, without the round trips to Redis."""

import threading
import time

from jobs import running, tasks
from portal.core import queue
from portal.core.queue import Job


def serve(job: Job, busy: threading.Lock) -> None:
    """Takes over the job's wake-ups from now on. RQ still brings those of other processes and of the tick."""
    asked = queue.keep_wake_ups(job)
    threading.Thread(target=_run_when, args=[asked, job, busy], name=job, daemon=True).start()


def _run_when(asked: threading.Event, job: Job, busy: threading.Lock) -> None:
    while asked.wait() and not tasks.stopping.is_set():
        with busy:
            asked.clear()
            running.run(job)
        time.sleep(queue.GATHER_SECONDS)
