"""Imported history beside what RB reports. Today is 20 October 2026."""

import csv
import io

import pytest

from portal.contacts.models import Contact, Link
from portal.imports import batching
from portal.orders.models import Order, Prescription
from tests.imports.helpers import HISTORY, REMINDER, counts, refusals, row, undo
from tests.journeys.helpers import (
    CANCELLATION,
    DELIVERY,
    PRESCRIPTION,
    REVOCATION,
    SALE,
    SENT,
    automation,
    due,
    recipes,
    standings,
    work_at,
)
from tests.support.shop import phone

SAME_SALE = {"order.issued_at": "2026-03-31", "customer.name": "Dora Leme"}


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(PRESCRIPTION, **REMINDER))


class TestRbReportsItToo:
    def test_later_it_counts_once_and_is_reminded_of_once(self, shop, history, clock):
        history(shop, row(), row(product="Lentes", issued="", expires=""))
        work_at(clock, "2027-03-01 09:00")
        shop.send(DELIVERY, changes=SAME_SALE | recipes("2027-03-31"))
        assert (shop.one(Order).number, shop.one(Prescription).rb_id, shop.outcomes()) == ("A-100", "rx-1", [SENT])

    def test_on_the_day_of_the_sale_whenever_the_order_was_issued(self, shop, history):
        history(shop, row(bought="20/10/2026"))
        shop.send(SALE, changes={"customer.name": "Dora Leme", **recipes()})
        assert (shop.one(Order).number, shop.one(Prescription).order.number) == ("A-100", "A-100")

    def test_a_purchase_of_another_day_is_another(self, shop, history):
        history(shop, row())
        shop.send(SALE, changes={"customer.name": "Dora Leme"})
        assert (len(shop.all(Order)), len(shop.all(Prescription)), len(shop.all(Contact))) == (2, 2, 1)

    def test_earlier_the_file_adds_nothing_even_after_a_cancellation(self, shop, history):
        shop.send(DELIVERY, changes=SAME_SALE | recipes("2027-03-31"))
        shop.send(CANCELLATION)
        history(shop, row())
        assert (counts(shop, "updated unchanged"), len(shop.all(Order)), due(shop)) == ([0, 1], 1, [])

    def test_undo_leaves_what_rb_confirmed(self, shop, history):
        path = history(shop, row())
        shop.send(DELIVERY, changes=SAME_SALE | recipes("2027-03-31"))
        undo(shop, path)
        assert (len(shop.all(Order)), len(shop.all(Link)), due(shop)) == (1, 1, ["2027-03-01 09:00"])


class TestRbCodes:
    def test_events_and_revocations_find_the_contact_whatever_its_phone(self, shop, history):
        history(shop, row(code="7"))
        shop.send(SALE, who=7, changes={"customer.name": "Dora Leme", **recipes()})
        assert shop.one(Contact).phone == phone(7)
        shop.send(REVOCATION, who=7)
        assert (standings(shop), due(shop)) == (["revoked"], [])

    def test_a_revocation_that_came_first_holds(self, shop, history):
        shop.send(REVOCATION, who=2)
        history(shop, row(), row(2, "Enzo Reis"), row(3, "Gil Paz"))
        assert (standings(shop), len(due(shop))) == (["granted", "revoked", "granted"], 2)
        assert counts(shop, "stay_revoked") == [1]

    @pytest.mark.parametrize(("cell", "standing"), [("N", "revoked"), ("S", "granted")])
    def test_a_rows_own_word_stands_when_a_link_takes_a_relatives_revocation_off_the_phone(
        self, shop, history, cell, standing
    ):
        shop.send(REVOCATION, who=9, customer={"phone": phone(1)})
        history(shop, row(consent=cell))
        assert standings(shop) == [standing]

    def test_a_linked_contact_keeps_its_phone(self, shop, upload, history):
        shop.send(SALE, who=7, changes={"customer.name": "Dora Leme", **recipes()})
        assert "contato com outro telefone: 1" in shop.admin.get(upload(shop, row(code="7"), header=HISTORY)).text
        history(shop, row(code="7"))
        assert (shop.one(Contact).phone, len(shop.all(Order))) == (phone(7), 2)

    def test_somebody_elses_code_is_refused(self, shop, history):
        shop.send(SALE, who=7)
        history(shop, row(code="7"))
        assert refusals(shop) == {2: "No portal, este código do RB é de outra pessoa"}
        assert shop.one(Contact).name == "Marina Lopes"

    def test_one_code_for_two_people_is_refused_in_any_batch(self, shop, history, monkeypatch):
        monkeypatch.setattr(batching, "BATCH_ROWS", 1)
        history(
            shop, row(5, code="7"), row(2, code="7"), row(5, "Enzo Leme", code="7"), row(5, "Dora M. Leme", code="7")
        )
        assert refusals(shop) == dict.fromkeys(
            [3, 4], "Uma linha anterior dá este código do RB a outro nome ou telefone"
        )
        assert counts(shop, "created merged errors") == [1, 1, 2]

    def test_two_codes_on_one_phone_are_two_people_even_with_one_name(self, shop, bring, history):
        bring(shop, f"Dora Leme;{phone(1)};;S;\n")
        for _ in range(2):
            history(shop, row(code="7"), row(code="8"))
        assert [each.contact_id for each in shop.all(Link)] in (
            [each.id for each in shop.all(Contact)][::step] for step in (1, -1)
        )
        assert counts(shop, "unchanged") == [2]

    def test_a_relative_with_a_code_of_their_own_does_not_take_over_a_linked_contact(self, shop, history):
        history(shop, row())
        history(shop, row(1, "Enzo Leme", code="2"))
        assert [each.name for each in shop.all(Contact)] == ["Dora Leme", "Enzo Leme"]

    def test_refused_rows_come_back_with_their_history(self, shop, history):
        shop.send(SALE, who=7)
        path = history(shop, row(code="7", tags="a, b"))
        [_, cells] = csv.reader(io.StringIO(shop.admin.get(f"{path}/refused.csv").text), delimiter=";")
        assert cells[6:] == ["1", "7", "2026-03-31", "1234.50", "Armação", "2026-03-31", "2027-03-31", "a;b"]
