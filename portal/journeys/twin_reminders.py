"""Keeps a contact from getting one reminder twice, for two records of a prescription of which one was entered.

That happens when RB reports one that was removed or had another expiry, or when two shops each keep their own.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.automations.models import Automation, Step
from portal.contacts.models import Contact
from portal.core.database import among
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE, SendState
from portal.triggers.base import Entrant

SAME_EXPIRY = timedelta(days=31)
"""A reminder that went stands for an expiry this close, since one worked out from a validity is seldom exact."""


class Reminder(NamedTuple):
    identity: str
    anchor_at: datetime
    step_id: int | None
    has_gone: bool


class TwinReminders:
    """The pending and past reminders of a batch of contacts."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int, bool], list[Reminder]] = defaultdict(list)
        """By contact, automation, and whether an event of RB's started their run."""

    def load(self, session: Session, contacts: Collection[Contact], automations: Collection[Automation]) -> None:
        columns = Run.identity, Run.anchor_at, Send.step_id, Send.state.in_(MAY_HAVE_GONE)
        query = select(Run.contact_id, Run.automation_id, Run.event_id.is_not(None), *columns).join(Run.sends)
        query = query.where(among(Run.contact_id, (each.id for each in contacts)))
        query = query.where(among(Run.automation_id + 0, (each.id for each in automations)))  # Not by that index.
        for row in session.execute(query.where(Send.state.in_([SendState.SCHEDULED, *MAY_HAVE_GONE]))):
            self._known[row[0], row[1], row[2]].append(Reminder(*row[3:]))

    def note(self, run: Run, steps: Sequence[Step]) -> None:
        reminders = self._known[run.contact.id, run.automation.id, run.event_id is not None]
        reminders += (Reminder(run.identity, run.anchor_at, step.id, False) for step in steps)

    def steps_left(self, automation: Automation, entrant: Entrant, steps: Sequence[Step]) -> Sequence[Step]:
        """Those that no twin's run has. Between two of RB's own prescriptions, only `skip_repeats` decides."""
        prescription, anchor_at = entrant.prescription, entrant.anchor_at
        if prescription is None or anchor_at is None:
            return steps
        taken = {
            each.step_id
            for by_event in ((False, True) if prescription.entered_at else (False,))
            for each in self._known.get((entrant.contact.id, automation.id, by_event), ())
            if each.identity != entrant.identity
            if abs(each.anchor_at - anchor_at) <= SAME_EXPIRY * each.has_gone
        }
        return [step for step in steps if step.id not in taken]
