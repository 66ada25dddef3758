"""The engine's two decisions, as pure functions of facts and time: `decide_entry` and `decide_send`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from portal.automations.hours import SendingHours
from portal.conditions.rules import Conditions
from portal.contacts.rules import Consent, Purpose, Standing
from portal.core import clock
from portal.messages.states import SendState
from portal.reasons import SHOP_GAPS, Reason

RECHECK_HELD = timedelta(minutes=15)
"""Mending the cause releases a held send at once. This is the net for a cause mended some other way."""
RECHECK_BEHIND_HELD = timedelta(days=1)
"""For a step behind a held one, unconfirmed, or of a shop that lacks something. Each is put off alone, so seldom."""
RECHECK_CALL = timedelta(seconds=0.5)
"""For a send that waits for the outcome of another."""
RECHECK_ROOM = timedelta(minutes=5)
"""For a send that waits for its sender's limit. Room comes back as the day's messages grow old, or fail."""
REPEAT_WINDOW = timedelta(hours=20)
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
    purpose: Purpose = Purpose.SERVICE
    shop_archived: bool = False
    prescription_removed: bool = False
    lacks_values: bool = False

    @property
    def reason_to_stop(self) -> Reason | None:
        is_offer = self.purpose is Purpose.MARKETING
        causes = {
            Reason.ERASED: self.erased,
            Reason.ACCESS_CHANGED: self.access_changed,
            Reason.ORDER_CANCELLED: self.order_cancelled,
            Reason.PRESCRIPTION_REMOVED: self.prescription_removed,
            Reason.SHOP_REMOVED: self.shop_removed,
            Reason.SHOP_ARCHIVED: self.shop_archived,
            Reason.OPTED_OUT: self.consent.standing is Standing.OPTED_OUT,
            Reason.NO_CONSENT: self.consent.standing is Standing.UNKNOWN,
            Reason.CONSENT_REVOKED: not self.consent.covers(self.occurred_at),
            Reason.OFFERS_REFUSED: is_offer and self.consent.stops_offers(self.occurred_at),
            Reason.ORDER_DELIVERED: self.stopped_by_delivery,
            Reason.NEWER_PRESCRIPTION: self.stopped_by_prescription,
            Reason.VALUE_MISSING: self.lacks_values,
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
    unmet: Conditions | None = None
    """The first of the automation's conditions that does not hold."""


@dataclass(frozen=True)
class EntryVerdict:
    reason: Reason
    condition: Conditions | None = None

    @property
    def enters(self) -> bool:
        return self.reason is Reason.ENROLLED


def decide_entry(facts: EntryFacts, now: datetime) -> EntryVerdict:
    """Whether a person enters an automation. Of several reasons not to, the first is given."""
    if facts.lacks and not facts.has_identity:
        return EntryVerdict(facts.lacks)
    if facts.has_entered and not facts.may_return:
        return EntryVerdict(Reason.ALREADY_ENROLLED)
    if facts.covers_shop and facts.stop.reason_to_stop is Reason.SHOP_ARCHIVED:  # Its number may be gone too.
        return EntryVerdict(Reason.SHOP_ARCHIVED)
    if facts.contact_sender_id is None:
        return EntryVerdict(Reason.NO_SENDER)
    if facts.contact_sender_id != facts.automation_sender_id:
        return EntryVerdict(Reason.OTHER_SENDER)
    if not facts.covers_shop:
        return EntryVerdict(Reason.OTHER_SHOP)
    if stop := facts.stop.reason_to_stop:
        return EntryVerdict(stop)
    if facts.unmet and (facts.due_times or not facts.has_entered):
        return EntryVerdict(Reason.CONDITION_UNMET, facts.unmet)
    if facts.lacks:
        return EntryVerdict(facts.lacks)
    if facts.has_entered and not facts.due_times:
        return EntryVerdict(Reason.ALREADY_ENROLLED)
    if facts.only_ahead and all(due_at <= now for due_at in facts.due_times):
        return EntryVerdict(Reason.ALREADY_PAST)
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
    ends_at: datetime | None = None
    quiet_until: datetime | None = None
    """For an automatic answer: when the phone may get another."""

    @property
    def lapse(self) -> tuple[datetime, Reason] | None:
        limits = [(clock.end_of_day(self.due_at), Reason.DAY_ENDED)] if self.lapses_with_its_day else []
        if self.lateness_minutes is not None:
            limits.append((self.due_at + timedelta(minutes=self.lateness_minutes), Reason.TOO_LATE))
        if self.ends_at:
            limits.append((self.ends_at, Reason.CAMPAIGN_ENDED))
        return min(limits, default=None)

    def has_lapsed(self, now: datetime) -> bool:
        return (lapse := self.lapse) is not None and now >= lapse[0]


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
    unmet: Conditions | None = None
    """The first of the step's conditions that does not hold."""
    later_steps: Sequence[SendTiming] = ()
    """Under `latest_step_only`: the run's later sends that nothing but their timing keeps from going."""
    twin_sent_at: datetime | None = None
    """Under `skip_repeats`: when the contact last got this step's identical text."""
    twin_is_sending: bool = False
    over_marketing_cap: bool = False
    sender_is_full: bool = False
    """Whether it would take its sender past the limit of people, or past marketing's share of that."""
    held_out: bool = False
    was_due_earlier: bool = False
    """Whether an earlier time of its step made it due before a restore."""


