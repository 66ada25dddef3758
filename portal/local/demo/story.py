"""Ten invented weeks of three optical shops: what RB, the staff and the customers did. The engine does the rest."""

import dataclasses
import itertools
import random
import uuid
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from portal.automations.ready import SHOP_HOURS
from portal.calls.rules import Outcome as CallOutcome
from portal.connections.rules import EventType
from portal.core import clock
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.rb_events.samples import NO_AREA

ACCESS_ID = "70"
STAFFED_SHOP = "2"
"""The one that the demo's staff login is limited to."""
SHOPS = {"1": "Ótica Aurora Centro", "2": "Ótica Aurora Batel", "3": "Ótica Aurora Portão"}
DAYS = 70
MORNING = time(10)
"""Nearly everything happens at this hour. Each further moment costs the engine a round, and the visitor a wait."""

GIVEN_NAMES = "Beatriz Caio Débora Eduardo Fernanda Gustavo Helena Igor Júlia Leandro Mônica Otávio Priscila Renato"
SURNAMES = "Almeida Barros Cardoso Duarte Freitas Gomes Kowalski Moreira Nogueira Pacheco Ribeiro Tanaka Vieira"
FRAMES = {"Armação de acetato": 389, "Armação de metal": 459, "Armação de titânio": 790}
LENSES = {"Lentes antirreflexo": 420, "Lentes fotossensíveis": 860, "Lentes multifocais": 1490}
CHATS = (
    ("Adorei! Já me acostumei no segundo dia.", "Que bom saber! Qualquer coisa, estamos por aqui."),
    ("Está escorregando um pouco no nariz.", "Passe aqui quando puder: o ajuste leva cinco minutos."),
    ("Tudo ótimo, enxergando até demais 😄", "Ficamos felizes! Aproveite os óculos novos."),
    ("Ainda estranho um pouco na escada.", "Vamos conferir a altura das lentes? Pode vir sem marcar horário."),
)
OPINIONS = (
    ("10, atendimento excelente da equipe", "Que alegria ler isso! Vamos contar para a equipe."),
    ("8", None),
    ("Nota 5. Os óculos demoraram mais do que o prometido.", "Sentimos muito pela demora. Vamos ligar para você."),
    ("dez!", None),
)
CALLS = {
    "1": ((8, CallOutcome.NO_ANSWER, ""), (7, CallOutcome.WILL_COME, "Está viajando. Passa aqui quando voltar.")),
    "2": ((1, CallOutcome.NO_ANSWER, "Caixa postal. Tentar à tarde."),),
}
"""Those made about each shop's uncollected order, so many working days ago. All leave it on today's list."""


@dataclass(frozen=True)
class Customer:
    number: int
    name: str
    phone: str
    born: date
    shop: str


@dataclass(frozen=True)
class RbEvent:
    body: dict[str, Any]


@dataclass(frozen=True)
class Said:
    phone: str
    text: str
    answer: str | None = None
    shop: str = "1"
    with_photo: bool = False


@dataclass(frozen=True)
class Called:
    order_number: str
    outcome: CallOutcome
    note: str


@dataclass(frozen=True)
class Noted:
    """A note on the customer who made that order."""

    order_number: str
    text: str


@dataclass(frozen=True)
class Spreadsheet:
    name: str
    text: str
    shop: str = "1"


