"""Double clicks and two tabs, in a real browser."""

import threading

import pyotp
import pytest
from playwright.sync_api import expect
from sqlalchemy import delete

from portal.accounts.models import SignIn
from portal.audit.models import AuditEntry
from portal.automations.models import Automation
from portal.connections.models import Connection
from portal.contacts.models import Contact
from portal.core import clock
from tests.journeys.helpers import HOUR, SALE, automation
from tests.support.browser import PASSWORD
from tests.support.people import address
from tests.support.processes import PATIENCE


@pytest.fixture
def double_click(app, page, monkeypatch):
    """Clicks again while the first post's answer is still on its way, which makes the browser drop that answer."""
    first_is_done, second_is_in, posts, serve = threading.Event(), threading.Event(), [], app.wsgi_app

    def slowly(environ, start_response):
        if environ["REQUEST_METHOD"] != "POST":
            return serve(environ, start_response)
        posts.append(environ["PATH_INFO"])
        if len(posts) > 1:
            second_is_in.set()
        answer = serve(environ, start_response)
        first_is_done.set()
        second_is_in.wait(PATIENCE)
        return answer

    def click(name):
        monkeypatch.setattr(app, "wsgi_app", slowly)
        button = page.get_by_role("button", name=name, exact=True)
        button.scroll_into_view_if_needed()
        box = button.bounding_box()
        with page.expect_event("load"):
            page.mouse.click(box["x"] + 9, box["y"] + 9)
            assert first_is_done.wait(PATIENCE)
            page.mouse.click(box["x"] + 9, box["y"] + 9)
        assert len(posts) == 2

    return click


def count(shop, action):
    return len(shop.all(AuditEntry, AuditEntry.action == action))


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).last.click()


@pytest.mark.parametrize(
    ("has_secret", "path", "button"),
    [
        (False, "/connections/rb/journeys", "Gerar credencial"),
        (True, "/connections/rb/journeys/secret", "Trocar o segredo"),
    ],
)
def test_a_double_click_shows_the_one_secret_that_it_made(
    page, sign_in, new_shop, double_click, has_secret, path, button
):
    sign_in(shop := new_shop(enabled=has_secret))
    page.goto(path)
    double_click(button)
    shop.secret = page.input_value("#secret")
    shop.enable()
    assert (count(shop, "connection.secret_rotated"), shop.post(shop.event()).status_code) == (1 + has_secret, 202)


def test_a_double_click_shows_the_recovery_codes(page, sign_in, shop, double_click):
    sign_in(shop)
    page.goto("/security/second-factor")
    page.fill("[name=current_password]", PASSWORD)
    page.fill("[name=code]", pyotp.TOTP(page.input_value("#secret")).at(clock.now()))
    double_click("Ativar")
    expect(page.locator("main li")).to_have_count(10)


def test_a_double_click_erases_once_and_says_so(page, sign_in, shop, double_click):
    sign_in(shop)
    shop.send()
    page.goto(f"/contacts/{shop.one(Contact).id}/erase")
    double_click("Apagar definitivamente")
    expect(page.get_by_role("status")).to_have_text("Os dados do contato foram apagados.")
    assert count(shop, "contact.erased") == 1


def test_a_form_acts_for_its_own_organization_after_a_switch_in_another_tab(page, sign_in, shop, new_shop):
    sign_in(shop)
    other = new_shop(name="Ótica Boreal")
    other.provision(users=[{"email": address(shop, "administrator"), "name": "Ana", "role": "administrator"}])
    page.goto("/connections/rb/journeys/pause")
    second = page.context.new_page()
    second.goto("/affiliations")
    press(second, "Usar este")
    expect(second.locator("h1")).to_have_text("Ótica Boreal")
    press(page, "Pausar")
    expect(page.locator(".whoami")).to_contain_text("Ótica Aurora")
    assert [each.one(Connection).enabled for each in (shop, other)] == [False, True]


def test_two_editors_end_in_a_conflict_that_fits_a_phone(page, sign_in, new_shop):
    sign_in(shop := new_shop(automation(SALE, offset=HOUR)))
    shop.send()
    second = page.context.new_page()
    page.set_viewport_size({"width": 360, "height": 800})
    for tab in (page, second):
        tab.goto(f"/automations/{shop.one(Automation).id}/edit")
    press(second, "+ Adicionar mensagem")
    second.fill("[name=steps-1-text]", "Tudo bem?")
    press(second, "Salvar")
    page.fill("[name=name]", "Outro nome")
    press(page, "Salvar")
    expect(page.get_by_role("table", name="Diferenças")).to_contain_text("Tudo bem?")
    expect(page.locator("[name=name]")).to_have_value("Outro nome")
    assert len(shop.pending()) == 2


def test_a_draft_outlasts_its_session(page, sign_in, shop):
    sign_in(shop)
    page.goto(f"/automations/{shop.one(Automation).id}/edit")
    shop.db.execute(delete(SignIn))
    shop.db.commit()
    page.fill("[name=steps-0-text]", "Novo texto")
    press(page, "Salvar")
    page.get_by_label("E-mail").fill(address(shop, "administrator"))
    page.get_by_label("Senha").fill(PASSWORD)
    press(page, "Entrar")
    press(page, "Enviar agora")
    expect(page.locator(".bubble p")).to_have_text("Novo texto")


def test_a_live_page_never_fills_with_the_organization_of_another_tab(page, sign_in, new_shop):
    shop, other = new_shop(automation(SALE, offset=HOUR)), new_shop(automation(SALE, offset=HOUR), name="Ótica Boreal")
    sign_in(shop)
    other.provision(users=[{"email": address(shop, "administrator"), "name": "Ana", "role": "administrator"}])
    other.send(changes={"customer.name": "Cliente Boreal"})
    second = page.context.new_page()
    second.goto("/affiliations")
    press(second, "Usar este")
    page.evaluate("refreshLiveRegion()")
    expect(page.locator("#today")).not_to_contain_text("Cliente Boreal")
    second.evaluate("refreshLiveRegion()")
    expect(second.locator("#today")).to_contain_text("Cliente Boreal")
