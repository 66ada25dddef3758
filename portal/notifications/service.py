"""Telling people, once. A notice holds codes, counts and links, and never a customer's data."""

import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.accounts.models import Affiliation, Organization
from portal.accounts.rules import ADMINISTRATORS, AFFILIATION_ARGUMENT
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, use_case
from portal.core.errors import NotFoundError
from portal.core.i18n import DEFAULT_LANGUAGE, _, speaking
from portal.core.settings import settings
from portal.emails import service as emails
from portal.emails.compose import compose
from portal.emails.rules import Purpose, Scope
from portal.notifications import queries
from portal.notifications.models import AFFILIATION, Notification, Occasion


@dataclass(frozen=True)
class Notice:
    """Give it lazy texts: each recipient reads it in their own language."""

    type: str
    title: str
    paragraphs: tuple[str, ...]
    path: str
    by_email: bool = True


def begin_occasion(session: Session, organization_id: int, key: str, reason: str | None = None) -> int | None:
    """Returns its id, or None if it has begun before. The unique index decides, so racing workers agree."""
    new = insert(Occasion).values(organization_id=organization_id, key=key, reason=reason)
    return session.scalar(new.on_conflict_do_nothing().returning(Occasion.id))


@use_case
def end_occasions(session: Session, key: str, unless_in: Iterable[int]) -> None:
    """Ends the incident in every organization but these."""
    going_on = update(Occasion).where(Occasion.key == key, Occasion.ended_at.is_(None))
    session.execute(going_on.where(Occasion.organization_id.not_in(list(unless_in))).values(ended_at=clock.now()))


@use_case
def keep_occasions(session: Session, key: str, seen_in: Collection[int], absent_for: timedelta) -> set[int]:
    """Notes where an incident goes on, and ends it where it has long been absent. Returns where it is known."""
    now, going_on = clock.now(), update(Occasion).where(Occasion.key == key, Occasion.ended_at.is_(None))
    seen = going_on.where(among(Occasion.organization_id, seen_in)).values(seen_at=now)
    known = set(session.scalars(seen.returning(Occasion.organization_id)))
    is_over = func.coalesce(Occasion.seen_at, Occasion.created_at) < now - absent_for
    session.execute(going_on.where(is_over).values(ended_at=now))
    return known


@use_case
def announce(
    session: Session, actor: Actor, key: str, notice: Notice, recipients: Iterable[Affiliation] | None = None
) -> bool:
    """Notifies the whole chain's administrators, or the given recipients. Returns whether it was news."""
    if (occasion_id := begin_occasion(session, actor.organization_id, key)) is None:
        return False
    if recipients is None:
        administrators = queries.active_members(session, actor.organization_id, ADMINISTRATORS)
        recipients = (each for each in administrators if not each.company_ids)
    for recipient in recipients:
        with speaking(recipient.user.language):
            _tell(session, actor, occasion_id, notice, recipient)
    return True


def _tell(session: Session, actor: Actor, occasion_id: int, notice: Notice, recipient: Affiliation) -> None:
    data = {"title": str(notice.title), "text": "\n".join(map(str, notice.paragraphs)), "path": notice.path}
    notification = Notification(notifiable_type=AFFILIATION, notifiable_id=recipient.id, type=notice.type, data=data)
    notification.limited_to = list(recipient.company_ids) or None
    session.add(notification)
    session.flush()
    if notice.by_email and (address := recipient.email or recipient.user.email):
        link = f"{notice.path}{'&' if '?' in notice.path else '?'}{AFFILIATION_ARGUMENT}={recipient.id}"
        button = (_("Open in Jornadas"), settings().public_url + link)
        scope = Scope(recipient.user_id, [recipient.id], [recipient.role], [actor.organization_id])
        _mail(session, actor, f"notice:{occasion_id}:{recipient.id}", notice, address, scope, button, notification.id)


@use_case
def write_to_outsider(session: Session, actor: Actor, key: str, notice: Notice, address: str, reason: str) -> bool:
    """E-mails somebody with no account, and so with no link. Returns whether it was news."""
    if occasion_id := begin_occasion(session, actor.organization_id, key, reason):
        with speaking(DEFAULT_LANGUAGE):
            _mail(
                session, actor, f"notice:{occasion_id}", notice, address, Scope(None, [], [], [actor.organization_id])
            )
    return occasion_id is not None


def _mail(
    session: Session,
    actor: Actor,
    occasion: str,
    notice: Notice,
    address: str,
    scope: Scope,
    button: tuple[str, str] | None = None,
    notification_id: uuid.UUID | None = None,
) -> None:
    subject = f"{session.get_one(Organization, actor.organization_id).name}: {notice.title}"
    content = compose(notice.type, subject, *notice.paragraphs, button=button)
    key = emails.key_for(occasion, address)
    emails.request_delivery(
        session,
        emails.Delivery(key, Purpose.NOTIFICATION, address, content, scope, actor.affiliation_id, notification_id),
    )


@use_case
def open_notification(session: Session, affiliation_id: int, notification_id: uuid.UUID) -> Notification:
    notification = session.scalar(queries.inbox_of(affiliation_id).where(Notification.id == notification_id))
    if notification is None:
        raise NotFoundError
    notification.read_at = notification.read_at or clock.now()
    return notification


@use_case
def mark_all_read(session: Session, affiliation_id: int) -> None:
    unread = queries.unread_in(affiliation_id).with_only_columns(Notification.id)
    session.execute(update(Notification).where(Notification.id.in_(unread)).values(read_at=clock.now()))
