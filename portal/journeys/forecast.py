"""When a scheduled send will go, by the rule that the dispatcher will apply to it."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from portal.automations.models import Automation, Step
from portal.automations.wording import is_deliverable
from portal.contacts.rules import Purpose
from portal.core.phones import is_filler
from portal.journeys.automatic_answers import LATENESS_MINUTES, gap_in_thanks
from portal.journeys.holdout import stays_held_out
from portal.journeys.rules import SendFacts, SendTiming, decide_send
from portal.messages.models import Run, Send
from portal.messages.states import SendKind, SendState
from portal.reasons import Reason
from portal.senders.models import Sender

_OPEN_ENDED = (
    Reason.EVENT_PENDING,
    Reason.IMPORT_UNDOING,
    Reason.STOP_IN_DOUBT,
    Reason.STEPS_UNCONFIRMED,
    Reason.PREVIOUS_STEP,
    Reason.TWIN_SENDING,
    Reason.WRITING,
    Reason.MODEL_BUSY,
    Reason.CHANGE_UNDER_WAY,
    Reason.SENDER_LIMIT,
)


@dataclass(frozen=True)
class Forecast:
    reason: Reason
    """What the send waits for, or why it will not go."""
    at: datetime | None = None
    """Absent while its wait has no known end, and if it will lapse."""
    will_lapse: bool = False


def hold_on(
    sender: Sender, automation: Automation | None, step: Step | None, *, is_paused: bool, is_probe: bool = False
) -> Reason | None:
    """What keeps a send waiting until somebody mends it. An answer or a test has no automation."""
    is_offer = automation is not None and automation.purpose_of(step, sender) is Purpose.MARKETING
    holds = {
        Reason.PAUSED: automation is not None and is_paused,
        Reason.CAMPAIGN_PAUSED: automation is not None and not automation.active and automation.trigger.has_audience,
        Reason.AUTOMATION_INACTIVE: automation is not None and not automation.active,
        Reason.SENDER_INACTIVE: not sender.active,
        Reason.AGENT_INACTIVE: not sender.has_active_agent,
        Reason.SENDER_DOWN: sender.fault is not None and not is_probe,
        Reason.TEMPLATE_UNAVAILABLE: step is not None and not is_deliverable(step.as_draft(), sender),
        Reason.MARKETING_OFF: is_offer and sender.marketing_refused_at is not None,
    }
    return next((reason for reason, held in holds.items() if held), None)


def gap_in(
    automation: Automation | None, step: Step | None, company_id: str | None, sender: Sender | None = None
) -> Reason | None:
    """What keeps one shop's send waiting. Other shops share its queue, so this holds no more than the send."""
    return next(iter(automation.gaps_at(company_id, [step], sender)), None) if automation and step else None


def filler_in(run: Run) -> Reason | None:
    """Ends a send only once it is due, so that the run's later steps go if the phone is mended by then."""
    return Reason.FILLER_PHONE if is_filler(run.contact.phone) else None


def timing_of(
    automation: Automation | None,
    step: Step | None,
    kind: SendKind,
    due_at: datetime,
    held_by: Reason | None,
    company_id: str | None = None,
) -> SendTiming:
    """A send's timing, as far as it does not depend on the contact's other messages."""
    if automation is None or step is None:
        return SendTiming(due_at, LATENESS_MINUTES.get(kind), held_by=held_by)
    lateness = step.lateness_minutes if kind is SendKind.JOURNEY else None  # A resend is late on purpose.
    hours = automation.hours_at(company_id)
    return SendTiming(due_at, lateness, automation.trigger.is_yearly, hours, held_by, ends_at=automation.ends_at)


def _foreseeable(automation: Automation, steps: Iterable[Step], sender: Sender, company_id: str | None) -> list[Step]:
    """The steps that only their timing can keep from going. Nobody can foresee a condition."""
    plain = (each for each in steps if not each.conditions and not gap_in(automation, each, company_id, sender))
    return [each for each in plain if is_deliverable(each.as_draft(), sender)]