class Story:
    """Its days count back from `now` in working days, so it has the same cases whenever it is told."""

    def __init__(self, now: datetime) -> None:
        self.now, self.today = now, clock.day_of(now)
        self.chance = random.Random(2026)
        days = (self.today - timedelta(days=back) for back in range(DAYS))
        mornings = [morning for day in days if (morning := clock.at(day, MORNING)) <= now]
        self.begins_at = mornings[-1]
        self.agenda: dict[datetime, list[RbEvent | Said | Called | Noted | Spreadsheet]] = defaultdict(list)
        self.agenda.update({moment: [] for moment in (*mornings, now)})
        self.mishaps: dict[str, Outcome] = {}
        """What the provider answers for a phone, where that is not acceptance."""

        over = (morning for morning in mornings if morning + timedelta(hours=1) <= now)
        self._ago = [morning for morning in over if SHOP_HOURS.opens_on(clock.day_of(morning))]
        names = [" ".join(pair) for pair in itertools.product(GIVEN_NAMES.split(), SURNAMES.split())]
        self._names = enumerate(self.chance.sample(names, len(names)), 2001)
        self._order_numbers = itertools.count(20001)  # Clear of those in examples and simulated sales.
        self._ordinary_trade()
        self._returning_customers()
        self._changes_of_mind()
        self._old_customer_list()
        self._things_to_attend_to()
        self._latest_sales()

    @property
    def working_mornings(self) -> list[datetime]:
        """The latest first."""
        return self._ago

    def buys(self, customer: Customer, morning: datetime) -> None:
        """Adds a sale on one of the working mornings, which is ready and collected in the usual time."""
        sold = self._ago.index(morning)
        self._order(customer, sold, sold - 4, sold - 5)

    def says(
        self, customer: Customer, asked_at: datetime, text: str, answer: str | None = None, with_photo: bool = False
    ) -> None:
        morning = clock.at(clock.day_of(SHOP_HOURS.next_opening(asked_at)), MORNING)
        if (moment := morning + timedelta(minutes=40)) <= self.now:
            self.agenda[moment].append(Said(customer.phone, text, answer, customer.shop, with_photo))

    def _ordinary_trade(self) -> None:
        chats, opinions = itertools.cycle(CHATS), itertools.cycle(OPINIONS)
        for count, sold in enumerate(sorted(self.chance.choices(range(len(self._ago)), k=22), reverse=True)):
            customer, released = self._customer(), sold - self.chance.randint(3, 6)
            collected = released - self.chance.choice((1, 1, 2, 3, 6))
            self._order(customer, sold, released, collected, months_valid=self.chance.choice((2, 3, 11, 12, 12)))
            if count % 4 == 0 and collected >= 0:
                self.says(customer, self._ago[collected] + timedelta(days=7), *next(chats))
            elif count % 4 == 1 and collected >= 0:
                score = self.chance.choice(("10", "9", "Nota 10!"))
                self.says(customer, self._ago[collected] + timedelta(days=21), score)
            elif collected >= 0:
                self.says(customer, self._ago[collected] + timedelta(days=21), *next(opinions))

    def _returning_customers(self) -> None:
        for first, second in ((52, 30), (47, 17), (26, 6)):
            self._order(customer := self._customer(), first, first - 4, first - 5, months_valid=2)
            elsewhere = dataclasses.replace(customer, shop="3" if customer.shop == STAFFED_SHOP else STAFFED_SHOP)
            self._order(elsewhere if second < 10 else customer, second, second - 4, second - 5)

    def _changes_of_mind(self) -> None:
        for sold in (47, 15):
            self._order(customer := self._customer(), sold, sold - 4, sold - 5)
            self._event(self._ago[sold - 8], EventType.REVOCATION, customer, {})
        self._order(customer := self._customer(), 20, 16, 15)
        self.says(customer, self._ago[15] + timedelta(days=7), "SAIR")
        order = self._order(customer := self._customer(), 11, 8)
        self._event(self._ago[7], EventType.CANCELLATION, customer, order)

    def _old_customer_list(self) -> None:
        rows = ["nome;telefone;data_nascimento;consentimento_whatsapp"]
        for days in (0, 0, 1, *range(-20, 30, 3)):
            customer, born = self._customer(), (self.today + timedelta(days=days)).replace(year=1980)
            rows.append(f"{customer.name};{customer.phone};{born:%d/%m/%Y};{'N' if days == 7 else 'S'}")
        rows.append("Sérgio Matos;9912;;S")
        # A couple shares a phone. When RB names a third person with it, only the staff can tell who that is.
        daughter = self._customer("Lúcia Prado", shop="1")
        rows += [f"{name};{daughter.phone};;S" for name in ("Maria Lúcia Prado", "Antônio Prado")]
        self.agenda[self._ago[19]].append(Spreadsheet("clientes-antigos.csv", "\n".join(rows)))
        self._order(daughter, 1)

    def _things_to_attend_to(self) -> None:
        for released, shop in zip((14, 9, 7), SHOPS, strict=True):
            number = self._order(self._customer(shop=shop), released + 4, released)["ATEN_NO"]
            self.agenda[self._ago[released]].append(Noted(number, "Prefere retirar aos sábados."))
            for ago, outcome, note in CALLS.get(shop, ()):
                self.agenda[self._ago[ago]].append(Called(number, outcome, note))
        self._order(self._customer(), 9, 4, 2, months_valid=None)
        for sold, released in ((12, 8), (2, -1)):
            self._order(customer := self._customer(), sold, released)
            self.mishaps[customer.phone] = Outcome(Result.NOT_SENT, fault=Fault.NOT_ON_WHATSAPP)
        self._order(customer := self._customer(), 0)
        self.mishaps[customer.phone] = Outcome(Result.MAYBE_SENT, fault=Fault.NO_ANSWER)
        self._order(customer := self._customer(shop=STAFFED_SHOP), 4, 0)
        self.says(
            customer, self._ago[0], "Que bom! Meu filho pode retirar para mim? Esta é a receita.", with_photo=True
        )

        # Collected a week ago to the hour, so that the question on adaptation is due later today.
        later = max(clock.at(self.today, time(18)), self.now + (clock.end_of_day(self.now) - self.now) / 2)
        order = self._order(customer := self._customer(), 13, 9)
        self._event(later - timedelta(days=7), EventType.DELIVERY, customer, order)

    def _latest_sales(self) -> None:
        """Sells something at each shop just now, so that every number shows some use and cost on any day."""
        for shop in SHOPS:
            customer = self._customer(shop=shop)
            self._event(self.now, EventType.SALE, customer, self._purchase(self.today, months_valid=12))

    def _customer(self, name: str | None = None, shop: str | None = None) -> Customer:
        number, next_name = next(self._names)
        born = date(1955, 1, 1) + timedelta(days=self.chance.randrange(48 * 365))
        return Customer(number, name or next_name, f"{NO_AREA}99100{number}", born, shop or self.chance.choice("11223"))

    def _order(
        self, customer: Customer, sold: int, released: int = -1, collected: int = -1, months_valid: int | None = 12
    ) -> dict[str, Any]:
        """Invents an order. Each milestone is so many working days ago; a negative one has not come yet."""
        order = self._purchase(clock.day_of(self._ago[sold]), months_valid)
        for kind, ago in ((EventType.SALE, sold), (EventType.RELEASE, released), (EventType.DELIVERY, collected)):
            if ago >= 0:
                self._event(self._ago[ago], kind, customer, order)
        return order

    def _purchase(self, day: date, months_valid: int | None) -> dict[str, Any]:
        number = next(self._order_numbers)
        prices = dict(self.chance.choice(list(goods.items())) for goods in (FRAMES, LENSES))
        expiry = day + timedelta(days=30 * (months_valid or 12))
        recipe = {"id": "1", "issued_at": expiry - timedelta(days=365), "expires_at": months_valid and expiry}
        items = [{"id": name, "description": name, "total_amount": f"{price}.00"} for name, price in prices.items()]
        details = {"total_amount": f"{sum(prices.values())}.00", "issued_at": day, "items": items, "recipes": [recipe]}
        return {"ATEN_ID": number, "ATEN_NO": f"A-{number}", "order": details}

    def _event(self, moment: datetime, kind: EventType, customer: Customer, order: dict[str, Any]) -> None:
        person = {"name": customer.name, "phone": customer.phone, "birth_date": customer.born, "whatsapp_consent": True}
        body = {
            "event_id": uuid.UUID(int=self.chance.getrandbits(128), version=4),
            "event_type": kind,
            "occurred_at": moment.astimezone(clock.SAO_PAULO).isoformat(),
            "ACES_ID": ACCESS_ID,
            "EMP_ID": customer.shop,
            "CLIE_ID": customer.number,
            "customer": person,
        }
        self.agenda[moment].append(RbEvent(body | order))
