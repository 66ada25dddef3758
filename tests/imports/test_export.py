from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Source
from portal.imports import writing
from portal.imports.formulas import guard, unguard
from tests.support.sheets import read
from tests.support.shop import START

HEADER = "nome,telefone,data_nascimento,consentimento_whatsapp,email"


def add(shop, name, phone, *kinds, **fields):
    contact = Contact(organization_id=shop.id, name=name, phone=phone, observed={}, **fields)
    shop.db.add(contact)
    shop.db.flush()
    for kind in kinds:
        shop.db.add(
            ConsentEntry(
                organization_id=shop.id, contact_id=contact.id, kind=kind, source=Source.STAFF, observed_at=START
            )
        )
    shop.db.commit()


def export(shop, for_excel=False):
    return "".join(writing.export_contacts(shop.db, shop.id, for_excel))


def test_export_lists_one_organization_with_the_consent_that_stands(new_shop, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_SIZE", 2)
    shop, other = new_shop(), new_shop()
    add(shop, "Paz, Rita", "+5547988887766", Kind.GRANT, birth_date=date(1982, 4, 7), email="rita@example.com")
    add(other, "Alheio", "+5547988887700")
    add(shop, "Otávio", "+554733221100", Kind.GRANT, Kind.REVOCATION)
    add(shop, "=1+1", "+12025550143")
    assert export(shop).splitlines() == [
        HEADER,
        '"Paz, Rita",\'+5547988887766,1982-04-07,S,rita@example.com',
        "Otávio,'+554733221100,,N,",
        "'=1+1,'+12025550143,,,",
    ]


@pytest.mark.parametrize("for_excel", [False, True])
def test_an_export_reads_back_unchanged(shop, for_excel):
    names = ['Inês; a "Nê", filha', "=SOMA(A1)", '="Rita"', "'=Rita", "'t Hart", "@rita", "-Rita", "Rita 👩‍🔧"]
    for name in names:
        add(shop, name, "+5547990000000", email="-rita@example.com")
    assert [row[1:6] for row in read(export(shop, for_excel))] == [
        (name, "+5547990000000", None, None, "-rita@example.com") for name in names
    ]


@pytest.mark.parametrize("cell", ["=A1", "+1", "-1", "@A1", " =A1", "\tx", "\rx", "5547988887766"])
def test_what_a_spreadsheet_would_run_or_round_is_guarded(cell):
    assert guard(cell) == f"'{cell}"


@settings(derandomize=True, database=None)
@given(st.text("'=+-@ \t\r\na1"))
def test_the_guard_comes_off_exactly(cell):
    assert unguard(guard(cell)) == cell


def test_the_template_opens_in_brazilian_excel_and_imports_nobody():
    history = ";loja;codigo_rb;data_compra;valor_compra;produto;data_receita;validade_receita;etiquetas"
    assert writing.template() == "\ufeff" + HEADER.replace(",", ";") + history + "\r\n"
    assert read(writing.template()) == []
