"""Keeps a copy of a Meta sender's templates."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, func
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import lock_organization, use_case
from portal.core.queue import Job, wake_after_commit
from portal.core.text import clean
from portal.providers.events import TemplateEvent, dig, identifier
from portal.providers.whatsapp import Fault
from portal.senders.models import Sender, Template

SYNC_EVERY = timedelta(hours=1)
SYNC_AFTER_FAILURE = timedelta(minutes=15)
SYNC_AT_MOST_EVERY = timedelta(minutes=2)
"""Meta allows an account 200 such calls an hour, so a burst of events shares one sync."""
GONE, REFUSED_ON_SENDING = "DELETED", "UNAVAILABLE"


def is_sync_due(now: datetime) -> ColumnElement[bool]:
    def has_rested(pause: timedelta) -> ColumnElement[bool]:
        return Sender.templates_tried_at.is_(None) | (Sender.templates_tried_at <= now - pause)

    is_old = func.coalesce(Sender.templates_synced_at, Sender.created_at) <= now - SYNC_EVERY
    has_failed = Sender.templates_fault.is_not(None)
    return (Sender.templates_outdated & has_rested(SYNC_AT_MOST_EVERY)) | (
        (is_old | has_failed) & has_rested(SYNC_AFTER_FAILURE)
    )


@use_case
def store(session: Session, sender: Sender, listed: Sequence[Any], asked_at: datetime | None = None) -> None:
    """Stores the listed templates. One that is no longer listed is marked, so that its steps can say so.

    A template of which something was learnt after `asked_at` stays as it is.
    """
    lock_organization(session, sender.organization_id)
    asked_at = asked_at or clock.now()
    entries = _by_name_and_language(listed)
    if not entries and any(each.status != GONE for each in sender.templates):
        sender.templates_fault = Fault.UNCLEAR_ANSWER  # A token that lost its access is likelier than a clean sweep.
        return
    known = {(each.name, each.language) for each in sender.templates}
    sender.templates += [Template(name=name, language=code) for name, code in entries if (name, code) not in known]
    for template in sender.templates:
        if template.stated_at is None or template.stated_at <= asked_at:
            _copy(template, entries.get((template.name, template.language)))
            template.stated_at = asked_at
    sender.templates_synced_at, sender.templates_fault = clock.now(), None


def _by_name_and_language(listed: Sequence[Any]) -> dict[tuple[str, str], Any]:
    entries = {}
    for entry in listed:
        match entry:
            case {"name": str(name), "language": str(language), "status": str(), "components": list()}:
                entries[clean(name), clean(language)] = entry
    return entries


def _copy(template: Template, entry: Any) -> None:
    if entry is None:
        template.status = GONE
        return
    template.status, template.components = clean(entry["status"]), json.dumps(entry["components"])
    template.category = clean(str(entry.get("category") or "")).upper() or None
    template.quality = identifier(dig(entry, "quality_score", "score"))


@use_case
def note_failure(session: Session, sender: Sender, fault: Fault) -> None:
    lock_organization(session, sender.organization_id)
    sender.templates_fault = fault


@use_case
def note_event(session: Session, sender: Sender, event: TemplateEvent) -> None:
    """Asks for a sync, and applies at once what stops messages, unless something later is known.

    What would free messages waits for the sync: an approved template may have come back with other blanks.
    """
    lock_organization(session, sender.organization_id)
    sender.templates_outdated = True
    wake_after_commit(session, Job.CHECK_SENDERS)
    now = clock.now()
    at, template = min(event.at or now, now), sender.template(event.name, event.language)
    if template is None or (template.stated_at and at < template.stated_at.replace(microsecond=0)):
        return
    template.stated_at = max(at, template.stated_at or at)
    if event.status and event.status != "APPROVED":
        template.status = event.status
    if event.category == "MARKETING":
        template.category = event.category


def note_status(sender: Sender, name: str, language: str, status: str) -> None:
    if template := sender.template(name, language):
        template.status, template.stated_at = status, clock.now()
