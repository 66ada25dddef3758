"""Finds the contacts whose consent an undo under way may withdraw, so that their sends wait for its end."""

import functools

from sqlalchemy import DateTime, Text, column, func, select, table
from sqlalchemy.orm import Session

from portal.contacts.ledger import entries_about
from portal.contacts.models import Contact
from portal.contacts.rules import Kind, Source, consent_from
from portal.journeys import bulk_changes
from portal.journeys.facts import Facts
from portal.journeys.models import ChangeKind
from portal.journeys.passes import JudgeWaitingAgain

# By name, since `imports` stands above the engine.
_IMPORTS = table("imports", column("organization_id"), column("state", Text), column("applied_at", DateTime(True)))


class PendingUndos:
    """For one batch of contacts. With no undo under way it costs one query."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def may_withdraw_consent_of(self, contact: Contact) -> bool:
        return contact.id in self._at_stake

    @functools.cached_property
    def _at_stake(self) -> set[int]:
        """A grant does not name its import, so those of later imports are set aside too."""
        session, organization_id = self._facts.session, self._facts.organization_id
        undoing = (_IMPORTS.c.organization_id == organization_id) & (_IMPORTS.c.state == "undoing")
        if (since := session.scalar(select(func.min(_IMPORTS.c.applied_at)).where(undoing))) is None:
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
