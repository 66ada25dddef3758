"""Released names whose arguments or form have changed, each written with what replaced it."""

import dataclasses
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, datetime
from typing import Any

from flask import current_app
from sqlalchemy import Select
from sqlalchemy.orm import Session

from jobs.send_pool import SendPool, send_pool
from portal.automations import gallery, variables
from portal.automations.models import Automation
from portal.calls import queries as calls
from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.contacts.rules import Consent, Standing
from portal.core import clock
from portal.core.clock import Period
from portal.core.registry import Registry
from portal.journeys import ai_text, daily_limits, diagnostics, scheduling, yearly
from portal.journeys.enrolment import runs_of_orders
from portal.journeys.entering import Enroller
from portal.journeys.facts import Facts
from portal.journeys.rules import EntryFacts, SendFacts, SendTiming, StopFacts, Verdict, decide_entry, decide_send
from portal.journeys.unprocessed import PendingEvents
from portal.messages.models import Run, Send
from portal.messages.states import SendKind
from portal.orders import events as orders
from portal.orders.models import Order, Prescription
from portal.providers.base import is_secret
from portal.providers.events import ReplyEvent, StatusEvent
from portal.providers.evolution import EvolutionProvider
from portal.providers.llm import Unusable
from portal.providers.meta import MetaProvider
from portal.providers.meta.transport import Meta
from portal.providers.registry import PROVIDERS
from portal.rb_events import processing
from portal.rb_events.contract import MessageEvent
from portal.rb_events.models import Event
from portal.reasons import Reason
from portal.rehearsal.history import anniversaries_in
from portal.senders.models import Sender
from portal.triggers.birthday import Birthday
from portal.triggers.dates import anniversary_in, next_anniversary
from portal.triggers.prescription import PrescriptionExpiry
from portal.triggers.registry import TRIGGERS
from portal.triggers.release import Release
from portal.triggers.sale import Sale
from portal.whatsapp_inbound import intake, replies, statuses


class _Enum(type):
    """Lets a registry stand where an enum stood."""

    registry: Registry[Any]

    def __init__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> None:
        super().__init__(name, bases, members)
        for each in filter(str.isupper, members):
            members[each].name = each

    def __call__(cls, value: str) -> Any:
        return cls.registry.named(value)

    def __getitem__(cls, name: str) -> Any:
        return vars(cls)[name]

    def __iter__(cls) -> Iterator[Any]:
        return (member for name, member in vars(cls).items() if name.isupper())

    def __len__(cls) -> int:
        return sum(1 for _ in cls)

    def __instancecheck__(cls, instance: object) -> bool:
        return any(instance is each for each in cls.registry)


class Trigger(metaclass=_Enum):
    registry = TRIGGERS
    SALE = TRIGGERS.named("venda_convertida")
    RELEASE = TRIGGERS.named("mercadoria_liberada")
    DELIVERY = TRIGGERS.named("venda_entregue")
    PRESCRIPTION = TRIGGERS.named("receita_vencida")
    BIRTHDAY = TRIGGERS.named("aniversario")


class Provider(metaclass=_Enum):
    registry = PROVIDERS
    SANDBOX = PROVIDERS.named("sandbox")
    META = PROVIDERS.named("meta")
    EVOLUTION = PROVIDERS.named("evolution")


JOURNEYS = {trigger: gallery.first_for(trigger) for trigger in Trigger}
LABELS = variables.supplied_by(Trigger.PRESCRIPTION)
MESSAGE_TYPES = tuple(orders.MILESTONES)
REVIVED = frozenset({*Birthday.revived_by_entry, Birthday.corrected})
REVIVED_BY_A_CORRECTION = PrescriptionExpiry.revived_by_entry
FREE_TEXT_WINDOW = MetaProvider.window
META_PER_SECOND, META_BURST, META_MOST_IN_A_SECOND = dataclasses.astuple(MetaProvider.pace)


# The engine


class OrderEvent(orders.OrderEvent):
    def __init__(self, id: int, rb_event_id: uuid.UUID, trigger: str, *rest: Any, **named: Any) -> None:
        super().__init__(id, rb_event_id, EventType(trigger), *rest, **named)

    @property
    def trigger(self) -> Any:
        return TRIGGERS.named(self.type)

    def run_identity(self, order: Order) -> str:
        return (Release() if self.type is EventType.RELEASE else Sale()).identity(self, order)


def as_order_event(event: Event, content: MessageEvent, contact: Contact) -> OrderEvent:
    return OrderEvent(*vars(processing.as_order_event(event, content, contact)).values())


class Timing(SendTiming):
    def __init__(
        self, due_at: datetime, lateness_minutes: int | None = None, is_birthday: bool = False, *rest: Any, **named: Any
    ) -> None:
        super().__init__(due_at, lateness_minutes, named.pop("lapses_with_its_day", is_birthday), *rest, **named)

    @property
    def is_birthday(self) -> bool:
        return self.lapses_with_its_day


def judge(stop: Reason | None, timing: SendTiming, now: datetime) -> Verdict:
    return decide_send(SendFacts(timing, stop), now)


