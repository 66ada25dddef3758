import re

from portal.contacts.models import Contact
from tests.support.browser import PASSWORD, words
from tests.support.people import account, address, system_administrator


def test_it_names_who_acted_and_keeps_to_its_organization(shop, new_shop):
    shop.admin.post("/connections/rb/journeys/pause", confirmed="yes")
    assert re.search(r"Pausou as jornadas #\d+ Ana administrator", words(shop.admin.get("/audit")))
    assert "Nada corresponde" in words(new_shop().admin.get("/audit?action=connection.paused"))


def test_a_record_is_named_until_it_is_erased(shop):
    shop.admin.post("/contacts/new", name="Lia Reis", phone="41988887777")
    assert "Criou um contato Lia Reis" in words(shop.admin.get("/audit"))
    contact_id = shop.one(Contact).id
    shop.admin.post(f"/contacts/{contact_id}/erase", confirmed="yes")
    assert f"Criou um contato #{contact_id} " in words(shop.admin.get("/audit"))


def test_a_system_administrator_reads_what_became_of_people_and_nothing_on_customers(app, shop):
    root = system_administrator(app, shop.db)
    shop.member("staff").post("/contacts/new", name="Lia Reis", phone="41988887777")
    root.post("/organizations/new", name="Ótica Boa Vista")
    staff_id = account(shop.db, address(shop, "staff")).id
    root.post(f"/users/{staff_id}/delete", confirmed="yes", current_password=PASSWORD)
    page = root.get("/audit")
    rows = words(page).partition("Registro afetado")[2]
    assert "Criou a organização Ótica Boa Vista Rui Prado" in rows
    assert "Excluiu um vínculo Conta excluída · Atendente · Ótica Aurora Rui Prado" in rows
    assert "contato" not in rows and "automação" not in rows
    for link in set(re.findall(r'<td class="wide"><a href="([^"]+)"', page.text)):
        root.get(link)
