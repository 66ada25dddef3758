"""What a contact's page opens with, and what staff add there."""

import json
from datetime import date, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import text

from portal.contacts.models import Contact, Note
from portal.orders.models import Prescription
from tests.contacts.helpers import imported_prescription, imported_purchase, panel
from tests.journeys.helpers import DELIVERY, PRESCRIPTION, RELEASE, add_contact, automation, items, recipes
from tests.shops.helpers import bring, limited, write_to
from tests.support.browser import words
from tests.support.shop import phone, work


def path(shop):
    return f"/contacts/{shop.all(Contact)[0].id}"


def test_it_opens_with_orders_purchases_prescriptions_and_what_goes_next(new_shop):
    shop = new_shop(automation(PRESCRIPTION, name="Lembrete"))
    shop.send(DELIVERY, order="1")
    shop.send(order="2", changes=items("Armação", "Lente azul") | {"order.recipes": []})
    shop.send(RELEASE, order="3", changes={"order.recipes": []})
    shop.send(order="4", **recipes("2030-01-01"))
    shop.send("pedido_cancelado", order="4")
    contact = shop.one(Contact)
    sunglasses = [{"description": "Solar <b>", "total": None, "at": [0, 0]}]
    imported_purchase(shop, contact, "2021-03-04", total=Decimal("99.90"), items=sunglasses)
    imported_prescription(shop, contact, "2022-03-04")
    page = shop.admin.get(path(shop))

    opened, bought = panel(page, "open-orders"), panel(page, "purchases")
    assert "Pedido A-3 Pronto para retirar" in opened and "Pedido A-2 Ainda não liberado Armação, Lente azul" in opened
    assert opened.count("Pedido A-") == 2 and "Pronto desde 20/10/2026" in opened
    assert "4 compras · R$ 3.803,40" in bought and "Armação R$ 10,00 Lente azul R$ 10,00" in bought
    assert bought.endswith("04/03/2021 R$ 99,90 Solar <b> De uma planilha") and "A-4" not in bought
    prescriptions = panel(page, "prescriptions")
    assert (
        "Válida até 01/10/2027 Corrigir Emitida em 01/10/2026 · Pedido A-1" in prescriptions
        and "2030" not in prescriptions
    )
    assert "Venceu em 04/03/2022 Corrigir De uma planilha" in prescriptions
    assert "Lembrete · A-1 Agendada 01/10/2027" in panel(page, "going-next")
    assert "Uma planilha informou uma compra 04/03/2021 Solar <b> · R$ 99,90" in panel(page, "timeline")
    assert "Uma planilha informou uma receita" in panel(page, "timeline")


def test_a_sum_is_not_stated_while_a_total_is_missing(shop):
    shop.send()
    imported_purchase(shop, shop.one(Contact), "2021-03-04")
    assert "2 compras 20/10/2026" in panel(shop.admin.get(path(shop)), "purchases")


def test_thousands_of_orders_do_not_lengthen_the_page(shop):
    shop.send()

    def size_with(first, last):
        orders = """
            INSERT INTO orders (organization_id, contact_id, number, rb_id, access_version, company_id, bought_on,
                                observed)
            SELECT organization_id, id, 'N', nullif(n * (n % 2), 0), 1, '1', '2020-01-01', '{}'
            FROM contacts, generate_series(cast(:first AS int), :last) AS n"""
        shop.db.execute(text(orders), {"first": first, "last": last})
        shop.db.commit()
        return shop.admin.get(path(shop)).text.count("<li")

    assert size_with(1000, 1499) == size_with(2000, 4499)
    assert "3.001 compras" in words(shop.admin.get(path(shop)))
    assert 'rel="next"' in shop.admin.get(f"{path(shop)}/purchases").text


def test_staff_add_correct_and_remove_a_prescription_and_its_reminder_follows(new_shop):
    shop = new_shop(automation(PRESCRIPTION))
    shop.send(changes={"order.recipes": []})
    staff = shop.member("staff")
    tab = staff.open(f"{path(shop)}/prescriptions/new")
    refused = tab.submit(issued_on="2026-05-01", expires_on="2026-04-01")
    assert "data-error-summary" in refused.page.text and refused.values["issued_on"] == ["2026-05-01"]
    for _click in range(2):
        page = tab.submit(issued_on="2026-05-01", expires_on="01/05/2027").page
    assert "Receita digitada na loja" in panel(page, "timeline") and "01/05/2027" in panel(page, "going-next")

    its_form = f"/contacts/prescriptions/{shop.one(Prescription).id}"
    stale, stale_removal = staff.open(its_form), staff.open(f"{its_form}/remove")
    assert "01/06/2027" in panel(staff.open(its_form).submit(expires_on="2027-06-01").page, "going-next")
    assert "nada foi salvo" in stale.submit(expires_on="2027-07-01").words
    stale_removal.submit()
    assert shop.one(Prescription).expires_on == date(2027, 6, 1)
    assert "Nenhuma receita registrada" in staff.open(f"{its_form}/remove").submit().words and shop.pending() == []


