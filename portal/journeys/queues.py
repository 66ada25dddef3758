"""Which of a sender's due sends go next: by rank, then by time. It costs a probe for each queue that has a send."""

from collections.abc import Collection
from datetime import datetime
from enum import IntEnum

from sqlalchemy import (
    ColumnElement,
    Integer,
    Select,
    case,
    exists,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.orm import Session

from portal.automations.models import Automation, Step
from portal.automations.queries import is_campaign
from portal.automations.wording import purpose_of
from portal.contacts.rules import Purpose
from portal.core.database import among, built_once
from portal.journeys.holds import IS_SCHEDULED, QUEUE
from portal.journeys.models import Hold
from portal.messages.models import Send
from portal.senders.models import Sender


class Rank(IntEnum):
    SERVICE = 0
    """With answers and tests."""
    MARKETING = 1
    CAMPAIGN = 2


def _written_out(rank: Rank) -> ColumnElement[int]:
    return literal_column(str(rank.value), Integer)


def open_queues(now: datetime) -> Select[int, int]:
    """The `id` and `rank` of the enclosing query's sender's queues that have a due send, and are not held.

    It leaps through the index from each queue to the next, so the steps of old campaigns cost nothing.
    The rank is the automation's: a template may lower it.
    """
    first = select(QUEUE.label("id"), Send.next_try_at).where(Send.sender_id == Sender.id, IS_SCHEDULED)
    first = first.order_by(QUEUE, Send.next_try_at).limit(literal_column("1"))
    queues = first.correlate(Sender).cte("queues", recursive=True, nesting=True)
    following = first.where(queues.c.id < QUEUE).correlate(Sender, queues).lateral("following")
    queues = queues.union_all(select(following).select_from(queues).join(following, true()))
    rank = case(
        (is_campaign(), _written_out(Rank.CAMPAIGN)),
        (Automation.purpose == Purpose.MARKETING, _written_out(Rank.MARKETING)),
        else_=_written_out(Rank.SERVICE),
    )
    is_held = exists().where(Hold.sender_id == Sender.id, Hold.step_id == queues.c.id, Hold.until > now)
    # Not a join, for which PostgreSQL would read every step.
    of_step = select(rank).select_from(Step).join(Automation).where(Step.id == queues.c.id).correlate(queues)
    found = select(queues.c.id, func.coalesce(of_step.scalar_subquery(), _written_out(Rank.SERVICE)).label("rank"))
    return found.where(queues.c.next_try_at <= now, ~is_held.correlate(Sender, queues)).correlate(Sender)


@built_once
def _heads(sender_id: int, size: int, now: datetime) -> Select[int, int, int, datetime | None]:
    queues = open_queues(now).lateral("open")
    heads = select(Send.id, Send.next_try_at).where(Send.sender_id == Sender.id, queues.c.id == QUEUE, IS_SCHEDULED)
    heads = heads.where(Send.next_try_at <= now).order_by(Send.next_try_at).limit(size)
    found = heads.correlate(Sender, queues).lateral("heads")
    rows = select(found.c.id, queues.c.id, queues.c.rank, found.c.next_try_at).select_from(Sender)
    return rows.join(queues, true()).join(found, true()).where(Sender.id == sender_id)


def first_due(session: Session, sender: Sender, size: int, now: datetime) -> dict[int, Rank]:
    """The ids of the sender's next due sends, in their order, each with its rank."""
    rows = session.execute(*_heads(sender.id, size, now)).all()
    offers = _offers_by_template(session, sender, {queue for _, queue, rank, _ in rows if queue and not rank})
    ranked = sorted((Rank.MARKETING if queue in offers else rank, at, its_id) for its_id, queue, rank, at in rows)
    return {its_id: Rank(rank) for rank, _, its_id in ranked[:size]}


def _offers_by_template(session: Session, sender: Sender, step_ids: Collection[int]) -> set[int]:
    """Those steps of service automations whose template, on this sender, is in the marketing category."""
    may_have_templates = sender.uses_templates or sender.provider.reviews_templates
    if not (step_ids and may_have_templates and any(each.is_marketing for each in sender.templates)):
        return set()
    steps = session.scalars(select(Step).where(among(Step.id, step_ids)))
    return {each.id for each in steps if purpose_of(Purpose.SERVICE, each.as_draft(), sender) is Purpose.MARKETING}
