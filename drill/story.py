"""What RB will say, and which messages each event calls for."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from typing import Any

STEP_MINUTES = {"venda_convertida": (0, 1), "mercadoria_liberada": (0,), "venda_entregue": (0,)}
"""The drill's automations: each trigger, and the offsets of its steps."""
CANCELLATION, REVOCATION = "pedido_cancelado", "consentimento_revogado"
SCOPE = {"ACES_ID": "70", "EMP_ID": "1"}
AMBUSHES_PER_ROUND = 2


def wording(trigger: str, minutes: int, order: str) -> str:
    """Each message names itself, so the provider's record can be read without the database."""
    return f"{trigger}+{minutes} {order}"


@dataclass(frozen=True)
class Message:
    text: str
    phone: str
    due_at: float


@dataclass(frozen=True)
class Event:
    id: str
    body: bytes
    calls_for: tuple[Message, ...] = ()
    stops: tuple[str, ...] = ()
    """The texts that must not begin once this is acknowledged."""


@dataclass
class Round:
    deliveries: list[Event] = field(default_factory=list)
    """Shuffled, and some more than once."""
    ambushes: dict[str, Event] = field(default_factory=dict)
    """By a message's text, the stop to post while the provider holds its call."""


class Story:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._customers = 0

    def next_round(self, customers: int, now: float) -> Round:
        plan = Round()
        for place in range(customers):
            self._customers += 1
            customer = str(self._customers)
            orders = [f"{customer}-{number}" for number in range(self._random.choice((1, 1, 2)))]
            events = {order: list(self._order_events(customer, order, now)) for order in orders}
            everything = [event for of_order in events.values() for event in of_order]
            plan.deliveries += everything
            # Dated after all of the customer's events, so it covers them in whichever order they arrive.
            revocation = self._stop(REVOCATION, now, everything, CLIE_ID=customer)
            cancellation = self._stop(CANCELLATION, now, events[orders[0]], ATEN_ID=orders[0], ATEN_NO=orders[0])
            stop = (revocation, cancellation)[place % 2]
            if place < AMBUSHES_PER_ROUND:
                plan.ambushes[stop.stops[0]] = stop
            elif self._random.random() < 0.35:
                plan.deliveries.append(stop)
        plan.deliveries += self._random.choices(plan.deliveries, k=len(plan.deliveries) // 4)
        self._random.shuffle(plan.deliveries)
        return plan

    def _order_events(self, customer: str, order: str, now: float) -> Iterator[Event]:
        phone = f"+55009{customer:0>8}"  # Brazil has no area code 00.
        triggers = list(STEP_MINUTES)[: self._random.randint(1, len(STEP_MINUTES))]
        for trigger in triggers:
            occurred_at = now - self._random.randint(52, 59)  # A step at one minute comes due amid the faults.
            messages = tuple(
                Message(wording(trigger, minutes, order), phone, occurred_at + 60 * minutes)
                for minutes in STEP_MINUTES[trigger]
            )
            fields = {
                "CLIE_ID": customer,
                "ATEN_ID": order,
                "ATEN_NO": order,
                "customer": {"name": f"Cliente {customer}", "phone": phone, "whatsapp_consent": True},
                "order": {"total_amount": "890.00", "issued_at": "2020-01-02", "items": [], "recipes": []},
            }
            # The contract counts a sale or a delivery once, even when it comes again under a new id.
            is_retold = trigger != "mercadoria_liberada" and self._random.random() < 0.1
            for _ in range(2 if is_retold else 1):
                yield Event(*self._envelope(trigger, occurred_at, fields), calls_for=messages)

    def _stop(self, kind: str, now: float, covered: list[Event], **ids: str) -> Event:
        texts = tuple(message.text for event in covered for message in event.calls_for)
        return Event(*self._envelope(kind, now, ids), stops=texts)

    def _envelope(self, kind: str, occurred_at: float, fields: dict[str, Any]) -> tuple[str, bytes]:
        event_id = str(uuid.UUID(int=self._random.getrandbits(128), version=4))
        when = datetime.fromtimestamp(occurred_at, UTC).isoformat()
        document = {"event_id": event_id, "event_type": kind, "occurred_at": when, **SCOPE, **fields}
        return event_id, json.dumps(document).encode()
