"""Plays RB: signs each event, and repeats it until it is acknowledged."""

import hmac
import itertools
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import httpx

from drill.story import Event

PATIENCE_SECONDS = 300
RETRY_SECONDS = 0.3


class UnacknowledgedError(Exception):
    """The webhook refused a valid event, or stayed away."""


@dataclass
class Posting:
    event: Event
    first_posted_at: float
    acknowledged_at: float | None = None
    statuses: list[int | None] = field(default_factory=list)
    """None stands for no answer."""


class Rb:
    def __init__(self, urls: Sequence[str], secret: str) -> None:
        self.postings: dict[str, Posting] = {}
        self.closed = threading.Event()
        self._urls, self._secret = itertools.cycle(urls), secret.encode()
        self._client = httpx.Client(timeout=30, trust_env=False, headers={"Connection": "close"})

    def deliver(self, event: Event) -> None:
        posting = self.postings.setdefault(event.id, Posting(event, time.time()))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            posting.statuses.append(status := self._post(event))
            if status not in (None, 503) or self.closed.wait(RETRY_SECONDS) or time.monotonic() > deadline:
                break
        if status not in (200, 202):
            raise UnacknowledgedError(f"Event {event.id} got {status or 'no answer'}.")
        posting.acknowledged_at = posting.acknowledged_at or time.time()

    def _post(self, event: Event) -> int | None:
        timestamp = str(int(time.time()))
        headers = {
            "Content-Type": "application/json",
            "X-RB-Timestamp": timestamp,
            "X-RB-Signature": hmac.digest(self._secret, f"{timestamp}.".encode() + event.body, "sha256").hex(),
            "Idempotency-Key": event.id,
        }
        try:
            return self._client.post(next(self._urls), content=event.body, headers=headers).status_code
        except httpx.TransportError:
            return None
