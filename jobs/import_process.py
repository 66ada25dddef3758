"""Runs the imports in a child of the worker. On a thread, they would keep the GIL from events and sends.

Its priority is lower, so that requests get a core first. On a busy machine that stretches its holds of the lock.
"""

import logging
import os
import select
import signal
import sys
import threading
import time

from portal.core import children, memory, progress

log = logging.getLogger(__name__)
STOP = signal.SIGUSR1
LOOK_SECONDS = 0.1


def run(stopping: threading.Event) -> None:
    """Waits while a child does all that is due. Once `stopping` is set, the child ends after the step under way."""
    with children.start(["-m", __name__], os.environ) as child:
        assert child.stdout is not None
        while True:
            if select.select([child.stdout], [], [], LOOK_SECONDS)[0]:
                if not os.read(child.stdout.fileno(), 4096):
                    break
                progress.mark()
            if stopping.is_set():
                child.send_signal(STOP)
        child.wait()  # Before the block closes its input, which would end it with another status.
    if child.returncode not in (0, -STOP):
        log.error("The import process ended with status %d, and its work will be tried again", child.returncode)


def _report(made: progress.Progress) -> None:
    """Writes a byte whenever the child has made progress, so that the parent's job does not count as hung."""
    while True:
        if made.idle_seconds < 1:
            os.write(sys.stdout.fileno(), b".")
        time.sleep(1)


def _main() -> None:
    children.follow_parent()
    os.nice(10)
    with memory.loading_for_good():
        from jobs import tasks  # It imports this module.
        from portal.core import logs, time_outs
        from portal.core.database import engine
        from portal.core.settings import settings

    signal.signal(STOP, lambda *_: tasks.stopping.set())
    logs.configure(settings().log_level)
    memory.collect_garbage_seldom()
    time_outs.keep_transactions_brisk()
    progress.count_statements(engine())
    with progress.watched() as made:
        threading.Thread(target=_report, args=[made], daemon=True).start()
        tasks.run_imports()


if __name__ == "__main__":
    _main()
