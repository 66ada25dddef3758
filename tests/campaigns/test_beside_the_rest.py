"""A campaign beside the rest of the portal: edits, moves, caps, hours, resends and undone imports."""

import dataclasses
from collections import Counter

import pytest
from sqlalchemy import text

from portal.campaigns.models import Campaign
from portal.contacts.rules import Kind
from portal.core.clock import SAO_PAULO, now
from portal.core.errors import RefusedError
from portal.journeys.services import automations, manual, moves
from portal.journeys.stops import hear_customer
from portal.messages.models import Run, Send
from portal.numbers.rules import Quality
from portal.numbers.service import simulate_quality
from portal.senders.models import Sender
from tests.campaigns.helpers import import_rows, later, people, provision, row, run
from tests.journeys.helpers import SALE, automation
from tests.support.browser import words
from tests.support.shop import phone, work


def edit(shop, campaign, **changes):
    draft = dataclasses.replace(campaign.automation.as_draft(), **changes)
    automations.save_automation(shop.db, shop.actor, campaign.automation, draft)


def test_a_renamed_campaign_is_not_sent_again_by_its_file(shop, clock):
    people(shop, 2)
    campaign = run(shop)
    edit(shop, campaign, name="Volte (outubro)")
    clock.shift(3600)
    run(shop)
    assert shop.texts() == ["Pessoa2", "Pessoa1"]


def test_nobody_enters_a_held_queue_whose_first_step_has_a_wait(shop, clock):
    people(shop, 12)
    shop.enable(False)
    run(shop, steps=[{"offset_minutes": 5, "text": "Oi"}])
    assert shop.all(Run) == []


def test_a_shop_that_lacks_something_does_not_pile_up_days(shop, clock):
    people(shop, 5)
    shops = {"1": {"name": "Centro"}, "2": {"name": "Sul", "sender": "principal"}}
    shop.provision(connection={"rb_aces_id": "70", "companies": shops})
    run(shop, sender=None, shop_sender=True, per_day=1)
    for _ in range(4):
        later(clock, days=1)
    assert shop.texts() == []
    shops["1"]["sender"] = "principal"
    shop.provision()
    later(clock, minutes=1)
    assert len(shop.texts()) == 1


def test_service_does_not_wait_for_the_daily_cap_that_a_campaign_used(new_shop, clock):
    shop = new_shop(automation(SALE, "Pronto"), daily_message_cap=1)
    people(shop, 1)
    run(shop)
    clock.shift(60)
    shop.send(SALE, who=1)
    assert shop.outcomes() == [("sent", "sandbox")] * 2


def test_resuming_after_opt_outs_does_not_accept_a_later_red(shop, clock):
    people(shop, 30)
    campaign = run(shop, per_day=10)
    clock.shift(60)
    for who in range(26, 31):
        hear_customer(shop.db, shop.id, phone(who), Kind.REVOCATION, now())
    later(clock, minutes=1)
    assert shop.one(Campaign).alarm == "opt_outs"
    simulate_quality(shop.db, shop.actor, shop.one(Sender), Quality.RED)
    later(clock, days=1)
    tab = shop.admin.open(f"/campaigns/{campaign.id}", "resume")
    assert "baixa" not in tab.words  # The page names only the opt-outs.
    tab.submit()
    work()
    assert (shop.one(Campaign).alarm, len(shop.texts())) == ("quality", 10)


def test_changing_the_sender_does_not_spend_the_audience(shop, clock):
    shop.provision(senders=[shop.sender("principal"), shop.sender("sul")])
    people(shop, 4)
    campaign = run(shop, per_day=1)
    with pytest.raises(RefusedError, match="mantém o remetente"):
        edit(shop, campaign, sender_id=shop.first_sender_id + 1)
    moves.move_everything(shop.db, shop.actor, *shop.all(Sender))
    provision(shop, per_day=1)  # The file still names the first.
    later(clock, days=1)
    assert [each.sender.name for each in shop.all(Send)] == ["principal", "sul"]


def test_shop_hours_with_no_week_do_not_send_at_midnight(shop, clock):
    people(shop, 2)
    run(shop, per_day=1, shop_hours=True)
    later(clock, hours=12, minutes=1)
    assert [each.started_at.astimezone(SAO_PAULO).hour for each in shop.all(Send)] == [12]


def test_a_late_start_with_no_hours_keeps_its_pace(shop, clock):
    shop.provision(senders=[shop.sender("principal", gap_seconds=300)])
    people(shop, 30)
    clock.shift(11 * 3600 + 50 * 60)
    run(shop, per_day=10)
    for _ in range(14):
        later(clock, minutes=5)
    assert len(shop.texts()) == 10


def test_resends_of_a_finished_campaign_can_be_stopped(shop, clock):
    people(shop, 3)
    campaign = run(shop, opens_at="09:00", closes_at="18:00")
    later(clock, minutes=1)
    shop.db.execute(text("UPDATE sends SET state = 'failed', reason = 'refused'"))
    later(clock, hours=8)
    for each in shop.all(Send):
        manual.resend(shop.db, shop.actor, each)
    work()
    assert "Encerrar" in words(shop.admin.get(f"/campaigns/{campaign.id}"))
    shop.admin.open(f"/campaigns/{campaign.id}/stop").submit()
    later(clock, hours=14)
    assert shop.texts() == []


def test_a_resend_after_the_end_is_refused(shop, clock):
    people(shop, 1)
    run(shop, ends_at="2026-10-21T08:00:00-03:00")
    shop.db.execute(text("UPDATE sends SET state = 'failed', reason = 'refused'"))
    later(clock, days=2)
    with pytest.raises(RefusedError, match="data final"):
        manual.resend(shop.db, shop.actor, shop.one(Send))


def test_undoing_an_import_treats_both_groups_alike(shop, clock):
    path = import_rows(shop, *(row(who, f"Pessoa{who} Paz") for who in range(1, 21)))
    clock.shift(60)
    run(shop, holdout_percent=50)
    before = Counter(each.is_held_out for each in shop.all(Run))
    shop.admin.open(f"{path}/undo").submit()
    work()
    assert Counter(each.is_held_out for each in shop.all(Run)) == before


def test_a_move_to_meta_warns_of_a_campaign_with_no_template(shop, clock, meta):
    people(shop, 3)
    shop.provision(senders=[shop.sender("principal"), shop.sender("oficial", "meta")])
    run(shop, per_day=1)
    page = shop.admin.get(f"/senders/{shop.first_sender_id}/move?target_id={shop.first_sender_id + 1}")
    moves.move_everything(shop.db, shop.actor, *shop.all(Sender))
    for _ in range(3):
        later(clock, days=1)
    assert "Volte" in words(page) and len(shop.all(Send)) == 1


def test_a_closed_shop_keeps_no_other_waiting_on_their_number(shop, clock):
    def week(closes):
        return {str(day): ["09:00", closes] for day in range(7)}

    shops = {"1": {"name": "Centro", "hours": week("12:10")}, "2": {"name": "Sul", "hours": week("22:00")}}
    senders = [shop.sender("principal", gap_seconds=300)]
    shop.provision(senders=senders, connection={"rb_aces_id": "70", "companies": shops})
    dear = (row(who, f"Centro{who} Paz", total="900,00") for who in range(1, 11))
    import_rows(shop, *dear, *(row(who, f"Sul{who} Paz", shop="2") for who in range(11, 15)))
    run(shop, "{loja}", shop_hours=True)
    for _ in range(12):
        later(clock, minutes=5)
    assert Counter(shop.texts())["Sul"] == 4
