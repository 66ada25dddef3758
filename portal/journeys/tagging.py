"""The walk that adds tags to many contacts, or removes them."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, and_, select, true
from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import MAX_TAGS
from portal.core import bulk, clock
from portal.core.database import among
from portal.core.text import fold
from portal.journeys import stops
from portal.journeys.audience import Audience
from portal.journeys.bulk_changes import Pass


def with_tags(own: Sequence[str], added: Sequence[str]) -> list[str]:
    """A tag that is there already keeps its spelling."""
    known = set(map(fold, own))
    return [*own, *(tag for tag in added if fold(tag) not in known)]


def without_tags(own: Sequence[str], removed: Sequence[str]) -> list[str]:
    unwanted = set(map(fold, removed))
    return [tag for tag in own if fold(tag) not in unwanted]


class Retag(Pass):
    code = "retag"
    table = Contact
    batch = 200
    slowness = 5

    audience: Audience
    up_to_id: int
    """The newest contact that there was to choose from."""
    only_ids: list[int] | None = None
    tags: list[str]
    removes: bool = False

    def within(self) -> ColumnElement[bool]:
        return (Contact.id <= self.up_to_id) & (true() if self.only_ids is None else among(Contact.id, self.only_ids))

    def wants_in(self, session: Session, organization_id: int) -> ColumnElement[bool]:
        return and_(*self.audience.conditions(session, organization_id))

    def apply(self, session: Session, organization_id: int, ids: Sequence[int]) -> None:
        change, stamp, rows = without_tags if self.removes else with_tags, [clock.now().timestamp()] * 2, {}
        for row in session.execute(select(Contact.id, Contact.tags, Contact.observed).where(among(Contact.id, ids))):
            if (tags := change(row.tags or [], self.tags)) != (row.tags or []) and len(tags) <= MAX_TAGS:
                rows[row.id] = {"id": row.id, "tags": tags or None, "observed": row.observed | {"tags": stamp}}
        if rows:
            bulk.update_rows(session, Contact, list(rows.values()))
            stops.reconsider(session, organization_id, contacts_by_id(session, organization_id, rows))
