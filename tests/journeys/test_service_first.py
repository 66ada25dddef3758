"""Service goes before marketing, and marketing before campaigns: in the queue, the pace and the calls under way."""

from datetime import timedelta

from sqlalchemy import text

from jobs import send_pool as pool
from jobs import tasks, tick
from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft, StepDraft, TemplateUse
from portal.core.clock import now
from portal.core.database import lock_organization
from portal.journeys import dispatch, outcomes, pacing, queues
from portal.journeys.entering import Enroller
from portal.journeys.facts import Facts
from portal.journeys.services import automations
from portal.messages.models import Send
from portal.senders.models import Sender
from portal.triggers.campaign import CAMPAIGN
from tests.journeys.helpers import DELIVERY, RELEASE, SALE, add_contact, automation, process, start_sends
from tests.support.shop import Shop, phone, work
from tests.whatsapp_inbound.hooks import thanks_by_template


def campaign(shop, people, by_template=False):
    """Enters that many new contacts, whose messages are due at once."""
    template = TemplateUse("obrigado", "pt_BR", {"1": "{nome}", "2": "{loja}"})
    step = StepDraft(0, "", template=template) if by_template else StepDraft(0, "Oferta")
    draft = AutomationDraft("Campanha", CAMPAIGN, shop.first_sender_id, [step])
    saved = automations.save_automation(shop.db, shop.actor, None, draft)
    automations.set_active(shop.db, shop.actor, saved, True)
    contacts = [add_contact(shop, number=phone(1000 + who)) for who in range(people)]
    lock_organization(shop.db, shop.id)
    enroller = Enroller(Facts(shop.db, shop.id, contacts), ())
    assert all(enroller.enter(saved, CAMPAIGN.entrant(each, now(), now())).enters for each in contacts)
    enroller.batch.store()
    shop.db.commit()


def test_each_turn_goes_by_rank_and_then_by_time(new_shop, clock):
    shop = new_shop(automation(DELIVERY, "Volte", purpose="marketing"), automation(RELEASE, "Pronto {rb.order_number}"))
    shop.provision(senders=[Shop.sender("principal", gap_seconds=10)])
    campaign(shop, 2)
    for order, kind in enumerate([DELIVERY, RELEASE, RELEASE]):
        clock.shift(1)
        shop.accept(kind, order=str(order))
    process(shop)
    turns = []
    for _ in range(5):
        turns += [call.message.text for call in start_sends(shop)]
        assert start_sends(shop) == []
        clock.shift(10)
    assert turns == ["Pronto A-1", "Pronto A-2", "Volte", "Oferta", "Oferta"]


def test_a_marketing_template_lowers_the_rank_of_a_service_step(new_shop, meta, clock):
    meta.templates[0]["category"] = "MARKETING"
    ready = {"name": "pronto", "language": "pt_BR", "parameters": {"nome": "{nome}", "itens": "{rb.items}"}}
    pronto = automation(RELEASE, steps=[{"offset_minutes": 0, "template": ready}])
    shop = new_shop(thanks_by_template(), pronto, provider="meta")
    shop.accept(SALE)
    clock.shift(1)
    shop.accept(RELEASE)
    process(shop)
    assert [call.message.template["name"] for call in start_sends(shop, most=1)] == ["pronto"]


def test_calls_of_a_campaign_that_are_not_answered_leave_room_in_the_slow_start(new_shop, meta):
    shop = new_shop(thanks_by_template(), provider="meta")
    campaign(shop, 5, by_template=True)
    assert (len(start_sends(shop)), start_sends(shop)) == (2, [])
    shop.accept()
    process(shop)
    assert [call.message.phone for call in start_sends(shop)] == [phone(1)]


def test_a_campaign_leaves_turns_of_metas_pace_and_keeps_its_speed(new_shop, meta, clock, monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_CALLS", 1000)  # No call is answered here.
    shop = new_shop(thanks_by_template(), provider="meta")
    campaign(shop, 170, by_template=True)
    started = 0
    for _ in range(16):
        clock.shift(timedelta(seconds=1 / 8))
        started += len(start_sends(shop))
        assert start_sends(shop) == []
    assert 146 <= started <= 2 * 76
    for who in range(4):
        shop.accept(who=who, order=str(who))
    process(shop)
    assert [call.message.phone for call in start_sends(shop)] == [phone(who) for who in range(4)]


def test_turns_that_are_kept_for_service_start_no_round(new_shop, meta):
    shop = new_shop(thanks_by_template(), provider="meta")
    campaign(shop, 30, by_template=True)
    work()
    offers = len(meta.sent)  # Of a burst of 32, it leaves between four turns and fifteen.
    assert 17 <= offers <= 28 and tick.due_jobs(shop.db, now()) == []
    shop.send()
    assert len(meta.sent) == offers + 1


def test_a_campaign_joins_no_round_that_starts_service(new_shop):
    shop = new_shop(automation(RELEASE, "Pronto"))
    campaign(shop, 2)
    shop.accept(RELEASE)
    process(shop)
    assert [[call.message.text for call in start_sends(shop)] for _ in range(2)] == [["Pronto"], ["Oferta"] * 2]


def test_a_slow_provider_full_of_a_campaign_s_calls_takes_a_service_message(new_shop, monkeypatch):
    shop, waiting = new_shop(automation(RELEASE, "Pronto")), []
    campaign(shop, 40)
    monkeypatch.setattr(tasks, "send_pool", stalled := pool.SendPool())
    monkeypatch.setattr(stalled, "_call", lambda _counts, _sender_id, call: waiting.append(call))
    tasks.dispatch_sends()
    tasks.dispatch_sends()
    shop.accept(RELEASE)
    process(shop)
    tasks.dispatch_sends()
    stalled._threads.shutdown()
    assert sorted(call.message.text for call in waiting) == ["Oferta"] * 36 + ["Pronto"]
    outcomes.make_call(shop.db, next(call for call in waiting if call.message.text == "Pronto"))
    assert shop.texts() == ["Pronto"]


def test_finding_the_next_sends_reads_no_old_campaign_and_only_the_head_of_a_queue(new_shop):
    shop = new_shop(automation(SALE))
    campaign(shop, 1)
    its_id, send_id = shop.all(Automation)[1].id, shop.one(Send).id
    for table, many, which, changes in (
        ("automations", 500, f"id = {its_id}", "'name', n"),
        ("steps", 500, f"automation_id = {its_id}", "'automation_id', -n"),
        ("sends", 3000, f"id = {send_id}", "'run_id', NULL"),
    ):
        copy = f"jsonb_populate_record(old, jsonb_build_object('id', -n, {changes}))"
        copies = f"SELECT new.* FROM {table} AS old, generate_series(1, {many}) AS n, {copy} AS new WHERE old.{which}"
        shop.db.execute(text(f"INSERT INTO {table} {copies}; ANALYZE {table}"))
    work_done = text(
        "SELECT sum(seq_tup_read + idx_tup_fetch + idx_scan) FROM pg_stat_xact_user_tables "
        "WHERE relname IN ('sends', 'steps', 'automations')"
    )
    sender, before = shop.db.get_one(Sender, shop.db.get_one(Send, send_id).sender_id), shop.db.scalar(work_done)
    assert len(queues.first_due(shop.db, sender, 10, now())) == 10
    assert shop.db.execute(dispatch.senders_with_work(now())).all() == [(shop.id, sender.id)]
    assert shop.db.scalar(work_done) - before < 60
