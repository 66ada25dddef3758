"""Compares what RB, the customers and the providers saw. It imports nothing from the product.

The portal's records are asked only for excuses, and each excuse must agree with what the others saw.
"""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from drill.evidence import CANCELLATION, REVOCATION, SAIR, Call, Edition, Evidence, Key, Message, Posting, Send

WENT = ("sent", "delivered", "read")
REASONS_OF_STOPS = {
    CANCELLATION: {"order_cancelled"},
    REVOCATION: {"consent_revoked"},
    SAIR: {"opted_out", "consent_revoked"},  # The second after VOLTAR, or when staff have entered it again.
}
MOST_DEVIATIONS = 5
"""How far a hold-out may be from its share. A fair draw goes further less than once in 100,000."""


class Judge:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self._records = evidence, evidence.records
        self.messages: dict[Key, Message] = {}
        self.posted_at: dict[Key, float] = {}
        self.stopped_at: dict[Key, float] = {}
        self.stopped_by: dict[Key, set[str]] = defaultdict(set)
        self._receipts: dict[Key, list[Posting]] = defaultdict(list)
        for posting in evidence.postings:
            self._read(posting)
        self.deliveries = Counter(key for key, calls in evidence.calls.items() for c in calls if c.conduct.delivers)

    def _read(self, posting: Posting) -> None:
        for message in posting.event.calls_for:
            self.messages[message.key] = message
            self.posted_at[message.key] = min(self.posted_at.get(message.key, math.inf), posting.first_posted_at)
        for key in posting.event.stops if posting.acknowledged_at else ():
            self.stopped_at[key] = min(self.stopped_at.get(key, math.inf), posting.acknowledged_at or math.inf)
            self.stopped_by[key].add(posting.event.kind)
        if posting.event.receipt_of:
            self._receipts[posting.event.receipt_of].append(posting)

    def findings(self) -> dict[str, list[str]]:
        """For each broken promise, the events, messages or people that show it."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for checks in (self._events, self._calls, self._accounts, self._outage, self._imports, self._campaigns):
            for promise, case in checks():
                found[promise][str(case)] = None
        return {promise: list(cases) for promise, cases in found.items()}

    def reasons_for(self, key: Key) -> set[str]:
        """What the records say of a message: its send's reason or, with no send, why its person did not enter."""
        sends = self._records.sends.get(key)
        return {send.reason for send in sends} if sends else set(self._records.decisions.get(key.entry, ()))

    def _events(self) -> Iterator[tuple[str, object]]:
        for posting in self.evidence.postings:
            event = posting.event
            if not posting.acknowledged_at:
                yield "never acknowledged", event.id
            elif event.is_from_rb and self._records.events.get(event.id) != event.body:
                yield "lost", event.id
            if posting.statuses.count(202) > 1 + posting.times_forgotten:
                yield "accepted twice", event.id

    def _calls(self) -> Iterator[tuple[str, object]]:
        for key, calls in self.evidence.calls.items():
            if self.deliveries[key] > 1:
                yield "sent twice", key
            message = self.messages.get(key)
            if message is None or any(call.phone != message.phone for call in calls):
                yield "not called for", key
                continue
            if message.withheld_for:
                yield "sent to somebody with no consent, or who fails a condition", key
            if "held_out" in self.reasons_for(key):
                yield "sent to somebody who is held out", key
            for call, earliest in self._with_earliest_starts(message, calls):
                if earliest > self.stopped_at.get(key, math.inf):
                    yield "begun after a stop", key
                if call.arrived_at < message.due_at:
                    yield "sent before its time", key
                yield from ((promise, key) for promise in self._against_the_set_up(message, call, earliest))

    def _with_earliest_starts(self, message: Message, calls: Iterable[Call]) -> Iterator[tuple[Call, float]]:
        """A call that arrives after a stop or an edit may have begun before it, so only what cannot have is counted.

        No call begins before its event is posted, its step is due, the previous call for it is answered,
        or the latest drain.
        """
        earliest, drains = max(self.posted_at[message.key], message.due_at), self.evidence.drains
        for call in calls:
            yield call, max([earliest, *drains[: bisect.bisect_left(drains, call.arrived_at)]])
            earliest = max(earliest, call.answered_at or call.arrived_at)

    def _against_the_set_up(self, message: Message, call: Call, earliest: float) -> Iterator[str]:
        editions = self.evidence.editions[message.key.organization]
        ends = [*(later.acknowledged_at for later in editions[1:]), math.inf]
        possible = {
            place: edition
            for place, edition in enumerate(editions)
            if edition.began_at <= call.arrived_at and earliest <= ends[place]
        }
        if call.number not in editions[0].numbers.values():
            yield "sent from another organization's number"
        elif all(call.number != edition.numbers[message.shop] for edition in possible.values()):
            yield "sent from another shop's number"
        if call.edition is not None and call.edition not in possible:
            yield "sent in a wording that was not in force"
        if all(_lacks(edition, message.key) for edition in possible.values()):
            yield "sent after its step was removed"

    def _accounts(self) -> Iterator[tuple[str, object]]:
        for key, message in self.messages.items():
            sends, has_lapsed = self._records.sends.get(key, ()), message.lapses_at <= self.evidence.ended_at
            if len(sends) > 1 and not has_lapsed:  # Once its day is over, a greeting has next year's beside it.
                yield "scheduled twice", key
            send = sends[0] if sends else Send("", "")
            if send.state in WENT and not self.deliveries[key]:
                if not (self._may_be_forgotten(key) and self._was_refused(key)):  # Its receipt may be forgotten.
                    yield "shown as sent, but never delivered", key
            elif self.deliveries[key]:
                yield from ((promise, key) for promise in self._against_the_delivery(key, send))
            elif not (has_lapsed or self._is_excused(message, send)):
                yield "missing with no account", key

    def _against_the_delivery(self, key: Key, send: Send) -> Iterator[str]:
        receipts = [each.event for each in self._receipts.get(key, ()) if each.event.kind in WENT]
        furthest = max((each.kind for each in receipts), key=WENT.index, default="sent")
        can_be_matched = send.state != "unknown" or any(each.names_its_call for each in receipts)
        if send.state not in (*WENT, "unknown"):
            # A stop that was repeated after a restore comes before all that the portal has forgotten.
            if not (self._may_be_forgotten(key) and self._is_excused(self.messages[key], send)):
                yield "delivered, but shown as not sent"
        elif send.state in WENT and WENT.index(send.state) > WENT.index(furthest):
            yield "shown with a receipt that never came"
        elif receipts and send.state != furthest and can_be_matched and not self._may_be_forgotten(key):
            yield "a receipt was lost"

    def _is_excused(self, message: Message, send: Send) -> bool:
        """Whether the records give a reason for not sending that the others bear out."""
        key, calls = message.key, self.evidence.calls.get(message.key, ())
        is_removed = _lacks(self.evidence.editions[key.organization][-1], key)
        if message.due_at > self.evidence.ended_at and not (
            message.withheld_for or is_removed or key in self.stopped_at
        ):
            return send.state == "scheduled"
        borne_out = {
            message.withheld_for: True,
            "worker_lost": not message.withheld_for,
            "maybe_sent": bool(calls),
            "refused": self._was_refused(key),
            "held_out": bool(message.holdout_percent),
            "step_removed": is_removed,
            "restored": any(
                restore.settled_at <= self.posted_at[key] and message.due_at < restore.ended_at
                for restore in self.evidence.restores
            ),
        }
        valid = {reason for reason, holds in borne_out.items() if holds}
        valid.update(*(REASONS_OF_STOPS[kind] for kind in self.stopped_by.get(key, ())))
        return bool(valid & self.reasons_for(key)) or (is_removed and not send.state)

    def _was_refused(self, key: Key) -> bool:
        return any(call.conduct.refuses for call in self.evidence.calls.get(key, ()))

    def _may_be_forgotten(self, key: Key) -> bool:
        return any(each.settled_at <= self.posted_at[key] <= each.ended_at for each in self.evidence.restores)

    def _outage(self) -> Iterator[tuple[str, object]]:
        for key in self.evidence.outage.keys:
            if not self.deliveries[key] and self.reasons_for(key) & {"refused", "gave_up", "maybe_sent"}:
                yield "thrown away in the outage", key
        for number, notices in self.evidence.outage.notices.items():
            if notices != 1:
                yield "not one notice of the outage", f"{notices} for {number}"

    def _imports(self) -> Iterator[tuple[str, object]]:
        rows, stored = Counter(self.evidence.rows), Counter(self._records.imported)
        yield from (("a row was not imported whole", row) for row in rows - stored)
        yield from (("imported twice, or not as the file said", person) for person in stored - rows)

    def _campaigns(self) -> Iterator[tuple[str, object]]:
        audiences: dict[tuple[str, str], list[Message]] = defaultdict(list)
        for key, message in self.messages.items():
            if message.holdout_percent:
                audiences[key.organization, key.automation].append(message)
        listed = Counter({message.key.entry: 1 for audience in audiences.values() for message in audience})
        entered = {entry: len(said) for entry, said in self._records.decisions.items() if entry[:2] in audiences}
        for entry in listed.keys() | entered.keys():
            if entered.get(entry) != listed[entry]:
                yield "a campaign's audience was not entered exactly once", " ".join(entry)
        for campaign, audience in audiences.items():
            held = sum("held_out" in self.reasons_for(message.key) for message in audience)
            drawn = held + sum(message.key in self.evidence.calls for message in audience)
            share = audience[0].holdout_percent / 100
            if abs(held - drawn * share) > MOST_DEVIATIONS * math.sqrt(drawn * share * (1 - share)):
                yield "a hold-out is far from its share", f"{held} of {drawn} in {' '.join(campaign)}"


def _lacks(edition: Edition, key: Key) -> bool:
    return (key.automation, key.minutes) in edition.removed_steps
