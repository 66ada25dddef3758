"""Compares RB's record with the provider's. It imports nothing from the product, and asks it only for excuses."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from drill.provider import Call
from drill.rb import Posting
from drill.story import Message


@dataclass(frozen=True)
class Outage:
    texts: Collection[str] = ()
    """Of the messages that came due during it. Once back, the provider accepted every call."""
    notices: int = 1


@dataclass(frozen=True)
class Evidence:
    postings: Collection[Posting]
    calls: Mapping[str, Sequence[Call]]
    drains: Sequence[float]
    processed: Mapping[str, bytes]
    """By id, the body of each event that the database holds as processed."""
    states: Mapping[str, str]
    """By text, the state of each send that the database holds as started."""
    outage: Outage = Outage()


class Judge:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.owed: dict[str, Message] = {}
        self._posted_at: dict[str, float] = defaultdict(lambda: math.inf)
        self.stopped_at: dict[str, float] = {}
        for posting in evidence.postings:
            for message in posting.event.calls_for:
                self.owed[message.text] = message
                self._posted_at[message.text] = min(self._posted_at[message.text], posting.first_posted_at)
            if posting.acknowledged_at:
                self.stopped_at |= dict.fromkeys(posting.event.stops, posting.acknowledged_at)
        self.deliveries = {text: sum(call.conduct.delivers for call in calls) for text, calls in evidence.calls.items()}

    def findings(self) -> dict[str, list[str]]:
        """For each broken promise, the events or messages that show it."""
        postings, states, outage = self._evidence.postings, self._evidence.states, self._evidence.outage
        checks = {
            "never acknowledged": [each.event.id for each in postings if not each.acknowledged_at],
            "accepted twice": [each.event.id for each in postings if each.statuses.count(202) > 1],
            "lost": [
                each.event.id
                for each in postings
                if each.acknowledged_at and self._evidence.processed.get(each.event.id) != each.event.body
            ],
            "sent twice": [text for text, count in self.deliveries.items() if count > 1],
            "begun after a stop": [text for text in self.owed if self._began_after_its_stop(text)],
            "missing with no account": [text for text in self.missing if states.get(text) not in ("unknown", "failed")],
            "shown as sent, but never delivered": [
                text for text, state in states.items() if state == "sent" and not self.deliveries.get(text)
            ],
            "delivered, but shown as not sent": [
                text for text, count in self.deliveries.items() if count and states.get(text) not in ("sent", "unknown")
            ],
            "thrown away in the outage": sorted(set(self.missing) & set(outage.texts)),
            "not one notice of the outage": [] if outage.notices == 1 else [f"{outage.notices} notices"],
            "not called for": list(self._strays()),
        }
        return {promise: cases for promise, cases in checks.items() if cases}

    @property
    def missing(self) -> list[str]:
        return [text for text in self.owed if not self.deliveries.get(text) and text not in self.stopped_at]

    def _began_after_its_stop(self, text: str) -> bool:
        """A call that arrives after a stop may have begun before it, so only what cannot have is counted.

        No call begins before its event is posted, its step is due, the previous call for it is answered,
        or the latest drain.
        """
        earliest = max(self._posted_at[text], self.owed[text].due_at)
        for call in self._evidence.calls.get(text, ()):
            drains = [drain for drain in self._evidence.drains if drain < call.arrived_at]
            if max([earliest, *drains]) > self.stopped_at.get(text, math.inf):
                return True
            earliest = max(earliest, call.answered_at or call.arrived_at)
        return False

    def _strays(self) -> Iterator[str]:
        for text, calls in self._evidence.calls.items():
            if text not in self.owed or any(call.phone != self.owed[text].phone for call in calls):
                yield text
