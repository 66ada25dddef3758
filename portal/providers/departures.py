"""Keeps a process's calls for one number within the provider's limit a second, by when they really left.

The dispatcher's pace counts starts, and a busy process makes some calls later than others after their start.
"""

import threading
import time
from collections import deque
from dataclasses import dataclass

SPAN_SECONDS = 1.012
"""A second, and a margin for calls that take unequal times to arrive."""


@dataclass
class Departure:
    at: float

    def note(self) -> None:
        self.at = time.monotonic()


class Departures:
    def __init__(self, most: int) -> None:
        self._latest: deque[Departure] = deque(maxlen=most)
        self._lock = threading.Lock()

    def wait_for_turn(self) -> Departure:
        """Returns once one more call keeps within the limit. Note on it when that call's request has left."""
        with self._lock:
            is_full = len(self._latest) == self._latest.maxlen
            own = Departure(max(time.monotonic(), self._latest[0].at + SPAN_SECONDS if is_full else 0))
            self._latest.append(own)
        if (wait := own.at - time.monotonic()) > 0:
            time.sleep(wait)
        return own
