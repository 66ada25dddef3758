"""Keeps a copy of a Meta sender's templates."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import lock_organization, use_case
from portal.core.text import clean
from portal.senders.models import Sender, Template

SYNC_EVERY = timedelta(hours=1)
GONE, REFUSED_ON_SENDING = "DELETED", "UNAVAILABLE"


@use_case
def store(session: Session, sender: Sender, listed: Sequence[Any]) -> None:
    """Stores the listed templates. One that is no longer listed is marked, so that its steps can say so."""
    lock_organization(session, sender.organization_id)
    unlisted = {(each.name, each.language): each for each in sender.templates}
    for entry in listed:
        match entry:
            case {"name": str(name), "language": str(language), "status": str(status), "components": list(components)}:
                name, language = clean(name), clean(language)
                if (template := sender.template(name, language)) is None:
                    sender.templates.append(template := Template(name=name, language=language))
                template.status, template.components = clean(status), json.dumps(components)
                template.category = clean(str(entry.get("category") or "")).upper() or None
                unlisted.pop((name, language), None)
    for template in unlisted.values():
        template.status = GONE
    sender.templates_synced_at = clock.now()


def note_status(sender: Sender, name: str, language: str, status: str) -> None:
    if template := sender.template(name, language):
        template.status = status
