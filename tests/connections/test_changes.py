"""A change to the connection says what it will stop, and widens nothing."""

import pytest

from portal.automations.models import Automation
from portal.connections.models import Connection
from tests.journeys.helpers import BIRTHDAY, HOUR, SALE, WAITING, automation, decisions
from tests.support.browser import words
from tests.support.shop import work

ONLY_CENTRO, REMOVED = "1 = Loja Centro", ("cancelled", "shop_removed")


def tab_of(shop):
    return shop.admin.open("/connections/rb")


def test_removing_a_shop_is_confirmed_with_counts_and_cancels_its_messages(new_shop):
    shop = new_shop(automation(SALE, offset=HOUR), automation(BIRTHDAY), automation(BIRTHDAY, companies=["2"]))
    tab = tab_of(shop)
    shop.send()
    shop.send(who=2, order="2", EMP_ID="2", changes={"customer.birth_date": "1990-12-01"})
    shop.accept(who=3, order="3", EMP_ID="2")
    asked = tab.submit(shops=ONLY_CENTRO)
    for said in ("Remover Loja Sul?", "2 mensagens pendentes serão canceladas", "1 evento não processado"):
        assert said in asked.words
    assert len(shop.pending()) == 4
    asked.submit()
    assert shop.outcomes() == [WAITING, REMOVED, WAITING, REMOVED]
    work()
    assert shop.outcomes() == [WAITING, REMOVED, WAITING, REMOVED] and "shop_removed" in decisions(shop)


def test_a_confirmation_holds_only_for_the_change_that_it_showed(shop):
    asked = tab_of(shop).submit(shops=ONLY_CENTRO)
    assert "Remover Loja Centro?" in asked.submit(shops="2 = Loja Sul").words
    assert len(shop.one(Connection).companies) == 2


def test_an_automation_of_a_removed_shop_never_becomes_every_shop_s(new_shop):
    shop = new_shop(automation(SALE, companies=["2"]))
    tab_of(shop).submit(shops=ONLY_CENTRO).submit()
    path = f"/automations/{shop.one(Automation).id}"
    assert "2 (loja removida)" in words(shop.admin.get(path))
    shop.admin.open(f"{path}/edit").submit(name="Outro nome")
    shop.admin.open(path, "duplicate").submit()
    assert [(each.name, each.company_ids) for each in shop.all(Automation)] == [
        ("Outro nome", ["2"]),
        ("Outro nome (2)", ["2"]),
    ]


@pytest.mark.parametrize(("answer", "outcome"), [({"same_rb": ""}, WAITING), ({}, ("cancelled", "access_changed"))])
def test_a_first_base_url_is_a_plain_save_and_another_may_be_the_same_rb(new_shop, answer, outcome):
    shop = new_shop(automation(SALE, offset=HOUR))
    shop.send()
    assert "Conexão salva" in tab_of(shop).submit(base_url="https://a.example.com").words
    asked = tab_of(shop).submit(base_url="https://b.example.com")
    assert "É o mesmo RB" in asked.words and "1 contato perderá o seu código" in asked.words
    asked.submit(answer)
    assert (shop.one(Connection).base_url, shop.outcomes()) == ("https://b.example.com", [outcome])


def test_another_aces_id_is_never_the_same_rb(shop):
    asked = tab_of(shop).submit(rb_aces_id="71")
    assert "É o mesmo RB" not in asked.words
    asked.submit(same_rb="")
    assert shop.one(Connection).access_version == 2


def test_a_shop_that_is_removed_while_an_editor_has_it_ticked_widens_nothing(new_shop):
    shop = new_shop(automation(SALE, companies=["1"]))
    editor = shop.admin.open(f"/automations/{shop.one(Automation).id}/edit")
    tab_of(shop).submit(shops=ONLY_CENTRO).submit()
    refused = editor.submit(company_ids="2", preview="").submit().submit()
    assert "não tem a loja 2" in refused.words and shop.one(Automation).company_ids == ["1"]
