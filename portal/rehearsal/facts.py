"""The engine's facts as they stood at a rehearsal's moment."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.contacts.rules import Consent, consent_from
from portal.journeys.facts import Facts
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.orders.events import OrderEvent
from portal.orders.models import Order, Prescription
from portal.rehearsal.history import History
from portal.senders.models import Sender


class PastFacts(Facts):
    """Answers from the history heard so far, as if only the rehearsed automation were active and nothing failed."""

    restored_at = None

    def __init__(self, automation: Automation, history: History) -> None:
        super().__init__(history.session, automation.organization_id, history.contacts.values())
        self.active_automations, self._history = [automation], history
        self.sends: dict[int, list[Send]] = defaultdict(list)
        """The rehearsal's own, by contact."""
        self._replayed: dict[tuple[str, str], Order] = {}
        self._bought_by: dict[int, set[Order]] = defaultdict(set)
        self._listed: dict[tuple[int, str], Prescription] = {}
        self._listed_for: dict[int, set[Prescription]] = defaultdict(set)

    def record(self, event: OrderEvent) -> tuple[Order, list[Prescription]]:
        """Takes in an event, as `OrderBook.record` does."""
        new_order = Order(id=len(self._replayed) + 1, company_id=event.company_id, rb_id=event.order_id)
        event.update_order(order := self._replayed.setdefault((event.company_id, event.order_id), new_order))
        self._bought_by[event.contact.id].add(order)
        self.note_cancellation(event)
        listed = {}
        for recipe in event.recipes:
            new = Prescription(id=len(self._listed) + 1, order=order)
            listed[recipe.rb_id] = prescription = self._listed.setdefault((order.id, recipe.rb_id), new)
            event.update_prescription(prescription, recipe)
            self._listed_for[prescription.contact.id].add(prescription)
        return order, list(listed.values())

    def note_cancellation(self, event: OrderEvent) -> None:
        """Cancels the event's order if that has been heard by now."""
        key = event.company_id, event.order_id
        if key in self._replayed and (heard_at := self._history.cancellations.get(key)) and heard_at <= self.now:
            self._replayed[key].cancelled_at = heard_at

    def consent_of(self, contact: Contact) -> Consent:
        return consent_from(entry for known_at, entry in self._history.ledgers[contact.id] if known_at <= self.now)

    def prescriptions_of(self, contact: Contact) -> Sequence[tuple[int, date]]:
        return [(each.order.id, each.issued_on) for each in self._listed_for[contact.id] if each.contact is contact]

    def orders_of(self, contact: Contact) -> Sequence[Order]:
        return [each for each in self._bought_by[contact.id] if each.contact_id == contact.id]

    def recent_sends_to(self, contact: Contact) -> Sequence[Send]:
        others = (at for at in self._history.other_sends.get(contact.id, ()) if at <= self.now)
        return [*self.sends[contact.id], *(Send(state=SendState.SENT, started_at=at) for at in others)]

    def is_current(self, order: Order) -> bool:
        return True  # The history holds only the current access.

    def window_is_open(self, sender: Sender, phone: str) -> bool:
        return sender.provider.window is None  # No shop can count on the customer having written.
