"""Loads, once for a batch of contacts, the records that the engine's decisions depend on."""

import functools
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import Select, inspect, select
from sqlalchemy.orm import Session, undefer

from portal.accounts.models import Organization
from portal.automations import variables
from portal.automations.models import Automation, Step
from portal.automations.queries import automations_of
from portal.conditions.base import Condition
from portal.connections.queries import connection_of
from portal.contacts.ledger import consents_of, phone_hasher
from portal.contacts.models import Contact
from portal.contacts.rules import Consent, Purpose
from portal.core import clock
from portal.core.database import among, built_once, owned
from portal.journeys.daily_limits import count_today
from portal.journeys.doubts import contacts_in_doubt
from portal.journeys.marketing_cap import count_offers
from portal.journeys.recent_sends import RecentSends
from portal.journeys.repeats import Words
from portal.journeys.rules import StopFacts
from portal.journeys.twin_reminders import TwinReminders
from portal.messages.models import Run, Send
from portal.orders.items import Descriptions
from portal.orders.models import Order, Prescription, own_shop, ranks_from
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.queries import window_is_open
from portal.shops.models import Shop, shop_among
from portal.triggers.base import Entrant


class Facts:
    """Each kind of record costs one query, and only if it is asked for. A rehearsal answers from its replay instead.

    Build it under the organization's lock, after the change that it is to judge.
    """

    def __init__(self, session: Session, organization_id: int, contacts: Collection[Contact]) -> None:
        self.session, self.organization_id, self.contacts = session, organization_id, contacts
        self.now = clock.now()
        self.connection = connection_of(session, organization_id)
        self.shops: dict[str, str] = self.connection.companies if self.connection else {}
        self.automations = automations_of(session, organization_id)
        self.active_automations = [each for each in self.automations if each.active]
        self._senders: dict[int, Sender] = {}
        self._loaded: dict[Condition, Any] = {}
        self._descriptions: dict[Order, Descriptions] = {}

    @functools.cached_property
    def organization(self) -> Organization:
        return self.session.get_one(Organization, self.organization_id)

    @property
    def restored_at(self) -> datetime | None:
        return self.organization.restored_at

    def sender(self, sender_id: int | None) -> Sender | None:
        if sender_id and sender_id not in self._senders:
            self._senders[sender_id] = self.session.get_one(Sender, sender_id)
        return self._senders.get(sender_id or 0)

    def shop(self, company_id: str | None) -> Shop | None:
        return shop_among(self._shops, company_id)

    @functools.cached_property
    def _shops(self) -> dict[str, Shop]:
        return {each.company_id: each for each in self._every_shop if not each.removed_at}

    @functools.cached_property
    def _every_shop(self) -> Sequence[Shop]:
        return self.session.scalars(*_shops_of(self.organization_id)).all() if self.connection else ()

    @functools.cached_property
    def _archived(self) -> set[str | None]:
        """Removed ones too. None is among them if a contact with no shop counts as an archived one's."""
        archived: set[str | None] = {each.company_id for each in self._every_shop if each.archived_at}
        return archived | {None} if (only := self.shop(None)) and only.archived_at else archived

    @functools.cached_property
    def consents(self) -> dict[int, Consent]:
        return consents_of(self.session, self.organization_id, self.contacts)

    def consent_of(self, contact: Contact) -> Consent:
        return self.consents[contact.id]

    @functools.cached_property
    def _in_doubt(self) -> set[int]:
        return contacts_in_doubt(self.session, self.organization_id, self.contacts)

    def is_in_doubt(self, contact: Contact) -> bool:
        """Whether a reply that may be a request to stop holds the contact's marketing."""
        return contact.id in self._in_doubt

    def prescriptions_of(self, contact: Contact) -> Sequence[tuple[int, date]]:
        """The contact's prescriptions, each as its `_source` and the day that it `ranks_from`."""
        return self._prescriptions[contact.id]

    def recent_sends_to(self, contact: Contact) -> Sequence[Send]:
        """The journeys' messages that may have gone lately, with those that this batch has started."""
        return self._recent.to(contact)

    def count_sent_today(self, contact: Contact, purpose: Purpose = Purpose.MARKETING) -> int:
        """Toward the daily cap of an automation with that purpose. No campaign uses up service's."""
        sends = self.recent_sends_to(contact)
        if purpose is Purpose.SERVICE:
            sends = [each for each in sends if not (each.run and each.run.automation.trigger.has_audience)]
        return count_today(sends, self.now)

    def possible_twins(self, contact: Contact, step: Step, words: Words) -> Sequence[Send]:
        """Those of the recent sends that may have said these words in this step."""
        return self._recent.saying(contact, step, words)

    def note_start(self, send: Send) -> None:
        """Has the rest of the batch count a send that has just started."""
        self._recent.add(send)
        contact = send.run.contact if send.run else send.contact
        if contact and send.purpose is Purpose.MARKETING and self.organization.marketing_cap:
            self._offers[contact.phone_key] += 1  # Judging it has loaded the counts, without it.

    def count_offers(self, contact: Contact) -> int:
        """The marketing messages that count toward the cap of the contact's phone, with this batch's."""
        return self._offers[contact.phone_key]

    @functools.cached_property
    def _offers(self) -> Counter[str]:
        return count_offers(self.session, self.organization_id, (each.phone_key for each in self.contacts), self.now)

    @functools.cached_property
    def phone_hash(self) -> Callable[[str], bytes]:
        return phone_hasher(self.session, self.organization_id)

    def items_of(self, order: Order) -> Descriptions:
        if order not in self._descriptions:
            if order in self.session and "items" in inspect(order).unloaded:
                theirs = self._orders_query.options(undefer(Order.items))
                self.session.scalars(theirs).all()  # Fills them in for the whole batch.
            self._descriptions[order] = Descriptions(item["description"] for item in order.items or ())
        return self._descriptions[order]

    def newest_prescriptions(self, contact: Contact) -> Sequence[tuple[int, date]]:
        """The two orders with the contact's newest prescriptions: whichever order asks, one of them is another."""
        if contact not in self._newest:
            latest_by_order = dict(sorted(self.prescriptions_of(contact)))
            self._newest[contact] = heapq.nlargest(2, latest_by_order.items(), key=itemgetter(1))
        return self._newest[contact]

    @functools.cached_property
    def twin_reminders(self) -> TwinReminders:
        twins = TwinReminders()
        twins.load(
            self.session, self.contacts, [each for each in self.automations if each.trigger.follows_prescriptions]
        )
        return twins

    def orders_of(self, contact: Contact) -> Sequence[Order]:
        return self._orders[contact.id]

    def loaded_for(self, condition: Condition) -> Any:
        if condition not in self._loaded:
            self._loaded[condition] = condition.load(self.session, self.organization_id, self.contacts)
        return self._loaded[condition]

    def is_current(self, order: Order) -> bool:
        version = self.connection.access_version if self.connection else None
        return order.is_imported or order.access_version == version

    def window_is_open(self, sender: Sender, phone: str) -> bool:
        return window_is_open(self.session, sender, phone, self.now)

    def stop_facts(
        self, automation: Automation, about: Run | Entrant, step: Step | None = None, sender: Sender | None = None
    ) -> StopFacts:
        """What could stop a run, or one of its steps on that sender."""
        contact, order, own = about.contact, about.order, about.prescription
        may_lack_values = bool(own and own.entered_at and own.expires_on)
        has_own_shop = own_shop(order, own) is not None
        return StopFacts(
            self.consent_of(contact),
            about.occurred_at,
            access_changed=order is not None and not self.is_current(order),
            order_cancelled=order is not None and order.cancelled_at is not None,
            stopped_by_delivery=automation.stop_on_delivery and order is not None and order.delivered_at is not None,
            stopped_by_prescription=automation.stop_on_new_prescription and own is not None and self._has_newer(own),
            shop_removed=is_of_removed_shop(automation, about.company_id, self.shops, has_own_shop),
            erased=contact.erased_at is not None,
            purpose=automation.purpose_of(step, sender),
            shop_archived=about.company_id in self._archived,
            prescription_removed=own is None and automation.trigger.follows_prescriptions,
            lacks_values=may_lack_values and self._lacks_values(automation, about, step, sender),
        )

    def _lacks_values(
        self, automation: Automation, about: Run | Entrant, step: Step | None, sender: Sender | None
    ) -> bool:
        """Whether the step, or else each of them, names a variable of RB's that has no value."""
        sender = sender or self.sender(automation.sender_for(about.company_id, about.contact.sender_id))
        steps = [step] if step else automation.steps
        return all(variables.missing_from(about.data, each.as_sent(sender).texts) for each in steps)

    def reason_to_stop(self, run: Run, step: Step | None = None, sender: Sender | None = None) -> Reason | None:
        return self.stop_facts(run.automation, run, step, sender).reason_to_stop

    def _has_newer(self, own: Prescription) -> bool:
        """Whether another order has a newer one. Two in one order are for two pairs of glasses, and replace nothing."""
        others = self.newest_prescriptions(own.contact)
        its_source = _source(own.order.id if own.order else None, own.id)
        return any(source != its_source and day > own.ranks_from for source, day in others)

    @functools.cached_property
    def _newest(self) -> dict[Contact, Sequence[tuple[int, date]]]:
        return {}

    @functools.cached_property
    def _prescriptions(self) -> dict[int, list[tuple[int, date]]]:
        keys = Prescription.contact_id, Prescription.order_id, Prescription.id
        dates = Prescription.issued_on, Prescription.expires_on, Prescription.entered_at
        theirs = among(Prescription.contact_id, (each.id for each in self.contacts))
        found = defaultdict(list)
        rows = self.session.execute(select(*keys, *dates).where(theirs))
        for contact_id, order_id, its_id, issued_on, expires_on, entered_at in rows:
            found[contact_id].append((_source(order_id, its_id), ranks_from(issued_on, expires_on, entered_at)))
        return found

    @property
    def _orders_query(self) -> Select[Order]:
        return owned(Order, self.organization_id).where(among(Order.contact_id, (each.id for each in self.contacts)))

    @functools.cached_property
    def _orders(self) -> dict[int | None, list[Order]]:
        found = defaultdict(list)
        for order in self.session.scalars(self._orders_query):
            found[order.contact_id].append(order)
        return found

    @functools.cached_property
    def _recent(self) -> RecentSends:
        return RecentSends(self.session, self.organization_id, self.contacts, self.now)


@built_once
def _shops_of(organization_id: int) -> Select[Shop]:
    return owned(Shop, organization_id)


def _source(order_id: int | None, prescription_id: int) -> int:
    """The order that a prescription came in. One with none counts as an order of its own."""
    return order_id or -prescription_id


def is_of_removed_shop(automation: Automation, company_id: str | None, shops: Collection[str], has_order: bool) -> bool:
    """Whether a run ends because its shop has left. One with its contact's shop does only if limited to that shop."""
    return company_id not in shops and (has_order or company_id in automation.company_ids)
