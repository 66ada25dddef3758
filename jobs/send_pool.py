"""Threads that call providers and the model, so that a slow one holds up neither the dispatcher nor other senders."""

import functools
import logging
import threading
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from jobs import turns
from portal.core.database import new_session
from portal.core.queue import Job, wake
from portal.core.settings import settings
from portal.journeys import ai_text, outcomes
from portal.journeys.dispatch import StartedSend
from portal.journeys.pacing import offers_among

log = logging.getLogger(__name__)
CALLS_PER_SENDER = 32
CALLS_PER_PROCESS = 512


class SendPool:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(CALLS_PER_PROCESS, thread_name_prefix="send")
        self._in_flight: Counter[int] = Counter()
        self._with_the_model: Counter[int] = Counter()
        self._changed = threading.Condition()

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

    def submit(self, sender_id: int, calls: Iterable[StartedSend | ai_text.AiTextJob]) -> None:
        for call in calls:
            is_send = isinstance(call, StartedSend)
            counts = self._in_flight if is_send else self._with_the_model
            with self._changed:
                counts[sender_id] += 1
            threads = self._threads if is_send else _model_threads(settings().llm_concurrency)
            threads.submit(self._call, counts, sender_id, call)

    def _call(self, counts: Counter[int], sender_id: int, call: StartedSend | ai_text.AiTextJob) -> None:
        try:
            with new_session() as session:
                if isinstance(call, StartedSend):
                    outcomes.make_call(session, call)
                else:
                    ai_text.fulfil(session, call)
        except Exception:
            log.exception("The outcome of send %d could not be recorded", call.send_id)
        finally:
            with self._changed:
                counts[sender_id] -= 1
                self._changed.notify_all()
            wake(Job.DISPATCH_SENDS)

    def wait_until_idle(self) -> None:
        turns.wait_until_idle()  # A turn that waited may start calls.
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight.total() + self._with_the_model.total() == 0)


@functools.cache
def _model_threads(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="model")


send_pool = SendPool()
