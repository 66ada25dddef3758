"""Runs the imports in a child of the worker. On a thread, they would keep the GIL from events and sends.

It keeps the worker's priority: with a lower one, a busy machine would stretch each hold of the organization's lock.
"""

import logging
import os
import signal
import subprocess
import threading

from portal.core import children

log = logging.getLogger(__name__)
STOP = signal.SIGUSR1


def run(stopping: threading.Event) -> None:
    """Waits while a child does all that is due. Once `stopping` is set, the child ends after the step under way."""
    with children.start(["-m", __name__], os.environ) as child:
        while child.returncode is None:
            try:
                child.wait(0.1)
            except subprocess.TimeoutExpired:
                if stopping.is_set():
                    child.send_signal(STOP)
    if child.returncode not in (0, -STOP):
        log.error("The import process ended with status %d, and its work will be tried again", child.returncode)


def _main() -> None:
    children.follow_parent()
    from jobs import tasks, worker  # They import this module.
    from portal.core import logs
    from portal.core.settings import settings

    signal.signal(STOP, lambda *_: tasks.stopping.set())
    logs.configure(settings().log_level)
    worker.collect_garbage_seldom()
    tasks.run_imports()


if __name__ == "__main__":
    _main()
