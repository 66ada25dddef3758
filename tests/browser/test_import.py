from playwright.sync_api import expect

from portal.contacts.models import Contact
from tests.support.shop import work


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
    for button, result in [("Conferir o arquivo", "Conceição Araújo"), ("Importar 1 contato", "1 criado")]:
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
