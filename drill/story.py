"""What RB and the customers will say, and which messages each event calls for or stops."""

import itertools
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from random import Random
from typing import Any

from drill import chains
from drill.chains import DELIVERY, LENSES, RELEASE, SALE
from drill.evidence import CANCELLATION, REVOCATION, SAIR, STOPS, VOLTAR, Event, Key, Message
from drill.people import FAR, Customer, born_on, day_of
from drill.protocols import protocol_of

Script = tuple[Event, ...]
"""Each is posted once the one before it is acknowledged."""
AMBUSHES_PER_ROUND = 2
ENDINGS = (None, CANCELLATION, None, VOLTAR, None, REVOCATION, None, None, SAIR, None, None)
"""Dealt to the customers in turn, so that no seed leaves one out."""


@dataclass
class Round:
    scripts: list[Script] = field(default_factory=list)
    """Shuffled, and some more than once."""
    ambushes: dict[Key, Event] = field(default_factory=dict)


@dataclass(frozen=True)
class Order:
    customer: Customer
    number: str
    is_large: bool = True
    has_lenses: bool = False
    birthday: date | None = None
    expiry: date | None = None


class Story:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._customers: Counter[str] = Counter()
        self._endings, self._ambushes = itertools.cycle(ENDINGS), itertools.cycle(STOPS)

    def next_round(
        self, events: int, among: Sequence[str], now: int, *, ambushes: bool, replies: bool, fresh: bool
    ) -> Round:
        """At least that many of RB's events. With `fresh`, releases and deliveries have only just happened."""
        plan, told, turns = Round(), 0, itertools.cycle(among)
        while told < events:
            customer, ending = self.new_customer(next(turns)), next(self._endings)
            is_ambushed = ambushes and len(plan.ambushes) < AMBUSHES_PER_ROUND and ending != VOLTAR
            if is_ambushed:
                ending = next(self._ambushes)
            elif ending in (SAIR, VOLTAR) and not replies:
                ending = None
            if ending == VOLTAR:
                scripts = [self._leaves_and_returns(customer, now)]
            else:
                orders = self._orders(customer, day_of(now))
                its_events = [event for order in orders for event in self._history(order, now, fresh)]
                scripts = [(event,) for event in its_events]
                if ending and is_ambushed:
                    plan.ambushes[its_events[0].calls_for[0].key] = self.stop(ending, orders[0], now, its_events)
                elif ending:
                    scripts.append((self.stop(ending, orders[0], now, its_events),))
            plan.scripts += scripts
            told += sum(event.is_from_rb for script in scripts for event in script)
        plan.scripts += self._random.choices(plan.scripts, k=len(plan.scripts) // 4)
        self._random.shuffle(plan.scripts)
        return plan

    def new_customer(self, chain: str) -> Customer:
        self._customers[chain] += 1
        return Customer(chain, self._customers[chain])

    def order_event(self, kind: str, order: Order, occurred_at: float) -> Event:
        customer, total = order.customer, chains.LARGE_TOTAL + (390 if order.is_large else -390)
        person = {"name": customer.name, "phone": customer.phone, "whatsapp_consent": True}
        recipe = {"id": "1", "issued_at": "2020-01-02", "expires_at": str(order.expiry)}
        fields = {
            "CLIE_ID": str(customer.number),
            "ATEN_ID": order.number,
            "ATEN_NO": order.number,
            "customer": person | {"birth_date": order.birthday and born_on(order.birthday)},
            "order": {
                "total_amount": f"{total}.00",
                "issued_at": "2020-01-02",
                "items": [{"description": chains.LENS if order.has_lenses else "armação"}],
                "recipes": [recipe] if order.expiry else [],
            },
        }
        return self._from_rb(kind, customer, occurred_at, fields, calls_for=_messages(kind, order, occurred_at))

    def stop(self, kind: str, order: Order, now: int, events: Iterable[Event]) -> Event:
        """Dated no earlier than the customer's events, so it covers them in whichever order they arrive."""
        customer, keys = order.customer, [message.key for event in events for message in event.calls_for]
        if kind == SAIR:
            return self.reply(SAIR, customer, now, keys)
        if kind == REVOCATION:
            return self._from_rb(kind, customer, now, {"CLIE_ID": str(customer.number)}, stops=tuple(keys))
        its_own = (key for key in keys if key.subject == order.number or key.automation == chains.PRESCRIPTION)
        ids = {"ATEN_ID": order.number, "ATEN_NO": order.number}
        return self._from_rb(kind, customer, now, ids, stops=tuple(its_own))

    def reply(self, word: str, customer: Customer, at: int, stops: Iterable[Key] = ()) -> Event:
        number, message_id = self._random.choice(list(chains.CHAINS[customer.chain])), self._new_id()
        body = protocol_of(number).customer_wrote(number, message_id, customer.phone, word, at)
        return Event(message_id, word, customer.chain, body, number, stops=tuple(stops), phone=customer.phone)

    def _orders(self, customer: Customer, today: date) -> list[Order]:
        """Only the first may have a prescription."""
        choose, days = self._random.choice, (today, today, today + FAR, None, None, None)
        birthday, expiries = choose(days), (choose(days), None)[: choose((1, 1, 2))]
        return [
            Order(customer, f"{customer.number}-{place}", choose((True, False)), choose((True, False)), birthday, day)
            for place, day in enumerate(expiries)
        ]

    def _history(self, order: Order, now: int, fresh: bool) -> Iterable[Event]:
        for kind in (SALE, RELEASE, DELIVERY)[: self._random.choice((1, 2, 3, 3))]:
            occurred_at = now if fresh and kind != SALE else self._nearly_a_minute_before(now)
            # The contract counts a sale or a delivery once, even when it comes again under a new id.
            for _ in range(2 if kind != RELEASE and self._random.random() < 0.1 else 1):
                yield self.order_event(kind, order, occurred_at)

    def _leaves_and_returns(self, customer: Customer, now: int) -> Script:
        """VOLTAR brings back nothing of the first order, and lets the second be told of."""
        first, second = (Order(customer, f"{customer.number}-{place}", has_lenses=True) for place in range(2))
        sale, release = (self.order_event(kind, first, self._nearly_a_minute_before(now)) for kind in (SALE, RELEASE))
        out, back = self.stop(SAIR, first, now - 2, [sale, release]), self.reply(VOLTAR, customer, now - 1)
        later = self.order_event(DELIVERY, second, now)
        return sale, out, release, back, later

    def _nearly_a_minute_before(self, now: int) -> int:
        """So that a step at one minute comes due amid the faults."""
        return now - self._random.randint(56, 59)

    def _from_rb(self, kind: str, customer: Customer, occurred_at: float, fields: Any, **meaning: Any) -> Event:
        event_id, when = self._new_id(), datetime.fromtimestamp(occurred_at, UTC).isoformat()
        document = {"event_id": event_id, "event_type": kind, "occurred_at": when, **fields}
        body = json.dumps(document | {"ACES_ID": chains.ACES_ID, "EMP_ID": customer.shop}).encode()
        return Event(event_id, kind, customer.chain, body, **meaning)

    def _new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))


def _messages(kind: str, order: Order, at: float) -> tuple[Message, ...]:
    customer, number = order.customer, order.number
    messages = [customer.message(kind, at, number)]
    if kind == SALE:
        messages.append(customer.message(kind, at, number, 1, withheld_for=None if order.is_large else "step_skipped"))
    elif kind == RELEASE:
        messages.append(customer.message(kind, at, number, 1))
    else:
        messages.append(
            customer.message(LENSES, at, number, withheld_for=None if order.has_lenses else "condition_unmet")
        )
        messages += [customer.reminder(order.expiry)] if order.expiry else []
    messages += [customer.greeting(order.birthday)] if order.birthday else []
    return tuple(messages)
