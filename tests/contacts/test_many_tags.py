"""Changing the tags of many contacts from the list."""

import pytest

from portal.contacts.models import Contact
from portal.journeys.models import BulkChange
from portal.journeys.tagging import Retag
from tests.journeys.helpers import BIRTHDAY, SALE, add_contact, automation
from tests.shops.helpers import limited
from tests.support.browser import words
from tests.support.shop import phone, work


def tags(shop):
    return [each.tags for each in shop.all(Contact)]


@pytest.fixture
def three(shop):
    return [
        add_contact(shop, "Ana Silva", phone(11), tags=["VIP"], company_ids=["1"]),
        add_contact(shop, "Bia Silva", phone(12), company_ids=["2"]),
        add_contact(shop, "Caio Luz", phone(13), tags=["vip", "sol"], company_ids=["2"]),
    ]


def test_all_that_the_filter_shows_get_the_tag_once_and_keep_the_others(shop, three):
    tab = shop.admin.open("/contacts/tags?q=silva")
    assert "Etiquetas de 2 contatos Bia Silva, Ana Silva" in tab.words
    add_contact(shop, "Davi Silva", phone(14))  # The page did not count him.
    assert "2 contatos" not in tab.submit(tags="vip, Natal").words
    assert tags(shop) == [["VIP", "Natal"], ["vip", "Natal"], ["vip", "sol"], None]


def test_the_ticked_alone_lose_the_tag(shop, three):
    tab = shop.admin.open(f"/contacts/tags?ticked={three[0].id}&ticked={three[1].id}&ticked=")
    tab.submit(tags="Víp", change="remove")
    assert tags(shop) == [None, None, ["vip", "sol"]]


def test_ticking_nobody_does_not_mean_everybody(shop, three):
    assert "Marque pelo menos" in words(shop.admin.post("/contacts/tags?ticked=", tags="x"))
    assert tags(shop) == [["VIP"], None, ["vip", "sol"]]


@pytest.mark.parametrize("typed", ["", ",", "?", "a" * 41])
def test_what_is_no_tag_is_refused(shop, three, typed):
    assert "data-error-summary" in shop.admin.open("/contacts/tags").submit(tags=typed).page.text
    assert tags(shop) == [["VIP"], None, ["vip", "sol"]]


def test_a_contact_with_no_room_is_left_as_it_is(shop):
    add_contact(shop, tags=(full := [f"t{number}" for number in range(30)]))
    shop.admin.post("/contacts/tags", tags="mais")
    assert tags(shop) == [full]


def test_nobody_tags_another_shop_s_or_organization_s_contacts(shop, new_shop, three):
    stranger = add_contact(other := new_shop(), company_ids=["2"])
    staff = limited(shop, "staff")
    staff.post("/contacts/tags", tags="a")
    staff.post(f"/contacts/tags?ticked={three[0].id}&ticked={stranger.id}", tags="b", up_to=stranger.id)
    staff.post("/contacts/tags?shop=1", tags="c", status=404)
    assert tags(shop) == [["VIP"], ["a"], ["vip", "sol", "a"]] and tags(other) == [None]


def test_a_tag_starts_the_journeys_that_ask_for_it(new_shop):
    shop = new_shop(automation(BIRTHDAY, conditions={"tags_any": ["vip"]}))
    shop.send(changes={"customer.birth_date": "1990-12-01"})
    assert shop.pending() == []
    shop.admin.post("/contacts/tags", tags="VIP")
    assert len(shop.pending()) == 1


def test_a_long_list_goes_in_batches_and_no_message_is_judged_on_half_of_it(new_shop, monkeypatch):
    monkeypatch.setattr(Retag, "batch", 2)
    shop = new_shop(automation(SALE, conditions={"tags_none": ["devedor"]}))
    for who in range(5, 0, -1):
        add_contact(shop, number=phone(who))
    page = shop.admin.post("/contacts/tags?tags_none=devedor&consent=granted", tags="Devedor")
    assert "estão sendo alteradas" in words(page) and tags(shop) == [["Devedor"]] * 2 + [None] * 3
    assert shop.one(BulkChange).holds_events
    shop.accept(who=1)
    work()
    assert tags(shop) == [["Devedor"]] * 5 and shop.texts() == [] and shop.all(BulkChange) == []


def test_a_step_that_asks_for_the_tag_waits_for_the_last_batch(new_shop, monkeypatch):
    monkeypatch.setattr(Retag, "batch", 1)
    step = {"offset_minutes": 60, "text": "Oi", "conditions": {"tags_none": ["devedor"]}}
    shop = new_shop(automation(SALE, steps=[step]), automation(SALE, offset=60))
    shop.send()
    shop.admin.post("/contacts/tags", tags="Devedor")
    change = shop.one(BulkChange)
    assert [change.holds(send) for send in shop.pending()] == [True, False] and not change.holds_events
