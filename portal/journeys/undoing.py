"""Finds the consents and prescriptions that an undo under way may take back, so that their sends wait for its end."""

import functools
from datetime import datetime

from sqlalchemy import DateTime, Select, Text, column, select, table
from sqlalchemy.orm import Session

from portal.contacts.ledger import entries_about
from portal.contacts.models import Contact
from portal.contacts.rules import Kind, Source, consent_from
from portal.core.database import built_once
from portal.journeys import bulk_changes
from portal.journeys.facts import Facts
from portal.journeys.models import ChangeKind
from portal.journeys.passes import JudgeWaitingAgain
from portal.orders.models import Prescription

# By name, since `imports` stands above the engine.
_IMPORTS = table(
    "imports", column("id"), column("organization_id"), column("state", Text), column("applied_at", DateTime(True))
)


@built_once
def _being_undone(organization_id: int) -> Select[int, datetime]:
    its_own = select(_IMPORTS.c.id, _IMPORTS.c.applied_at).where(_IMPORTS.c.organization_id == organization_id)
    return its_own.where(_IMPORTS.c.state == "undoing")


class PendingUndos:
    """For one batch of contacts. With no undo under way it costs one query."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def may_withdraw_consent_of(self, contact: Contact) -> bool:
        return contact.id in self._at_stake

    def may_remove(self, prescription: Prescription | None) -> bool:
        """Whether it, or its expiry, came from an import that is being undone."""
        if prescription is None or not self._applied_at:
            return False
        stamps = [[each.timestamp()] * 2 for each in self._applied_at.values()]
        return prescription.import_id in self._applied_at or prescription.observed.get("expires_on") in stamps

    @functools.cached_property
    def _applied_at(self) -> dict[int, datetime]:
        """Of each import being undone."""
        return dict(self._facts.session.execute(*_being_undone(self._facts.organization_id)).all())

    @functools.cached_property
    def _at_stake(self) -> set[int]:
        """A grant does not name its import, so those of later imports are set aside too."""
        session, organization_id = self._facts.session, self._facts.organization_id
        if (since := min(self._applied_at.values(), default=None)) is None:
            return set()
        return {
            contact_id
            for contact_id, entries in entries_about(session, organization_id, self._facts.contacts).items()
            if not consent_from(
                each
                for each in entries
                if not (each.kind is Kind.GRANT and each.source is Source.IMPORT and each.created_at >= since)
            ).stands
        }


def release(session: Session, organization_id: int) -> None:
    """Has the sends that waited for an undo judged afresh. Hold the lock."""
    bulk_changes.begin(session, organization_id, ChangeKind.UNDO, [JudgeWaitingAgain()])
