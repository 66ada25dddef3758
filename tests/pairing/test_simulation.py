import pytest

from portal.senders.models import Sender
from tests.pairing.helpers import down_notices
from tests.support.browser import words
from tests.support.shop import work

pytestmark = pytest.mark.usefixtures("sweeping")


def test_a_simulated_loss_holds_messages_until_the_simulated_scan(shop, clock):
    sender = f"/senders/{shop.first_sender_id}"
    lost = shop.admin.open(f"{sender}/pair").submit()
    assert "não pareia nada" in lost.words and "data:image/svg+xml" in lost.page.text
    shop.send(order="1")
    clock.shift(600)
    shop.admin.post(f"{sender}/test")
    shop.admin.open(f"{sender}/edit").submit(name="Outro nome")
    work()
    assert (shop.outcomes(), shop.texts()) == ([("scheduled", "sender_down")], [])
    [notice] = down_notices(shop)
    assert "simulada" in notice["text"] and notice["path"].startswith(f"{sender}/pair")
    assert "simulada" in words(shop.admin.get(sender))
    for _ in range(2):
        assert "Conectado" in words(shop.admin.post(f"{sender}/pair/simulated-scan"))
        work()
    assert (shop.texts(), shop.one(Sender).down_since) == (["Pedido A-1"], None)
