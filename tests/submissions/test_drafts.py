"""A form that is posted after its session ended is kept for its author."""

import pytest
from sqlalchemy import delete

from portal.accounts.models import SignIn
from portal.automations.models import Automation
from portal.submissions import drafts
from tests.support.browser import PASSWORD, Tab, Visitor
from tests.support.people import address


@pytest.fixture
def editor(shop):
    return shop.admin.open(f"/automations/{shop.one(Automation).id}/edit")


def end_sessions(shop):
    shop.db.execute(delete(SignIn))
    shop.db.commit()


def sign_in(tab, shop, role="administrator", status=200):
    return tab.submit(email=address(shop, role), password=PASSWORD, status=status)


@pytest.mark.parametrize("cookie_is_gone", [False, True])
def test_a_save_after_the_session_ended_is_offered_after_signing_in(shop, editor, cookie_is_gone):
    end_sessions(shop)
    if cookie_is_gone:
        shop.admin.client.delete_cookie("jornadas")
    login = editor.submit({"steps-0-text": "Novo texto"})
    assert "Sua sessão terminou" in login.words
    offer = sign_in(login, shop)
    assert shop.one(Automation).steps[0].text != "Novo texto"
    for _ in range(2):
        assert "Automação salva" in offer.submit().words
    assert shop.one(Automation).steps[0].text == "Novo texto"


def test_it_is_offered_at_once_to_somebody_who_signed_in_again_in_another_tab(shop, editor):
    shop.admin.post("/logout")
    shop.admin.post("/login", email=address(shop, "administrator"), password=PASSWORD)
    again = editor.submit(name="").submit()
    assert "obrigatório" in again.words
    again.submit(name="Outro nome")
    assert shop.one(Automation).name == "Outro nome"


def test_it_keeps_its_affiliation(two):
    admin, first, second = two
    pause = admin.open("/connections/rb/journeys/pause")
    admin.select(second)
    end_sessions(first)
    sign_in(pause.submit(), first).submit()
    assert (first.settings()["enabled"], second.connection.enabled) == (False, True)


def test_nobody_else_gets_it_and_it_expires(app, shop, editor, clock):
    shop.member("staff")
    end_sessions(shop)
    login = editor.submit(name="Outro nome")
    page = sign_in(login, shop).page
    other = Visitor(app, address(shop, "staff"))
    other.get(page.request.path, 404)
    clock.shift(drafts.LIFETIME)
    assert "não está mais guardado" in Tab(shop.admin, page).submit(status=409).words
    assert shop.one(Automation).name != "Outro nome"
