"""Who enters a campaign, in what order and how fast."""

import json
from collections import Counter

import pytest
from sqlalchemy import update

from jobs import tasks
from portal.campaigns import check, entry, room, screening, service
from portal.campaigns.models import Campaign
from portal.contacts.models import Contact
from portal.contacts.rules import Kind
from portal.core.database import new_session
from portal.journeys.models import Decision
from portal.journeys.services import shops as shop_service
from portal.merging import service as merging
from portal.messages.models import Run, Send
from portal.operations import recovery
from portal.privacy import erasure, export
from portal.senders.models import Sender
from portal.shops.models import Shop
from tests.campaigns.helpers import (
    CAMPAIGN,
    audience_of,
    contact_named,
    import_rows,
    later,
    people,
    provision,
    row,
    run,
)
from tests.journeys.helpers import DAY, REVOCATION, SALE, automation, customer_says
from tests.support.browser import words
from tests.support.shop import phone, work

TWO_STEPS = [{"text": "Oi, {primeiro_nome}"}, {"offset_minutes": DAY, "text": "De novo, {primeiro_nome}"}]


def stage(shop):
    return shop.all(Campaign)[-1].stage


def test_each_phone_enters_once_and_the_check_foretells_every_reason(shop):
    shop.provision(senders=[shop.sender("principal"), shop.sender("sul")])
    import_rows(
        shop,
        row(1, "Ana Paz", total="100,00"),
        row(2, "Bia Luz", consent=""),
        row(3, "Caio Reis", consent="N"),
        row(4, "Dora Leme", number=phone(5), bought=-600, total="900,00"),
        row(5, "Enzo Leme", bought=-450, total="200,00"),
        row(6, "Fia Leme", number=phone(5), bought=-10, consent=""),
        row(7, "Gil Matos", number="(41) 3333-0000"),
        row(8, "Hugo Sá"),
        row(9, "Ivo Serra"),
        row(10, "Jo Couto"),
        row(11, "Lia Melo", shop="2"),
        row(12, "Mia Rosa", bought=None, total="", item=""),
    )
    customer_says(shop, Kind.OFFERS_REFUSAL, phone(8))
    customer_says(shop, Kind.REVOCATION, phone(9))
    contact_named(shop, "Jo").sender_id = shop.all(Sender)[1].id
    contact_named(shop, "Mia").sender_id = None
    shop_service.set_archived(shop.db, shop.actor, shop.one(Shop, Shop.company_id == "2"), True)
    foretold = check.reach_of(shop.db, provision(shop, active=False)).answer

    run(shop)
    assert shop.texts() == ["Enzo", "Ana", "Mia"]
    assert audience_of(shop) == {
        **dict.fromkeys(["Ana", "Enzo", "Mia"], "enrolled"),
        **dict.fromkeys(["Bia", "Fia"], "no_consent"),
        "Caio": "consent_revoked",
        "Dora": "shared_phone",
        "Gil": "no_mobile",
        "Hugo": "offers_refused",
        "Ivo": "opted_out",
        "Jo": "other_sender",
        "Lia": "shop_archived",
    }
    assert Counter(audience_of(shop).values()) == {"enrolled": foretold.people, **foretold.left_out}
    assert "Cada telefone entra uma só vez" in words(shop.admin.get(f"/contacts/{contact_named(shop, 'Dora').id}"))


def test_the_pace_counts_days_and_later_steps_count_from_each_entry(shop, clock):
    people(shop, 3)
    run(shop, per_day=2, steps=TWO_STEPS)
    later(clock, hours=13)  # Past midnight.
    assert shop.texts() == ["Oi, Pessoa3", "Oi, Pessoa2"]
    later(clock, hours=11)
    assert Counter(each.partition(",")[0] for each in shop.texts()) == {"Oi": 3, "De novo": 2}
    later(clock, days=1)
    later(clock, minutes=1)
    assert len(shop.texts()) == 6 and stage(shop) == "finished"


def test_the_audience_is_fixed_at_the_start_and_judged_again_at_each_turn(shop, clock):
    people(shop, 3)
    run(shop, per_day=1, starts_at="2026-10-21T12:00")
    assert audience_of(shop) == {}
    import_rows(shop, row(4, "Cedo Paz", total="1,00"))
    later(clock, days=1)
    import_rows(shop, row(5, "Tarde Paz"))
    shop.send(REVOCATION, who=2)
    for _ in range(3):
        later(clock, days=1)
    assert shop.texts() == ["Pessoa3", "Pessoa1", "Cedo"]
    assert audience_of(shop)["Pessoa2"] == "consent_revoked" and "Tarde" not in audience_of(shop)


