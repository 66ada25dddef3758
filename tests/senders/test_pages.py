import re
from datetime import timedelta

import pytest

from portal.senders.models import Agent, Sender
from tests.support.browser import words
from tests.support.providers import API_KEY
from tests.support.shop import Shop, work

NEW = "/senders/new?provider=evolution"
REAL = {"name": "Real", "instance": "loja1", "gap_seconds": "0", "active": "y"}
SECRETS = {"api_key": API_KEY, "webhook_secret": "hook-secret"}


def test_credentials_are_encrypted_write_only_and_kept(shop):
    path = shop.admin.post(NEW, REAL | SECRETS).request.path
    shop.admin.post(f"{path}/edit", REAL, name="Outro nome")
    sender = shop.all(Sender)[1]
    assert (sender.name, sender.provider_settings()["api_key"]) == ("Outro nome", API_KEY)
    assert API_KEY not in sender.sealed_credentials + shop.admin.get(path).text + shop.admin.get(f"{path}/edit").text


def test_evolution_is_offered_with_a_cautious_gap_and_its_risk(shop):
    page = shop.admin.get(NEW)
    assert 'value="20"' in page.text and "pode banir o número" in words(page)
    assert "api_key" in words(shop.admin.post(NEW, REAL | SECRETS, api_key="não cabe"))


def test_an_empty_form_names_every_missing_setting_at_once(shop):
    page = shop.admin.post("/senders/new?provider=meta", gap_seconds="0")
    missing = ["name", "phone_number_id", "waba_id", "access_token", "app_secret", "verify_token"]
    assert re.findall(r'href="#(\w+)"', page.text.partition('role="alert"')[2]) == missing


def test_a_shop_leaves_the_sandbox_by_moving_everything(new_shop, evolution, clock):
    shop = new_shop(Shop.automation("venda_convertida", "{rb.order_number}", offset=60))
    shop.send(order="1")
    shop.admin.post(NEW, REAL | SECRETS, agent_id=shop.one(Agent).id)
    sandbox, real = shop.all(Sender)
    assert "Contatos: 1. Automações: 1. Mensagens pendentes: 1." in words(shop.admin.get(f"/senders/{sandbox.id}/move"))
    shop.admin.post(f"/senders/{sandbox.id}/move", target_id=real.id, confirmed="yes")
    shop.send(order="2")
    clock.shift(timedelta(hours=1))
    work()
    assert sorted(evolution.texts) == ["A-1", "A-2"]


def test_the_daily_cap_holds_a_message_until_it_is_lifted(shop):
    shop.admin.post("/senders/limit", daily_message_cap="1")
    shop.send(order="1")
    shop.send(order="2")
    assert "atingiu o limite" in words(shop.admin.get("/messages"))
    shop.admin.post("/senders/limit", daily_message_cap="")
    work()
    assert len(shop.texts()) == 2


@pytest.mark.parametrize(("trigger", "warns"), [("venda_convertida", True), ("venda_entregue", False)])
def test_a_move_warns_of_automations_that_would_then_both_send(shop, trigger, warns):
    shop.provision(senders=[shop.sender("outro")], automations=[shop.automation(trigger, sender="outro")])
    page = words(shop.admin.get(f"/senders/{shop.first_sender_id}/move"))
    assert ("outro tem automações ativas para os mesmos gatilhos" in page) is warns
