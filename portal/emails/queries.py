from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, aliased, selectinload

from portal.core.clock import Period
from portal.core.database import during
from portal.emails.models import DeliveryAttempt, EmailMessage
from portal.emails.rules import Purpose, Status

_later = aliased(DeliveryAttempt)
_IS_LATEST = ~exists().where(
    _later.email_message_id == DeliveryAttempt.email_message_id, _later.attempt_number > DeliveryAttempt.attempt_number
)


@dataclass(frozen=True)
class Filters:
    purpose: Purpose | None = None
    status: Status | None = None
    period: Period | None = None
    recipient: str = ""
    user_id: int | None = None
    affiliation_id: int | None = None


def _scope_has(**values: object) -> ColumnElement[bool]:
    return DeliveryAttempt.scope_context.contains(values)


def readable_in(organization_id: int | None) -> Select[EmailMessage]:
    """One row per delivery, joined to its latest attempt: those that an administrator of that scope may read."""
    query = (
        select(EmailMessage).join(EmailMessage.attempts).where(_IS_LATEST).options(selectinload(EmailMessage.attempts))
    )
    about_the_system = _scope_has(affiliation_types=["system_administrator"])
    if organization_id is None:
        about_an_administrator = about_the_system | _scope_has(affiliation_types=["administrator"])
        return query.where(EmailMessage.purpose != Purpose.NOTIFICATION, about_an_administrator)
    one_organization = func.jsonb_array_length(DeliveryAttempt.scope_context["campus_ids"]) == 1
    return query.where(_scope_has(campus_ids=[organization_id]), one_organization, ~about_the_system)


def log(organization_id: int | None, filters: Filters) -> Select[EmailMessage]:
    query = readable_in(organization_id)
    if filters.purpose:
        query = query.where(EmailMessage.purpose == filters.purpose)
    if filters.status:
        query = query.where(DeliveryAttempt.status == filters.status)
    if filters.period:
        query = query.where(during(EmailMessage.created_at, filters.period))
    if filters.recipient:
        query = query.where(DeliveryAttempt.recipient_email.icontains(filters.recipient, autoescape=True))
    if filters.user_id:
        query = query.where(_scope_has(user_id=filters.user_id))
    if filters.affiliation_id:
        query = query.where(_scope_has(affiliation_ids=[filters.affiliation_id]))
    return query


def invitation_status(session: Session, affiliation_id: int, address: str | None) -> Status | None:
    """The status of the latest attempt at telling that address of the affiliation."""
    attempts = select(DeliveryAttempt.status).where(
        _scope_has(affiliation_ids=[affiliation_id]),
        DeliveryAttempt.purpose.in_([Purpose.ACCOUNT_CREATED, Purpose.NEW_AFFILIATION]),
        DeliveryAttempt.recipient_email == address,
    )
    return session.scalar(attempts.order_by(DeliveryAttempt.id.desc()).limit(1))


def failed_deliveries() -> Select[DeliveryAttempt]:
    """The failed deliveries of every organization, for the operator."""
    return (
        select(DeliveryAttempt).where(DeliveryAttempt.status == Status.FAILED, _IS_LATEST).order_by(DeliveryAttempt.id)
    )
