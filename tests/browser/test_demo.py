from playwright.sync_api import expect

from portal.local import demo
from tests.support.shop import work


def test_the_demos_button_becomes_a_bubble_without_a_reload(page, db, configure):
    configure(JORNADAS_DEMO="true")
    password = demo.open_demo(db, with_history=False)
    page.goto("/")
    page.get_by_label("E-mail").fill(demo.EMAIL)
    page.get_by_label("Senha").fill(password)
    page.get_by_role("button", name="Entrar").click()
    page.get_by_role("button", name="Simular uma venda").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Conversa do simulador")
    work()
    expect(page.locator(".bubble").first).to_contain_text("Olá, Marina!")
    expect(page.locator(".bubble").first).to_contain_text("Simulada, não entregue")
