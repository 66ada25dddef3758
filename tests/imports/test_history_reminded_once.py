"""A prescription that has two records, or changes hands, is reminded of once and to its owner."""

import dataclasses

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.journeys import dispatch
from portal.journeys.models import Diagnostic
from portal.journeys.services import moves, prescriptions
from portal.journeys.services import shops as shop_service
from portal.orders.models import Prescription
from portal.rb_events import control
from portal.senders.models import Sender
from tests.imports.helpers import HISTORY, REMINDER, counts, row, undo
from tests.journeys.helpers import (
    CANCELLATION,
    DAY,
    DELIVERY,
    PRESCRIPTION,
    RELEASE,
    SALE,
    automation,
    decisions,
    due,
    recipes,
    work_at,
)
from tests.shops.helpers import SOUTH, by_shop, limited, make_chain, sender_id, shop_of
from tests.shops.helpers import bring as bring_as
from tests.support.shop import work

DORA = {"customer.name": "Dora Leme"}
SAME_SALE = DORA | {"order.issued_at": "2026-03-31"}
SAME, UNDATED = recipes("2027-03-31", issued_at="2026-03-31"), recipes(None, issued_at="2026-03-31")
MARCH_FIRST = "2027-03-01 09:00"


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(PRESCRIPTION, **REMINDER))


@pytest.mark.parametrize("expiry", ["2026-11-25", "2026-11-24"])
@pytest.mark.parametrize("meanwhile", ["nothing", "undo", "removal"])
def test_a_reminder_that_went_does_not_go_again_for_rbs_record(shop, history, clock, meanwhile, expiry):
    path = history(shop, row(issued="25/11/2025", expires="25/11/2026"))
    work_at(clock, "2026-10-26 09:00")
    clock.shift(2 * DAY * 60)
    if meanwhile == "removal":
        prescriptions.remove(shop.db, shop.actor, shop.one(Prescription))
    elif meanwhile == "undo":
        undo(shop, path)
    shop.send(DELIVERY, changes=SAME_SALE | recipes(expiry, issued_at="2025-11-25"))
    assert (shop.texts(), due(shop)) == (["Dora 25/11/2026"], [])


def test_next_years_prescription_is_reminded_of(shop, history, clock):
    history(shop, row())
    work_at(clock, MARCH_FIRST)
    shop.send(DELIVERY, changes=DORA | recipes("2028-03-01", issued_at="2027-03-01"))
    assert due(shop) == ["2028-01-31 09:00"]


@pytest.mark.parametrize("order", ["file sale cancellation", "sale cancellation file", "file cancellation sale"])
def test_it_outlives_the_cancellation_of_a_later_order_that_lists_it(shop, history, order):
    acts = {
        "file": lambda: history(shop, row()),
        "sale": lambda: shop.send(SALE, changes=DORA | SAME),
        "cancellation": lambda: shop.send(CANCELLATION),
    }
    for act in [*order.split(), "cancellation", "file"]:
        acts[act]()
    assert (due(shop), counts(shop, "unchanged")) == ([MARCH_FIRST], [1])
    assert "Válida até 31/03/2027" in shop.admin.get(f"/contacts/{shop.one(Contact).id}").text


def test_cancelling_its_own_purchase_stops_it(shop, history):
    history(shop, row())
    shop.send(SALE, changes=SAME_SALE | SAME)
    shop.send(CANCELLATION)
    history(shop, row())
    assert shop.outcomes() == [("cancelled", "order_cancelled")]


def test_an_orders_second_event_takes_no_second_prescription(shop, history):
    history(shop, row(), row(product="Lentes de contato", expires="30/09/2027"))
    for kind in (SALE, RELEASE):
        shop.send(kind, changes=DORA | SAME)
    assert due(shop) == [MARCH_FIRST, "2027-08-31 09:00"]


def test_undo_takes_back_an_expiry_that_rbs_record_inherited(shop, history):
    path = history(shop, row())
    shop.send(DELIVERY, changes=SAME_SALE | UNDATED)
    undo(shop, path)
    assert (shop.one(Prescription).expires_on, due(shop), shop.one(Diagnostic).resolved_at) == (None, [], None)


