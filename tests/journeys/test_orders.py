"""The three order triggers, cancellation, pause, and a change of RB access."""

import pytest
from sqlalchemy.exc import IntegrityError

from portal.contacts.models import Contact
from portal.contacts.rules import Kind
from portal.messages.models import Run
from portal.rb_events import control
from tests.journeys.helpers import (
    BIRTHDAY,
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    RELEASE,
    REVOCATION,
    SALE,
    SENT,
    WAITING,
    automation,
    customer_says,
    decisions,
    due,
    events,
    standings,
    steps,
    work_at,
)
from tests.support.shop import ago, phone, work


@pytest.mark.parametrize("trigger", [SALE, RELEASE, DELIVERY])
def test_offset_counts_from_the_occurrence_of_its_own_trigger(new_shop, clock, trigger):
    shop = new_shop(automation(trigger, "{rb.event_type}", offset=3 * HOUR))
    for kind in (SALE, RELEASE, DELIVERY):
        shop.send(kind, occurred_at="2026-10-20T10:30:00-03:00")
    assert due(shop) == ["2026-10-20 13:30"]
    work_at(clock, "2026-10-20 13:29:59")
    assert shop.texts() == []
    work_at(clock, "2026-10-20 13:30")
    assert shop.texts() == [trigger]
    assert sorted(decisions(shop)) == ["enrolled", "no_automation", "no_automation"]


@pytest.mark.parametrize("post", ["send", "accept"], ids=["apart", "one batch"])
@pytest.mark.parametrize(
    ("trigger", "second"), [(SALE, "already_enrolled"), (RELEASE, "enrolled"), (DELIVERY, "already_enrolled")]
)
def test_an_order_enters_once_but_each_release_enters(new_shop, trigger, second, post):
    shop = new_shop(automation(trigger))
    getattr(shop, post)(trigger)
    shop.send(trigger)
    assert decisions(shop) == ["enrolled", second]
    assert len(shop.texts()) == decisions(shop).count("enrolled")


def test_the_same_order_id_in_another_shop_is_another_order(new_shop):
    shop = new_shop(automation(SALE, "{loja}"))
    shop.send()
    shop.send(EMP_ID="2")
    assert shop.texts() == ["Loja Centro", "Loja Sul"]


def test_the_database_refuses_a_second_run_with_one_identity(shop):
    shop.send()
    run = shop.one(Run)
    same = ("organization_id", "automation_id", "identity", "contact_id", "anchor_at", "data")
    shop.db.add(Run(**{name: getattr(run, name) for name in same}))
    with pytest.raises(IntegrityError, match="runs_automation_id_identity_key"):
        shop.db.commit()


def test_an_automation_limited_to_a_shop_passes_over_the_others(new_shop):
    shop = new_shop(automation(SALE, "Todas"), automation(SALE, "Sul", companies=["2"]))
    shop.send()
    assert (shop.texts(), decisions(shop)) == (["Todas"], ["enrolled", "other_shop"])


def test_each_run_keeps_the_data_of_its_own_event(new_shop, clock):
    text = "{primeiro_nome}|{nome}|{loja}|{rb.order_number}|{rb.order_total}|{rb.order_issued_at}|{rb.items}"
    shop = new_shop(automation(SALE, text + "|{rb.event_type}|{rb.company_id}", offset=HOUR))
    items = [{"description": "Armação"}, {"description": "Lente {nome}"}]
    shop.send(changes={"order.items": items, "order.issued_at": "2026-10-20T01:00:00Z"})
    shop.send(RELEASE, changes={"order.total_amount": "9.00"})
    work_at(clock, "2026-10-20 13:00")
    assert shop.texts() == [
        "Marina|Marina Lopes|Loja Centro|A-100|R$ 1.234,50|19/10/2026|Armação, Lente {nome}|venda_convertida|1"
    ]


def test_cancellation_stops_only_that_order_of_that_shop_and_no_birthday(new_shop):
    shop = new_shop(automation(SALE, offset=DAY), automation(BIRTHDAY))
    shop.send()
    shop.send(order="101")
    shop.send(EMP_ID="2", changes={"customer.birth_date": "1990-12-01"})
    shop.accept(CANCELLATION)
    assert shop.outcomes() == [("cancelled", "order_cancelled"), WAITING, WAITING, WAITING]


