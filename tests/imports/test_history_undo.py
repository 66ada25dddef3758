"""Undoing a file with history. Today is 20 October 2026."""

from datetime import date

import pytest

from portal.contacts.models import Contact, Link
from portal.journeys import dispatch
from portal.journeys.services import prescriptions
from portal.messages.models import Send
from portal.orders.models import Order, Prescription
from tests.imports.helpers import REMINDER, counts, exported, purchases, row, undo
from tests.journeys.helpers import (
    DAY,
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
from tests.support.shop import phone, work


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(PRESCRIPTION, **REMINDER))


class TestUndo:
    def test_it_takes_the_history_back(self, shop, bring, history, clock):
        bring(shop, f"Dora Leme;{phone(1)};;S;\n")
        clock.shift(60)
        before = exported(shop)
        undo(shop, history(shop, row(tags="vip"), row(shop="2", bought="01/01/2020"), row(2, "Enzo Reis")))
        assert (exported(shop), shop.all(Order), shop.all(Link)) == (before, [], [])
        assert shop.outcomes() == []
        assert counts(shop, "removed restored purchases_removed prescriptions_removed") == [1, 1, 3, 2]

    def test_whoever_was_reminded_keeps_the_message_and_gets_it_no_second_time(self, shop, history, clock):
        rows = row(issued="", expires="25/11/2026")
        path = history(shop, rows)
        work_at(clock, "2026-10-26 09:00")
        undo(shop, path)
        assert (shop.all(Prescription), shop.all(Order), counts(shop, "left_messaged")) == ([], [], [1])
        history(shop, rows)
        assert shop.outcomes() == [SENT]
        assert "Dora 25/11/2026" in shop.admin.get(f"/contacts/{shop.one(Contact).id}").text

    def test_no_reminder_starts_once_it_is_confirmed(self, shop, history, clock):
        shop.send(SALE, changes={"customer.name": "Dora Leme", **recipes()})
        path = history(shop, row(issued="", expires="20/11/2026"))
        clock.shift(DAY * 60)
        shop.admin.post(f"{path}/undo", confirmed="yes")
        assert dispatch.start_sends(shop.db, shop.id, shop.first_sender_id, 10) == []
        work()
        assert shop.outcomes() == []

    def test_what_a_later_file_lists_stays_until_that_is_undone(self, shop, history, clock):
        first = history(shop, row(), row(bought="01/01/2020", issued="", expires=""))
        clock.shift(60)
        second = history(shop, row(), row(2, "Enzo Reis"))
        undo(shop, first)
        assert [day for day, *_ in purchases(shop)] == ["2026-03-31"] * 2
        assert (len(shop.all(Link)), len(due(shop))) == (2, 2)
        undo(shop, second)
        undo(shop, first)
        assert (shop.all(Contact), shop.all(Order), shop.all(Send)) == ([], [], [])

    def test_a_link_that_brought_a_revocation_stays(self, shop, history):
        shop.send(REVOCATION, who=1)
        undo(shop, history(shop, row()))
        assert (standings(shop), shop.all(Order)) == (["revoked"], [])

    def test_a_prescription_that_staff_corrected_stays(self, shop, history):
        path = history(shop, row())
        prescriptions.correct(shop.db, shop.actor, shop.one(Prescription), None, date(2027, 5, 31))
        undo(shop, path)
        assert (shop.one(Prescription).order, counts(shop, "left_changed")) == (None, [1])
