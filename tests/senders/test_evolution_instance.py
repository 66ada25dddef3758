"""The portal and an Evolution instance: its webhook, its state and its kind."""

import pytest

from portal.providers.evolution import transport
from portal.senders.models import Sender
from portal.senders.rules import WEBHOOK_RETRY
from portal.senders.webhooks import DELIVERIES_UNDER_WAY
from tests.journeys.helpers import SALE, standings
from tests.support.browser import words
from tests.support.shop import HOOK_SECRET, Shop, work
from tests.whatsapp_inbound.hooks import post, upsert

FOREIGN = {"enabled": True, "url": "https://ana:senha@chat.example.com/hook/their-token", "events": ["CALL"]}
ALL_WELL = "este número pode enviar"


@pytest.fixture
def shop(new_shop, evolution, monkeypatch):
    monkeypatch.setattr(transport, "_seen_connecting", {})
    shop = new_shop(Shop.automation(SALE), provider="evolution")
    press(shop, "webhook")
    return shop


def press(shop, button):
    return words(shop.admin.post(f"/senders/{shop.first_sender_id}/{button}"))


def by_form(shop, secret):
    return shop.admin.open(f"/senders/{shop.first_sender_id}/edit").submit(webhook_secret=secret).words


def by_provisioning(shop, secret):
    shop.provision(senders=[Shop.sender("principal", "evolution", settings={"webhook_secret": secret})])


def registered_secret(evolution):
    return evolution.webhook["headers"]["X-Hook-Secret"]


@pytest.mark.parametrize("change_secret", [by_form, by_provisioning])
def test_a_changed_secret_is_registered_and_the_old_one_lasts_for_deliveries_under_way(
    shop, evolution, clock, change_secret
):
    change_secret(shop, "second")
    assert (registered_secret(evolution), shop.one(Sender).warning) == ("second", None)
    change_secret(shop, "second")
    work()
    for secret in ("second", HOOK_SECRET):
        post(shop, upsert(), secret)
    assert HOOK_SECRET not in str(shop.one(Sender).options) + shop.one(Sender).sealed_credentials
    clock.shift(DELIVERIES_UNDER_WAY)
    work()
    post(shop, upsert(), HOOK_SECRET, status=401)
    post(shop, upsert(), "second")


def test_no_opt_out_is_lost_while_a_new_secret_cannot_be_registered(shop, evolution, clock):
    shop.send()
    evolution.script.extend([(502, b"")] * 3)
    by_provisioning(shop, "second")
    assert "não conseguiu confirmar" in by_form(shop, "third")
    clock.shift(2 * DELIVERIES_UNDER_WAY)
    work()
    post(shop, upsert("SAIR"), registered_secret(evolution))
    assert (registered_secret(evolution), standings(shop)) == (HOOK_SECRET, ["opted_out"])
    clock.shift(WEBHOOK_RETRY)
    work()
    assert (registered_secret(evolution), shop.one(Sender).warning) == ("third", None)


@pytest.mark.parametrize(("webhook", "shown"), [(FOREIGN, "avisa outro programa"), (None, "não tem webhook")])
def test_a_changed_secret_leaves_a_webhook_that_is_not_ours(shop, evolution, clock, webhook, shown):
    evolution.webhook = webhook
    assert shown in by_form(shop, "second")
    clock.shift(WEBHOOK_RETRY)
    work()
    assert evolution.webhook == webhook
    post(shop, upsert(), HOOK_SECRET, status=401)


def test_a_changed_secret_keeps_the_host_by_which_evolution_reaches_us(shop, evolution):
    inside = evolution.webhook["url"] = evolution.webhook["url"].replace("localhost", "portal:8000")
    by_form(shop, "second")
    assert (evolution.webhook["url"], registered_secret(evolution)) == (inside, "second")


