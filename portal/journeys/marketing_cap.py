"""The organization's cap on the marketing messages that one phone gets in 30 days."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Select, case, false, func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.core import clock, phones
from portal.core.database import among
from portal.messages.models import Send
from portal.messages.states import MAY_HAVE_GONE, SendKind
from portal.reasons import Reason

CAP_PERIOD = timedelta(days=30)
_COUNTS = (
    (Send.kind != SendKind.TEST)
    & (Send.purpose == Purpose.MARKETING)
    & Send.state.in_(MAY_HAVE_GONE)
    & (Send.reason != Reason.RESENT)  # A resend takes the place of the one that it repeats.
)


def offers_to(organization_id: int, phone_keys: Iterable[str]) -> Select[str | None, datetime | None]:
    """The phone and the start of each message to these phones that counts, however old."""
    theirs = among(Send.phone, phones.spellings(phone_keys))
    return select(Send.phone, Send.started_at).where(Send.organization_id == organization_id, theirs, _COUNTS)


def count_offers(session: Session, organization_id: int, phone_keys: Iterable[str], now: datetime) -> Counter[str]:
    """By phone key, so that relatives share a count."""
    lately = offers_to(organization_id, phone_keys).where(Send.started_at > now - CAP_PERIOD)
    return Counter(phones.match_key(phone or "") for phone in session.scalars(lately))


def has_reached_cap(session: Session, organization_id: int) -> ColumnElement[bool]:
    """Holds for a `Contact` whose phone may get no more marketing now. It costs two probes for each."""
    if (cap := session.get_one(Organization, organization_id).marketing_cap) is None:
        return false()
    key = Contact.phone_key.collate("default")  # As the index of sends has it.
    # `phones.spellings`: a Brazilian mobile may have been written to without its ninth digit.
    has_two = key.like("+55__9________") & func.substr(key, 7, 1).in_(list("6789"))
    shorter = case((has_two, func.concat(func.left(key, 5), func.right(key, 8))))
    lately = select(Send.id).where(
        Send.organization_id == organization_id,
        Send.phone.in_([key, shorter]),
        Send.started_at > clock.now() - CAP_PERIOD,
        _COUNTS,
    )
    return lately.correlate(Contact).offset(cap - 1).exists()