def reason_to_pass_over(automation: Automation, contact: Contact, company_id: str | None) -> Reason | None:
    stop = StopFacts(Consent(Standing.GRANTED))
    facts = EntryFacts(stop, contact.sender_id, automation.sender_id, automation.covers(company_id))
    verdict = decide_entry(facts, clock.now())
    return None if verdict.enters else verdict.reason


class _StatedFacts(Facts):
    def __init__(self, consent: Consent, prescriptions: Iterable[tuple[int, date]]) -> None:
        self._consent, self._stated, self.shops, self.connection = consent, list(prescriptions), {}, None

    def consent_of(self, contact: Contact) -> Consent:
        return self._consent

    def prescriptions_of(self, contact: Contact) -> list[tuple[int, date]]:
        return self._stated


def grounds_of(
    run: Run,
    consent: Consent,
    prescriptions: Iterable[tuple[int, date]],
    access_changed: bool = False,
    shop_removed: bool = False,
) -> StopFacts:
    facts = _StatedFacts(consent, prescriptions).stop_facts(run.automation, run)
    return dataclasses.replace(facts, access_changed=access_changed and bool(run.order), shop_removed=shop_removed)


class Enrolment(Enroller):
    def __init__(self, situation: Facts, order_ids: Iterable[int]) -> None:
        super().__init__(situation, runs_of_orders(situation, order_ids))
        self.agenda = self.batch

    def enter_order(self, automation: Automation, event: orders.OrderEvent, order: Order) -> Reason:
        [entrant] = TRIGGERS.named(event.type).entrants(event, order, ())
        return self.enter(automation, entrant).reason

    def enter_prescription(
        self, automation: Automation, prescription: Prescription, only_ahead: bool = False
    ) -> Reason:
        return self.enter(automation, Trigger.PRESCRIPTION.stored_entrant(prescription), only_ahead).reason


class Today:
    def __init__(self, situation: Facts) -> None:
        self._facts = situation
        sends = {contact.id: situation.recent_sends_to(contact) for contact in situation.contacts}
        self.counts = +Counter({each: daily_limits.count_today(its, situation.now) for each, its in sends.items()})

    def already_greeted(self, send: Send, run: Run) -> Reason | None:
        is_greeting = run.order_id is None and send.kind is SendKind.JOURNEY
        greeted = daily_limits.was_greeted_today(run, self._facts.recent_sends_to(run.contact), self._facts.now)
        return Reason.ALREADY_GREETED if is_greeting and greeted else None


class UnprocessedEvents(PendingEvents):
    def __init__(self, situation: Facts, runs: Collection[Run]) -> None:
        super().__init__(situation, runs)


def plan(situation: Facts) -> None:
    yearly.plan(situation)


def cancel_groundless(situation: Facts) -> None:
    scheduling.cancel_stopped(situation)


def update(situation: Facts, lacking: Collection[Prescription], heard_of: Collection[Prescription]) -> None:
    diagnostics.follow_events(situation, lacking, heard_of)


def fulfil(session: Session, commission: ai_text.AiTextJob) -> None:
    ai_text.fulfil(session, commission)


def store(session: Session, commission: ai_text.AiTextJob, written: str | Unusable) -> None:
    ai_text.store(session, commission, written)


class Couriers(SendPool):
    carry = SendPool.submit


couriers = Couriers.__new__(Couriers)
couriers.__dict__ = vars(send_pool)  # The worker's own threads and counts.


# Birthdays


def birthday_in(year: int, born: date) -> date:
    return anniversary_in(year, born)


def next_birthday(born: date, today: date) -> date:
    return next_anniversary(born, today)


def birthdays_in(period: Period, born: date) -> list[date]:
    return anniversaries_in(period, born)


def run_identity(contact: Contact, birthday: date) -> str:
    return Birthday().identity(contact, birthday.year)


# Providers


def meta_of(values: Mapping[str, str]) -> Meta:
    return MetaProvider().transport(values)


def knows_secret(sender: Sender, setting: str, given: str) -> bool:
    return is_secret(sender.provider_settings().get(setting, ""), given)


def is_signed_for(sender: Sender, body: bytes, signature: str) -> bool:
    return MetaProvider.webhook.is_authentic(sender.provider_settings(), body, signature)


def receive_from_evolution(session: Session, sender: Sender, body: bytes) -> None:
    intake.receive(session, sender, EvolutionProvider.webhook, body, "")


def receive_from_meta(session: Session, sender: Sender, body: bytes, signature: str) -> None:
    intake.receive(session, sender, MetaProvider.webhook, body, signature)


def hear(session: Session, sender: Sender, news: ReplyEvent) -> None:
    replies.hear(session, sender, news)


def note(session: Session, sender: Sender, news: StatusEvent) -> None:
    statuses.note(session, sender, news)


def evolution(public_id: uuid.UUID) -> object:
    return current_app.view_functions["hooks.evolution"](public_id)


def meta(public_id: uuid.UUID) -> object:
    return current_app.view_functions["hooks.meta"](public_id)


def meta_handshake(public_id: uuid.UUID) -> object:
    return current_app.view_functions["hooks.meta_handshake"](public_id)


def callable_ids(
    session: Session, model: type[calls.Subject], query: Select[calls.Subject], most: int, before: int | None
) -> list[int]:
    return [each.id for each in calls.to_call(session, model, query, most, before)]
