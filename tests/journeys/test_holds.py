"""A held queue is not read, rewritten or in anybody's way."""

import threading

import pytest
from sqlalchemy import text

from jobs import tasks, tick
from jobs.send_pool import CALLS_PER_SENDER, send_pool
from portal.core.clock import now
from portal.core.database import lock_organization, new_session
from portal.journeys import ai_text, dispatch
from portal.messages.models import Send
from portal.providers.llm import Unusable
from tests.journeys.helpers import DELIVERY, SALE, SENT, activate, automation, process, start_sends, work_at
from tests.support.browser import words
from tests.support.shop import ago, work
from tests.whatsapp_inbound.hooks import THANKS

MANY = 80
SWITCHES = {
    "automation": activate,
    "connection": lambda shop, on: shop.enable(on),
    "sender": lambda shop, on: shop.provision(senders=[shop.sender("principal", active=on)]),
}


def versions(shop):
    """Of each send's row, which any UPDATE changes."""
    found = set(shop.db.execute(text("SELECT id, xmin::text FROM sends")).all())
    shop.db.commit()
    return found


@pytest.fixture
def crowded(new_shop):
    shop = new_shop(automation(SALE), automation(DELIVERY, "Entregue"))
    assert shop.admin
    for who in range(MANY):
        shop.accept(who=who, order=str(who), occurred_at=ago(seconds=who))
    process(shop)
    return shop


@pytest.mark.parametrize("what", SWITCHES)
def test_holding_and_releasing_rewrite_only_the_head_of_the_queue(crowded, clock, what):
    before = versions(crowded)
    SWITCHES[what](crowded, False)
    for hour in (13, 14, 15):
        work_at(clock, f"2026-10-20 {hour}:00")
        assert tick.due_jobs(crowded.db, now()) == []
    assert words(crowded.admin.get("/messages/scheduled")).count("Aguardando: ") == 50
    SWITCHES[what](crowded, True)
    assert len(before & versions(crowded)) == MANY - CALLS_PER_SENDER
    work()
    assert crowded.outcomes() == [SENT] * MANY


def test_a_held_automation_is_in_no_other_send_s_way(crowded, monkeypatch):
    activate(crowded, False)
    work()
    crowded.accept(DELIVERY)
    process(crowded)
    judged, decide = [], dispatch.decide_send
    monkeypatch.setattr(dispatch, "decide_send", lambda *facts: judged.append(facts) or decide(*facts))
    assert ([call.message.text for call in start_sends(crowded)], len(judged)) == (["Entregue"], 1)


def test_a_held_send_lapses_at_its_limit(new_shop, clock):
    shop = new_shop(automation(SALE, steps=[{"offset_minutes": 1, "text": "Oi", "lateness_minutes": 5}]))
    shop.send()
    activate(shop, False)
    work_at(clock, "2026-10-20 12:01")
    work_at(clock, "2026-10-20 12:06")
    assert shop.outcomes() == [("expired", "too_late")]


def test_a_step_behind_a_held_one_rests_and_follows_it_at_once(new_shop, meta, clock):
    ready = {"name": "pronto", "language": "pt_BR", "parameters": {"nome": "{nome}", "itens": "{rb.items}"}}
    steps = [{"offset_minutes": 0, "template": THANKS}, {"offset_minutes": 1, "template": ready}]
    shop = new_shop(automation(SALE, steps=steps), provider="meta")
    meta.script.append((400, {"error": {"code": 132015}}))
    meta.templates[0]["status"] = "PAUSED"
    shop.send(occurred_at=ago(minutes=2))
    work_at(clock, "2026-10-20 12:01")
    clock.shift(60)
    assert tick.due_jobs(shop.db, now()) == []
    meta.templates[0]["status"] = "APPROVED"
    shop.admin.post(f"/senders/{shop.first_sender_id}/templates")
    work()
    clock.shift(1)
    work()
    assert [each["template"]["name"] for each in meta.sent] == ["obrigado", "obrigado", "pronto"]


def test_an_organization_whose_lock_is_stuck_delays_no_other(shop, new_shop):
    other = new_shop(automation(SALE))
    for each in (shop, other):
        each.accept()
        process(each)
        each.accept(order="2")
    with new_session() as frozen:
        lock_organization(frozen, shop.id)
        tasks.process_events()
        tasks.dispatch_sends()
        assert (shop.outcomes(), len(other.all(Send)), other.pending()) == ([("scheduled", "not_due")], 2, [])
    send_pool.wait_until_idle()
    work()
    assert shop.outcomes() == [SENT] * 2


def by_ai(trigger=SALE):
    return automation(trigger, steps=[{"offset_minutes": 0, "ai": {"instructions": "Agradeça.", "fallback": "Fixo"}}])


def test_the_model_gets_no_more_calls_at_once_than_the_setting_and_plain_texts_pass(new_shop, model, configure):
    configure(LLM_CONCURRENCY=2)
    shops = [new_shop(by_ai(), automation(DELIVERY, "Entregue")) for _ in range(2)]
    arrived, release, answer = threading.Semaphore(0), threading.Event(), model.answer
    model.answer = lambda request: (arrived.release(), release.wait(), answer(request))[-1]
    for shop in shops:
        for who in range(5):
            shop.accept(who=who, order=str(who))
        shop.accept(DELIVERY, order="9")
        process(shop)
    try:
        for _ in range(2):
            tasks.dispatch_sends()
        assert arrived.acquire(timeout=60) and arrived.acquire(timeout=60)
        assert len(model.requests) == 2
        for shop in shops:
            assert sorted(send.reason for send in shop.pending()) == ["model_busy"] * 3 + ["writing"] * 2
    finally:
        release.set()
        send_pool.wait_until_idle()
    work()
    assert [shop.outcomes() for shop in shops] == [[SENT] * 6] * 2 and len(model.requests) == 10


def test_a_slow_model_is_not_asked_again_under_a_short_lease_and_a_long_wait_gives_the_fixed_text(
    new_shop, model, configure, clock
):
    configure(RB_JOURNEYS_LEASE_SECONDS=5)
    shop = new_shop(by_ai())
    shop.accept()
    process(shop)
    [job] = start_sends(shop)
    clock.shift(60)
    assert start_sends(shop) == []
    ai_text.fulfil(shop.db, job)
    work()
    assert (shop.texts(), shop.one(Send).ai_unusable, model.requests) == (["Fixo"], Unusable.MODEL_FAILED, [])
