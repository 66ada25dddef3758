from playwright.sync_api import expect


def test_on_a_phone_filters_and_the_menu_open_on_request_and_by_keyboard(page, sign_in, shop):
    shop.send()
    sign_in(shop, "staff")
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("navigation", name="Atalhos").get_by_role("link", name="Mensagens").click()
    page.wait_for_url("/messages")
    state = page.get_by_label("Situação")
    expect(state).to_be_hidden()
    page.get_by_role("button", name="Mostrar filtros").press("Enter")
    expect(state).to_be_focused()
    state.select_option("failed")
    page.get_by_role("button", name="Filtrar").press("Enter")
    expect(page.get_by_text("Nada corresponde")).to_be_visible()
    expect(state).to_be_visible()

    results = page.get_by_role("link", name="Resultados")
    expect(results).to_be_hidden()
    page.get_by_role("link", name="Menu").press("Enter")
    expect(results).to_be_visible()
