"""Waiting for things that send no notice."""

import fcntl
import time
from collections.abc import Callable
from typing import IO


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    """Says whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True


def try_lock(file: IO[bytes]) -> bool:
    """The lock lasts until every process that shares this open file has closed it or died."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