def test_whoever_bought_while_waiting_is_spared_a_step_that_asks_so(shop, clock):
    people(shop, 2)
    run(shop, per_day=1, steps=[{"text": "{primeiro_nome}", "conditions": {"unless_bought": True}}])
    clock.shift(60)
    shop.send(SALE, who=1, changes={"customer.name": "Pessoa1 Paz"})
    later(clock, days=1)
    assert shop.outcomes() == [("sent", "sandbox"), ("cancelled", "step_skipped")]


def test_nobody_enters_outside_the_hours(shop, clock):
    people(shop, 2)
    run(shop, opens_at="14:00")
    assert shop.all(Run) == []
    later(clock, hours=2)
    assert len(shop.texts()) == 2


def test_people_enter_only_as_their_number_s_queue_drains(shop, clock):
    slow, shops = shop.sender("sul", gap_seconds=300), {"1": {"name": "Centro", "sender": "principal"}}
    shops["2"] = {"name": "Sul", "sender": "sul"}
    shop.provision(senders=[shop.sender("principal"), slow], connection={"rb_aces_id": "70", "companies": shops})
    dear = (row(who, f"Sul{who} Paz", shop="2", total="900,00") for who in range(1, 11))
    import_rows(shop, *dear, *(row(who, f"Centro{who} Paz") for who in range(11, 15)))
    run(shop, "{loja}", sender=None, shop_sender=True)
    assert Counter(shop.texts()) == {"Centro": 4, "Sul": 1} and len(shop.pending()) <= 2
    for _ in range(9):
        later(clock, minutes=5)
    assert Counter(shop.texts()) == {"Centro": 4, "Sul": 10}


def test_a_held_queue_takes_one_message_and_the_rest_follow_its_release(shop, clock):
    people(shop, 3)
    shop.enable(False)
    run(shop)
    assert shop.outcomes() == [("scheduled", "paused")]
    shop.enable()
    later(clock, minutes=1)
    assert len(shop.texts()) == 3


def test_a_pause_holds_all_and_a_stop_ends_all(shop, clock):
    people(shop, 4)
    campaign = run(shop, per_day=1, steps=TWO_STEPS)
    service.pause(shop.db, shop.actor, campaign)
    later(clock, days=2)
    assert shop.outcomes() == [("sent", "sandbox"), ("scheduled", "campaign_paused")]
    service.resume(shop.db, shop.actor, campaign)
    work()
    assert len(shop.texts()) == 3
    service.stop(shop.db, shop.actor, campaign)
    later(clock, days=2)
    assert len(shop.texts()) == 3 and shop.outcomes()[-1] == ("cancelled", "campaign_stopped")
    assert Counter(audience_of(shop).values()) == {"enrolled": 2, "campaign_stopped": 2}


@pytest.mark.parametrize("is_paused", [False, True])
def test_nothing_goes_after_the_end(shop, clock, is_paused):
    people(shop, 2)
    campaign = run(shop, per_day=1, steps=TWO_STEPS, ends_at="2026-10-21T08:00:00-03:00")
    if is_paused:
        service.pause(shop.db, shop.actor, campaign)
    later(clock, days=1)
    assert [reason for _, reason in shop.outcomes()] == ["sandbox", "campaign_ended"]
    assert audience_of(shop)["Pessoa1"] == "campaign_ended" and stage(shop) == "finished"


def test_a_stop_while_the_audience_is_being_fixed_leaves_nobody_waiting(shop, monkeypatch):
    people(shop, 2)
    campaign, screened = provision(shop), screening.screened

    def stop_first(*arguments):
        service.stop(shop.db, shop.actor, campaign)
        return screened(*arguments)

    monkeypatch.setattr(screening, "screened", stop_first)
    work()
    assert audience_of(shop) == {} and shop.all(Send) == []


def test_two_workers_with_the_same_turn_enter_its_people_once_and_keep_the_pace(shop, monkeypatch):
    people(shop, 5)
    monkeypatch.setattr(room, "BATCH", 2)
    campaign = provision(shop, per_day=3)
    tasks.fix_audiences()
    tasks.fix_audiences()
    with new_session() as one, new_session() as other:
        for _ in range(2):
            turns = [(each, entry.look_at(each, campaign.id)) for each in (one, other)]
            for session, turn in turns:
                turn.take(session, shop.id)
    work()
    assert shop.texts() == ["Pessoa5", "Pessoa4", "Pessoa3"] and len(shop.all(Decision)) == 5


