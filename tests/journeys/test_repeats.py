"""However a live automation is edited, a run gets a wording no more often than it stands among the steps."""

import dataclasses

import pytest

from portal.automations.models import Automation
from portal.automations.rules import StepDraft
from portal.messages.models import Send
from tests.journeys.helpers import HOUR, SALE, automation, edit
from tests.support.browser import words
from tests.support.providers import completion
from tests.support.shop import work


def journey(*texts):
    return automation(SALE, steps=[{"offset_minutes": n * HOUR, "text": text} for n, text in enumerate(texts)])


def stored_steps(shop):
    return shop.one(Automation).as_draft().steps


def finish(clock):
    for _ in range(3):  # A step waits for the one before it.
        clock.shift(86400)
        work()


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_step_that_is_removed_and_added_again_does_not_go_again(new_shop, clock, is_renamed):
    shop = new_shop(journey("Oi, {nome}", "B"))
    shop.send()
    first, second = stored_steps(shop)
    edit(shop, steps=[second])
    edit(shop, steps=[StepDraft(30, first.text), second])
    if is_renamed:
        shop.send("mercadoria_liberada", changes={"customer.name": "Marina Prado"})
    finish(clock)
    assert shop.texts() == ["Oi, Marina Lopes", "B"]
    assert "já tinha enviado este texto" in words(shop.admin.get(f"/messages/{shop.all(Send)[-1].id}"))


@pytest.mark.parametrize("has_key", [True, False], ids=["", "sent by the first release"])
def test_swapping_two_texts_repeats_neither(new_shop, clock, has_key):
    shop = new_shop(journey("A", "B"))
    shop.send()
    if not has_key:
        shop.all(Send)[0].wording_key = None
    first, second = stored_steps(shop)
    edit(shop, steps=[dataclasses.replace(first, text="B"), dataclasses.replace(second, text="A")])
    finish(clock)
    assert (shop.texts(), shop.outcomes()[1]) == (["A"], ("cancelled", "already_received"))


def test_a_wording_that_stands_twice_goes_twice_and_no_more(new_shop, clock):
    shop = new_shop(journey("A", "A", "B"))
    shop.send()
    edit(shop, steps=[*stored_steps(shop)[1:], StepDraft(90, "A")])
    finish(clock)
    assert sorted(shop.texts()) == ["A", "A", "B"]


def test_an_ai_step_is_known_by_its_instruction(new_shop, clock, model):
    thanks = {"ai": {"instructions": "Agradeça.", "fallback": "Oi"}}
    asks = {"offset_minutes": HOUR, "ai": {"instructions": "Pergunte.", "fallback": "Oi"}}
    shop = new_shop(automation(SALE, steps=[thanks, asks]))
    model.script += [completion("Obrigada!"), completion("Tudo bem?")]
    shop.send()
    second = stored_steps(shop)[1]
    edit(shop, steps=[StepDraft(30, "Olá", ai_instructions="Agradeça."), second])
    finish(clock)
    assert (shop.texts(), len(model.requests)) == (["Obrigada!", "Tudo bem?"], 2)


def test_a_fallback_that_went_stands_for_its_instruction(new_shop, clock, model):
    thanks = {"ai": {"instructions": "Agradeça.", "fallback": "Oi"}}
    shop = new_shop(automation(SALE, steps=[thanks, {"offset_minutes": HOUR, "text": "B"}]))
    model.script += [completion(""), completion("Obrigada!")]
    shop.send()
    edit(shop, steps=[StepDraft(30, "Oi", ai_instructions="Agradeça."), stored_steps(shop)[1]])
    finish(clock)
    assert shop.texts() == ["Oi", "B"]
