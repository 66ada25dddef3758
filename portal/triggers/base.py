"""What a trigger declares, and the entrants that it finds."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import ClassVar

from sqlalchemy import ColumnElement

from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.core.codes import Labelled
from portal.core.i18n import _, lazy
from portal.core.registry import Member
from portal.orders.events import OrderEvent
from portal.orders.models import Order, Prescription, own_shop
from portal.orders.variables import ORDER_LABELS, sample_order
from portal.reasons import CONSENT_REASONS, Reason


class StopRule(Labelled):
    """An option of an automation. Its value is the name of its column, form field and provisioning key."""

    DELIVERY = "stop_on_delivery", lazy("Stop when the order is delivered")
    NEW_PRESCRIPTION = "stop_on_new_prescription", lazy("Stop when a newer prescription arrives")

    @property
    def effect(self) -> str:
        """Its sentence in an automation's summary."""
        return {
            StopRule.DELIVERY: _("It stops when the order is delivered."),
            StopRule.NEW_PRESCRIPTION: _("It stops when a newer prescription arrives."),
        }[self]


@dataclass(slots=True)
class Entrant:
    """Somebody whom a trigger proposes. The engine decides whether they enter."""

    contact: Contact
    identity: str | None
    """What may enter an automation only once. None if there is nothing to enter with, and `lacks` says why."""
    anchor_at: datetime | None = None
    """What the steps' offsets count from. None while `lacks` is set."""
    data: Mapping[str, str] = field(default_factory=dict)
    """The values of the trigger's variables."""
    order: Order | None = None
    prescription: Prescription | None = None
    event_id: int | None = None
    occurred_at: datetime | None = None
    """When its event happened, which no revocation may follow."""
    lacks: Reason | None = None
    event: OrderEvent | None = None
    """The event whose items and total the automation's conditions read, if it lists the whole order."""
    shop_id: str | None = None
    """The shop that writes, if it need not be the contact's own."""

    @property
    def company_id(self) -> str | None:
        return own_shop(self.order, self.prescription) or self.shop_id or self.contact.company_id


class Trigger(Member):
    label: ClassVar[str]
    anchor: ClassVar[str]
    """A sentence on what its waits count from, and on what enters."""
    occasion: ClassVar[str]
    """Starts the sentence that sums up an automation."""
    purpose: ClassVar[Purpose] = Purpose.MARKETING
    """That of an automation which states none."""
    has_order: ClassVar[bool] = False
    activation_note: ClassVar[str] = lazy("Events that were already processed do not enter it.")
    variables: ClassVar[Mapping[str, str]] = {}
    """Those that it supplies beside the person's, each with its label."""
    offset_days: ClassVar[tuple[int, int]] = (0, 1825)
    """The earliest and the latest day of a step."""
    counts_from_a_date: ClassVar[bool] = False
    """Whether its anchor is a midnight known in advance, so that a step has a time of day."""
    stop_rules: ClassVar[tuple[StopRule, ...]] = ()
    event_types: ClassVar[Collection[EventType]] = ()
    """The events in which it looks for entrants."""
    revived_by_entry: ClassVar[Collection[Reason]] = ()
    """A send that ended for one of these comes back when its run enters again. With none, a run enters once."""
    follows_prescriptions: ClassVar[bool] = False
    """Whether each run is about one prescription: it needs the expiry, and stored ones may enter on activation."""
    is_yearly: ClassVar[bool] = False
    has_audience: ClassVar[bool] = False
    """Whether its automations are campaigns, which take a list of people once and have pages of their own."""
    when_archived: ClassVar[Reason] = Reason.AUTOMATION_ARCHIVED

    @property
    def precedes_delivery(self) -> bool:
        return StopRule.DELIVERY in self.stop_rules

    def sample(self, today: date) -> Mapping[str, str]:
        """Invented values of its variables, for previews and test sends."""
        return {}

    def entrants(self, event: OrderEvent, order: Order, prescriptions: Collection[Prescription]) -> Iterable[Entrant]:
        """The entrants of one event of its `event_types`, given the order and the prescriptions that it lists."""
        return ()

    def stored_entrant(self, prescription: Prescription) -> Entrant:
        """The entrant that a delivered or entered prescription makes, if the trigger `follows_prescriptions`."""
        raise NotImplementedError


class OrderTrigger(Trigger):
    """Starts when an order's event happens, once for each order."""

    purpose = Purpose.SERVICE
    has_order = True
    variables = ORDER_LABELS

    def identity(self, event: OrderEvent, order: Order) -> str:
        return f"order:{order.id}"

    def sample(self, today: date) -> Mapping[str, str]:
        return sample_order(next(iter(self.event_types)), today)

    def entrants(self, event: OrderEvent, order: Order, prescriptions: Collection[Prescription]) -> Iterable[Entrant]:
        identity = self.identity(event, order)
        yield Entrant(
            event.contact,
            identity,
            event.occurred_at,
            event.data,
            order,
            None,
            event.id,
            event.consented_at,
            event=event,
        )


class YearlyTrigger(Trigger):
    """Starts on each anniversary of one of a contact's dates. Its steps lapse with their day."""

    is_yearly = True
    counts_from_a_date = True
    offset_days = (-180, 180)  # Half a year each way keeps one year's run apart from the next.
    revived_by_entry = CONSENT_REASONS | {
        Reason.ALREADY_GREETED,  # The other sender's call may yet fail.
        Reason.CONDITION_UNMET,
        Reason.NO_SENDER,
        Reason.OTHER_SENDER,
        Reason.OTHER_SHOP,
        Reason.SHOP_ARCHIVED,
        Reason.SHOP_REMOVED,
    }
    contact_field: ClassVar[str]
    """The contact's column that holds the date."""
    corrected: ClassVar[Reason]
    """Why a run ends when its date changes or goes."""

    @property
    def column(self) -> ColumnElement[date]:
        return Contact.__table__.columns[self.contact_field]

    @property
    def has_date(self) -> ColumnElement[bool]:
        """The contacts for whom `date_of` gives one."""
        return self.column.is_not(None)

    def date_of(self, contact: Contact) -> date | None:
        day: date | None = getattr(contact, self.contact_field)
        return day

    def identity(self, contact: Contact, year: int) -> str:
        return f"{self.code}:{contact.id}:{year}"
