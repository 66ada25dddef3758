"""A number that is being set up is no incident."""

import pytest

from portal.going_live.queries import SET_UP_WITHIN
from tests.going_live.helpers import Guide, notices
from tests.support.shop import Shop, work

pytestmark = pytest.mark.usefixtures("sweeping")


def test_a_new_meta_number_raises_no_alarm_until_it_is_left_unfinished(guide, clock):
    work()
    assert notices(guide.shop) == []
    clock.shift(SET_UP_WITHIN)
    work()
    assert notices(guide.shop) == ["sender_warnings"]


def test_a_mistyped_token_raises_no_alarm(empty, meta):
    Guide.begin(empty, "meta", access_token="mistyped")
    work()
    assert notices(empty) == []


def test_a_new_evolution_number_raises_no_alarm_before_its_pairing(empty, evolution):
    evolution.state = "close"
    guide = Guide.begin(empty, "evolution")
    work()
    empty.admin.post(f"/senders/{guide.sender_id}/pair")
    work()
    assert notices(empty) == []


def test_a_customers_waiting_message_makes_it_one(new_shop, evolution):
    evolution.state = "close"
    shop = new_shop(Shop.automation("venda_convertida"), provider="evolution")
    Guide(shop).press("check")
    work()
    assert notices(shop) == []
    shop.send()
    work()
    assert notices(shop) == ["sender_down"]
