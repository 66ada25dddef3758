"""The engine's two decisions, as pure functions of facts and time: `decide_entry` and `decide_send`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from portal.automations.hours import SendingHours
from portal.contacts.rules import Consent, Standing
from portal.core import clock
from portal.messages.states import SendState
from portal.reasons import Reason

RECHECK_HELD = timedelta(minutes=15)
"""Mending the cause releases a held send at once. This is the net for a cause mended some other way."""
EXPIRY_MISSING_CODE = "RB_RECIPE_EXPIRY_MISSING"


@dataclass(frozen=True)
class StopFacts:
    """What can end a run, or keep it from starting."""

    consent: Consent
    occurred_at: datetime | None = None
    access_changed: bool = False
    order_cancelled: bool = False
    stopped_by_delivery: bool = False
    stopped_by_prescription: bool = False
    shop_removed: bool = False
    erased: bool = False

    @property
    def reason_to_stop(self) -> Reason | None:
        causes = {
            Reason.ERASED: self.erased,
            Reason.ACCESS_CHANGED: self.access_changed,
            Reason.ORDER_CANCELLED: self.order_cancelled,
            Reason.SHOP_REMOVED: self.shop_removed,
            Reason.OPTED_OUT: self.consent.standing is Standing.OPTED_OUT,
            Reason.NO_CONSENT: self.consent.standing is Standing.UNKNOWN,
            Reason.CONSENT_REVOKED: not self.consent.covers(self.occurred_at),
            Reason.ORDER_DELIVERED: self.stopped_by_delivery,
            Reason.NEWER_PRESCRIPTION: self.stopped_by_prescription,
        }
        return next((reason for reason, holds in causes.items() if holds), None)


@dataclass(frozen=True)
class EntryFacts:
    stop: StopFacts
    contact_sender_id: int | None
    automation_sender_id: int | None
    covers_shop: bool = True
    lacks: Reason | None = None
    """What the trigger misses, such as a date."""
    has_identity: bool = True
    has_entered: bool = False
    may_return: bool = False
    """Whether entering again can bring back sends that were stopped."""
    due_times: Sequence[datetime] = ()
    """Of the sends that it would get."""
    only_ahead: bool = False
    """Whether steps whose time has passed are left out."""


@dataclass(frozen=True)
class EntryVerdict:
    reason: Reason

    @property
    def enters(self) -> bool:
        return self.reason is Reason.ENROLLED


def decide_entry(facts: EntryFacts, now: datetime) -> EntryVerdict:
    """Whether a person enters an automation. Of several reasons not to, the first is given."""
    if facts.lacks and not facts.has_identity:
        return EntryVerdict(facts.lacks)
    if facts.has_entered and not facts.may_return:
        return EntryVerdict(Reason.ALREADY_ENROLLED)
    if facts.contact_sender_id is None:
        return EntryVerdict(Reason.NO_SENDER)
    if facts.contact_sender_id != facts.automation_sender_id:
        return EntryVerdict(Reason.OTHER_SENDER)
    if not facts.covers_shop:
        return EntryVerdict(Reason.OTHER_SHOP)
    if stop := facts.stop.reason_to_stop:
        return EntryVerdict(stop)
    if facts.lacks:
        return EntryVerdict(facts.lacks)
    if facts.has_entered and not facts.due_times:
        return EntryVerdict(Reason.ALREADY_ENROLLED)
    if facts.only_ahead and all(due_at <= now for due_at in facts.due_times):
        return EntryVerdict(Reason.TOO_LATE)
    return EntryVerdict(Reason.ENROLLED)


@dataclass(frozen=True)
class SendTiming:
    due_at: datetime
    lateness_minutes: int | None = None
    lapses_with_its_day: bool = False
    hours: SendingHours = field(default_factory=SendingHours)
    held_by: Reason | None = None
    previous_step_until: datetime | None = None
    cap_reached: bool = False

    @property
    def lapse(self) -> tuple[datetime, Reason] | None:
        limits = [(clock.end_of_day(self.due_at), Reason.DAY_ENDED)] if self.lapses_with_its_day else []
        if self.lateness_minutes is not None:
            limits.append((self.due_at + timedelta(minutes=self.lateness_minutes), Reason.TOO_LATE))
        return min(limits, default=None)


@dataclass(frozen=True)
class SendFacts:
    timing: SendTiming
    stop: Reason | None = None
    restored_at: datetime | None = None
    """When the portal was last restored from a backup."""
    already_received: bool = False
    """Whether the run has had this wording as often as it stands among the steps."""
    window_closed: bool = False
    """Whether it is free text that the provider would not deliver now."""


@dataclass(frozen=True)
class Verdict:
    state: SendState
    reason: Reason
    look_again_at: datetime | None = None


def decide_send(facts: SendFacts, now: datetime) -> Verdict:
    """Whether a scheduled send goes now, waits, or ends."""
    timing, lapse = facts.timing, facts.timing.lapse
    if facts.restored_at and timing.due_at < facts.restored_at:
        return Verdict(SendState.UNKNOWN, Reason.RESTORED)
    if facts.stop:
        return Verdict(SendState.CANCELLED, facts.stop)
    if lapse and now >= lapse[0]:
        return Verdict(SendState.EXPIRED, lapse[1])
    if wait := _wait(timing, now):
        reason, until = wait
        return Verdict(SendState.SCHEDULED, reason, min(until, lapse[0]) if lapse else until)
    if facts.already_received:
        return Verdict(SendState.CANCELLED, Reason.ALREADY_RECEIVED)
    if facts.window_closed:
        return Verdict(SendState.FAILED, Reason.WINDOW_CLOSED)
    return Verdict(SendState.SENDING, Reason.CALLING)


def _wait(timing: SendTiming, now: datetime) -> tuple[Reason, datetime] | None:
    if now < timing.due_at:
        return Reason.NOT_DUE, timing.due_at
    if timing.held_by:
        return timing.held_by, now + RECHECK_HELD
    if timing.cap_reached:
        return Reason.DAILY_CAP, timing.hours.next_opening(clock.end_of_day(now))
    if (opening := timing.hours.next_opening(now)) > now:
        return Reason.OUTSIDE_HOURS, opening
    if timing.previous_step_until:
        return Reason.PREVIOUS_STEP, max(timing.previous_step_until, now + timedelta(seconds=0.5))
    return None
