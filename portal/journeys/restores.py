"""Which messages may have gone ahead of their time, in the work that a restore lost.

A backup cannot show that a step was brought forward after it was made, so only a person can say. Until somebody
does, every message that could have gone waits. The answer becomes each step's `doubted_before`.
"""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.automations.models import Automation, Step
from portal.automations.queries import automations_of
from portal.core.database import among, owned
from portal.journeys.facts import Facts
from portal.messages.models import Run, Send
from portal.messages.states import SendKind, SendState
from portal.reasons import Reason


def earliest_offset(automation: Automation) -> timedelta:
    """The earliest time that any of its steps can have had."""
    return timedelta(days=automation.trigger.offset_days[0])


def wait_for_confirmation(facts: Facts, send: Send, run: Run) -> Reason | None:
    is_in_doubt = _could_have_gone(facts, send, run) and facts.organization.steps_unconfirmed
    return Reason.STEPS_UNCONFIRMED if is_in_doubt else None


def was_due_earlier(facts: Facts, send: Send, run: Run, step: Step) -> bool:
    """Whether a time that the step is known to have had made the message due before a restore."""
    return bool(step.doubted_before and run.anchor_at < step.doubted_before and _could_have_gone(facts, send, run))


def _could_have_gone(facts: Facts, send: Send, run: Run) -> bool:
    """Whether the lost portal can have had this run, and any time of the step would have let it send."""
    if (restored_at := facts.restored_at) is None or send.kind is not SendKind.JOURNEY:
        return False
    # A birthday or a typed prescription does not tell whether it is new, or was entered again.
    known_since = run.occurred_at if run.event_id and run.occurred_at else facts.organization.created_at
    return min(known_since, run.created_at) < restored_at > run.anchor_at + earliest_offset(run.automation)


def steps_to_confirm(session: Session, organization_id: int) -> dict[Step, Automation]:
    """The steps that can have had an earlier time. Of the campaigns', only those with a message yet to go."""
    found = {
        step: automation
        for automation in automations_of(session, organization_id, with_campaigns=True)
        for step in automation.steps
        if step.offset > earliest_offset(automation)
    }
    of_campaigns = {step.id for step, automation in found.items() if automation.trigger.has_audience}
    scheduled = owned(Send, organization_id).where(Send.state == SendState.SCHEDULED, among(Send.step_id, of_campaigns))
    under_way = session.scalars(scheduled.with_only_columns(Send.step_id).distinct()) if of_campaigns else ()
    over = of_campaigns.difference(under_way)
    return {step: automation for step, automation in found.items() if step.id not in over}


def count_unconfirmed(session: Session, organization_id: int) -> int:
    """The steps to ask about. Those made after the restore may well be new, so they count only once one waits."""
    if not session.get_one(Organization, organization_id).steps_unconfirmed:
        return 0
    steps = steps_to_confirm(session, organization_id)
    waiting = owned(Send, organization_id).where(
        Send.state == SendState.SCHEDULED, Send.reason == Reason.STEPS_UNCONFIRMED
    )
    is_asked = any(step.doubted_before for step in steps) or session.scalar(select(waiting.exists()))
    return len(steps) if is_asked else 0
