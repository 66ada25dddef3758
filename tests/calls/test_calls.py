import re
from datetime import timedelta

from portal.messages.models import Send
from portal.orders.models import Order
from portal.web.paging import PAGE_SIZE
from tests.journeys.helpers import CANCELLATION, DELIVERY, RELEASE, REVOCATION, SALE, automation
from tests.support.browser import words
from tests.support.shop import ago, work


def orders(visitor, path="/calls"):
    return sorted(re.findall(r"A-(\w+)", words(visitor.get(path))))


def test_only_orders_still_waiting_whose_customer_may_be_called_are_listed(shop, clock):
    for who, order in enumerate(["waiting", "collected", "cancelled", "revoked"], 1):
        shop.send(RELEASE, who=who, order=order, occurred_at=ago(days=8))
    shop.send(RELEASE, who=5, order="recent", occurred_at=ago(days=3), EMP_ID="2")
    shop.send(DELIVERY, who=2, order="collected")
    shop.send(CANCELLATION, order="cancelled")
    shop.send(REVOCATION, who=4)
    staff = shop.member("staff")
    assert orders(staff) == ["waiting"]
    assert orders(staff, "/calls?after=3") == ["recent", "waiting"]
    assert orders(staff, "/calls?after=0&shop=2") == ["recent"]


def test_people_who_refused_take_no_room_on_a_page(shop):
    waiting_since = ago(days=8)
    shop.accept(RELEASE, who=1, order="waiting", occurred_at=waiting_since)
    for order in range(PAGE_SIZE + 1):
        shop.accept(RELEASE, who=2, order=str(order), occurred_at=waiting_since)
    work()
    shop.send(REVOCATION, who=2)
    assert orders(shop.admin) == ["waiting"]


def test_a_call_takes_an_order_off_until_its_next_release(shop, clock):
    shop.send(RELEASE, occurred_at=ago(days=8))
    shop.member("staff").post(f"/calls/orders/{shop.one(Order).id}")
    assert orders(shop.admin) == []
    clock.shift(timedelta(days=1))
    shop.send(RELEASE)
    assert orders(shop.admin, "/calls?after=0") == ["100"]


def test_undelivered_messages_are_listed_until_called_or_revoked(new_shop, evolution, clock):
    shop = new_shop(automation(SALE), provider="evolution")
    evolution.script.extend([(400, {"response": {"message": [{"exists": False}]}})] * 4)
    for who in range(1, 6):
        shop.send(who=who, order=str(who))
    shop.send(REVOCATION, who=2)
    shop.send(CANCELLATION, order="3")
    assert orders(shop.admin, "/calls/messages") == ["1", "4"]
    shop.admin.post(f"/calls/messages/{shop.all(Send)[0].id}")
    assert orders(shop.admin, "/calls/messages") == ["4"]
