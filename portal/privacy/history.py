"""Empties an erased person's messages, runs, prescriptions, orders and decisions, a bounded batch at a time."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE
from portal.core import clock
from portal.core.database import among
from portal.journeys import diagnostics, outcomes, scheduling
from portal.journeys.models import Decision
from portal.messages.models import Run, Send, SendAttempt
from portal.messages.states import SendState
from portal.orders.models import Order, Prescription
from portal.privacy.models import UnfinishedErasure
from portal.reasons import Reason
from portal.retention.contents import empty_sends
from portal.scores.models import Score

BATCH = 250
"""Rows of each table."""
_EMPTY: dict[type[Run | Prescription | Order | Decision], dict[str, object]] = {
    Run: {"data": {}, "renew_at": None, "anchor_at": Run.created_at},  # The anchor may be a birthday.
    Prescription: {
        "data": None,
        "issued_on": PLACEHOLDER_BIRTH_DATE,
        "expires_on": None,
        "delivered_at": None,
        "entered_at": None,
        "observed": {},
    },
    Order: {"contact_id": None, "items": None},
    Decision: {"condition": None},
}


def empty_batch(session: Session, erasure: UnfinishedErasure) -> bool:
    """Returns whether it was the last. Hold the lock."""
    ids = {model: _next_ids(session, erasure, model) for model in (Send, *_EMPTY)}
    empty_messages(session, erasure.organization_id, among(Send.id, ids[Send]), clock.now())
    diagnostics.resolve(session, erasure.organization_id, among(Prescription.id, ids[Prescription]))
    for model, values in _EMPTY.items():
        session.execute(update(model).where(among(model.id, ids[model])).values(values))
    return all(len(each) < BATCH for each in ids.values())


def progress_of(session: Session, erasure: UnfinishedErasure) -> tuple[int, int]:
    """Rows done, and all rows. Orders are left out, since an emptied one no longer says whose it was."""
    done = total = 0
    for model in (Send, Run, Prescription, Decision):
        is_done = model.id <= erasure.emptied_up_to.get(model.__tablename__, 0)
        counts = select(func.count().filter(is_done), func.count()).where(model.contact_id == erasure.contact_id)
        its_done, its_total = session.execute(counts).one()
        done, total = done + its_done, total + its_total
    return done, total


def _next_ids(
    session: Session, erasure: UnfinishedErasure, model: type[Send | Run | Prescription | Order | Decision]
) -> list[int]:
    # Materialized, or PostgreSQL might walk everybody's rows in order of id to find these.
    theirs = select(model.id).where(model.contact_id == erasure.contact_id).cte().prefix_with("MATERIALIZED")
    following = select(theirs.c.id).where(theirs.c.id > erasure.emptied_up_to.get(model.__tablename__, 0))
    if ids := list(session.scalars(following.order_by(theirs.c.id).limit(BATCH))):
        erasure.emptied_up_to = erasure.emptied_up_to | {model.__tablename__: ids[-1]}
    return ids


def empty_messages(session: Session, organization_id: int, theirs: ColumnElement[bool], now: datetime) -> None:
    # Outcomes arrive without the organization's lock, and could put a send back in the queue between two updates.
    session.execute(select(Send.id).where(theirs).order_by(Send.id).with_for_update())
    scheduling.cancel_where(session, organization_id, Reason.ERASED, theirs)
    sends = update(Send).where(theirs).execution_options(synchronize_session=False)
    session.execute(
        sends.where(Send.state == SendState.SENDING).values(
            state=SendState.UNKNOWN, reason=Reason.ERASED_WHILE_SENDING, next_try_at=None, closed_at=now
        )
    )
    ids = select(Send.id).where(theirs)
    outcomes.give_up_attempts(session, SendAttempt.send_id.in_(ids))
    session.execute(delete(Score).where(Score.send_id.in_(ids)))
    left_by_retention = dict.fromkeys(("phone", "condition", "text_hash", "emptied_at"))
    empty_sends(session, theirs, **left_by_retention, due_at=func.least(Send.due_at, now))