def _later_steps(
    automation: Automation, step: Step, kind: SendKind, due_at: datetime, among: Iterable[Step], company_id: str | None
) -> list[SendTiming]:
    """The timing of the steps that could take its place under `latest_step_only`."""
    if not automation.latest_step_only or kind is not SendKind.JOURNEY:
        return []
    later = (each for each in among if each.offset > step.offset)
    return [timing_of(automation, each, kind, due_at + each.offset - step.offset, None, company_id) for each in later]


def forecast(timing: SendTiming, start: datetime, later_steps: Sequence[SendTiming] = ()) -> Forecast:
    """Judges the send again at the end of each wait, as the dispatcher will."""
    reason, at = Reason.NOT_DUE, max(start, timing.due_at)
    while (verdict := decide_send(SendFacts(timing, later_steps=later_steps), at)).state is not SendState.SENDING:
        if verdict.look_again_at is None or verdict.reason is timing.held_by:
            return Forecast(verdict.reason, will_lapse=verdict.look_again_at is None)
        reason, at = verdict.reason, verdict.look_again_at
    return Forecast(reason, at)


def forecast_of(send: Send, now: datetime, *, is_paused: bool) -> Forecast:
    """When a scheduled send will go. A wait that only the dispatcher sees, such as the cap, is read from the send."""
    if send.run and (filler := filler_in(send.run)):
        return Forecast(filler)
    if send.run and stays_held_out(send, send.run):
        return Forecast(Reason.TO_BE_HELD_OUT)
    automation, shop = send.run.automation if send.run else None, send.company_id
    gap = gap_in(automation, send.step, shop, send.sender) or gap_in_thanks(send)
    held_by = gap or hold_on(send.sender, automation, send.step, is_paused=is_paused)
    if held_by is None and send.reason in _OPEN_ENDED:
        held_by = send.reason
    start = now if held_by else max(now, send.next_try_at or now)
    found = forecast(timing := timing_of(automation, send.step, send.kind, send.due_at, held_by, shop), start)
    if send.run and send.step and send.run.automation.latest_step_only and found.at and found.at > send.due_at:
        steps = (each.step for each in send.run.sends if each.step and each.state is SendState.SCHEDULED)
        pending = _foreseeable(send.run.automation, steps, send.sender, shop)
        later = _later_steps(send.run.automation, send.step, send.kind, send.due_at, pending, shop)
        found = forecast(timing, start, later)
    return Forecast(send.reason, found.at) if found.reason is Reason.NOT_DUE else found


def time_shown(send: Send, ahead: Forecast | None) -> datetime:
    """When it happened, or will go. One that waits for nothing, or for no known end, shows when it is due."""
    if ahead is None:
        return send.happened_at
    return ahead.at if ahead.at and ahead.reason is not Reason.NOT_DUE else send.due_at


def count_forecasts(
    session: Session, which: ColumnElement[bool], now: datetime, *, is_paused: bool
) -> Counter[Forecast]:
    """Forecasts those scheduled sends of runs without loading them, since there may be a great many."""

    @functools.cache
    def terms(step_id: int, sender_id: int, shop: str | None) -> tuple[Automation, Step, Reason | None, list[Step]]:
        step, sender = session.get_one(Step, step_id), session.get_one(Sender, sender_id)
        automation = session.get_one(Automation, step.automation_id)
        held_by = hold_on(sender, automation, step, is_paused=is_paused) or gap_in(automation, step, shop, sender)
        return automation, step, held_by, _foreseeable(automation, automation.steps, sender, shop)

    found: Counter[Forecast] = Counter()
    sends = select(Send.step_id, Send.sender_id, Send.company_id, Send.kind, Send.due_at)
    sends = sends.where(Send.state == SendState.SCHEDULED, Send.step_id.is_not(None), which)
    for step_id, sender_id, shop, kind, due_at in session.execute(sends).all():
        automation, step, held_by, others = terms(step_id, sender_id, shop)
        later = _later_steps(automation, step, kind, due_at, others, shop)
        found[forecast(timing_of(automation, step, kind, due_at, held_by, shop), now, later)] += 1
    return found
