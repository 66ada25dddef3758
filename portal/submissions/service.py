"""Stores submissions, each found and encrypted by a key that is itself never stored."""

import hashlib
import hmac
import json
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.accounts.rules import SIGN_IN_LIFETIME
from portal.core import clock, crypto
from portal.core.database import use_case
from portal.core.settings import settings
from portal.submissions.models import Submission


def key_of(*parts: object) -> bytes:
    return hmac.digest(settings().secret_key.get_secret_value().encode(), json.dumps(parts).encode(), "sha256")


def _hash(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _readable(key: bytes) -> ColumnElement[bool]:
    return (Submission.key_hash == _hash(key)) & (Submission.kept_until > clock.now())


@use_case
def claim(session: Session, key: bytes) -> bool:
    """Returns whether the caller is the first with this key."""
    new = insert(Submission).values(key_hash=_hash(key)).on_conflict_do_nothing()
    return session.scalar(new.returning(Submission.key_hash)) is not None


@use_case
def release(session: Session, key: bytes) -> None:
    session.execute(delete(Submission).where(Submission.key_hash == _hash(key)))


@use_case
def keep(session: Session, key: bytes, content: str, lifetime: timedelta) -> None:
    values = {"content": crypto.encrypt(key, content), "kept_until": clock.now() + lifetime}
    new = insert(Submission).values(key_hash=_hash(key), **values)
    session.execute(new.on_conflict_do_update(index_elements=[Submission.key_hash], set_=values))


def is_answered(session: Session, key: bytes) -> bool:
    answered = exists().where(Submission.key_hash == _hash(key), Submission.kept_until.is_not(None))
    return bool(session.scalar(select(answered)))


def read(session: Session, key: bytes) -> str | None:
    content = session.scalar(select(Submission.content).where(_readable(key)))
    return crypto.decrypt(key, content) if content else None


@use_case
def take(session: Session, key: bytes) -> str | None:
    """Reads and deletes, so that only one caller gets it."""
    content = session.scalar(delete(Submission).where(_readable(key)).returning(Submission.content))
    return crypto.decrypt(key, content) if content else None


@use_case
def forget_expired(session: Session) -> None:
    """Deletes old content, and later its key, so that a repeat has no effect for as long as its session can last."""
    now = clock.now()
    session.execute(delete(Submission).where(Submission.created_at <= now - SIGN_IN_LIFETIME))
    expired = update(Submission).where(Submission.kept_until <= now, Submission.content.is_not(None))
    session.execute(expired.values(content=None))
