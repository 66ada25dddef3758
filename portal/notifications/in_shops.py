"""Telling limited administrators of their own shops' part in an incident. Each has an occasion of their own."""

from collections.abc import Callable, Collection
from datetime import timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, is_in_use_case, use_case
from portal.notifications.models import Occasion
from portal.notifications.queries import limited_administrators
from portal.notifications.service import Notice, announce
from portal.visibility.limits import limited_to


def announce_in_shops(
    session: Session,
    organization_id: int,
    key: str,
    notice_of: Callable[[], Notice | None],
    company_ids: Collection[str | None] | None = None,
) -> None:
    """Tells each limited administrator of those shops, or of any, what `notice_of` finds under their limit."""
    assert not is_in_use_case(session), "A use case would read every shop."
    concerned = {
        f"{key}/{each.id}": each
        for each in limited_administrators(session, organization_id)
        if company_ids is None or any(shop in company_ids for shop in each.company_ids)
    }
    known = _note_seen(session, organization_id, concerned) if concerned else set()
    for own_key, each in concerned.items():
        with limited_to(session, each.company_ids):
            notice = None if own_key in known else notice_of()
        if notice:
            announce(session, Actor(organization_id), own_key, notice, [each])
            _note_seen(session, organization_id, [own_key])


@use_case
def _note_seen(session: Session, organization_id: int, keys: Collection[str]) -> set[str]:
    """Returns those of the occasions that are going on."""
    going_on = update(Occasion).where(Occasion.organization_id == organization_id, Occasion.ended_at.is_(None))
    return set(
        session.scalars(going_on.where(among(Occasion.key, keys)).values(seen_at=clock.now()).returning(Occasion.key))
    )


@use_case
def end_absent(session: Session, absent_for: timedelta) -> None:
    """Ends the occasions of those whose shops have long been clear, whatever goes on at others."""
    now, theirs = clock.now(), update(Occasion).where(Occasion.ended_at.is_(None), Occasion.key.contains("/"))
    session.execute(theirs.where(Occasion.seen_at < now - absent_for).values(ended_at=now))