@pytest.mark.parametrize("per_day", [1, 2])
def test_two_that_are_merged_get_each_message_once(shop, clock, per_day):
    people(shop, 2)
    run(shop, per_day=per_day, steps=TWO_STEPS)
    merging.merge(shop.db, shop.actor, contact_named(shop, "Pessoa1"), contact_named(shop, "Pessoa2"), {})
    for _ in range(3):
        later(clock, days=1)
    assert Counter(each.partition(",")[0] for each in shop.texts()) == {"Oi": per_day, "De novo": 1}


def test_a_phone_that_has_entered_does_not_enter_under_another_name(shop, clock):
    people(shop, 2)
    run(shop, per_day=1)
    contact_named(shop, "Pessoa1").phone = phone(2)
    shop.db.commit()
    later(clock, days=1)
    assert shop.texts() == ["Pessoa2"] and audience_of(shop)["Pessoa1"] == "shared_phone"


def test_export_tells_of_a_turn_to_come_and_erasure_ends_it(shop, clock):
    people(shop, 2)
    run(shop, per_day=1)
    waiting = contact_named(shop, "Pessoa1")
    [decision] = json.loads(export.export(shop.db, shop.actor, waiting))["decisions"]
    assert decision["automation"] == "Volte" and "aguarda a sua vez" in decision["why"]
    erasure.erase(shop.db, shop.actor, waiting)
    later(clock, days=1)
    assert shop.texts() == ["Pessoa2"] and audience_of(shop)[""] == "erased"


def test_after_a_restore_nobody_enters_who_may_have_had_a_turn(shop, clock):
    people(shop, 3)
    run(shop, per_day=1)
    clock.shift(3600)
    recovery.hold_back(shop.db)
    shop.enable()
    later(clock, days=1)
    assert shop.texts() == ["Pessoa3"] and Counter(audience_of(shop).values()) == {"enrolled": 1, "restored": 2}


def test_after_a_restore_a_campaign_that_was_yet_to_start_waits_for_a_person(shop, clock):
    people(shop, 1)
    run(shop, starts_at="2026-10-22T12:00:00-03:00")
    recovery.hold_back(shop.db)
    shop.enable()
    later(clock, days=3)
    page = f"/campaigns/{shop.one(Campaign).id}"
    assert shop.texts() == [] and "Se o início foi antecipado" in shop.admin.get(page).text
    shop.admin.post(f"{page}/resume")
    work()
    assert shop.texts() == ["Pessoa1"]


def test_a_campaign_has_no_say_in_a_new_contact_s_sender(new_shop):
    shop = new_shop(automation(SALE))
    shop.provision(senders=[shop.sender("principal"), shop.sender("ofertas")])
    run(shop, sender="ofertas", starts_at="2027-01-01T09:00")
    shop.send()
    assert shop.one(Contact).sender_id == shop.first_sender_id and len(shop.texts()) == 1


@pytest.mark.parametrize("then", ["nothing", "stop", "alarm"])
def test_applying_the_file_again_sends_nothing_again(shop, clock, then):
    people(shop, 3)
    campaign = run(shop, audience={"total_at_least": 200}, per_day=1)
    if then == "stop":
        service.stop(shop.db, shop.actor, campaign)
    elif then == "alarm":
        service.pause(shop.db, shop.actor, campaign)
        shop.db.execute(update(Campaign).values(alarm="opt_outs"))
    for _ in range(4):
        provision(shop, per_day=1)
        later(clock, days=1)
    assert shop.texts() == ["Pessoa3", "Pessoa2"][: 2 if then == "nothing" else 1] and len(shop.all(Campaign)) == 1


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"audience": None}, "needs `audience`"),
        ({"trigger": SALE}, "only a campaign"),
        ({"purpose": "service"}, "sempre marketing"),
        ({"holdout_percent": 51}, "holdout_percent"),
        ({"audience": {"companies": ["9"]}}, "loja 9"),
        ({"audience": {"items_contain": ["?"]}}, "items_contain"),
        ({"starts_at": "2027-01-02T00:00Z", "ends_at": "2027-01-01T00:00Z"}, "termina antes"),
        ({"trigger": CAMPAIGN, "ends_at": "2026-01-01T00:00Z"}, "não pode começar"),
    ],
)
def test_a_file_s_faults_are_named(shop, options, fault):
    with pytest.raises(Exception, match=fault):
        provision(shop, **options)
    assert shop.all(Campaign) == []


def test_while_events_come_people_enter_a_few_a_second(shop, clock):
    people(shop, 2 * entry.BESIDE_EVENTS + room.BATCH + 1)
    shop.send(REVOCATION, who=999)
    run(shop)
    later(clock, seconds=1)
    assert len(shop.texts()) == 2 * entry.BESIDE_EVENTS
    later(clock, seconds=10)
    assert set(audience_of(shop).values()) == {"enrolled"}
