"""Pairing an instance that exists, through the page and with no webhook unless a test asks for one."""

import html
import itertools

import pytest

from portal.audit.models import AuditEntry
from portal.pairing import service
from portal.senders.models import Sender
from tests.journeys.helpers import SALE
from tests.pairing.helpers import down_notices, picture_of
from tests.support.browser import words
from tests.support.providers import Raw
from tests.support.shop import Shop, work

pytestmark = pytest.mark.usefixtures("sweeping")

HELD, SENT = ("scheduled", "sender_down"), ("sent", "accepted")


@pytest.fixture
def shop(new_shop, evolution):
    evolution.state = "close"
    return new_shop(Shop.automation(SALE, "{rb.order_number}"), provider="evolution")


@pytest.fixture
def path(shop):
    return f"/senders/{shop.first_sender_id}/pair"


def test_looking_starts_no_session_and_says_the_risk(shop, evolution, path):
    page = shop.admin.get(path)
    assert "Não conectado" in words(page) and "não é oficial" in words(page) and "data-live" not in page.text
    assert (evolution.state, shop.one(Sender).fault) == ("close", "sender_disconnected")


def test_the_page_follows_the_code_and_the_scan_releases_the_messages_once(shop, evolution, path):
    shop.send(order="1")
    first = shop.admin.open(path).submit()
    assert picture_of(evolution.instances["loja1"]) in html.unescape(first.page.text)
    assert first.page.headers["Cache-Control"] == "no-store" and "data-live" in first.page.text
    evolution.next_code()
    assert words(shop.admin.get(path)) != first.words, "or the live region would keep the old picture"
    assert shop.outcomes() == [HELD]
    evolution.scan()
    assert "(41) 3000-0000" in words(shop.admin.get(path)) and shop.one(Sender).fault is None
    for _ in range(2):
        shop.admin.post(path)
        work()
    assert (shop.outcomes(), evolution.texts) == ([SENT], ["A-1"])
    assert len(shop.all(AuditEntry, AuditEntry.action == "sender.pairing_requested")) == 1


def test_a_code_may_come_late(shop, evolution, path):
    evolution.makes_code_at_once = False
    page = shop.admin.post(path)
    assert "ainda não gerou" in words(page) and "data-live" in page.text
    evolution.next_code()
    assert "Aguardando o celular" in words(shop.admin.get(path))


def test_after_the_last_code_it_can_start_again(shop, evolution, path):
    evolution.qr_limit = 1
    shop.admin.post(path)
    evolution.next_code()
    again = shop.admin.open(path)
    assert "Não conectado" in again.words and "Aguardando o celular" in again.submit().words
    evolution.state = "refused"
    assert "Nenhum código foi usado a tempo" in words(shop.admin.get(path))


def test_a_code_to_type_replaces_a_session_that_has_none(shop, evolution, path):
    shop.admin.post(path)
    assert "com o DDD" in shop.admin.open(path, "phone").submit(phone="123").words
    tab = shop.admin.open(path, "phone").submit(phone="(41) 99999-0000")
    instance = evolution.instances["loja1"]
    assert instance.number == "5541999990000" and instance.qr["pairingCode"] in tab.words.replace("-", "")


def test_a_forgotten_tab_cannot_unpair_a_phone_by_asking_for_a_code(shop, evolution, path):
    tab = shop.admin.open(path, "phone")
    evolution.state = "open"
    assert "Conectado" in tab.submit(phone="41999990000").words and evolution.state == "open"


def test_an_error_in_a_successful_reply_is_shown_without_its_text(shop, evolution, path):
    evolution.script.append((200, {"error": True, "message": "Error: s3cret"}))
    page = shop.admin.post(path)
    assert "respondeu com um erro" in words(page) and "s3cret" not in page.text


@pytest.mark.parametrize(
    ("break_it", "shown", "is_polled"),
    [
        (lambda evolution, configure: setattr(evolution.instances["loja1"], "token", "x"), "credenciais", False),
        (lambda evolution, configure: evolution.instances.clear(), "não tem uma instância", False),
        (lambda evolution, configure: configure(EVOLUTION_API_URL=""), "não está configurado", False),
        (lambda evolution, configure: evolution.stop(), "não respondeu a tempo", True),
    ],
)
def test_each_failure_is_named(shop, evolution, configure, path, break_it, shown, is_polled):
    break_it(evolution, configure)
    for page in (shop.admin.get(path), shop.admin.post(path)):
        assert (shown in words(page), "data-live" in page.text) == (True, is_polled)


def test_a_poll_gives_up_on_a_reply_that_never_ends(shop, evolution, path, monkeypatch):
    monkeypatch.setattr(service, "LOOK_SECONDS", 0.1)
    monkeypatch.setattr("portal.providers.http.TIMEOUT.read", 3600)
    evolution.scripts_checks = True
    evolution.script.append(Raw(itertools.repeat(b"H"), 0.01))
    assert "não respondeu a tempo" in words(shop.admin.get(path))


def test_a_cloud_api_instance_stays_down_although_it_is_open(shop, evolution, path):
    evolution.state, evolution.integration = "open", "WHATSAPP-BUSINESS"
    shop.send()
    assert "usa a Cloud API da Meta" in words(shop.admin.get(path))
    assert shop.one(Sender).fault == "unsupported_instance"


def test_disconnecting_is_confirmed_for_the_phone_that_was_shown(shop, evolution, path):
    evolution.state = "open"
    question = shop.admin.open(f"{path}/disconnect")
    evolution.instances["loja1"].owner = "5541988887777"
    question = question.submit()
    assert "(41) 98888-7777" in question.words and evolution.state == "open"
    assert "foi desconectado" in question.submit().words
    shop.send()
    assert (evolution.state, shop.outcomes(), evolution.texts) == ("close", [HELD], [])


def test_a_disconnection_that_fails_leaves_the_sender_up(shop, evolution, path):
    evolution.state = "open"
    evolution.script.append((502, b""))
    assert "respondeu com um erro" in shop.admin.open(f"{path}/disconnect").submit().words
    assert shop.one(Sender).fault is None


def test_each_loss_after_a_pairing_is_a_notice_that_leads_to_the_page(app, shop, evolution, path, clock):
    shop.admin.post(f"/senders/{shop.first_sender_id}/webhook")
    evolution.report_to(app)
    shop.send()
    for _ in range(2):
        shop.admin.post(path)
        evolution.scan()
        shop.admin.get(path)
        clock.shift(60)
        evolution.lose()
        work()
    notices = down_notices(shop)
    assert [each["path"].partition("?")[0] for each in notices] == [path] * 2 and "não é oficial" in notices[0]["text"]
    assert f'href="{path}"' in shop.admin.get(f"/senders/{shop.first_sender_id}").text


def test_nobody_else_sees_a_code(shop, new_shop, path):
    shop.admin.post(path)
    shop.member("staff").get(path, status=403)
    new_shop().admin.get(path, status=404)


def test_a_real_number_cannot_be_simulated_and_a_meta_one_is_not_paired(shop, path):
    for button in ("simulated-loss", "simulated-scan"):
        shop.admin.post(f"{path}/{button}", status=404)
    shop.admin.post("/senders/new?provider=meta", Shop.sender("x", "meta")["settings"], name="x", gap_seconds="0")
    shop.admin.get(f"/senders/{shop.all(Sender)[1].id}/pair", status=404)
