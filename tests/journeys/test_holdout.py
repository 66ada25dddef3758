"""The draw, and what becomes of each group's messages."""

import json
from datetime import timedelta

import pytest

from portal.automations.models import Automation
from portal.contacts.ledger import phone_hasher
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.core import clock as time
from portal.core.clock import Period
from portal.journeys.holdout import lot_of
from portal.messages.models import Run, Send
from portal.privacy.export import export
from portal.rehearsal.replay import rehearse
from tests.journeys.helpers import DAY, SALE, SENT, WAITING, automation, edit, steps, waits, work_at
from tests.support.browser import words
from tests.support.shop import Shop, phone, work

HELD_OUT = ("cancelled", "held_out")


@pytest.fixture
def holding_out(new_shop):
    def build(provider="sandbox", **options):
        shop = new_shop(automation(SALE, purpose="marketing", **options), provider=provider)
        assert shop.admin  # It provisions again, which would undo the edit.
        edit(shop, holdout_percent=50)
        return shop

    return build


def drawn(shop, held_out):
    """The customers that a hold-out of half puts in that group."""
    its_id, hashed = shop.one(Automation).id, phone_hasher(shop.db, shop.id)
    return [who for who in range(1, 99) if (lot_of(its_id, hashed(phone(who))) < 50) is held_out]


def groups(shop):
    return [(run.is_held_out, run.holdout_percent) for run in shop.all(Run)]


def test_lots_are_even_and_each_automation_draws_its_own():
    hashes = [number.to_bytes(32) for number in range(20_000)]
    first, second = ({each for each in hashes if lot_of(its_id, each) < 10} for its_id in (1, 2))
    assert 1_850 < len(first) < 2_150
    assert 150 < len(first & second) < 250


def test_each_message_is_held_out_when_it_would_have_gone(holding_out, clock):
    shop = holding_out(steps=steps(0, DAY), opens_at="14:00", closes_at="18:00")
    shop.send(who=drawn(shop, True)[0], order="1")
    shop.send(who=drawn(shop, False)[0], order="2")
    assert groups(shop) == [(None, None)] * 2
    work_at(clock, "2026-10-20 14:00")
    assert shop.outcomes() == [HELD_OUT, WAITING, SENT, WAITING]
    assert groups(shop) == [(True, 50), (False, 50)]
    assert waits(shop) == ["to_be_held_out", "outside_hours"]
    drawn_at = time.now()
    work_at(clock, "2026-10-21 14:00")
    assert shop.outcomes() == [HELD_OUT, HELD_OUT, SENT, SENT]
    assert [send.happened_at for send in shop.all(Send)] == [drawn_at, time.now()] * 2
    assert {run.drawn_at for run in shop.all(Run)} == {drawn_at}
    exported = [json.loads(export(shop.db, shop.actor, each))["journeys"][0] for each in shop.all(Contact)]
    assert [each["is_held_out"] for each in exported] == [True, False]


def test_relatives_are_drawn_together_however_their_phone_is_written(holding_out):
    shop = holding_out()
    for who in range(1, 13):
        shop.accept(who=who, order=str(who))
        relative = {"customer.phone": phone(who).replace("419", "41", 1), "customer.name": "Rui Lopes"}
        shop.accept(who=100 + who, order=f"{who}b", changes=relative)
    work()
    expected = [(who in drawn(shop, True), 50) for who in range(1, 13)]
    assert groups(shop)[::2] == groups(shop)[1::2] == expected


def test_a_skipped_message_draws_nobody(holding_out, clock):
    first, second = steps(0, DAY)
    shop = holding_out(steps=[first | {"conditions": {"tags_any": ["vip"]}}, second])
    shop.send(who=drawn(shop, True)[0])
    assert (shop.outcomes()[0], groups(shop)) == (("cancelled", "step_skipped"), [(None, None)])
    work_at(clock, "2026-10-21 12:00")
    assert (shop.outcomes()[1], groups(shop)) == (HELD_OUT, [(True, 50)])


def test_a_message_that_fails_for_a_closed_window_is_drawn_too(holding_out, meta):
    shop = holding_out("meta")
    for held_out in (True, False):
        shop.send(who=drawn(shop, held_out)[0], order=str(held_out))
    assert (shop.outcomes(), groups(shop)) == ([HELD_OUT, ("failed", "window_closed")], [(True, 50), (False, 50)])


def test_a_run_that_had_a_message_before_the_hold_out_is_in_neither_group(new_shop, clock):
    shop = new_shop(automation(SALE, purpose="marketing", steps=steps(0, DAY)))
    shop.send(who=drawn(shop, True)[0])
    edit(shop, holdout_percent=50)
    work_at(clock, "2026-10-21 12:00")
    assert (shop.outcomes(), groups(shop)) == ([SENT, SENT], [(None, None)])


def test_a_run_keeps_its_group_while_the_automation_is_marketing(holding_out, clock):
    shop = holding_out(steps=steps(0, DAY, 2 * DAY, 3 * DAY))
    shop.send(who=drawn(shop, True)[0])
    other = phone(drawn(shop, False)[0])
    shop.one(Contact).phone = other
    shop.db.commit()
    work_at(clock, "2026-10-21 12:00")
    edit(shop, holdout_percent=0)
    work_at(clock, "2026-10-22 12:00")
    edit(shop, purpose=Purpose.SERVICE)
    work_at(clock, "2026-10-23 12:00")
    assert (shop.outcomes(), groups(shop)) == ([HELD_OUT] * 3 + [SENT], [(True, 50)])


def test_a_held_out_message_spends_no_turn_and_no_room(holding_out):
    shop = holding_out()
    shop.provision(senders=[Shop.sender("principal", gap_seconds=60, daily_limit=2)], automations=[])
    for who in [*drawn(shop, True)[:3], drawn(shop, False)[0]]:
        shop.accept(who=who, order=str(who))
    work()
    assert shop.outcomes() == [HELD_OUT] * 3 + [SENT]


def test_no_model_writes_for_the_held_out(holding_out, model):
    shop = holding_out(steps=[{"offset_minutes": 0, "ai": {"instructions": "Agradeça.", "fallback": "Obrigada"}}])
    for held_out in (True, False):
        shop.send(who=drawn(shop, held_out)[0], order=str(held_out))
    assert (shop.outcomes(), len(model.requests)) == ([HELD_OUT, SENT], 1)


def test_a_rehearsal_holds_out_the_same_people(holding_out):
    shop = holding_out()
    for who in [*drawn(shop, True)[:2], drawn(shop, False)[0]]:
        shop.send(who=who, order=str(who))
    today, only = time.day_of(time.now()), shop.one(Automation)
    outcomes = rehearse(shop.db, only, Period(today - timedelta(days=1), today)).outcomes
    assert [each.reason.value for each in outcomes] == ["held_out", "held_out", "accepted"]
    assert words(shop.admin.get(f"/automations/{only.id}/rehearsal")).count("Ficaria no grupo de controle") == 2
