"""The engine's decisions, as pure functions of facts and time."""

import calendar
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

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
    """What a run stands on. Enrolment, stop events and the last recheck all judge by this."""

    consent: Consent
    occurred_at: datetime | None = None
    access_changed: bool = False
    order_cancelled: bool = False
    stopped_by_delivery: bool = False
    stopped_by_prescription: bool = False
    shop_removed: bool = False

    @property
    def reason_to_stop(self) -> Reason | None:
        causes = {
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
class Timing:
    due_at: datetime
    lateness_minutes: int | None = None
    is_birthday: bool = False
    hours: SendingHours = field(default_factory=SendingHours)
    held_by: Reason | None = None
    previous_step_until: datetime | None = None
    cap_reached: bool = False

    @property
    def lapse(self) -> tuple[datetime, Reason] | None:
        limits = [(clock.end_of_day(self.due_at), Reason.DAY_ENDED)] if self.is_birthday else []
        if self.lateness_minutes is not None:
            limits.append((self.due_at + timedelta(minutes=self.lateness_minutes), Reason.TOO_LATE))
        return min(limits, default=None)


@dataclass(frozen=True)
class Verdict:
    state: SendState
    reason: Reason
    look_again_at: datetime | None = None


def judge(stop: Reason | None, timing: Timing, now: datetime) -> Verdict:
    """Whether a scheduled send goes now, waits, or never goes."""
    if stop:
        return Verdict(SendState.CANCELLED, stop)
    lapse = timing.lapse
    if lapse and now >= lapse[0]:
        return Verdict(SendState.EXPIRED, lapse[1])
    if wait := _wait(timing, now):
        reason, until = wait
        return Verdict(SendState.SCHEDULED, reason, min(until, lapse[0]) if lapse else until)
    return Verdict(SendState.SENDING, Reason.CALLING)


def _wait(timing: Timing, now: datetime) -> tuple[Reason, datetime] | None:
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


def birthday_in(year: int, born: date) -> date:
    return date(year, born.month, min(born.day, calendar.monthrange(year, born.month)[1]))


def next_birthday(born: date, today: date) -> date:
    """Today's counts; yesterday's is gone."""
    this_year = birthday_in(today.year, born)
    return this_year if this_year >= today else birthday_in(today.year + 1, born)


def anchor_of(day: date) -> datetime:
    """ERPs write 9999-12-31 for "never". Such dates are pulled in far enough to add any offset."""
    return clock.at(min(max(day, date(1900, 1, 1)), date(2999, 12, 31)))
