"""The editor as a timeline, with its conditions, its summary and its proposals."""

from datetime import time, timedelta

import pytest

from portal.automations.models import Automation
from tests.automations.test_editor import NEW, editor, typed
from tests.journeys.helpers import BIRTHDAY, DAY, RELEASE, SALE, automation, steps
from tests.support.browser import words
from tests.support.shop import work


def open_part(tab):
    assert tab.page.text.count('name="stage" open') == bool(typed(tab, "open_part"))
    return typed(tab, "open_part")


def test_a_new_automation_is_proposed_hours_a_limit_and_both_guards_but_a_script_gets_what_it_posts(new_shop):
    shop = new_shop()
    shop.admin.open(NEW + SALE).submit({"name": "A", "steps-0-text": "Oi"})
    shop.admin.post(NEW + SALE, {"name": "B", "steps-0-text": "Oi", "steps-0-amount": "0", "weekdays": "0"})
    assert [
        (each.opens_at, each.steps[0].lateness_minutes, each.skip_repeats, each.latest_step_only, each.purpose)
        for each in shop.all(Automation)
    ] == [(time(8), 4 * DAY, True, True, "service"), (None, None, False, False, "service")]


def test_conditions_are_typed_summed_up_saved_and_shown_again(new_shop):
    shop = new_shop(automation(RELEASE, steps=steps(0, 5 * DAY, 12 * DAY), stop_on_delivery=True, companies=["2"]))
    fields = {"if_items_contain": "lente de contato, 1,67", "if_total_at_least": "R$ 1.500", "purpose": "marketing"}
    page = editor(shop).submit(fields | {"steps-1-if_unless_replied": "y", "steps-2-if_unless_replied": "y"})
    assert (
        "Quando um pedido fica pronto para retirada, em Loja Sul, se algum item contém “lente de contato” ou “1,67” e "
        "o total é de pelo menos R$ 1.500,00, envia até 3 mensagens: a primeira, na hora; a última, 12 dias depois. "
        "As mensagens 2 e 3 só saem se o cliente não respondeu. É interrompida quando o pedido é entregue. "
        "É marketing: quem recusou ofertas não recebe."
    ) in page.words
    saved = shop.one(Automation).as_draft()
    assert saved.conditions == {"items_contain": ["lente de contato", "1,67"], "total_at_least": "1500.00"}
    editor(shop).submit()
    shop.admin.post(f"/automations/{shop.one(Automation).id}/duplicate")
    original, copy = shop.all(Automation)
    assert original.as_draft() == saved
    assert (copy.conditions, copy.purpose, copy.steps[1].conditions) == (
        saved.conditions,
        "marketing",
        {"unless_replied": True},
    )


def test_only_the_conditions_that_can_hold_are_offered(new_shop):
    offered = {name for name in editor(new_shop(automation(BIRTHDAY))).values if "if_" in name}
    on_steps = {"if_tags_any", "if_tags_none", "if_unless_replied", "if_unless_bought"}
    assert offered == {"if_tags_any", "if_tags_none", *(f"steps-0-{name}" for name in on_steps)}


@pytest.mark.parametrize(("field", "part"), [("if_total_below", "entry"), ("steps-1-if_total_below", "step-2")])
def test_a_faulty_condition_stays_as_typed_in_the_part_that_opens(new_shop, field, part):
    shop = new_shop(automation(SALE, steps=steps(0, 1, 2)))
    refused = editor(shop).submit({field: "mil"})
    assert "Informe um valor em reais" in refused.words and (typed(refused, field), open_part(refused)) == ("mil", part)


def test_one_part_is_open_at_a_time_and_it_is_the_one_being_worked_on(shop):
    tab = editor(shop)
    assert (open_part(tab), open_part(tab := tab.submit(add=""))) == ("step-1", "step-2")
    assert open_part(tab.submit(preview="", open_part="stops")) == "stops"
    assert open_part(tab.submit(remove="0")) == ""


def test_two_tabs_see_each_other_s_conditions(shop):
    stale = editor(shop)
    editor(shop).submit({"steps-0-if_unless_replied": "y", "if_tags_any": "vip"})
    conflict = stale.submit(name="Outro").words
    assert "Só se o cliente não respondeu" in conflict and "Tem uma destas etiquetas vip —" in conflict


def test_a_live_automation_counts_the_people_at_each_step(new_shop, clock):
    shop = new_shop(automation(SALE, steps=steps(0, DAY, 2 * DAY)), automation(SALE, offset=9 * DAY, active=False))
    shop.send()
    clock.shift(timedelta(days=1))
    work()
    for who, order in ((2, "2"), (2, "3"), (3, "4")):
        shop.send(who=who, order=order)
    page = editor(shop).words
    assert page.index("0 pessoas aqui") < page.index("2 pessoas aqui") < page.index("1 pessoa aqui")
    assert "pessoas aqui" not in words(shop.admin.get(f"/automations/{shop.all(Automation)[1].id}/edit"))
