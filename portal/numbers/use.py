"""How much of its daily limit a number has used. Meta does not say, so the portal counts its own sends."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.core import phones
from portal.messages.states import MAY_HAVE_GONE, SendKind
from portal.providers.events import Content
from portal.senders.models import Sender

DAY = timedelta(hours=24)
_OPEN_NO_WINDOW = (Content.MARKETING_STOPPED, Content.MARKETING_RESUMED, Content.NUMBER_CHANGED)

# The window is read from the replies, since a conversation keeps only the latest. It is not an EXISTS, for which
# PostgreSQL might read all the replies ever written.
_WINDOW = """
    (SELECT true FROM replies
     WHERE replies.organization_id = {organization_id} AND replies.phone_key = key
       AND replies.sender_id = {sender_id} AND edit_of IS NULL AND content <> ALL (:open_no_window)
       AND written_at > {at} - interval '24 hours' AND written_at <= {at}
     LIMIT 1)"""
_COUNTS = f"""
    sender_id = ANY (:sender_ids) AND started_at > :since AND state = ANY (:states) AND kind <> :answer
    AND {_WINDOW.format(organization_id="sends.organization_id", sender_id="sends.sender_id", at="started_at")} IS NULL
"""
# `key` is `phones.match_key`. An erased send has lost its phone, and still counts.
_PEOPLE_REACHED = text(f"""
    SELECT count(DISTINCT coalesce(key, 'contact ' || contact_id, 'send ' || sends.id) COLLATE "C")
    FROM sends, LATERAL (
        SELECT CASE WHEN length(phone) = 13 AND left(phone, 3) = '+55' AND strpos('6789', substr(phone, 6, 1)) > 0
                    THEN left(phone, 5) || '9' || substr(phone, 6) ELSE phone END) AS recipient (key)
    WHERE {_COUNTS}
""")
# OFFSET keeps the planner to the index of phones: the day's sends may be a hundred thousand.
_NEED_NO_ROOM = text(f"""
    SELECT key FROM unnest(CAST(:keys AS text[]), CAST(:spellings AS text[])) AS recipient (key, spelling)
    WHERE {_WINDOW.format(organization_id=":organization_id", sender_id=":sender_id", at=":now")}
       OR (SELECT true
           FROM (SELECT * FROM sends WHERE organization_id = :organization_id AND phone = spelling OFFSET 0) AS sends
           WHERE {_COUNTS} LIMIT 1)
""")


def people_reached(session: Session, numbers: Sequence[Sender], now: datetime) -> int:
    """The distinct phones that these numbers wrote to in the last 24 hours, outside a window that the phone opened.

    A message whose outcome is not known counts, and one that failed does not. Only that day's sends are read.
    """
    return int(session.scalar(_PEOPLE_REACHED, _values(numbers, now)))


def need_no_room(
    session: Session, sender: Sender, numbers: Sequence[Sender], phone_keys: Collection[str], now: datetime
) -> set[str]:
    """Those of the phones that a message from the sender would not add: counted already, or inside their window."""
    spellings = list(phones.spellings(phone_keys))
    asked = {"spellings": spellings, "keys": [phones.match_key(each) for each in spellings]}
    own = {"organization_id": sender.organization_id, "sender_id": sender.id, "now": now}
    return set(session.scalars(_NEED_NO_ROOM, _values(numbers, now) | asked | own))


def _values(numbers: Sequence[Sender], now: datetime) -> dict[str, Any]:
    return {
        "sender_ids": [each.id for each in numbers],
        "since": now - DAY,
        "states": [each.value for each in MAY_HAVE_GONE],
        "answer": SendKind.REPLY.value,
        "open_no_window": [each.value for each in _OPEN_NO_WINDOW],
    }
