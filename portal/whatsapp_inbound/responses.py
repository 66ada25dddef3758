"""Whether a customer replied or opted out after a message, as conditions on a send joined to its run."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, exists

from portal.contacts.models import ConsentEntry
from portal.contacts.rules import REFUSALS, Source
from portal.messages.models import Run, Send
from portal.providers.events import Content
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.rules import PREFERENCES


def follows(instant: SQLColumnExpression[Any], start: SQLColumnExpression[Any], days: int) -> ColumnElement[bool]:
    return (instant > start) & (instant <= start + timedelta(days=days))


def replied(days: int) -> ColumnElement[bool]:
    is_written = Reply.content.not_in([*PREFERENCES, Content.NUMBER_CHANGED])
    return exists().where(
        Reply.contact_id == Run.contact_id, is_written, follows(Reply.written_at, Send.started_at, days)
    )


def opted_out(days: int) -> ColumnElement[bool]:
    return exists().where(
        ConsentEntry.contact_id == Run.contact_id,
        ConsentEntry.kind.in_(REFUSALS) & (ConsentEntry.source == Source.CUSTOMER),
        ConsentEntry.by_merge.is_(None),
        follows(ConsentEntry.observed_at, Send.started_at, days),
    )
