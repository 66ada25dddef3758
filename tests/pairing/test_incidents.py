"""When a second loss of the connection is news."""

import pytest

from portal.senders.health import STEADY_AFTER
from tests.pairing.helpers import down_notices
from tests.support.shop import Shop, work
from tests.whatsapp_inbound.hooks import post

pytestmark = pytest.mark.usefixtures("sweeping")


@pytest.fixture
def shop(new_shop, evolution, clock):
    shop = new_shop(Shop.automation("venda_convertida"), provider="evolution")
    assert shop.admin
    shop.send()
    report(shop, evolution, "close")
    return shop


def report(shop, evolution, state):
    evolution.state = state
    post(shop, {"event": "connection.update", "data": {"state": state}})
    work()


def test_a_loss_after_a_steady_return_is_told(shop, evolution, clock):
    report(shop, evolution, "open")
    clock.shift(STEADY_AFTER)
    report(shop, evolution, "close")
    assert len(down_notices(shop)) == 2


def test_a_flapping_connection_is_told_once(shop, evolution, clock):
    for state in ("open", "close") * 3:
        clock.shift(STEADY_AFTER / 2)
        report(shop, evolution, state)
    assert len(down_notices(shop)) == 1


def test_a_pairing_seen_by_the_guides_check_ends_the_incident_at_once(shop, evolution, clock):
    clock.shift(1)
    evolution.state = "open"
    shop.admin.post(f"/senders/{shop.first_sender_id}/go-live/check")
    report(shop, evolution, "close")
    assert len(down_notices(shop)) == 2
