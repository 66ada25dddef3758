"""The two invented years before the story, as a spreadsheet from each shop's old system."""

import csv
import io
import itertools
import random
from collections.abc import Iterator
from datetime import date, timedelta

from portal.local.demo.story import FRAMES, LENSES, SHOPS, SURNAMES, Customer, Spreadsheet
from portal.rb_events.samples import NO_AREA

CUSTOMERS = 2_200
"""So many that the win-back campaign's smaller group is large enough to compare, however the draw falls."""
DAYS = 730
TRADE_BY_MONTH = (13, 12, 11, 9, 9, 8, 11, 10, 8, 9, 12, 15)
"""Higher as school begins, in the winter holidays and before Christmas."""

GIVEN_NAMES = """Adriana Alice André Bruno Camila Carlos Cecília Clara Daniel Denise Elisa Fábio Felipe Flávia Gabriel
Heitor Irene Isabel João Jorge Larissa Laura Lucas Luciana Marcelo Marta Mateus Natália Paulo Pedro Rafael Regina
Roberto Rosana Samuel Sílvia Tatiana Tiago Vera Vinícius"""
"""None is among the story's, so that nobody here looks like a duplicate of somebody there."""
CONSENTS = {"S": 84, "": 14, "N": 2}
TAGS = {"": 78, "convênio": 14, "indicação": 6, "convênio, indicação": 2}
CONTACT_LENSES = {"Lentes de contato mensais": 210, "Lentes de contato diárias": 340, "Lentes de contato tóricas": 450}
SUNGLASSES = {"Óculos de sol": 320, "Óculos de sol polarizados": 540}
_HEADER = (
    *("nome", "telefone", "data_nascimento", "consentimento_whatsapp", "loja", "codigo_rb", "etiquetas"),
    *("data_compra", "valor_compra", "produto", "data_receita", "validade_receita"),
)
_FIRST_NUMBER = 5001  # Clear of the story's customers.


class Past:
    """Customers, and what they bought before `ends_on`."""

    def __init__(self, ends_on: date, size: int) -> None:
        self._chance = random.Random(2024)
        self._days = [day for back in range(1, DAYS) if (day := ends_on - timedelta(days=back)).isoweekday() != 7]
        self._trade = list(itertools.accumulate(TRADE_BY_MONTH[day.month - 1] for day in self._days))
        self.customers = list(self._people(size))
        self.spreadsheets = [self._spreadsheet_of(shop) for shop in SHOPS]

    def _spreadsheet_of(self, shop: str) -> Spreadsheet:
        file = io.StringIO()
        rows = (row for customer in self.customers if customer.shop == shop for row in self._rows_of(customer))
        csv.writer(file, delimiter=";").writerows([_HEADER, *rows])
        return Spreadsheet(f"historico-loja-{shop}.csv", file.getvalue(), shop)

    def _people(self, size: int) -> Iterator[Customer]:
        chance, given_names, families = self._chance, GIVEN_NAMES.split(), itertools.permutations(SURNAMES.split(), 2)
        names = chance.sample(list(itertools.product(given_names, map(" ".join, families))), size)
        last: tuple[str, str, str, str] | None = None
        for number, (given, family) in enumerate(names, _FIRST_NUMBER):
            phone = f"{NO_AREA}{'3200' if chance.random() < 0.04 else '99200'}{number}"
            shop = chance.choice("11223")
            if last and last[0] != given and number % 25 == 0:  # A relative of the one before.
                _, family, phone, shop = last
            last = given, family, phone, shop
            born = date(1945, 1, 1) + timedelta(days=chance.randrange(60 * 365))
            yield Customer(number, f"{given} {family}", phone, born, shop)

    def _rows_of(self, customer: Customer) -> Iterator[tuple[object, ...]]:
        chance = self._chance
        consent, tags = (chance.choices(list(kinds), list(kinds.values()))[0] for kinds in (CONSENTS, TAGS))
        # Few have a birth date, since each greeting in the story's weeks makes the first start longer.
        born = f"{customer.born:%d/%m/%Y}" if chance.random() < 0.08 else ""
        person = customer.name, customer.phone, born, consent, customer.shop, customer.number, tags
        wears_lenses = chance.random() < 0.12
        visits = chance.randint(1, 5) if wears_lenses else chance.choice((1, 1, 1, 1, 1, 1, 1, 2, 2, 3))
        days = sorted(set(chance.choices(self._days, cum_weights=self._trade, k=visits)))
        for day in days:
            is_sunglasses = not wears_lenses and chance.random() < 0.12
            kinds = [CONTACT_LENSES] if wears_lenses else [SUNGLASSES] if is_sunglasses else [FRAMES, LENSES]
            prices = dict(chance.choice(list(goods.items())) for goods in kinds)
            total = f"{sum(prices.values()) * chance.lognormvariate(-0.2, 0.45):.0f},00"
            has_prescription = day == days[0] if wears_lenses else not is_sunglasses
            yield *person, f"{day:%d/%m/%Y}", total, " + ".join(prices), *self._prescription(day, has_prescription)

    def _prescription(self, bought_on: date, has_one: bool) -> tuple[str, str]:
        issued_on = bought_on - timedelta(days=self._chance.randrange(20))
        expires_on = issued_on + timedelta(days=self._chance.choice((365, 365, 730)))
        return (f"{issued_on:%d/%m/%Y}", f"{expires_on:%d/%m/%Y}") if has_one else ("", "")