def test_two_tabs_each_add_their_tag(shop):
    shop.send()
    first, second = (shop.admin.open(path(shop), "tags") for _ in range(2))
    first.submit(tags="VIP")
    second.submit(tags="convênio, vip")
    assert shop.one(Contact).tags == ["VIP", "convênio"]


def test_a_note_has_its_author_time_and_shop_and_can_be_deleted(shop):
    shop.send()
    tab = shop.member("staff").open(path(shop), "text")
    for _click in range(2):
        page = tab.submit(text="Prefere <b>manhã</b>").page
    assert "Prefere <b>manhã</b> Excluir 20/10/2026 12:00 · Ana staff · Loja Centro" in panel(page, "notes")
    assert "Prefere <b>manhã</b>" in panel(page, "timeline")
    viewed = shop.member("viewer").get(path(shop))
    assert "Prefere" in words(viewed) and "<form" not in viewed.text.partition("<main")[2]
    first, second = (shop.admin.open(f"/contacts/notes/{shop.one(Note).id}/delete") for _ in range(2))
    assert "Prefere" not in first.submit().words
    second.submit(status=404)


@pytest.mark.parametrize("typed", [" ", "a" * 2001])
def test_an_empty_or_endless_note_is_refused_and_kept_as_typed(shop, typed):
    shop.send()
    refused = shop.admin.open(path(shop), "text").submit(text=typed)
    assert "data-error-summary" in refused.page.text and typed.strip() in refused.words and shop.all(Note) == []


def test_each_shop_sees_only_its_own_history_and_notes(shop):
    shop.send(order="1", **recipes("2031-01-01"))
    shop.send(order="2", EMP_ID="2", **recipes("2032-01-01"))
    imported_purchase(shop, shop.one(Contact), "2019-01-01", company_id="1")
    imported_prescription(shop, shop.one(Contact), "2020-01-01", company_id="1")
    shop.admin.open(path(shop), "text").submit(text="Do centro", company_id="1")
    staff = limited(shop, "staff")
    staff.post(f"{path(shop)}/notes", text="Do sul", company_id="1")
    assert [note.company_id for note in shop.all(Note)] == ["1", "2"]
    seen, whole = words(staff.get(path(shop))), words(shop.admin.get(path(shop)))
    assert all(each in seen for each in ("A-2", "2032", "Do sul"))
    assert all(each in whole and each not in seen for each in ("A-1", "2031", "2019", "2020", "Do centro", "3 compras"))


def test_notes_are_exported_and_erased(shop):
    shop.send()
    its_page = path(shop)
    shop.admin.post(f"{its_page}/notes", text="Tem glaucoma")
    assert [each["text"] for each in json.loads(shop.admin.get(f"{its_page}/data.json").text)["notes"]] == [
        "Tem glaucoma"
    ]
    shop.admin.post(f"{its_page}/erase", confirmed="yes")
    shop.admin.post(f"{its_page}/notes", text="Tarde demais", status=404)
    assert shop.all(Note) == []


def test_undoing_an_import_keeps_the_contact_that_has_a_note(shop, clock):
    upload = bring(shop.admin, f"Lia Reis;{phone(1)};;S;\nIvo Paz;{phone(2)};;S;\nEva Luz;{phone(3)};;S;\n")
    clock.shift(timedelta(minutes=1))
    for contact in shop.all(Contact)[:2]:
        shop.admin.post(f"/contacts/{contact.id}/notes", text="Ligar em maio")
    shop.admin.post(f"/contacts/notes/{shop.all(Note)[1].id}/delete", confirmed="yes")
    shop.admin.open(f"{upload}/undo").submit()
    work()
    assert shop.one(Note).contact_id == shop.one(Contact).id


def test_a_filler_phone_is_refused_when_new_and_explained_when_stored(shop):
    assert "não é de ninguém" in words(shop.admin.post("/contacts/new", name="Lia", phone="(41) 99999-9999"))
    add_contact(shop, "Lia Reis", "+5541999999999")
    add_contact(shop, "Ivo Paz", "+5541999999999")
    page = shop.admin.open(f"{path(shop)}/edit").submit(name="Lia Rios")
    assert "Lia Rios" in page.words and "Nada é enviado" in page.words
    assert "Ivo" not in page.words and "tel:" not in page.page.text and "Recebe" not in page.words


def test_offers_are_not_said_to_go_while_a_reply_is_in_doubt(shop):
    shop.send()
    assert write_to(shop, "principal", "não quero mais").doubt
    assert "Marketing Em espera" in words(shop.admin.get(path(shop)))


@pytest.mark.parametrize("record", [imported_purchase, imported_prescription])
def test_a_relative_s_sale_does_not_take_over_a_contact_with_imported_history(shop, record):
    record(shop, add_contact(shop, "Ivo Lopes", phone(1)), "2024-01-01")
    shop.send()
    assert [each.name for each in shop.all(Contact)] == ["Ivo Lopes", "Marina Lopes"]
