from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from sqlalchemy import BigInteger, Text, column, select, table
from sqlalchemy.orm import Session

from portal.conditions.base import Case, Condition
from portal.conditions.values import Flag
from portal.contacts.models import Contact
from portal.core.database import among
from portal.core.i18n import _, lazy
from portal.providers.events import Content

# By name, since `whatsapp_inbound` stands above the engine.
_REPLIES = table(
    "replies",
    column("contact_id", BigInteger),
    column("phone_key", Text),
    column("content", Text),
    *map(column, ("organization_id", "sender_id", "simulated", "written_at", "created_at")),
)
_NOT_WRITING = (Content.REACTION, Content.MARKETING_STOPPED, Content.MARKETING_RESUMED, Content.NUMBER_CHANGED)
_CLOCK_TOLERANCE = timedelta(minutes=1)  # A provider dates a reply by its own clock, in whole seconds.


class UnlessReplied(Condition):
    code = "unless_replied"
    label = lazy("Skip it if the customer has answered")
    kind = Flag()
    on_steps_only = True

    def load(self, session: Session, organization_id: int, contacts: Collection[Contact]) -> dict[object, list[Any]]:
        """The replies of these contacts and of their phones, under both."""
        reply = _REPLIES.c
        theirs = among(reply.phone_key, {each.phone_key for each in contacts})
        theirs |= among(reply.contact_id, (each.id for each in contacts))
        written = reply.content.not_in([each.value for each in _NOT_WRITING])
        found = defaultdict(list)
        for row in session.execute(select(_REPLIES).where(reply.organization_id == organization_id, theirs, written)):
            found[row.phone_key].append(row)
            found[row.contact_id].append(row)
        return found

    def holds(self, value: bool, case: Case) -> bool:
        contact, since = case.contact, case.first_message_at
        return since is None or not any(
            since <= reply.created_at <= case.now and reply.written_at >= since - _CLOCK_TOLERANCE
            for reply in (*case.loaded[contact.phone_key], *case.loaded[contact.id])
            if not reply.simulated or reply.sender_id == contact.sender_id
        )

    def clause(self, value: bool) -> str:
        return _("the customer has not answered")

    def reason(self, value: bool) -> str:
        return _("The customer's phone has written since the journey's first message.")
