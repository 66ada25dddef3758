from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.orm import Session, joinedload, selectinload
from sqlalchemy.orm.interfaces import ORMOption

from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft
from portal.core.clock import Period
from portal.core.database import among, during, owned
from portal.messages.models import Run, Send
from portal.messages.states import WENT, SendState


def shown_in_lists() -> list[ORMOption]:
    """Loads what a list shows of each send."""
    run = selectinload(Send.run).options(selectinload(Run.automation), joinedload(Run.order))
    return [run, selectinload(Send.contact), selectinload(Send.sender)]


def sends(
    organization_id: int,
    *,
    state: SendState | None = None,
    contact_id: int | None = None,
    automation_id: int | None = None,
    event_id: int | None = None,
    company_id: str = "",
    period: Period | None = None,
) -> Select[Send]:
    """The organization's sends, with what a list shows of each."""
    query = owned(Send, organization_id).options(*shown_in_lists())
    if company_id:
        query = query.where(Send.company_id == company_id)
    if period:
        query = query.where(during(Send.happened_at, period))
    if state:
        query = query.where(Send.state == state)
    if contact_id:
        query = query.where(Send.contact_id == contact_id)
    if automation_id:
        query = query.where(Send.run.has(Run.automation_id == automation_id))
    if event_id:
        query = query.where(Send.run.has(Run.event_id == event_id))
    return query


def sandbox_messages(session: Session, organization_id: int, sender_id: int, most: int) -> Sequence[Send]:
    """The latest first."""
    kept = sends(organization_id).where(Send.sender_id == sender_id, Send.started_at.is_not(None))
    query = kept.where(Send.state.in_(WENT), Send.text.is_not(None) | Send.emptied_at.is_not(None))
    query = query.order_by(Send.started_at.desc(), Send.id.desc())
    return session.scalars(query.limit(most)).all()


def count_scheduled(session: Session, organization_id: int, which: ColumnElement[bool]) -> int:
    scheduled = select(func.count()).where(Send.organization_id == organization_id, Send.state == SendState.SCHEDULED)
    return session.scalar(scheduled.where(which)) or 0


def count_scheduled_of(session: Session, automation: Automation) -> int:
    return count_scheduled(session, automation.organization_id, Send.run.has(Run.automation_id == automation.id))


def count_scheduled_of_removed_steps(session: Session, automation: Automation, draft: AutomationDraft) -> int:
    if not (removed := {step.id for step in automation.steps} - {step.id for step in draft.steps}):
        return 0
    return count_scheduled(session, automation.organization_id, among(Send.step_id, removed))


def count_cancelled_since(session: Session, since: datetime, of_runs: ColumnElement[bool]) -> int:
    cancelled = select(func.count(Send.id)).join(Send.run).where(Send.state == SendState.CANCELLED)
    return session.scalar(cancelled.where(Send.closed_at >= since, of_runs)) or 0


def count_people_at_steps(session: Session, automation: Automation) -> dict[int | None, int]:
    """By step, the people for whom it is the next message of a run."""
    pending = select(Send.step_id, Send.contact_id).join(Send.run).where(Run.automation_id == automation.id)
    pending = pending.where(Send.organization_id == automation.organization_id, Send.state == SendState.SCHEDULED)
    following = pending.ext(distinct_on(Send.run_id)).order_by(Send.run_id, Send.due_at, Send.id).subquery()
    counted = select(following.c.step_id, func.count(following.c.contact_id.distinct())).group_by(following.c.step_id)
    return dict(session.execute(counted).all())