@dataclass(frozen=True)
class Verdict:
    state: SendState
    reason: Reason
    look_again_at: datetime | None = None
    condition: Conditions | None = None
    twin_sent_at: datetime | None = None

    @property
    def is_past_the_draw(self) -> bool:
        """Whether nothing that comes before the hold-out's draw made the send wait or end."""
        return self.reason in (Reason.HELD_OUT, Reason.WINDOW_CLOSED, Reason.CALLING)


def decide_send(facts: SendFacts, now: datetime) -> Verdict:
    """Whether a scheduled send goes now, waits, or ends."""
    timing, lapse = facts.timing, facts.timing.lapse
    if facts.restored_at and timing.due_at < facts.restored_at:
        return Verdict(SendState.UNKNOWN, Reason.RESTORED)
    if facts.was_due_earlier:
        return Verdict(SendState.UNKNOWN, Reason.DUE_EARLIER)
    if facts.stop:
        return Verdict(SendState.CANCELLED, facts.stop)
    if lapse and timing.has_lapsed(now):
        return Verdict(SendState.EXPIRED, lapse[1])
    if wait := _wait(timing, now):
        reason, until = wait
        return Verdict(SendState.SCHEDULED, reason, min(until, lapse[0]) if lapse else until)
    if facts.unmet:
        return Verdict(SendState.CANCELLED, Reason.STEP_SKIPPED, condition=facts.unmet)
    if any(later.due_at <= now and not later.has_lapsed(now) for later in facts.later_steps):
        return Verdict(SendState.CANCELLED, Reason.SUPERSEDED)
    if facts.twin_is_sending:  # Should it fail, this one must go.
        return Verdict(SendState.SCHEDULED, Reason.TWIN_SENDING, now + RECHECK_CALL)
    if facts.twin_sent_at and now - facts.twin_sent_at < REPEAT_WINDOW:
        return Verdict(SendState.CANCELLED, Reason.REPEAT, twin_sent_at=facts.twin_sent_at)
    if facts.already_received:
        return Verdict(SendState.CANCELLED, Reason.ALREADY_RECEIVED)
    if facts.over_marketing_cap:
        return Verdict(SendState.CANCELLED, Reason.MARKETING_CAP)
    if facts.sender_is_full and not facts.window_closed:
        until = _next_look_for_room(now)
        return Verdict(SendState.SCHEDULED, Reason.SENDER_LIMIT, min(until, lapse[0]) if lapse else until)
    if facts.held_out:  # After every wait and skip, so that both groups are judged alike.
        return Verdict(SendState.CANCELLED, Reason.HELD_OUT)
    if facts.window_closed:
        return Verdict(SendState.FAILED, Reason.WINDOW_CLOSED)
    return Verdict(SendState.SENDING, Reason.CALLING)


def _next_look_for_room(now: datetime) -> datetime:
    """The same moment for all that wait, so that the room goes by rank and not to whichever is looked at first."""
    return now + RECHECK_ROOM - (now - clock.at(clock.day_of(now))) % RECHECK_ROOM


def _wait(timing: SendTiming, now: datetime) -> tuple[Reason, datetime] | None:
    if now < timing.due_at:
        return Reason.NOT_DUE, timing.due_at
    if timing.held_by:
        is_alone = timing.held_by in (Reason.PREVIOUS_STEP, Reason.STEPS_UNCONFIRMED, *SHOP_GAPS)
        return timing.held_by, now + (RECHECK_BEHIND_HELD if is_alone else RECHECK_HELD)
    if timing.quiet_until and now < timing.quiet_until:
        return Reason.ANSWERED_LATELY, timing.quiet_until
    if timing.cap_reached:
        return Reason.DAILY_CAP, timing.hours.next_opening(clock.end_of_day(now))
    if (opening := timing.hours.next_opening(now)) > now:
        return Reason.OUTSIDE_HOURS, opening
    if timing.previous_step_until:
        return Reason.PREVIOUS_STEP, max(timing.previous_step_until, now + RECHECK_CALL)
    return None
