"""The demo's campaigns: one to customers who were gone, with what they did about it, and a draft."""

import random
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from portal.campaigns import ready, service
from portal.campaigns.models import Campaign
from portal.campaigns.rules import Plan, Stage
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.actor import Actor
from portal.journeys.audience import Audience
from portal.local.demo.story import Customer, Story
from portal.messages.models import Run, Send
from portal.messages.states import SendState
from portal.providers.whatsapp import Fault, Outcome, Result

BEGAN_DAYS_AGO = 58
PER_DAY = 200
"""With the hold-out, it leaves room for service within the 250 people a day that a sandbox shows as its limit."""
HOLDOUT_PERCENT = 30
BUY_IF_MESSAGED, BUY_IF_HELD_OUT = 0.08, 0.01
BUY_WITHIN = timedelta(days=28)
"""Of its start, so within the 30 days that results follow."""
REPLIES_EVERY, OPTS_OUT_EVERY, NOT_ON_WHATSAPP_EVERY = 17, 60, 45
CHATS = (
    ("Oi! Estou mesmo precisando trocar. Abrem no sábado?", "Abrimos, sim! Esperamos você."),
    ("A haste está meio torta. Vocês arrumam?", "Arrumamos na hora, sem custo. É só passar aqui."),
    ("Preciso levar receita nova?", "Para trocar as lentes, sim. Para o ajuste, não precisa."),
    ("Obrigada por lembrar! Passo aí na semana que vem.", "Combinado! Até lá."),
    ("Vocês parcelam?", "Parcelamos em até dez vezes no cartão."),
)
REQUESTS_TO_STOP = ("Não quero mais receber", "PARAR", "Me tira da lista, por favor")


class WinBack:
    """Who replies and who buys is chosen after the draw, which depends on a key that differs in every demo."""

    def __init__(self, session: Session, actor: Actor, story: Story, customers: Collection[Customer]) -> None:
        self._session, self._actor, self._story = session, actor, story
        self._customers = {(each.name, each.phone): each for each in customers}
        self._starts_at = min(each for each in story.working_mornings if (story.now - each).days < BEGAN_DAYS_AGO)
        self._under_way: Campaign | None = None
        self._readers: list[Customer] = []
        for customer in list(customers)[::NOT_ON_WHATSAPP_EVERY]:
            story.mishaps[customer.phone] = Outcome(Result.NOT_SENT, fault=Fault.NOT_ON_WHATSAPP)

    def act(self) -> None:
        """Does the administrator's part, if this moment of the story has one."""
        now, today = clock.now(), clock.day_of(clock.now())
        if now == self._starts_at:
            gone = Audience(last_purchase_before=today - timedelta(days=365))
            self._under_way = campaign = self._draft("gone", gone)
            service.set_pace(self._session, self._actor, campaign, Plan(gone, per_day=PER_DAY), HOLDOUT_PERCENT)
            service.start(self._session, self._actor, campaign)
        elif now == self._story.now:
            self._draft("expiring", Audience(expiry_from=today, expiry_to=today + timedelta(days=60)))

    def react(self) -> None:
        """Adds to the story the replies to the messages that have just gone, and after the last, the purchases."""
        if (campaign := self._under_way) is None:
            return
        has_read = (Send.started_at == clock.now()) & (Send.state == SendState.READ)
        for customer in self._people(campaign, has_read):
            self._readers.append(customer)
            if words := _words_of_reader(len(self._readers)):
                self._story.says(customer, clock.now(), *words)
        if campaign.stage is Stage.FINISHED:
            self._under_way = None
            self._bring_back(campaign)

    def _draft(self, kind: str, audience: Audience) -> Campaign:
        return ready.create(self._session, self._actor, str(ready.READY[kind].name), audience, ready.READY[kind])

    def _people(self, campaign: Campaign, which: ColumnElement[bool]) -> list[Customer]:
        people = select(Contact.name, Contact.phone).select_from(Send).join(Send.run).join(Run.contact)
        people = people.where(Run.automation_id == campaign.automation_id, which).order_by(Send.id)
        return [self._customers[name, phone] for name, phone in self._session.execute(people)]

    def _bring_back(self, campaign: Campaign) -> None:
        story, chance = self._story, random.Random(2025)
        messaged, held_out = (self._people(campaign, Run.is_held_out.is_(each)) for each in (False, True))
        stayed = [each for place, each in enumerate(self._readers, 1) if place % OPTS_OUT_EVERY]
        reachable = [each for each in held_out if each.phone not in story.mishaps]
        buyers = chance.sample(stayed, round(len(messaged) * BUY_IF_MESSAGED))
        buyers += chance.sample(reachable, round(len(held_out) * BUY_IF_HELD_OUT))
        mornings = [each for each in story.working_mornings if clock.now() < each <= self._starts_at + BUY_WITHIN]
        for customer in buyers:
            story.buys(customer, chance.choice(mornings))


def _words_of_reader(place: int) -> tuple[str, str | None] | None:
    """What that reader writes, and the staff's answer. They are counted and not drawn, so no alarm can be raised."""
    if place % OPTS_OUT_EVERY == 0:
        return REQUESTS_TO_STOP[place // OPTS_OUT_EVERY % len(REQUESTS_TO_STOP)], None
    return CHATS[place // REPLIES_EVERY % len(CHATS)] if place % REPLIES_EVERY == 0 else None
