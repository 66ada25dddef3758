"""An invited address may be mistyped, or a stranger's, until its owner enters."""

import re

import pytest

from portal.accounts.models import Affiliation
from tests.support.browser import PASSWORD, words
from tests.support.people import address
from tests.support.shop import work


def invite(shop, email, role="staff", name=""):
    page = shop.admin.post("/people/new", email=email, role=role, name=name)
    return page, shop.all(Affiliation)[-1].id


@pytest.mark.parametrize("name", ["", "Eva Luz"])
def test_the_pages_are_the_same_whether_or_not_the_address_has_an_account(new_shop, name):
    elsewhere, seen = new_shop(), []
    elsewhere.member("viewer")
    for email in (address(elsewhere, "viewer"), "nova@example.com"):
        shop = new_shop()
        answer, invited = invite(shop, email, name=name)
        paths = [
            "/people?q=Ana+viewer",
            f"/people/{invited}",
            f"/people/{invited}/delete",
            "/audit",
        ]
        pages = " ".join(map(words, [answer, *map(shop.admin.get, paths)]))
        assert "Ana viewer" not in pages + shop.admin.get("/emails").text
        assert "duas etapas" not in words(shop.admin.get(f"/people/{invited}"))
        seen.append(re.sub(r"\S+@\S+|#\d+|venda_\w+ \d+", "", pages))
    assert seen[0] == seen[1]


def test_the_account_s_name_and_second_factor_show_once_the_person_has_entered(app, shop, new_shop):
    elsewhere = new_shop()
    visitor = elsewhere.member("viewer")
    _page, invited = invite(shop, address(elsewhere, "viewer"))
    visitor.post(f"/affiliations/{invited}/select")
    page = words(shop.admin.get(f"/people/{invited}"))
    assert "Ana viewer Ativo" in page and "duas etapas" in page


def test_an_invitation_that_failed_says_so(shop, smtp):
    smtp.script.append("refuse")
    invite(shop, "eva@example.com")
    work()
    assert "Falha no convite" in words(shop.admin.get("/people"))


def test_only_somebody_who_has_entered_counts_as_the_other_administrator(shop, new_shop):
    elsewhere = new_shop()
    visitor = elsewhere.member("viewer")
    invite(shop, "ana@exmaple.com", "administrator")
    _page, invited = invite(shop, address(elsewhere, "viewer"), "administrator")
    leave = f"/people/{shop.all(Affiliation)[0].id}/delete"
    assert "último administrador" in words(shop.admin.post(leave, confirmed="yes", current_password=PASSWORD))
    visitor.post(f"/affiliations/{invited}/select")
    shop.admin.post(leave, confirmed="yes", current_password=PASSWORD)
    assert not shop.all(Affiliation)[0].active
