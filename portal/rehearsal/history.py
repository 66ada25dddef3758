"""Reads what a rehearsal replays: each piece of news about the period's customers, with when it became known.

Contacts and orders are copies that no session holds, so replaying can change nothing.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime

from sqlalchemy import ColumnElement, Select, extract, func, select
from sqlalchemy.orm import Session, undefer
from sqlalchemy.orm.attributes import set_committed_value

from portal.automations.models import Automation, Step
from portal.automations.queries import is_campaign
from portal.conditions.rules import given
from portal.connections.queries import connection_of
from portal.connections.rules import EventType
from portal.contacts.directory import AmbiguousContactError, Directory
from portal.contacts.ledger import entries_about
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import Kind, Purpose, Source
from portal.core import phones
from portal.core.clock import Period
from portal.core.database import OwnedT, among, count_rows, during, owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.marketing_cap import offers_to
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE
from portal.orders.events import MILESTONES, OrderEvent
from portal.orders.models import Order
from portal.rb_events.contract import MessageEvent
from portal.rb_events.models import Event
from portal.rb_events.processing import as_order_event
from portal.rb_events.rules import EventState
from portal.shops.queries import shops_of
from portal.triggers.base import Trigger, YearlyTrigger
from portal.triggers.dates import anniversary_in

MAX_RECORDS = 5_000
"""Of events, and of contacts. A rehearsal runs while its page is requested."""


def anniversaries_in(period: Period, day: date) -> list[date]:
    days = (anniversary_in(year, day) for year in range(period.first.year, period.last.year + 1))
    return [each for each in days if period.first <= each <= period.last]


class History:
    def __init__(self, session: Session, automation: Automation, period: Period) -> None:
        self.session, self._organization_id = session, automation.organization_id
        connection = connection_of(session, self._organization_id)
        self._version = connection.access_version if connection else 0
        self.shops = shops_of(session, self._organization_id)
        self.contacts: dict[int, Contact] = {}
        """A customer who is no contact yet has a negative id."""
        self.events: list[OrderEvent] = []
        self.skipped = 0
        self.emptied = 0
        """The period's events that retention has emptied. They count neither as skipped nor against the limit."""
        self._newcomers: dict[str, Contact] = {}
        self._unrecorded_grants: dict[int, list[ConsentEntry]] = defaultdict(list)
        if isinstance(automation.trigger, YearlyTrigger):
            self._read_contacts(automation.trigger, period)
            parts: list[Automation | Step] = [automation, *automation.steps]
            asked = (given(part.conditions) for part in parts)
            if any(condition.reads_orders for its_own in asked for condition, _value in its_own):
                self._read_events(among(Event.contact_id, self.contacts))
        else:
            self._read_customers(automation.trigger, period)
        self.ledgers = self._read_ledgers()
        self.cancellations = self._read_cancellations()
        self.other_sends = self._read_other_sends(automation)

    def _bounded(self, query: Select[OwnedT]) -> Sequence[OwnedT]:
        found = self.session.scalars(query.limit(MAX_RECORDS + 1)).all()
        if len(found) > MAX_RECORDS:
            raise RefusedError(_("This period is too large to rehearse. Choose a shorter one."))
        return found

    def _copy(self, contact: Contact) -> Contact:
        if contact.id not in self.contacts:
            fields = Contact.__table__.columns.keys()
            self.contacts[contact.id] = copy = Contact()
            for field in fields:
                set_committed_value(copy, field, getattr(contact, field))
        return self.contacts[contact.id]

    def _read_contacts(self, trigger: YearlyTrigger, period: Period) -> None:
        leap_year = Period(date(2000, 1, 1), date(2000, 12, 31))
        days = [day.month * 100 + day.day for day in leap_year.days if anniversaries_in(period, day)]
        its_day = extract("month", trigger.column) * 100 + extract("day", trigger.column)
        query = owned(Contact, self._organization_id).where(trigger.has_date, its_day.in_(days))
        for contact in self._bounded(query.order_by(Contact.id)):
            self._copy(contact)

    def _stored(self, *conditions: ColumnElement[bool]) -> Select[Event]:
        return owned(Event, self._organization_id).where(Event.access_version == self._version, *conditions)

    def _read_customers(self, trigger: Trigger, period: Period) -> None:
        """Reads the period's customers with their whole past and future, which may stop or correct a journey."""
        of_period = self._stored(Event.type.in_(trigger.event_types), during(Event.received_at, period))
        self.emptied = count_rows(self.session, of_period.where(Event.emptied_at.is_not(None)))
        seeds = self._bounded(of_period.where(Event.emptied_at.is_(None)))
        related = (
            among(Event.contact_id, {event.contact_id for event in seeds})
            | among(Event.customer_id, {event.customer_id for event in seeds})
            | among(Event.order_number, {event.order_number for event in seeds})
            | among(Event.id, (event.id for event in seeds))
        )
        self._read_events(related)
        self.skipped = len({event.id for event in seeds} - {event.id for event in self.events})

    def _read_events(self, related: ColumnElement[bool]) -> None:
        query = self._stored(Event.type.in_(MILESTONES), Event.state != EventState.CLOSED, related).where(
            Event.has_body
        )
        stored = self._bounded(query.options(undefer(Event.body)).order_by(Event.id))
        contents = {each: read for each in stored if isinstance(read := each.read(), MessageEvent)}
        for contact in contacts_by_id(self.session, self._organization_id, {e.contact_id or 0 for e in contents}):
            self._copy(contact)
        waiting = [(read.customer_id, read.profile) for event, read in contents.items() if event.contact_id is None]
        directory = Directory(self.session, self._organization_id, self._version, waiting)
        for event, content in contents.items():
            try:
                customer = self.contacts[event.contact_id] if event.contact_id else self._identify(directory, content)
            except AmbiguousContactError:
                continue
            self.events.append(order_event := as_order_event(event, content, customer))
            if event.contact_id is None:
                times = {"observed_at": order_event.consented_at, "created_at": event.received_at}
                self._unrecorded_grants[customer.id].append(ConsentEntry(kind=Kind.GRANT, source=Source.RB, **times))

    def _identify(self, directory: Directory, content: MessageEvent) -> Contact:
        """The contact of an event that has none yet, as processing would find or create it."""
        if content.customer_id not in self._newcomers:
            known = directory.find(content.customer_id, content.profile)
            if known in (candidates := directory.candidates(content.profile)) and known:
                candidates.remove(known)  # As linking would: a relative with this phone is another contact.
            new = Contact(id=-1 - len(self._newcomers), **vars(content.profile))
            self._newcomers[content.customer_id] = self._copy(known or new)
        return self._newcomers[content.customer_id]

    def _read_ledgers(self) -> dict[int, list[tuple[datetime, ConsentEntry]]]:
        ledgers = entries_about(self.session, self._organization_id, self.contacts.values())
        # What linking would do: a customer's revocation follows them, and leaves the phone that they share.
        for contact in self._newcomers.values():
            ledgers[contact.id] -= {each for each in ledgers[contact.id] if each.access_version == self._version}
        revocations = owned(ConsentEntry, self._organization_id).where(ConsentEntry.access_version == self._version)
        for entry in self.session.scalars(revocations.where(among(ConsentEntry.customer_id, self._newcomers))):
            ledgers[self._newcomers[entry.customer_id or ""].id].add(entry)

        # An event's grant is written when it is processed, but the replay takes each event at its receipt.
        received = {event.rb_event_id: event.received_at for event in self.events}
        return {
            contact_id: [
                (received.get(entry.rb_event_id, entry.created_at) if entry.rb_event_id else entry.created_at, entry)
                for entry in itertools.chain(entries, self._unrecorded_grants[contact_id])
            ]
            for contact_id, entries in ledgers.items()
        }

    def _read_cancellations(self) -> dict[tuple[str | None, str | None], datetime]:
        """When each order's cancellation arrived. One that met a pause may have left no event, only its date."""
        first_heard = self._stored(
            Event.type == EventType.CANCELLATION,
            Event.company_id == Order.company_id,
            Event.order_number == Order.number,
        ).with_only_columns(func.min(Event.received_at))
        query = select(Order.company_id, Order.rb_id, func.coalesce(first_heard.scalar_subquery(), Order.cancelled_at))
        query = query.where(
            Order.organization_id == self._organization_id,
            Order.access_version == self._version,
            Order.cancelled_at.is_not(None),
            among(Order.rb_id, {event.order_id for event in self.events}),
        )
        return {(company_id, rb_id): heard for company_id, rb_id, heard in self.session.execute(query) if heard}

    def read_other_offers(self, automation: Automation) -> dict[str, list[datetime]]:
        """When other automations really sent marketing to each phone, in order, which uses up the marketing cap."""
        query = offers_to(self._organization_id, (phones.match_key(each.phone) for each in self.contacts.values()))
        query = query.join(Send.run).where(Run.automation_id != automation.id)
        found = defaultdict(list)
        for phone, started_at in self.session.execute(query.order_by(Send.started_at)):
            if phone and started_at:
                found[phones.match_key(phone)].append(started_at)
        return found

    def _read_other_sends(self, automation: Automation) -> dict[int, list[datetime]]:
        """When other automations really sent to each contact, in order, which uses up the daily cap."""
        query = select(Run.contact_id, Send.started_at).join(Send.run).where(among(Send.contact_id, self.contacts))
        query = query.where(Run.automation_id != automation.id, Send.state.in_(MAY_HAVE_GONE))
        if automation.purpose is Purpose.SERVICE:
            query = query.where(~Run.automation.has(is_campaign()))
        found = defaultdict(list)
        for contact_id, started_at in self.session.execute(query.order_by(Send.started_at)):
            if started_at:
                found[contact_id].append(started_at)
        return found
