"""Whatever holds or fails messages is on the home page with its count, and is told once."""

from datetime import date, timedelta

import pytest
from sqlalchemy import update as sql_update

from portal.emails.models import EmailMessage
from portal.journeys.services import manual
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.notifications.models import Notification
from tests.journeys.helpers import BIRTHDAY, REVOCATION, SALE, activate, add_contact, automation, process, work_at
from tests.support.browser import count_rows, words
from tests.support.shop import START, work
from tests.whatsapp_inbound.hooks import batch, change, post, thanks_by_template, update

pytestmark = pytest.mark.usefixtures("sweeping")

NO_NUMBER = (400, {"response": {"message": [{"exists": False}]}})
INVALID = (400, {"response": {"message": [["invalid"]]}})


def told(shop, kind):
    return [each.data["text"] for each in shop.all(Notification, Notification.type == kind)]


def home(shop):
    return words(shop.admin.get("/"))


def sell(shop, count, first=1):
    for who in range(first, first + count):
        shop.send(who=who, order=str(who))


@pytest.fixture
def live(new_shop, evolution):
    shop = new_shop(automation(SALE, "{rb.order_number}"), provider="evolution")
    assert shop.admin
    return shop


def set_agent(shop, on):
    shop.provision(senders=[shop.sender("principal", agent={"name": "Aurora", "active": on})], automations=[])


@pytest.mark.parametrize(
    ("switch", "code", "label"),
    [
        (activate, "automation_inactive", "Mensagens retidas por automação inativa"),
        (set_agent, "agent_inactive", "Mensagens retidas por falta de agente ativo"),
        (lambda shop, on: shop.enable(on), "paused", "Mensagens retidas pela pausa"),
    ],
)
def test_held_messages_are_counted_listed_and_told_once_an_incident(shop, new_shop, clock, switch, code, label):
    other = new_shop()
    assert shop.admin

    def hold_two(first):
        for who in (first, first + 1):
            shop.accept(who=who, order=str(who))
        process(shop)
        switch(shop, False)
        for _ in range(3):
            work()
            clock.shift(1200)

    hold_two(1)
    assert f"{label} 2" in home(shop) and label not in home(other)
    assert [count_rows(each.admin.get(f"/messages/attention/{code}")) for each in (shop, other)] == [2, 0]
    assert [text.partition("\n")[0] for text in told(shop, code)] == ["Até agora: 2."]
    assert len(shop.all(EmailMessage, EmailMessage.subject.contains(label))) == 1

    switch(shop, True)
    work_at(clock, "2026-10-20 16:00")
    assert label not in home(shop)
    hold_two(3)
    assert len(told(shop, code)) == 2


def test_a_template_that_is_refused_after_each_sync_is_told_once(new_shop, meta, clock):
    shop = new_shop(thanks_by_template(), provider="meta")
    assert shop.admin
    meta.script.extend([(400, {"error": {"code": 132015}})] * 50)
    shop.send()
    for _ in range(4):
        work()
        clock.shift(3600)
    meta.templates[0]["status"] = "DISABLED"
    work()
    work()
    assert len(meta.sent) > 2 and len(told(shop, "template_unavailable")) == 1
    assert "Mensagens retidas pelo template 1" in home(shop)


def test_a_failed_sync_and_a_warning_from_meta_are_shown_and_told(new_shop, meta, clock):
    shop = new_shop(thanks_by_template(), provider="meta")
    assert shop.admin
    shop.send()
    meta.templates = []
    clock.shift(3601)
    post(shop, batch(change(errors=[{"code": 130429, "title": "Rate limit hit"}])))
    work()
    work()
    assert "sincronização de templates 1" in home(shop) and "Remetentes com alerta 1" in home(shop)
    assert (len(told(shop, "template_sync")), len(told(shop, "sender_warnings"))) == (1, 1)


def test_a_model_that_refuses_its_key_is_shown_until_it_writes_again(new_shop, model, clock):
    step = {"offset_minutes": 0, "ai": {"instructions": "Agradeça.", "fallback": "Fixo"}}
    shop = new_shop(automation(SALE, steps=[step]))
    assert shop.admin
    model.script.extend([(401, {"error": {}})] * 2)
    sell(shop, 2)
    assert "Mensagens que saíram sem a IA 2" in home(shop) and len(told(shop, "model_key")) == 1
    clock.shift(1)
    sell(shop, 1, first=3)
    assert "sem a IA" not in home(shop)


def test_sends_that_get_no_receipts_are_shown_after_an_hour_until_one_comes(live, evolution, clock):
    sell(live, 4)
    work_at(clock, "2026-10-20 13:01")
    sell(live, 1, first=5)
    assert "Mensagens sem confirmação" not in home(live)
    work_at(clock, "2026-10-20 14:02")
    assert "Mensagens sem confirmação 5" in home(live) and len(told(live, "no_receipts")) == 1
    post(live, update(next(iter(evolution.accepted)), "SERVER_ACK"))
    assert "Mensagens sem confirmação" not in home(live)


