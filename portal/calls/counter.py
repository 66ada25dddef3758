"""The day's work at a shop's counter: the head of each list, and how long it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from portal.calls import queries
from portal.core.database import Record
from portal.messages.models import Send
from portal.orders.models import Order
from portal.scores.models import Score
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import IN_DOUBT, NOT_IN_DOUBT, unanswered

R = TypeVar("R", bound=Record)
SHOWN, MOST_COUNTED = 5, 50


@dataclass(frozen=True)
class Head(Generic[R]):
    rows: Sequence[R]
    count: int

    @property
    def count_in_words(self) -> str:
        return f"{MOST_COUNTED}+" if self.count > MOST_COUNTED else str(self.count)


@dataclass(frozen=True)
class CounterWork:
    waiting: Head[Reply]
    uncollected: Head[Order]
    undelivered: Head[Send]
    ready: Head[Order]
    low_scores: Head[Score]


def counter_work(session: Session, organization_id: int) -> CounterWork:
    return CounterWork(
        _waiting(session, organization_id),
        _to_call(session, Order, queries.uncollected_orders(organization_id, queries.USUAL_DAYS)),
        _to_call(session, Send, queries.undelivered_messages(organization_id)),
        _head(session, Order, queries.ready_orders(organization_id)),
        _to_call(session, Score, queries.low_scores(session, organization_id)),
    )


def _waiting(session: Session, organization_id: int) -> Head[Reply]:
    """Those in doubt first. Sorting by that would read every conversation that waits."""
    waiting = unanswered(organization_id)
    doubts, others = (_head(session, Reply, waiting.where(each)) for each in (IN_DOUBT, NOT_IN_DOUBT))
    return Head([*doubts.rows, *others.rows][:SHOWN], doubts.count + others.count)


def _to_call(session: Session, model: type[queries.Subject], query: Select[queries.Subject]) -> Head[queries.Subject]:
    found = queries.to_call(session, model, query, MOST_COUNTED + 1, None)
    return Head(found[:SHOWN], len(found))


def _head(session: Session, model: type[R], query: Select[R]) -> Head[R]:
    counted = query.with_only_columns(model.id).limit(MOST_COUNTED + 1).subquery()
    newest = session.scalars(query.order_by(model.id.desc()).limit(SHOWN)).all()
    return Head(newest, session.scalar(select(func.count()).select_from(counted)) or 0)
