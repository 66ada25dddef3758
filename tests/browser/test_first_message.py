from playwright.sync_api import expect

from portal.accounts.service import setup_link
from tests.support.browser import PASSWORD
from tests.support.shop import Shop, work


def test_from_an_empty_portal_to_a_message_through_the_pages_alone(page, app):
    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).last.click()
        page.wait_for_load_state()  # Until then, the last of that name may be missing, or its script.

    def fill(**values):
        for name, value in values.items():
            page.locator(f"[name={name}]").fill(value)

    page.goto(setup_link())
    fill(organization="Ótica Boa Vista", name="Ana Dias", email="ana@example.com", password=PASSWORD)
    press("Criar e entrar")

    page.get_by_role("navigation").get_by_role("link", name="Remetentes").click()
    press("Novo agente", "link")
    fill(name="Aurora")
    press("Salvar")
    press("Novo remetente", "link")
    page.get_by_role("link", name="Simulador").click()
    fill(name="Testes")
    press("Salvar")
    chat = page.get_by_role("link", name="Abrir a conversa").get_attribute("href")

    page.get_by_role("navigation").get_by_role("link", name="Automações").click()
    press("Nova automação", "link")
    page.locator("a[href$='trigger=venda_convertida']").click()
    page.wait_for_url("**/*trigger=venda_convertida")
    fill(name="Obrigado")
    page.get_by_label("Texto", exact=True).fill("Obrigada, ")
    press("Primeiro nome")
    expect(page.locator(".bubble")).to_have_text("Obrigada, Marina")
    press("Salvar")
    press("Ativar")

    page.get_by_role("navigation").get_by_role("link", name="Conexões").click()
    press("Conectar", "link")
    fill(rb_aces_id="70", shops="1 = Loja Centro")
    press("Salvar")
    press("Gerar credencial")
    rb = Shop.__new__(Shop)  # Only RB's side, knowing only what the page showed.
    rb.app, rb.secret, rb.webhook = app, page.input_value("#secret"), page.input_value("#webhook-url")
    press("Já copiei", "link")
    press("Ativar")
    expect(page.get_by_text("Aguardando o primeiro evento")).to_be_visible()

    rb.accept(changes={"customer.name": "Rui Melo"})
    work()
    page.goto(chat)
    expect(page.locator(".bubble p")).to_have_text("Obrigada, Rui")
