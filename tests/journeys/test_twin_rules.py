"""Rules that SQL needs for whole sets and Python for one row. Each test holds the two forms together."""

import itertools
from datetime import date

import pytest
from sqlalchemy import select, update

from portal.contacts.models import Contact
from portal.journeys.facts import Facts
from portal.journeys.unprocessed import UNPROCESSED_STATES
from portal.messages.models import Run, Send
from portal.orders.models import Order, Prescription
from portal.orders.queries import ORDER_STANDS
from portal.rb_events import control
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState
from portal.reasons import Reason
from portal.triggers.registry import TRIGGERS
from tests.journeys.helpers import BIRTHDAY, DAY, DELIVERY, SALE, add_contact, automation, recipes
from tests.support.shop import phone


@pytest.fixture
def shop(new_shop):
    """Pending sends of orders and birthdays in both shops, from automations limited to either or to none."""
    limits = itertools.product((SALE, BIRTHDAY), ([], ["1"], ["2"]))
    shop = new_shop(*(automation(trigger, offset=DAY, companies=shops) for trigger, shops in limits))
    for who in (1, 2):
        shop.send(who=who, order=str(who), EMP_ID=str(who), changes={"customer.birth_date": "1990-12-01"})
    return shop


def stopped(shop, facts, *reasons):
    return [run for run in shop.all(Run) if facts.reason_to_stop(run) in reasons]


@pytest.mark.parametrize("removed", ["1", "2"])
def test_the_sends_that_end_with_a_shop(shop, removed):
    facts = Facts(shop.db, shop.id, shop.all(Contact))
    facts.shops = {key: name for key, name in facts.shops.items() if key != removed}
    _, count = control.count_stopped_by_removing(shop.db, shop.id, [removed])
    assert count == len(stopped(shop, facts, Reason.SHOP_REMOVED)) == 3


@pytest.mark.parametrize("change", [{"cancelled_at": date(2026, 1, 1)}, {"access_version": 9}, {"company_id": "9"}])
def test_the_orders_that_stand(shop, change):
    shop.db.execute(update(Order).where(Order.rb_id == "1").values(change))
    facts = Facts(shop.db, shop.id, shop.all(Contact))
    ended = stopped(shop, facts, Reason.ORDER_CANCELLED, Reason.ACCESS_CHANGED, Reason.SHOP_REMOVED)
    assert [each.rb_id for each in shop.all(Order, ~ORDER_STANDS)] == [*{run.order.rb_id for run in ended}] == ["1"]


def test_a_prescription_s_identity_and_a_send_s_time(shop):
    shop.send(DELIVERY, changes=recipes("0987-01-02", "9999-12-31"))
    shop.send("pedido_cancelado", order="1")
    for model, name in ((Prescription, "run_identity"), (Send, "happened_at")):
        in_sql = shop.db.scalars(select(getattr(model, name)).order_by(model.id)).all()
        assert in_sql == [getattr(each, name) for each in shop.all(model)]


def test_the_contacts_that_have_a_yearly_trigger_s_date(shop):
    for who, born in enumerate((None, date(1900, 1, 1), date(2000, 2, 29)), 10):
        add_contact(shop, number=phone(who), birth_date=born)
    for trigger in (each for each in TRIGGERS if each.is_yearly):
        assert shop.all(Contact, trigger.has_date) == [each for each in shop.all(Contact) if trigger.date_of(each)]


def test_the_events_that_a_send_waits_for():
    assert set(UNPROCESSED_STATES) == {*QUEUED, EventState.BLOCKED} < set(Event.state.type.enums)
