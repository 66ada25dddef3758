"""Loads, once for a batch of contacts, every fact that the engine's rules ask about."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.automations.queries import automations_of
from portal.connections.queries import connection_of
from portal.contacts.ledger import consents_of
from portal.contacts.models import Contact
from portal.contacts.rules import Consent
from portal.core import clock
from portal.core.database import among
from portal.journeys.rules import StopFacts
from portal.messages.models import Run
from portal.orders.models import Order, Prescription
from portal.reasons import Reason


class Facts:
    """Build it under the organization's lock, after the change that it is to judge."""

    def __init__(self, session: Session, organization_id: int, contacts: Collection[Contact]) -> None:
        self.session, self.organization_id, self.contacts = session, organization_id, contacts
        self.now = clock.now()
        self.connection = connection_of(session, organization_id)
        self.shops: dict[str, str] = self.connection.companies if self.connection else {}
        self.automations = automations_of(session, organization_id)

    @functools.cached_property
    def consents(self) -> dict[int, Consent]:
        return consents_of(self.session, self.organization_id, self.contacts)

    @functools.cached_property
    def _prescriptions(self) -> dict[int, list[tuple[int, date]]]:
        query = select(Prescription.contact_id, Prescription.order_id, Prescription.issued_on)
        found = defaultdict(list)
        for row in self.session.execute(query.where(among(Prescription.contact_id, (c.id for c in self.contacts)))):
            found[row.contact_id].append((row.order_id, row.issued_on))
        return found

    def reason_to_stop(self, run: Run) -> Reason | None:
        """Also judges a run that is not stored yet."""
        if run.contact.erased_at:
            return Reason.ERASED
        asks_for_others = run.prescription is not None and run.automation.stop_on_new_prescription
        return grounds_of(
            run,
            self.consents[run.contact.id],
            self._prescriptions[run.prescription.contact_id] if run.prescription and asks_for_others else [],
            access_changed=run.order is not None and not self.is_current(run.order),
            shop_removed=is_of_removed_shop(run.automation, run.company_id, self.shops, run.order is not None),
        ).reason_to_stop

    def is_current(self, order: Order) -> bool:
        return self.connection is not None and order.access_version == self.connection.access_version


def is_of_removed_shop(automation: Automation, company_id: str | None, shops: Collection[str], has_order: bool) -> bool:
    """A birthday is the customer's and not a shop's, unless its automation is limited to that shop."""
    return company_id not in shops and (has_order or company_id in automation.company_ids)


def grounds_of(
    run: Run,
    consent: Consent,
    prescriptions: Iterable[tuple[int, date]],
    access_changed: bool = False,
    shop_removed: bool = False,
) -> StopFacts:
    """`prescriptions` are the customer's, each as its order's id and its date."""
    automation, order, own = run.automation, run.order, run.prescription
    if order is None:
        return StopFacts(consent, shop_removed=shop_removed)
    # Two prescriptions in one order are for two pairs of glasses: neither replaces the other.
    newer = (own and order_id != order.id and issued_on > own.issued_on for order_id, issued_on in prescriptions)
    return StopFacts(
        consent,
        run.occurred_at,
        access_changed=access_changed,
        order_cancelled=order.cancelled_at is not None,
        stopped_by_delivery=automation.stop_on_delivery and order.delivered_at is not None,
        stopped_by_prescription=automation.stop_on_new_prescription and any(newer),
        shop_removed=shop_removed,
    )


def reason_to_pass_over(automation: Automation, contact: Contact, company_id: str | None) -> Reason | None:
    """Why an automation is not for this contact at all."""
    if contact.sender_id is None:
        return Reason.NO_SENDER
    if automation.sender_id != contact.sender_id:
        return Reason.OTHER_SENDER
    return None if automation.covers(company_id) else Reason.OTHER_SHOP
