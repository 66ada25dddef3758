"""The failed messages that nobody has dealt with, by cause."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Text, cast, exists, func, select
from sqlalchemy.orm import Session, aliased

from portal.automations.models import Automation, Step
from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.core import clock
from portal.core.database import Instant
from portal.messages.models import Send
from portal.messages.states import MAY_HAVE_GONE, SendKind, SendState
from portal.providers.whatsapp import Fault
from portal.reasons import FAULT_SENTENCES, Reason
from portal.triggers.registry import TRIGGERS

CAUSE = func.coalesce(cast(Send.fault, Text), cast(Send.reason, Text))
OF_THE_CUSTOMER = (
    Fault.NOT_ON_WHATSAPP,
    Fault.WITHHELD,
    Fault.OPTED_OUT,
    Fault.COUNTRY_REFUSED,
    Reason.SETTLED_AS_NOT_SENT,
)
"""Causes that every shop meets now and then, and that say nothing of the next message."""


@dataclass(frozen=True)
class Failures:
    cause: str
    count: int
    resendable: int
    first_at: datetime
    last_at: datetime

    @property
    def sentence(self) -> str:
        return (
            next((text for fault, text in FAULT_SENTENCES.items() if fault == self.cause), None)
            or Reason(self.cause).sentence
        )


def failed_since(since: Instant) -> ColumnElement[bool]:
    is_open = Send.run_id.is_not(None) & (Send.reason != Reason.RESENT)
    return (Send.state == SendState.FAILED) & (Send.happened_at >= since) & is_open


def has_cause(cause: str) -> ColumnElement[bool]:
    return CAUSE.in_([cause])


def is_resendable(now: datetime) -> ColumnElement[bool]:
    """Leaves out the erased, duplicates, greetings of a past day or shop, and resends whose first may have gone."""
    is_yearly = Automation.trigger.in_([each for each in TRIGGERS if each.is_yearly])
    greets = select(Step.id).join(Automation).where(Step.id == Send.step_id, is_yearly).exists()
    first = aliased(Send)
    is_copy = exists().where(first.run_id == Send.run_id, first.step_id == Send.step_id, first.state.in_(MAY_HAVE_GONE))
    same_shop = Send.contact.has(Contact.company_id.is_not_distinct_from(Send.company_id))
    is_current = (Send.due_at >= clock.at(clock.day_of(now))) & same_shop
    return Send.contact.has(PRESENT) & ~is_copy & (Send.kind != SendKind.DUPLICATE) & (~greets | is_current)


def by_cause(session: Session, organization_id: int, since: datetime, now: datetime) -> list[Failures]:
    """The commonest first."""
    times = func.min(Send.happened_at), func.max(Send.happened_at)
    counted = select(CAUSE, func.count(), func.count().filter(is_resendable(now)), *times)
    counted = counted.where(Send.organization_id == organization_id, failed_since(since))
    return [Failures(*row) for row in session.execute(counted.group_by(CAUSE).order_by(func.count().desc(), CAUSE))]
