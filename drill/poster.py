"""Posts to the webhooks as RB and the providers do: signed, and repeated until acknowledged."""

import hmac
import itertools
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence

import httpx

from drill.database import PATIENCE_SECONDS
from drill.evidence import Event, Posting
from drill.protocols import protocol_of

RETRY_SECONDS = 0.3


class UnacknowledgedError(Exception):
    """A webhook refused a valid event, or stayed away."""


class Poster:
    def __init__(self, urls: Sequence[str], of_rb: Mapping[str, tuple[str, str]], hooks: Mapping[str, str]) -> None:
        """Takes each organization's path and secret, and each number's path."""
        self.postings: dict[str, Posting] = {}
        self.statuses: Counter[int | None] = Counter()
        self.closed = threading.Event()
        self._urls, self._of_rb, self._hooks = itertools.cycle(urls), of_rb, hooks
        self._client = httpx.Client(timeout=30, trust_env=False)

    def deliver(self, event: Event) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (status := self.post_once(event)) in (None, 503):
            if self.closed.wait(RETRY_SECONDS) or time.monotonic() > deadline:
                break
        if status not in (200, 202):
            raise UnacknowledgedError(f"Event {event.id}, a {event.kind}, got {status or 'no answer'}.")

    def post_once(self, event: Event) -> int | None:
        posting = self.note(event)
        posting.statuses.append(status := self._post(event))
        self.statuses[status] += 1
        if status in (200, 202):
            posting.acknowledged_at = posting.acknowledged_at or time.time()
        return status

    def note(self, event: Event) -> Posting:
        """Records that it is about to be posted."""
        return self.postings.setdefault(event.id, Posting(event, time.time()))

    def _post(self, event: Event) -> int | None:
        if event.number:
            path, headers = self._hooks[event.number], protocol_of(event.number).proof(event.number, event.body)
        else:
            (path, secret), timestamp = self._of_rb[event.organization], str(int(time.time()))
            signature = hmac.digest(secret.encode(), f"{timestamp}.".encode() + event.body, "sha256").hex()
            headers = {"X-RB-Timestamp": timestamp, "X-RB-Signature": signature, "Idempotency-Key": event.id}
        headers["Content-Type"] = "application/json"
        try:
            return self._client.post(next(self._urls) + path, content=event.body, headers=headers).status_code
        except httpx.TransportError:
            return None