def test_nothing_starts_on_an_expiry_whose_import_is_being_undone(shop, history, clock):
    shop.send(DELIVERY, changes=SAME_SALE | UNDATED)
    path = history(shop, row(expires="20/11/2026"))
    clock.shift(DAY * 60)
    shop.admin.post(f"{path}/undo", confirmed="yes")
    assert dispatch.start_sends(shop.db, shop.id, shop.first_sender_id, 10) == []


def test_a_file_brings_back_the_reminders_that_a_new_rb_access_ended(shop, history):
    shop.send(DELIVERY, changes=SAME_SALE | SAME)
    control.save_connection(shop.db, shop.actor, dataclasses.replace(shop.connection.as_draft(), rb_aces_id="71"))
    history(shop, row())
    assert due(shop) == [MARCH_FIRST]


def test_a_relative_alone_in_a_file_does_not_take_over_imported_history(shop, bring, history, clock):
    history(shop, row(code=""))
    bring(shop, f"Enzo Leme;{shop.one(Contact).phone};;S;\n")
    work_at(clock, MARCH_FIRST)
    assert (shop.texts(), len(shop.all(Contact))) == (["Dora 31/03/2027"], 2)


def test_it_enters_when_its_shop_gets_a_number(new_shop, bring):
    chain = make_chain(new_shop, by_shop(PRESCRIPTION, **REMINDER), south=SOUTH | {"sender": None})
    bring(chain, row(shop="2"), header=HISTORY, sender_id="")
    assert decisions(chain) == ["no_sender"]
    south = shop_of(chain, "2")
    shop_service.save_shop(
        chain.db, chain.actor, south, dataclasses.replace(south.as_draft(), sender_id=sender_id(chain, "sul"))
    )
    assert due(chain) == [MARCH_FIRST]


def test_it_enters_when_everything_moves_to_the_automations_sender(new_shop, bring):
    chain = make_chain(new_shop, automation(PRESCRIPTION, **REMINDER))
    bring(chain, row(), header=HISTORY, sender_id=sender_id(chain, "sul"))
    moves.move_everything(chain.db, chain.actor, *reversed(chain.all(Sender)))
    work()
    assert (decisions(chain), due(chain)) == (["other_sender", "enrolled"], [MARCH_FIRST])


class TestTwoShops:
    @pytest.fixture
    def chain(self, new_shop):
        return make_chain(new_shop, by_shop(PRESCRIPTION, **REMINDER))

    @pytest.mark.parametrize(("reported", "sender"), [(SAME, "principal"), (UNDATED, "sul")])
    def test_a_limited_uploader_neither_meets_nor_changes_the_others_history(self, chain, reported, sender):
        chain.send(DELIVERY, changes=SAME_SALE | reported)
        bring_as(limited(chain, "staff"), row(shop="", code=""), header=HISTORY)
        assert counts(chain, "created purchases prescriptions") == [1, 1, 1]
        assert [each.sender.name for each in chain.pending()] == [sender]

    def test_activation_enrols_one_of_two_shops_records(self, new_shop, history):
        chain = make_chain(new_shop, by_shop(PRESCRIPTION, **REMINDER, active=False))
        history(chain, row(), row(shop="2", bought="01/01/2020", issued="", expires=""))
        form = limited(chain, "staff").open(f"/contacts/{chain.one(Contact).id}/prescriptions/new")
        form.submit(expires_on="2027-03-31")
        chain.admin.post(f"/automations/{chain.one(Automation).id}/activate", enrol_stored="y", confirmed="yes")
        assert (decisions(chain), due(chain)) == (["enrolled", "already_reminded"], [MARCH_FIRST])

    def test_one_with_no_shop_is_seen_by_the_shop_that_reminds_of_it(self, chain, history):
        chain.send(SALE, EMP_ID="2", changes=DORA | recipes())
        history(chain, row(shop=""))
        staff = limited(chain, "staff")
        assert "Válida até 31/03/2027" in staff.get(f"/contacts/{chain.one(Contact).id}").text
        assert "Dora Leme" in staff.get("/contacts?expiry_from=2027-03-01").text

    def test_an_export_filtered_by_shop_has_only_its_prescriptions(self, chain, history):
        history(chain, row(), row(shop="2", bought="01/01/2026", issued="", expires="01/01/2027"))
        file = chain.admin.get("/contacts/export.csv?history=1&shop=1").text
        assert "2027-03-31" in file and "2027-01-01" not in file
