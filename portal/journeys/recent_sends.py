"""What a batch's contacts have had lately from journeys, for the daily limits and for `skip_repeats`."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from portal.automations.models import Step
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among, owned
from portal.journeys.repeats import Words
from portal.journeys.rules import REPEAT_WINDOW
from portal.messages.models import Send
from portal.messages.states import MAY_HAVE_GONE


def recent_since(now: datetime) -> datetime:
    return min(clock.at(clock.day_of(now)), now - REPEAT_WINDOW)


class RecentSends:
    """It loads no send that is only due, since one contact may have thousands. The batch adds those that it starts."""

    def __init__(self, session: Session, organization_id: int, contacts: Collection[Contact], now: datetime) -> None:
        self._session = session
        self._gone = owned(Send, organization_id).where(
            among(Send.contact_id, (each.id for each in contacts)),
            Send.run_id.is_not(None),
            Send.state.in_(MAY_HAVE_GONE),
            Send.happened_at >= recent_since(now),
        )
        self._started: dict[int | None, list[Send]] = defaultdict(list)
        self._loaded: dict[tuple[int, int, str | None], Sequence[Send]] = {}

    def add(self, send: Send) -> None:
        if send.run:
            self._started[send.contact_id].append(send)

    def to(self, contact: Contact) -> list[Send]:
        return list(dict.fromkeys([*self._stored[contact.id], *self._started[contact.id]]))

    def saying(self, contact: Contact, step: Step, words: Words) -> list[Send]:
        """Narrows them down by step and by text. What a model was given is not stored, and narrows nothing."""
        key = contact.id, step.id, words if isinstance(words, str) else None
        if key not in self._loaded and (ids := self._ids.get(key)):
            query = select(Send).where(among(Send.id, ids)).options(joinedload(Send.run))
            self._loaded[key] = self._session.scalars(query).all()
        return [*self._loaded.get(key, ()), *self._started[contact.id]]

    @functools.cached_property
    def _stored(self) -> dict[int | None, list[Send]]:
        found = defaultdict(list)
        for send in self._session.scalars(self._gone.options(joinedload(Send.run))):
            found[send.contact_id].append(send)
        return found

    @functools.cached_property
    def _ids(self) -> dict[tuple[int | None, int | None, str | None], list[int]]:
        """By contact, step and text, and again with no text."""
        query = self._gone.with_only_columns(Send.id, Send.contact_id, Send.step_id, Send.text)
        found = defaultdict(list)
        for send_id, contact_id, step_id, text in self._session.execute(query).all():
            for words in (text, None):
                found[contact_id, step_id, words].append(send_id)
        return found
