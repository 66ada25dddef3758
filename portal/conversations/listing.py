"""The three lists of conversations. Each costs what its page does, however long the history."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Select, func, select, tuple_
from sqlalchemy.orm import Session, aliased

from portal.contacts.models import Contact
from portal.contacts.queries import contacts_with_phones
from portal.core import phones
from portal.core.codes import Labelled
from portal.core.database import among, owned
from portal.core.i18n import lazy
from portal.whatsapp_inbound.models import Reply, Thread
from portal.whatsapp_inbound.queries import UNANSWERED, in_one_conversation, none_like, replies, unanswered

MOST_COUNTED = 99


class List(Labelled):
    WAITING = "waiting", lazy("Waiting")
    MINE = "mine", lazy("Mine")
    ALL = "all", lazy("All")


@dataclass(frozen=True)
class Row:
    thread: Thread
    reply: Reply | None
    """The customer's latest, or the one in doubt."""
    holder: Contact | None
    """Somebody with the phone, for a conversation whose replies name nobody."""
    waiting_since: datetime | None


def conversations(organization_id: int) -> Select[Thread]:
    """The latest thread of each."""
    return owned(Thread, organization_id).where(_is_latest())


@functools.cache
def _is_latest() -> ColumnElement[bool]:
    """Built once, since every poll asks."""
    other = aliased(Thread)
    is_later = tuple_(other.last_at, other.id) > tuple_(Thread.last_at, Thread.id)
    return none_like(select(other.id).where(in_one_conversation(other, Thread), is_later))


def assigned_to(organization_id: int, affiliation_id: int | None) -> Select[Thread]:
    return conversations(organization_id).where(Thread.assignee_id == affiliation_id)


def waiting_ids(session: Session, organization_id: int) -> Sequence[int]:
    """A reply for each of the newest conversations that wait: one more than is counted."""
    ids = unanswered(organization_id).with_only_columns(Reply.id)
    return session.scalars(ids.order_by(Reply.id.desc()).limit(MOST_COUNTED + 1)).all()


def assigned_ids(session: Session, organization_id: int, affiliation_id: int | None) -> Sequence[int]:
    ids = assigned_to(organization_id, affiliation_id).with_only_columns(Thread.id)
    return session.scalars(ids.order_by(Thread.last_at.desc(), Thread.id.desc()).limit(MOST_COUNTED + 1)).all()


def count_in_words(ids: Sequence[int]) -> str:
    """Empty for none."""
    return f"{MOST_COUNTED}+" if len(ids) > MOST_COUNTED else str(len(ids) or "")


def rows_of_replies(session: Session, waiting: Sequence[Reply]) -> list[Row]:
    latest = (
        select(Thread.id).where(in_one_conversation(Thread, Reply)).order_by(Thread.last_at.desc(), Thread.id.desc())
    )
    pairs = select(Reply.id, latest.limit(1).scalar_subquery()).where(among(Reply.id, (each.id for each in waiting)))
    thread_ids = dict(session.execute(pairs).all())
    threads = {each.id: each for each in session.scalars(select(Thread).where(among(Thread.id, thread_ids.values())))}
    return _rows(session, [(threads[its], each) for each in waiting if (its := thread_ids.get(each.id)) in threads])


def rows_of_threads(session: Session, threads: Sequence[Thread]) -> list[Row]:
    if not threads:
        return []
    latest = select(func.max(Reply.id)).where(in_one_conversation(Reply, Thread))
    pairs = select(Thread.id, latest.scalar_subquery()).where(among(Thread.id, (each.id for each in threads)))
    reply_ids = dict(session.execute(pairs).all())
    shown = replies(threads[0].organization_id).where(among(Reply.id, reply_ids.values()))
    by_id: dict[int | None, Reply] = {each.id: each for each in session.scalars(shown)}
    return _rows(session, [(each, by_id.get(reply_ids.get(each.id))) for each in threads])


def _rows(session: Session, pairs: Sequence[tuple[Thread, Reply | None]]) -> list[Row]:
    if not pairs:
        return []
    first = select(func.min(Reply.written_at)).where(in_one_conversation(Reply, Thread), UNANSWERED)
    waits = select(Thread.id, first.scalar_subquery()).where(among(Thread.id, (thread.id for thread, _ in pairs)))
    since = dict(session.execute(waits).all())
    unnamed = {thread.phone_key for thread, reply in pairs if thread.phone_key and not (reply and reply.contact)}
    known = [key for key in unnamed if not phones.is_filler(key)]
    found = contacts_with_phones(session, pairs[0][0].organization_id, known) if known else ()
    holders: dict[str | None, Contact] = {each.phone_key: each for each in reversed(found)}
    return [Row(thread, reply, holders.get(thread.phone_key), since.get(thread.id)) for thread, reply in pairs]
