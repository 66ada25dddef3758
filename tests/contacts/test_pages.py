import html
import re
from datetime import date, timedelta

import pytest

from portal.contacts.models import ConsentEntry, Contact
from portal.senders.models import Sender
from tests.journeys.helpers import add_contact
from tests.support.browser import count_rows, words
from tests.support.shop import Shop, ago, phone, work

LIA = {"name": "Lia Reis", "phone": "(41) 98888-7777", "birth_date": "1990-10-21"}


@pytest.mark.parametrize("typed", ["conceicao", "ARAÚ conc", "d'avila", "41 99999-0001", "4199990001", "a-100", "100"])
def test_a_contact_is_found_by_name_phone_or_order(shop, typed):
    shop.send(changes={"customer.name": "Conceição Araújo D'Ávila"})
    shop.send(who=2, order="200")
    for listing in ("contacts", "events"):
        page = words(shop.admin.get(f"/{listing}?q={typed}"))
        assert "Conceição" in page and "Marina" not in page


@pytest.mark.parametrize(("typed", "found"), [("lia+2", 1), ("2+reis", 1), ("2", 2), ("rui+2", 0), ("ia+2", 0)])
def test_a_name_with_a_number_is_found_by_all_the_words_typed(shop, typed, found):
    add_contact(shop, "Lia Reis 2", phone(1))
    add_contact(shop, "Ivo Paz 2", phone(2))
    assert count_rows(shop.admin.get(f"/contacts?q={typed}")) == found


@pytest.mark.parametrize(
    ("stored", "shown"),
    [("+5541999990101", "(41) 99999-0101"), ("+554133330103", "(41) 3333-0103"), ("+12025550123", "+1 202-555-0123")],
)
def test_a_phone_is_shown_as_it_is_dialled(shop, stored, shown):
    add_contact(shop, "Lia Reis", stored)
    assert shown in words(shop.admin.get("/contacts"))


@pytest.mark.parametrize("typed", ["%25", "'", "a:* | b", "x%00", "\\"])
def test_a_search_is_only_text(shop, typed):
    shop.send()
    assert "Ninguém foi encontrado" in words(shop.admin.get(f"/contacts?q={typed}"))


def test_staff_create_a_contact_whose_birthday_waits_for_consent(new_shop):
    shop = new_shop(Shop.automation("aniversario", offset=540))
    staff = shop.member("staff")
    page = staff.post("/contacts/new", LIA)
    assert "Não há consentimento registrado" in words(page) and shop.pending() == []
    assert "Já existe um contato" in words(staff.post("/contacts/new", LIA, name="LIA REIS"))
    assert "Diga como" in words(staff.post(f"{page.request.path}/consent", kind="grant"))
    page = staff.post(f"{page.request.path}/consent", kind="grant", note="No balcão <b>hoje</b>")
    assert "No balcão <b>hoje</b>" in words(page) and "Ana staff" in words(page)
    assert "21/10/2026 09:00" in words(page) and len(shop.pending()) == 1


def test_an_edit_outranks_older_events_and_may_empty_a_field(shop, clock):
    shop.send(changes={"customer.email": "marina@example.com"})
    clock.shift(timedelta(hours=2))
    shop.admin.post(f"/contacts/{shop.one(Contact).id}/edit", LIA, email="")
    shop.send(order="2", occurred_at=ago(hours=1), changes={"customer.email": "marina@example.com"})
    contact = shop.one(Contact)
    assert (contact.name, contact.phone, contact.email, contact.birth_date) == (
        "Lia Reis",
        "+5541988887777",
        None,
        date(1990, 10, 21),
    )


def test_the_timeline_says_why_a_message_did_not_go(new_shop):
    shop = new_shop(
        Shop.automation("venda_convertida", offset=60), Shop.automation("venda_convertida", companies=["2"])
    )
    shop.send()
    page = words(shop.admin.post(f"/contacts/{shop.one(Contact).id}/consent", kind="revocation"))
    for sentence in (
        "Entrou na automação",
        "limitada a outras lojas",
        "Revogação registrada na loja",
        "O cliente revogou",
    ):
        assert sentence in page
    assert shop.outcomes() == [("cancelled", "consent_revoked")]


def test_staff_attach_a_loose_revocation(new_shop, clock):
    shop = new_shop(Shop.automation("aniversario"))
    shop.admin.post(f"{shop.admin.post('/contacts/new', LIA).request.path}/consent", kind="grant", note="No balcão")
    clock.shift(timedelta(minutes=1))
    shop.send("consentimento_revogado", who=77)
    assert "CLIE_ID 77" in words(shop.admin.get("/contacts/revocations"))
    choose = f"/contacts/revocations/{shop.all(ConsentEntry)[-1].id}"
    assert "Lia Reis" in words(shop.admin.get(f"{choose}?q=lia"))
    shop.admin.post(f"{choose}/{shop.one(Contact).id}", confirmed="yes")
    assert shop.outcomes() == [("cancelled", "consent_revoked")]
    assert "CLIE_ID 77" not in words(shop.admin.get("/contacts/revocations"))


def test_a_moved_contact_continues_through_the_new_sender(new_shop, evolution, clock):
    shop = new_shop(Shop.automation("venda_convertida", "Oi", offset=60))
    shop.provision(senders=[Shop.sender("real", "evolution")])
    shop.send()
    shop.admin.post(f"/contacts/{shop.one(Contact).id}/move", target_id=shop.all(Sender)[1].id)
    clock.shift(timedelta(hours=1))
    work()
    assert evolution.texts == ["Oi"]


def test_a_common_name_is_paged_without_gaps(shop):
    names = [f"Ana {'Silva' if number % 2 else 'Souza'} {number}" for number in range(120)]
    shop.db.add_all(Contact(organization_id=shop.id, name=name, phone=phone(1), observed={}) for name in names)
    shop.db.commit()
    first = shop.admin.get("/contacts?q=sil+an")
    older = shop.admin.get(html.unescape(re.search(r'href="([^"]+)" rel="next"', first.text)[1]))
    assert re.findall(r"Ana S\w+ \d+", words(first) + words(older)) == names[::-2]


def test_a_contact_with_no_sender_is_told_what_to_mend(new_shop):
    shop = new_shop(Shop.automation("aniversario"))
    shop.provision(senders=[Shop.sender("outro")], automations=[Shop.automation("venda_convertida", sender="outro")])
    assert "O contato não tem remetente" in words(shop.admin.post("/contacts/new", LIA, sender_id=""))
