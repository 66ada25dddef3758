import json

import pytest

from portal.contacts.models import Contact
from portal.journeys.models import Decision
from portal.orders.models import Order
from tests.contacts.helpers import panel
from tests.journeys.helpers import SALE, automation, items


@pytest.fixture
def tags_page(shop):
    shop.send()
    return lambda: shop.admin.open(f"/contacts/{shop.one(Contact).id}/tags")


def test_staff_type_tags_once_each_and_can_clear_them(shop, tags_page):
    page = tags_page().submit(tags=" VIP, convênio;vip,, Convenio, <b>1,67</b>")
    assert shop.one(Contact).tags == ["VIP", "convênio", "<b>1,67</b>"]
    assert "VIP convênio <b>1,67</b>" in panel(page.page, "its-tags")
    tags_page().submit(tags="")
    assert shop.one(Contact).tags is None


@pytest.mark.parametrize("typed", ["a" * 41, "vip, ?", ", ".join(f"t{number}" for number in range(31))])
def test_tags_past_the_limits_are_refused_and_kept_as_typed(shop, tags_page, typed):
    refused = tags_page().submit(tags=typed)
    assert "no máximo 30 etiquetas" in refused.words and refused.values["tags"] == [typed]
    assert shop.one(Contact).tags is None


def test_a_stale_tab_does_not_drop_a_colleague_s_tag(shop, tags_page):
    stale = tags_page()
    tags_page().submit(tags="vip")
    assert "nada foi salvo" in stale.submit(tags="convênio").words
    assert shop.one(Contact).tags == ["vip"]


def test_tags_and_items_are_exported_and_erased(shop, tags_page):
    tags_page().submit(tags="diabetes")
    shop.provision(automations=[automation(SALE, conditions={"tags_none": ["diabetes"]})])
    shop.send(order="2", changes=items("Lente prismática"))
    path = f"/contacts/{shop.one(Contact).id}"
    held = json.loads(shop.admin.get(f"{path}/data.json").text)
    assert held["contact"]["tags"] == ["diabetes"] and "“diabetes”" in held["decisions"][-1]["why"]
    assert held["orders"][-1]["items"] == [{"description": "Lente prismática", "total": "10.00"}]
    shop.admin.post(f"{path}/erase", confirmed="yes")
    left = [
        shop.one(Contact).tags,
        *(each.items for each in shop.all(Order)),
        *(each.condition for each in shop.all(Decision)),
    ]
    assert not any(left)
