"""Threads that call providers and the model, so that a slow one holds up neither the dispatcher nor other senders."""

import functools
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from jobs import turns
from portal.core.batches import Batches
from portal.core.database import new_session
from portal.core.queue import GATHER_SECONDS, Job, wake
from portal.core.settings import settings
from portal.journeys import ai_text, outcomes
from portal.journeys.dispatch import StartedSend
from portal.journeys.pacing import offers_among
from portal.providers.whatsapp import Outcome

log = logging.getLogger(__name__)
CALLS_PER_SENDER = 48
"""Enough for Meta's 80 a second while a call and its record take half a second."""
CALLS_PER_PROCESS = 512


class SendPool:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(CALLS_PER_PROCESS, thread_name_prefix="send")
        self._in_flight: Counter[int] = Counter()
        self._with_the_model: Counter[int] = Counter()
        self._last_submitted: dict[int, float] = {}
        self._changed = threading.Condition()
        self._successes = Batches(_record_successes, gather_seconds=GATHER_SECONDS)

    def free_for(self, sender_id: int) -> int:
        """How many of the sender's sends a thread could take now.

        A send is started only when a thread can take it at once; none waits in memory.
        """
        with self._changed:
            return min(CALLS_PER_SENDER - self._in_flight[sender_id], CALLS_PER_PROCESS - self._in_flight.total())

    def free_for_offers(self, sender_id: int) -> int:
        """How many of those may be marketing. The other threads stay free for service, however slow the provider."""
        with self._changed:
            own = offers_among(CALLS_PER_SENDER) - self._in_flight[sender_id]
            return min(own, offers_among(CALLS_PER_PROCESS) - self._in_flight.total())

    def model_free_for(self, sender_id: int) -> int:
        """How many texts the sender may add to the model's queue. The limit is what makes senders take turns."""
        with self._changed:
            return settings().llm_concurrency - self._with_the_model[sender_id]

    def is_in_use_by(self, sender_id: int) -> bool:
        """Whether it has taken any of the sender's calls in the last second."""
        return time.monotonic() - self._last_submitted.get(sender_id, -math.inf) < 1

    def submit(self, sender_id: int, calls: Iterable[StartedSend | ai_text.AiTextJob]) -> None:
        for call in calls:
            is_send = isinstance(call, StartedSend)
            counts = self._in_flight if is_send else self._with_the_model
            with self._changed:
                counts[sender_id] += 1
                self._last_submitted[sender_id] = time.monotonic()
            threads = self._threads if is_send else _model_threads(settings().llm_concurrency)
            threads.submit(self._call, counts, sender_id, call)

    def _call(self, counts: Counter[int], sender_id: int, call: StartedSend | ai_text.AiTextJob) -> None:
        try:
            if isinstance(call, StartedSend):
                self._send(call)
            else:
                with new_session() as session:
                    ai_text.fulfil(session, call)
        except Exception:
            log.exception("The outcome of send %d could not be recorded", call.send_id)
        finally:
            with self._changed:
                counts[sender_id] -= 1
                self._changed.notify_all()
            wake(Job.DISPATCH_SENDS)

    def _send(self, call: StartedSend) -> None:
        outcome = outcomes.outcome_of(call)
        if not (outcomes.is_success(call, outcome) and self._successes.run((call, outcome))):
            with new_session() as session:
                outcomes.record_patiently(session, call, outcome)

    def wait_until_idle(self) -> None:
        turns.wait_until_idle()  # A turn that waited may start calls.
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight.total() + self._with_the_model.total() == 0)


def _record_successes(successes: Sequence[tuple[StartedSend, Outcome]]) -> list[bool]:
    with new_session() as session:
        return outcomes.record_successes(session, successes)


@functools.cache
def _model_threads(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="model")


send_pool = SendPool()