@pytest.mark.parametrize(
    ("replies", "is_trouble"),
    [([NO_NUMBER, None] * 6, False), ([NO_NUMBER] * 4, False), ([NO_NUMBER] * 5, True), ([INVALID, None] * 5, True)],
)
def test_failures_are_a_trouble_when_they_come_in_a_run_or_can_be_mended(
    live, evolution, new_shop, replies, is_trouble
):
    evolution.script.extend(replies)
    sell(live, len(replies))
    other = new_shop()
    assert other.admin
    work()
    assert ("falharam nas últimas 24 horas 5" in home(live), len(told(live, "failures"))) == (is_trouble, is_trouble)


@pytest.mark.parametrize("stored_last", [SendState.FAILED, SendState.SENT])
@pytest.mark.parametrize(
    ("replies", "is_trouble"), [([NO_NUMBER, None] * 6, False), ([None] * 5 + [NO_NUMBER] * 5, True)]
)
def test_a_run_of_failures_among_sends_of_one_instant_does_not_depend_on_how_rows_are_stored(
    live, evolution, clock, replies, is_trouble, stored_last
):
    evolution.script.extend(replies)
    sell(live, len(replies))
    for shift in (timedelta(seconds=1), timedelta(0)):  # An update moves a row to the end of its table and indexes.
        live.db.execute(sql_update(Send).where(Send.state == stored_last).values(started_at=START + shift))
    live.db.commit()
    assert ("falharam nas últimas 24 horas" in home(live)) == is_trouble


def test_failures_are_sent_again_by_cause_once_and_through_the_last_recheck(live, evolution):
    evolution.script.extend([INVALID, INVALID, INVALID, NO_NUMBER, (502, b"Bad gateway")])
    sell(live, 5)
    live.send(REVOCATION, who=2)
    page = live.admin.get("/messages/failed")
    assert count_rows(page) == 2 and "Reenviar (3)" in words(page)

    path = "/messages/failed/resend?cause=provider_rejected"
    assert "Reenviar 3 mensagens?" in words(live.admin.get(path))
    for _ in range(2):
        live.admin.post(path, confirmed="3")
    work()
    assert sorted(evolution.texts[5:]) == ["A-1", "A-3"]
    assert live.outcomes()[:5] == [("failed", "resent")] * 3 + [("failed", "refused"), ("unknown", "maybe_sent")]
    assert live.outcomes()[5:] == [("sent", "accepted"), ("cancelled", "consent_revoked"), ("sent", "accepted")]
    assert count_rows(live.admin.get("/messages/failed")) == 1


def test_a_confirmation_for_another_count_sends_nothing(live, evolution):
    evolution.script.extend([INVALID] * 2)
    sell(live, 2)
    page = live.admin.post("/messages/failed/resend?cause=provider_rejected", confirmed="1")
    assert "Reenviar 2 mensagens?" in words(page) and len(live.all(Send)) == 2


def test_yesterday_s_greeting_is_not_offered_for_sending_again(new_shop, evolution, clock):
    shop = new_shop(automation(BIRTHDAY, offset=13 * 60), provider="evolution")
    add_contact(shop, birth_date=date(1990, 10, 20))
    evolution.script.append(INVALID)
    work_at(clock, "2026-10-20 13:00")
    assert "Reenviar (1)" in words(shop.admin.get("/messages/failed"))
    work_at(clock, "2026-10-21 09:00")
    assert "Reenviar (" not in words(shop.admin.get("/messages/failed"))


def test_a_failed_resend_is_not_sent_again_if_its_first_may_have_gone(live, evolution):
    evolution.script.extend([(502, b"Bad gateway"), INVALID])
    live.send()
    manual.resend(live.db, live.actor, live.one(Send))
    work()
    assert "Reenviar (" not in words(live.admin.get("/messages/failed"))
    manual.resend_failed(live.db, live.actor, "provider_rejected", START)
    assert len(live.all(Send)) == 2


def test_sending_again_in_bulk_keeps_the_guard_against_repeats(new_shop, evolution, clock):
    shop = new_shop(automation(SALE, "Obrigada", skip_repeats=True), provider="evolution")
    evolution.script.extend([INVALID] * 2)
    for order in ("1", "2"):
        shop.send(order=order)
    manual.resend_failed(shop.db, shop.actor, "provider_rejected", START)
    work()
    work_at(clock, "2026-10-20 12:01")
    assert shop.outcomes()[2:] == [("sent", "accepted"), ("cancelled", "repeat")]


def test_receipts_that_come_close_together_all_count(live, evolution, clock):
    for who in range(1, 8):
        sell(live, 1, first=who)
        post(live, update(list(evolution.accepted)[-1], "SERVER_ACK"))
        clock.shift(2)
    work_at(clock, "2026-10-20 14:00")
    assert told(live, "no_receipts") == []
