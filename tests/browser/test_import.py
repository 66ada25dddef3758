import pytest
from playwright.sync_api import expect

from portal.contacts.models import Contact
from tests.support.shop import Shop, work
from tests.support.thorough import first_of


def test_staff_upload_check_apply_and_undo(page, sign_in, shop):
    sign_in(shop, "staff")
    page.get_by_role("navigation").get_by_role("link", name="Contatos").click()
    page.get_by_role("link", name="Importar contatos").click()
    content = (
        "Nome;Celular;Nascimento\r\nConceição Araújo;(41) 98888-0001;05/03/1971\r\nJoão;41 98888-0002;31/02/1980\r\n"
    )
    page.get_by_label("Arquivo").set_input_files(
        {"name": "clientes.csv", "mimeType": "text/csv", "buffer": content.encode("cp1252")}
    )
    for button, result in [("Conferir o arquivo", "1 a criar"), ("Importar 1 contato", "1 criado")]:
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        work()
        expect(page.get_by_text(result)).to_be_visible()
    assert shop.one(Contact).name == "Conceição Araújo"

    page.get_by_role("link", name="Desfazer a importação").click()
    page.get_by_role("button", name="Desfazer a importação").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    work()
    expect(page.get_by_text("1 removido")).to_be_visible()
    assert shop.all(Contact) == []


@pytest.mark.parametrize("width", first_of([375, 1280]))
def test_staff_correct_a_column_state_a_validity_and_see_the_reminder(page, sign_in, new_shop, width):
    shop = new_shop(Shop.automation("receita_vencida", offset=-30 * 24 * 60, name="Receita a vencer"))
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(shop, "staff")
    page.goto("/contacts/imports")
    content = (
        "Nome;Sobrenome;Telefone;Celular;Consentimento;Loja;Data da venda;Valor;Produto;Exame;Obs\n"
        "CONCEIÇÃO;ARAÚJO;(41) 3333-0101;(41) 98888-0001;S;Loja Sul;05/03/2026;R$ 1.234,50;Multifocal;01/03/2026;\n"
        "João;Vaz;;015 41 98888-0002;S;1;10/01/2024;380,00;Armação;08/01/2024;prefere à tarde\n"
    )
    page.get_by_label("Arquivo").set_input_files({"name": "rb.csv", "mimeType": "text/csv", "buffer": content.encode()})

    def press(button, result):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        work()
        expect(page.get_by_text(result)).to_be_visible()

    press("Conferir o arquivo", "Linhas com mais de um telefone: 1")
    page.get_by_label("Exame").select_option("data_receita")
    press("Conferir de novo", "Receitas sem validade, que ficam sem lembrete: 2")
    page.get_by_label("Meses de validade").fill("12")
    press("Conferir de novo", "1 receita vence nos próximos 12 meses; 1 já venceu.")
    press("Importar 2 contatos", "2 criados")
    page.goto(f"/contacts/{shop.all(Contact)[0].id}")
    for fact in ("R$ 1.234,50", "01/03/2027", "Receita a vencer"):
        expect(page.get_by_text(fact).first).to_be_visible()