@pytest.mark.parametrize(
    "difference",
    [
        {"headers": {"X-Hook-Secret": "stale"}},
        {"headers": None},
        {"enabled": False},
        {"events": ["MESSAGES_UPDATE"]},
        {"webhookByEvents": True},
        {"url": ""},
    ],
)
def test_the_test_fails_while_evolutions_webhook_differs(shop, evolution, difference):
    assert ALL_WELL in press(shop, "test")
    evolution.webhook |= difference
    shown = press(shop, "test")
    assert "Conecte o webhook." in shown and ALL_WELL not in shown and shop.one(Sender).fault is None
    assert "Conecte o webhook." not in press(shop, "webhook")
    assert ALL_WELL in press(shop, "test")


def test_a_webhook_that_cannot_be_read_neither_passes_the_test_nor_is_replaced(shop, evolution):
    evolution.webhook = FOREIGN
    evolution.script.extend([(200, b"<html>")] * 2)
    assert ALL_WELL not in press(shop, "test") and "aceitou" not in press(shop, "webhook")
    assert evolution.webhook == FOREIGN


def test_another_programs_webhook_is_replaced_only_as_confirmed(shop, evolution):
    evolution.webhook, path = FOREIGN, f"/senders/{shop.first_sender_id}"
    question = shop.admin.open(path, having="/webhook").submit()
    assert "avisa chat.example.com," in question.words and evolution.webhook == FOREIGN
    assert "their-token" not in question.page.text and "ana:senha" not in question.page.text
    evolution.webhook = FOREIGN | {"url": "https://crm.example.com/"}
    question = question.submit()
    assert "avisa crm.example.com," in question.words
    assert "aceitou o webhook" in question.submit().words
    assert evolution.webhook["url"] == shop.one(Sender).webhook_url


@pytest.mark.parametrize("reply", [(500, {"status": 500, "response": {"message": "Timed Out"}}), (429, b"")])
def test_what_evolution_surely_did_not_send_goes_again(shop, evolution, clock, reply):
    evolution.script.append(reply)
    shop.send()
    assert shop.outcomes() == [("scheduled", "retrying")]
    clock.shift(10)
    work()
    assert (shop.outcomes(), len(evolution.accepted)) == ([("sent", "accepted")], 1)


def test_a_brief_reconnection_pauses_nothing(shop, evolution, clock):
    evolution.state = "connecting"
    shop.send()
    assert (shop.outcomes(), shop.one(Sender).fault, evolution.texts) == ([("scheduled", "retrying")], None, [])
    evolution.state = "open"
    clock.shift(10)
    work()
    assert evolution.texts == ["Oi"]


def test_connecting_for_longer_is_being_disconnected(shop, evolution, clock):
    evolution.state = "connecting"
    shop.send()
    clock.shift(transport.CONNECTING_GRACE)
    work()
    assert (shop.outcomes(), shop.one(Sender).fault) == ([("scheduled", "sender_down")], "sender_disconnected")


def test_each_reconnection_has_its_own_grace(shop, evolution, clock):
    adapter = shop.one(Sender).provider.transport(shop.one(Sender).provider_settings())
    evolution.state = "connecting"
    first = adapter.check()
    clock.shift(transport.FORGET_CONNECTING)
    assert first == adapter.check() == "sender_reconnecting"


def test_an_instance_backed_by_the_cloud_api_is_refused(shop, evolution):
    evolution.integration = "WHATSAPP-BUSINESS"
    shop.send()
    assert (shop.outcomes(), evolution.texts) == ([("scheduled", "sender_down")], [])
    assert "usa a Cloud API da Meta" in press(shop, "test")


def test_an_instance_that_does_not_tell_its_kind_sends_and_is_asked_once(shop, evolution, monkeypatch):
    monkeypatch.setattr(transport, "TRUST_OPEN_SECONDS", 0)
    evolution.integration = None
    for order in "123":
        shop.send(order=order)
    assert (len(evolution.texts), sum("fetchInstances" in each.path for each in evolution.requests)) == (3, 1)
