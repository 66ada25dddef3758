"""Talks to Redis for the tick, on a thread of its own, so that a Redis which hangs does not stop the tick."""

import logging
import threading
import time
from collections.abc import Sequence
from queue import SimpleQueue

from jobs import running
from portal.core import logs, pulse, queue
from portal.core.queue import Job

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 1


class Relay:
    def __init__(self) -> None:
        self._requests: SimpleQueue[Sequence[Job]] = SimpleQueue()
        self._unanswered_since: float | None = None
        threading.Thread(target=self._serve, name="relay", daemon=True).start()

    def pass_on(self, jobs: Sequence[Job]) -> None:
        """Has the jobs queued and the worker's pulse written. It returns at once."""
        self._requests.put(jobs)

    def is_answering(self) -> bool:
        since = self._unanswered_since
        return since is None or time.monotonic() - since < PATIENCE_SECONDS

    def _serve(self) -> None:
        was_well = True
        while True:
            jobs = {*self._requests.get()}
            while not self._requests.empty():
                jobs.update(self._requests.get())
            self._unanswered_since = self._unanswered_since or time.monotonic()
            try:
                for job in jobs:
                    queue.enqueue(job)
                pulse.write(running.hung())
            except Exception as error:
                if was_well:
                    log.warning("Redis does not answer, so this worker runs due jobs itself: %s", logs.describe(error))
                was_well = False
            else:
                if not was_well:
                    log.warning("Redis answers again")
                self._unanswered_since, was_well = None, True
