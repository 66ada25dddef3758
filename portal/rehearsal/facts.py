"""The engine's facts as they stood at a rehearsal's moment."""

import functools
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import date, datetime
from operator import attrgetter

from portal.automations.models import Automation, Step
from portal.contacts.models import Contact
from portal.contacts.rules import Consent, Purpose, consent_from
from portal.core import clock
from portal.core.phones import match_key
from portal.journeys.facts import Facts
from portal.journeys.judging import values_for
from portal.journeys.marketing_cap import CAP_PERIOD
from portal.journeys.recent_sends import recent_since
from portal.journeys.repeats import Words, words_of
from portal.journeys.twin_reminders import TwinReminders
from portal.messages.models import Send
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
        self.twin_reminders = TwinReminders()
        self.sends: dict[int, list[Send]] = defaultdict(list)
        """The rehearsal's own, by contact."""
        self._replayed: dict[tuple[str, str], Order] = {}
        self._bought_by: dict[int, set[Order]] = defaultdict(set)
        self._listed: dict[tuple[int, str], Prescription] = {}
        self._listed_in: dict[Order, list[Prescription]] = defaultdict(list)
        self._latest_issue: dict[int, dict[int, date]] = defaultdict(dict)
        """By contact and by order."""
        self._consents: dict[int, tuple[datetime, Consent]] = {}
        self._started: dict[int, deque[Send]] = defaultdict(deque)
        self._saying: dict[tuple[int, Step, Words], deque[Send]] = defaultdict(deque)

    def record(self, event: OrderEvent) -> tuple[Order, list[Prescription]]:
        """Takes in an event, as `OrderBook.record` does."""
        new_order = Order(id=len(self._replayed) + 1, company_id=event.company_id, rb_id=event.order_id)
        event.update_order(order := self._replayed.setdefault((event.company_id, event.order_id), new_order))
        self._descriptions.pop(order, None)
        self._bought_by[event.contact.id].add(order)
        self.note_cancellation(event)
        for contact in {each.contact for each in self._listed_in[order]}:
            del self._latest_issue[contact.id][order.id]
            self._newest.pop(contact, None)
        listed = {}
        for recipe in event.recipes:
            if (prescription := self._listed.get((order.id, recipe.rb_id))) is None:
                prescription = self._listed[order.id, recipe.rb_id] = Prescription(
                    id=len(self._listed) + 1, order=order
                )
                self._listed_in[order].append(prescription)
            event.update_prescription(prescription, recipe)
            listed[recipe.rb_id] = prescription
        for each in sorted(self._listed_in[order], key=attrgetter("ranks_from")):
            self._latest_issue[each.contact.id][order.id] = each.ranks_from
            self._newest.pop(each.contact, None)
        return order, list(listed.values())

    def note_cancellation(self, event: OrderEvent) -> None:
        """Cancels the event's order if that has been heard by now."""
        key = event.company_id, event.order_id
        if key in self._replayed and (heard_at := self._history.cancellations.get(key)) and heard_at <= self.now:
            self._replayed[key].cancelled_at = heard_at

    def consent_of(self, contact: Contact) -> Consent:
        if contact.id not in self._consents or self._consents[contact.id][0] != self.now:
            known = (entry for known_at, entry in self._history.ledgers[contact.id] if known_at <= self.now)
            self._consents[contact.id] = self.now, consent_from(known)
        return self._consents[contact.id][1]

    def is_in_doubt(self, contact: Contact) -> bool:
        return False  # As if staff had read each reply at once.

    def prescriptions_of(self, contact: Contact) -> Sequence[tuple[int, date]]:
        return list(self._latest_issue[contact.id].items())

    def orders_of(self, contact: Contact) -> Sequence[Order]:
        return [each for each in self._bought_by[contact.id] if each.contact_id == contact.id]

    def recent_sends_to(self, contact: Contact) -> Sequence[Send]:
        return self._lately(self._started[contact.id])

    def count_sent_today(self, contact: Contact, purpose: Purpose = Purpose.MARKETING) -> int:
        others, midnight = self._history.other_sends.get(contact.id, ()), clock.at(clock.day_of(self.now))
        of_others = bisect_right(others, self.now) - bisect_left(others, midnight)
        return super().count_sent_today(contact, purpose) + of_others

    def count_offers(self, contact: Contact) -> int:
        times = self._offered_at[match_key(contact.phone)]
        return bisect_right(times, self.now) - bisect_right(times, self.now - CAP_PERIOD)

    @functools.cached_property
    def _offered_at(self) -> dict[str, list[datetime]]:
        return defaultdict(list, self._history.read_other_offers(self.active_automations[0]))

    def possible_twins(self, contact: Contact, step: Step, words: Words) -> Sequence[Send]:
        return self._lately(self._saying[contact.id, step, words])

    def note_start(self, send: Send) -> None:
        run, step, sender = send.run, send.step, self.sender(send.sender_id)
        assert run and step and sender
        self._started[run.contact.id].append(send)
        if send.purpose is Purpose.MARKETING and self.organization.marketing_cap:
            insort(self._offered_at[match_key(run.contact.phone)], self.now)
        if run.automation.skip_repeats:
            words = words_of(step, sender, values_for(self, run))
            self._saying[run.contact.id, step, words].append(send)

    def _lately(self, started: deque[Send]) -> Sequence[Send]:
        while started and started[0].happened_at < recent_since(self.now):
            started.popleft()
        return started

    def is_current(self, order: Order) -> bool:
        return True  # The history holds only the current access.

    def window_is_open(self, sender: Sender, phone: str) -> bool:
        return sender.provider.window is None  # No shop can count on the customer having written.
