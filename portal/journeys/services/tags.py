"""Adds tags to one contact or to many, and removes them, whatever other tags those have."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations.queries import automations_of
from portal.conditions.tags import TagsAny, TagsNone
from portal.contacts.models import Contact
from portal.core.actor import Actor
from portal.core.database import Json, lock_organization, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.core.text import fold
from portal.journeys import bulk_changes
from portal.journeys.models import ChangeKind
from portal.journeys.queries import changes_under_way
from portal.journeys.services.contacts import require_tags, set_tags
from portal.journeys.tagging import Retag, with_tags


@use_case
def add(session: Session, actor: Actor, contact: Contact, tags: Sequence[str]) -> None:
    lock_organization(session, actor.organization_id)
    _require_some(tags)
    set_tags(session, actor, contact, with_tags(contact.tags or (), tags))


@use_case
def change_many(session: Session, actor: Actor, walk: Retag) -> bool:
    """Returns whether it is done already. Until it is, whatever a condition on these tags would judge waits."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    _require_some(walk.tags)
    if not actor.reaches(walk.audience.companies):
        raise NotFoundError
    changed = set(map(fold, walk.tags))

    def depends(conditions: Json) -> bool:
        return any(fold(tag) in changed for each in (TagsAny, TagsNone) for tag in conditions.get(each.code, ()))

    automations = automations_of(session, organization_id)
    held = [
        step.id for each in automations for step in each.steps if depends(step.conditions) or depends(each.conditions)
    ]
    holds_events = any(each.active and depends(each.conditions) for each in automations)
    bulk_changes.begin(session, organization_id, ChangeKind.TAGS, [walk], held_step_ids=held, holds_events=holds_events)
    audit.record(session, actor, "contact.tags_removed" if walk.removes else "contact.tags_added", None)
    return not changes_under_way(session, organization_id)


def _require_some(tags: Sequence[str]) -> None:
    if not tags:
        raise RefusedError(_("Type a tag."), field="tags")
    require_tags(tags)
