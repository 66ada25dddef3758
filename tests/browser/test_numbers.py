from datetime import UTC, datetime

from playwright.sync_api import expect

from portal.local import demo

FIRST_MINUTE_OF_A_SUNDAY_AND_A_MONTH = datetime(2026, 11, 1, 3, tzinfo=UTC)


def test_the_demo_s_numbers_show_their_standing_and_cost_and_a_simulated_fall(page, db, clock, configure):
    configure(JORNADAS_DEMO="true")
    clock.move_to(FIRST_MINUTE_OF_A_SUNDAY_AND_A_MONTH)
    password = demo.open_demo(db, past_customers=0)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/login")
    page.get_by_label("E-mail").fill(demo.EMAIL)
    page.get_by_label("Senha").fill(password)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/login" not in url)

    for name in ("Centro", "Batel", "Portão"):
        page.goto("/senders")
        page.get_by_role("main").get_by_role("link", name=name, exact=True).click()
        expect(page.locator("#quality")).to_contain_text("250 pessoas por dia")
        expect(page.locator("#use progress")).not_to_have_attribute("value", "0")
        expect(page.locator("#cost")).to_contain_text("Utilidade R$ 0,04")
        expect(page.get_by_role("heading").filter(has_text="Simulação")).to_have_count(3)
    page.get_by_role("link", name="Mês anterior").click()
    expect(page.locator("#cost h2")).to_contain_text("outubro de 2026")

    page.get_by_role("link", name="Tabela de preços").click()
    page.get_by_role("link", name="Editar").click()
    page.get_by_label("Utilidade").fill("0,5")
    page.get_by_role("button", name="Salvar").click()
    page.goto("/senders")
    page.get_by_role("main").get_by_role("link", name="Batel", exact=True).click()
    expect(page.locator("#cost")).to_contain_text("Utilidade R$ 0,50")

    page.get_by_role("button", name="Simular uma queda de qualidade").click()
    page.goto("/notifications")
    page.get_by_role("row", name="Simulação: A qualidade do número Batel está média").get_by_role("button").click()
    expect(page.locator("#quality")).to_contain_text("Qualidade média")
