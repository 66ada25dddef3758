"""Answers a page's question at once, or from what a worker last counted."""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from sqlalchemy import Select, delete, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import Json, owned, use_case
from portal.core.queue import Job, wake_after_commit
from portal.core.settings import settings
from portal.figures.models import StoredFigures
from portal.journeys.listing import is_quick_to_count
from portal.visibility.limits import limit_of, limit_to, shops_on_show

A = TypeVar("A", bound=BaseModel)
KEPT_FOR = timedelta(days=15)
"""Since it was last asked: whoever opens a page every Monday, and misses one, finds it ready."""
DAWN = time(5)
_QUESTIONS: dict[str, type["Question[Any]"]] = {}


class Question(BaseModel, Generic[A]):
    """Its fields are its arguments. State a period as "the last 90 days", so that tomorrow's question is the same."""

    model_config = ConfigDict(frozen=True)

    code: ClassVar[str]
    answer_type: ClassVar[type[BaseModel]]
    fresh_for: ClassVar[timedelta] = timedelta(minutes=30)
    is_kept_ready: ClassVar[bool] = True
    """Whether it is counted again each dawn, and an old answer is shown while the next is counted."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "code" in vars(cls):
            _QUESTIONS[cls.code] = cls

    def answer(self, session: Session, organization_id: int) -> A:
        """Reads through a session that is narrowed to the asker's shops."""
        raise NotImplementedError


@dataclass(frozen=True)
class Figures(Generic[A]):
    answer: A | None
    """Absent until a worker has counted it."""
    counted_at: datetime | None = None
    """Absent if it was counted for this very request."""
    is_being_counted: bool = False


def ask(session: Session, organization_id: int, question: Question[A]) -> Figures[A]:
    if is_quick_to_count(session, organization_id):
        return Figures(question.answer(session, organization_id))
    asked = {"code": question.code, "fields": question.model_dump(mode="json")}
    asked |= {"limit": sorted(limit_of(session)), "shown": sorted(shops_on_show(session))}
    return _stored(session, organization_id, question, asked)


@use_case
def _stored(session: Session, organization_id: int, question: Question[A], asked: Json) -> Figures[A]:
    now, digest = clock.now(), hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()
    new = insert(StoredFigures).values(organization_id=organization_id, digest=digest, asked=asked, asked_at=now)
    session.execute(new.on_conflict_do_update(index_elements=["organization_id", "digest"], set_={"asked_at": now}))
    theirs = owned(StoredFigures, organization_id).where(StoredFigures.digest == digest)
    stored = session.scalars(theirs.execution_options(populate_existing=True)).one()
    answer: Any = None
    with contextlib.suppress(ValidationError):  # Not counted yet, or by a release with other figures.
        answer = question.answer_type.model_validate(stored.answer)
    if answer and stored.counted_at and now - stored.counted_at < question.fresh_for:
        return Figures(answer, stored.counted_at)
    if stored.due_at is None or stored.due_at > _end_of_lease(now):
        stored.due_at = now
        wake_after_commit(session, Job.COUNT_FIGURES)
    return Figures(answer, stored.counted_at, True) if question.is_kept_ready else Figures(None, None, True)


def _end_of_lease(now: datetime) -> datetime:
    return now + timedelta(seconds=settings().lease_seconds)


def due(now: datetime) -> Select[int]:
    return select(StoredFigures.id).where(StoredFigures.due_at <= now)


def count_next(session: Session) -> bool:
    """Counts the due question that was asked last, with no lock. Returns whether there was one."""
    if (stored := _lease(session)) is None:
        return False
    began_at, asked = clock.now(), stored.asked
    question = _QUESTIONS[asked["code"]].model_validate(asked["fields"])
    limit_to(session, asked["limit"], asked["shown"][0] if asked["shown"] != asked["limit"] else "")
    answer = question.answer(session, stored.organization_id)
    session.rollback()
    limit_to(session, ())
    again_at = clock.at(clock.day_of(began_at) + timedelta(days=1), DAWN) if question.is_kept_ready else None
    _store(session, stored.id, answer.model_dump(mode="json"), began_at, again_at)
    return True


@use_case
def _lease(session: Session) -> StoredFigures | None:
    now = clock.now()
    first = due(now).order_by(StoredFigures.asked_at.desc()).limit(1).with_for_update(skip_locked=True)
    leased = update(StoredFigures).where(StoredFigures.id == first.scalar_subquery())
    return session.scalar(leased.values(due_at=_end_of_lease(now)).returning(StoredFigures))


@use_case
def _store(session: Session, stored_id: int, answer: Json, counted_at: datetime, due_at: datetime | None) -> None:
    counted = update(StoredFigures).where(StoredFigures.id == stored_id)
    session.execute(counted.values(answer=answer, counted_at=counted_at, due_at=due_at))


@use_case
def forget_unasked(session: Session) -> None:
    session.execute(delete(StoredFigures).where(StoredFigures.asked_at < clock.now() - KEPT_FOR))
