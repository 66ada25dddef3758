"""The ready-made journeys that choose by item, by answer and by purchase."""

from datetime import timedelta

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.messages.models import Send
from tests.automations.test_ready import GALLERY, activate, pick
from tests.journeys.helpers import DELIVERY, RELEASE, items
from tests.support.browser import words
from tests.support.shop import work


def live(shop, clock, days):
    for _ in range(days):
        clock.shift(timedelta(days=1))
        work()


@pytest.mark.parametrize("days", [30, 90, 180])
def test_the_refill_goes_after_the_days_picked_to_lens_wearers_who_have_not_bought_again(new_shop, clock, days):
    pick(shop := new_shop(), "lens_refill", days)
    activate(shop)
    for who, item in enumerate(("LENTES DE CONTATO mensais", "Lente de contato", "Lentes antirreflexo")):
        shop.send(DELIVERY, who=who, order=str(who), changes=items(item))
    clock.shift(timedelta(days=days - 1))
    shop.send(who=1, order="9")
    assert shop.texts() == []
    live(shop, clock, 3)
    assert shop.outcomes() == [("sent", "sandbox"), ("cancelled", "step_skipped")]
    assert shop.one(Automation).purpose == "marketing"


def test_the_refill_needs_one_of_its_choices(new_shop):
    assert "Escolha depois de quantos dias" in words(pick(shop := new_shop(), "lens_refill", 45))
    assert shop.all(Automation) == []


def test_multifocal_wearers_are_written_to_on_days_3_10_and_30(new_shop):
    pick(shop := new_shop(), "multifocal")
    activate(shop)
    for who, item in enumerate(("Lentes multifocais", "Lentes simples")):
        shop.send(DELIVERY, who=who, order=str(who), changes=items(item))
    assert [(send.due_at - send.run.anchor_at).days for send in shop.all(Send)] == [3, 10, 30]


def test_pick_up_reminders_skip_somebody_who_has_answered(new_shop, clock):
    pick(shop := new_shop(), "glasses_ready")
    activate(shop)
    for who in (1, 2):
        shop.send(RELEASE, who=who, order=str(who))
    shop.admin.post(f"/replies/simulate/{shop.first_sender_id}/{shop.all(Contact)[0].id}", text="Vou sábado")
    live(shop, clock, 14)
    assert [state for state, _ in shop.outcomes()] == ["sent", "cancelled", "cancelled", "sent", "sent", "sent"]


def test_every_journey_guards_against_repeats_and_a_trigger_alone_names_its_first(new_shop):
    shop = new_shop()
    shop.admin.post(GALLERY, trigger=DELIVERY)
    made = shop.one(Automation)
    assert (made.name, made.skip_repeats, made.latest_step_only) == ("Adaptação e satisfação", True, True)
    shop.admin.post(GALLERY, journey="other", status=400)
