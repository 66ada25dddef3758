"""`skip_repeats` and `latest_step_only`."""

from datetime import timedelta

import pytest

from portal.messages.models import Send
from tests.journeys.helpers import (
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    RELEASE,
    SALE,
    automation,
    start_sends,
    steps,
    work_at,
)
from tests.support.browser import words
from tests.support.shop import ago, phone, work
from tests.whatsapp_inbound.hooks import THANKS


@pytest.mark.parametrize(("minutes", "count"), [(0, 1), (20 * HOUR - 1, 1), (20 * HOUR, 2)])
def test_an_identical_text_goes_once_in_twenty_hours(new_shop, clock, minutes, count):
    shop = new_shop(automation(RELEASE, "Pronto: {rb.order_number}", skip_repeats=True))
    shop.send(RELEASE)
    clock.shift(timedelta(minutes=minutes))
    shop.send(RELEASE)
    assert len(shop.texts()) == count
    assert ("O mesmo texto saiu em" in words(shop.admin.get(f"/messages/{shop.all(Send)[1].id}"))) is (count == 1)


def test_two_in_one_batch_go_once_but_another_text_or_a_relative_gets_its_own(new_shop, clock):
    shop = new_shop(automation(RELEASE, "Pronto: {rb.order_number}", skip_repeats=True))
    for order in "112":
        shop.accept(RELEASE, order=order)
    shop.send(RELEASE, who=2, order="1", EMP_ID="2", changes={"customer.phone": phone(1), "customer.name": "Rui"})
    clock.shift(1)
    work()
    assert shop.pending() == [] and shop.texts() == ["Pronto: A-1", "Pronto: A-2", "Pronto: A-1"]


def test_one_prescription_in_two_orders_is_reminded_of_once(new_shop, clock):
    shop = new_shop(automation(PRESCRIPTION, "Vence em {rb.recipe_expiry}", skip_repeats=True))
    for order in "12":
        shop.send(DELIVERY, order=order)
    work_at(clock, "2027-10-01 00:00")
    work_at(clock, "2027-10-01 00:01")
    assert shop.outcomes() == [("sent", "sandbox"), ("cancelled", "repeat")]


def test_a_text_that_failed_or_went_to_a_wrong_phone_is_no_repeat(new_shop, evolution, clock):
    shop = new_shop(automation(RELEASE, skip_repeats=True), provider="evolution")
    evolution.script.append((400, {"response": {"message": [{"exists": False}]}}))
    for number in (1, 1, 2):
        clock.shift(60)
        shop.send(RELEASE, changes={"customer.phone": phone(number)})
    assert [state for state, _ in shop.outcomes()] == ["failed", "sent", "sent"]


def test_a_model_s_message_is_a_repeat_when_it_would_be_given_the_same(new_shop, model):
    step = {"ai": {"instructions": "Avise do pedido {rb.order_number}.", "fallback": "Pronto!"}}
    shop = new_shop(automation(RELEASE, steps=[step], skip_repeats=True))
    for order in "112":
        shop.send(RELEASE, order=order)
    assert [state for state, _ in shop.outcomes()] == ["sent", "cancelled", "sent"]


@pytest.mark.parametrize(
    ("offsets", "last", "texts"),
    [
        ((0, HOUR, 2 * HOUR), {}, [3]),
        ((0, HOUR, DAY), {}, [2]),
        ((0, HOUR, HOUR), {}, [2, 3]),
        ((0, HOUR, 2 * HOUR), {"conditions": {"tags_any": ["vip"]}}, [2]),
        ((0, HOUR, 2 * HOUR), {"lateness_minutes": 1}, [2]),
    ],
    ids=["all overdue", "one ahead", "same offset", "the last is skipped", "the last has lapsed"],
)
def test_of_overdue_steps_only_the_last_that_can_go_goes(new_shop, clock, offsets, last, texts):
    journey = steps(*offsets)
    journey[-1] |= last
    shop = new_shop(automation(SALE, steps=journey, latest_step_only=True))
    shop.send(occurred_at=ago(hours=3))
    clock.shift(1)
    work()
    assert (shop.texts(), shop.outcomes()[0]) == ([f"Passo {each}" for each in texts], ("cancelled", "superseded"))


def test_pages_foresee_that_a_message_will_give_way(new_shop, clock):
    shop = new_shop(automation(SALE, steps=steps(0, HOUR), latest_step_only=True, opens_at="15:00"))
    shop.send()
    assert "porque já será hora de uma mensagem posterior" in words(shop.admin.get(f"/messages/{shop.all(Send)[0].id}"))
    shop.enable(False)
    clock.shift(timedelta(hours=4))
    resuming = words(shop.admin.post("/connections/rb/journeys/resume"))
    assert "no lugar sairá uma mensagem posterior" in resuming
    shop.enable()
    work()
    assert shop.texts() == ["Passo 2"]


@pytest.mark.parametrize(
    "refusal", [(400, {"response": {"message": [{"exists": False}]}}), (500, b"Connection Closed")]
)
def test_a_repeat_waits_for_its_twin_s_outcome_and_goes_if_that_did_not(new_shop, evolution, clock, refusal):
    shop = new_shop(automation(RELEASE, skip_repeats=True), provider="evolution")
    evolution.script.append(refusal)
    shop.accept(RELEASE, order="1")
    shop.send(RELEASE, order="2")
    shop.send(CANCELLATION, order="1")
    clock.shift(timedelta(minutes=20))
    work()
    assert shop.outcomes()[1] == ("sent", "accepted") and len(evolution.accepted) == 1


def test_a_step_does_not_give_way_to_one_that_an_acknowledged_sale_will_skip(new_shop, clock):
    journey = steps(HOUR, 2 * HOUR)
    journey[1]["conditions"] = {"unless_bought": True}
    shop = new_shop(automation(DELIVERY, steps=journey, latest_step_only=True))
    shop.send(DELIVERY)
    clock.shift(timedelta(hours=3))
    shop.accept(SALE, order="2")
    assert start_sends(shop) == []
    work()
    assert shop.texts() == ["Passo 1"]


def test_a_step_with_a_paused_template_takes_nobody_s_place_on_the_page_or_when_due(new_shop, meta, clock):
    journey = [{"template": THANKS}, {"offset_minutes": HOUR, "template": {"name": "pronto", "parameters": ["a", "b"]}}]
    shop = new_shop(automation(SALE, steps=journey, latest_step_only=True, opens_at="15:00"), provider="meta")
    admin = shop.admin
    meta.templates[1]["status"] = "PAUSED"
    admin.post(f"/senders/{shop.first_sender_id}/templates")
    shop.send()
    assert "Não vai sair" not in words(shop.admin.get(f"/messages/{shop.all(Send)[0].id}"))
    work_at(clock, "2026-10-20 15:00")
    assert shop.outcomes() == [("sent", "accepted"), ("scheduled", "template_unavailable")]