@pytest.mark.parametrize("occurred_at", ["2026-10-19T12:00:00-03:00", "2026-10-20T12:30:00-03:00"])
def test_no_event_reopens_a_cancelled_order(shop, occurred_at):
    shop.send(CANCELLATION)
    shop.send(occurred_at=occurred_at)
    assert (shop.outcomes(), decisions(shop)) == ([], ["order_cancelled"])


def test_cancellation_leaves_what_already_went(new_shop):
    shop = new_shop(automation(SALE, steps=steps(0, DAY)))
    shop.send()
    shop.send(CANCELLATION)
    assert shop.outcomes() == [SENT, ("cancelled", "order_cancelled")]


@pytest.mark.parametrize("kinds", [(RELEASE, DELIVERY), (DELIVERY, RELEASE)])
def test_delivery_stops_only_the_automations_that_ask_for_it(new_shop, clock, kinds):
    shop = new_shop(automation(RELEASE, "Retire", DAY, stop_on_delivery=True), automation(RELEASE, "Dica", DAY))
    for kind in kinds:
        shop.send(kind)
    work_at(clock, "2026-10-22 12:00")
    assert shop.texts() == ["Dica"]
    assert "order_delivered" in decisions(shop) + [reason for _, reason in shop.outcomes()]


def test_pause_keeps_events_and_sends_until_resumed(new_shop, clock):
    shop = new_shop(automation(SALE, "{rb.order_number}", offset=5))
    shop.send()
    shop.accept(order="101")
    shop.enable(False)
    work_at(clock, "2026-10-20 12:10")
    assert shop.outcomes() == [("scheduled", "paused")]
    assert events(shop) == [("processed", None), ("pending", None)]
    shop.enable()
    work()
    assert shop.texts() == ["A-100", "A-101"]


def test_resuming_can_drop_the_overdue_sends(new_shop, clock):
    shop = new_shop(automation(SALE, steps=steps(5, DAY)))
    shop.send()
    shop.enable(False)
    work_at(clock, "2026-10-20 13:00")
    assert control.count_overdue_sends(shop.db, shop.id) == 1
    control.set_enabled(shop.db, shop.actor, shop.connection, True, drop_overdue=True)
    work()
    assert shop.outcomes() == [("cancelled", "dropped_on_resume"), WAITING]


@pytest.mark.parametrize(("stop", "reason"), [(CANCELLATION, "order_cancelled"), (REVOCATION, "consent_revoked")])
def test_a_stop_refused_for_a_pause_takes_effect_all_the_same(new_shop, stop, reason):
    shop = new_shop(automation(SALE, offset=5))
    shop.send()
    shop.enable(False)
    assert shop.post(shop.event(stop)).status_code == 503
    assert shop.outcomes() == [("cancelled", reason)]


@pytest.mark.parametrize("change", [{"rb_aces_id": "71"}, {"base_url": "https://rb.example.com"}])
def test_a_new_access_ends_the_old_one_s_work_and_frees_its_ids(new_shop, change):
    shop = new_shop(automation(SALE, offset=DAY), automation(BIRTHDAY))
    shop.provision(connection=shop.setup["connection"] | {"base_url": "https://old.example.com"})
    shop.send(changes={"customer.birth_date": "1990-12-01"})
    shop.accept(order="101")
    assert control.count_stopped_by_new_access(shop.db, shop.id) == (1, 1)
    shop.provision(connection=shop.setup["connection"] | change)
    work()
    assert events(shop) == [("processed", None), ("closed", "RB_ACCESS_CHANGED")]
    assert shop.outcomes() == [("cancelled", "access_changed"), WAITING]

    shop.send(ACES_ID=shop.connection.rb_aces_id, changes={"customer.phone": phone(2)})
    assert [contact.phone for contact in shop.all(Contact)] == [phone(1), phone(2)]
    assert shop.outcomes()[2:] == [WAITING]


def test_a_late_event_s_overdue_step_goes_at_once(shop):
    shop.send(occurred_at=ago(days=40))
    assert shop.texts() == ["Pedido A-100"]


def test_organizations_share_nothing(new_shop):
    ours, theirs = new_shop(automation(SALE, offset=5)), new_shop(automation(SALE, offset=5))
    ours.send()
    theirs.send()
    theirs.send(CANCELLATION)
    theirs.send(REVOCATION, customer={"phone": phone(1)})
    customer_says(theirs, Kind.REVOCATION)
    assert (ours.outcomes(), standings(ours)) == ([WAITING], ["granted"])
