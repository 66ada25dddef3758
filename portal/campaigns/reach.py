"""Whether a campaign could write to a contact, in SQL, for counting and choosing among many."""

from sqlalchemy import ColumnElement, SQLColumnExpression, Text, case, func, literal, null, select, true
from sqlalchemy.orm import Session, aliased

from portal.contacts.models import Contact
from portal.contacts.rules import Standing
from portal.contacts.standing import REFUSES_OFFERS, standing_for_offers
from portal.core import phones
from portal.reasons import Reason

_OF_STANDING = {
    Standing.OPTED_OUT.value: Reason.OPTED_OUT.value,
    Standing.REVOKED.value: Reason.CONSENT_REVOKED.value,
    REFUSES_OFFERS: Reason.OFFERS_REFUSED.value,
    Standing.UNKNOWN.value: Reason.NO_CONSENT.value,
}
MAY_BE_PHONED = (Reason.NO_CONSENT, Reason.NO_MOBILE)
"""The obstacles of those who refused nothing, and have a real phone."""


def personal_obstacle(session: Session, organization_id: int) -> ColumnElement[str | None]:
    """The code of the `Reason` why no campaign reaches a `Contact`, or NULL. A filler is named before a refusal."""
    is_landline = Contact.phone_key.startswith("+55") & ~Contact.phone_key.like("+55__9________")
    return func.coalesce(
        case((is_filler(), Reason.FILLER_PHONE.value)),
        case(_OF_STANDING, value=standing_for_offers(session, organization_id), else_=null()),
        case((is_landline, Reason.NO_MOBILE.value)),
        type_=Text,
    )


def may_be_phoned(session: Session, organization_id: int) -> ColumnElement[bool]:
    """Holds for a `Contact` whom no campaign reaches, but staff may phone. Read it under `whole_chain`."""
    has_refused_nothing = personal_obstacle(session, organization_id).in_([each.value for each in MAY_BE_PHONED])
    return case((has_refused_nothing, ~phone_has_refusal(session, organization_id, Contact.id)), else_=literal(False))


def phone_has_refusal(
    session: Session, organization_id: int, contact_id: SQLColumnExpression[int]
) -> ColumnElement[bool]:
    """Whether anybody with that contact's phone has refused, since a call to a relative rings for them too.

    Read it under `whole_chain`, or a relative at another shop is missed.
    """
    own = aliased(Contact)
    has_refused = standing_for_offers(session, organization_id).not_in([Standing.GRANTED.value, Standing.UNKNOWN.value])
    # Here `Contact` is the relative, since the standing is asked of the table by its name.
    refuser = select(true()).where(Contact.organization_id == organization_id, Contact.phone_key == own.phone_key)
    found = refuser.where(has_refused).limit(1).correlate(own).scalar_subquery()
    return select(found.is_not(None)).where(own.id == contact_id).correlate_except(own).scalar_subquery()


def is_filler() -> ColumnElement[bool]:
    """`phones.is_filler`. Its back-references are slow in PostgreSQL, so a plainer test goes first."""
    ends_alike = func.right(Contact.phone, 8) == func.repeat(func.right(Contact.phone, 1), 8)
    may_be = ends_alike | Contact.phone.contains("12345678")
    return case((may_be, Contact.phone.regexp_match(f"^(?:{phones.FILLER.pattern})$")), else_=literal(False))
