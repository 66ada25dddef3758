import json

import pytest
from sqlalchemy import select

from portal.audit.models import AuditEntry
from portal.calls import service as calls
from portal.calls.rules import Outcome
from portal.contacts import notes
from portal.contacts.models import Contact, Link
from portal.contacts.rules import Kind
from portal.core.database import Base
from portal.journeys.services import contacts as contact_service
from portal.merging import history
from portal.orders.models import Order, Prescription
from portal.privacy import erasure
from tests.imports.helpers import HISTORY, counts, refusals, row, undo
from tests.journeys.helpers import BIRTHDAY, PRESCRIPTION, SALE, add_contact, automation, due, standings
from tests.merging.helpers import merge, path_of, present
from tests.privacy.test_erasure import columns_with
from tests.shops.helpers import write_to
from tests.support.browser import words
from tests.support.shop import phone

FIRST = {"customer.name": "Zuleica Prado", "customer.email": "zprado@example.com"}
SECOND = {"customer.name": "Zuleica Antiga", "customer.email": "velho@example.com", "customer.birth_date": "1980-11-03"}


def test_every_table_that_names_a_contact_is_moved_or_left_on_purpose(app):
    naming = {name for name, table in Base.metadata.tables.items() if "contact_id" in table.columns}
    left = {"consent_entries", "erased_identities", "import_overwritten", "unfinished_erasures"}
    assert naming == {model.__tablename__ for model in history.MOVED} | left


@pytest.fixture
def pair(new_shop, clock, bring):
    shop = new_shop(automation(SALE, "Oi, {nome}"), automation(BIRTHDAY))
    write_to(shop, "principal", "Antes de comprar", who=2)
    shop.send(changes=FIRST)
    shop.send(who=2, order="200", EMP_ID="2", changes=SECOND | {"customer.name": "Zuleica Solteira"})
    clock.shift(60)
    shop.send(who=2, order="200", EMP_ID="2", changes=SECOND)
    write_to(shop, "principal", "Chegou?", who=2)
    bring(shop, f"Zuleica Antiga;{phone(2)};;;novo@example.com\nSem Telefone;123;;;velho@example.com\n")
    for contact, tags in zip(present(shop), (["VIP"], ["vip", "Sol"]), strict=True):
        notes.add(shop.db, shop.actor, contact, f"Nota {contact.name}")
        contact_service.set_tags(shop.db, shop.actor, contact, tags)
        contact_service.record_consent(shop.db, shop.actor, contact, Kind.GRANT, f"Assinou {contact.name}")
    calls.record(shop.db, shop.actor, shop.all(Order)[1], Outcome.NO_ANSWER)
    clock.shift(60)
    return shop


def test_the_result_has_what_was_chosen_and_both_histories(pair):
    first, second = present(pair)
    page = pair.member("staff").open(path_of(second, first)).submit(name=first.id, phone=first.id, email=second.id)
    [kept] = present(pair)
    assert (kept.name, kept.phone, kept.email) == ("Zuleica Prado", phone(1), "novo@example.com")
    assert (str(kept.birth_date), kept.tags) == ("1980-11-03", ["VIP", "Sol"])
    assert (kept.company_id, kept.company_ids) == ("2", ["1", "2"])
    for model in history.MOVED:
        assert set(pair.db.scalars(select(model.contact_id))) == {kept.id}, model
    told = ("Dois contatos foram unidos", "Zuleica Solteira → Zuleica Antiga", "Zuleica Antiga → Zuleica Prado")
    told += ("Antes de comprar", "Chegou?", "Nota Zuleica Antiga", "Assinou Zuleica Antiga", "A-100", "A-200", "1, 2")
    assert [each for each in told if each not in page.words] == []
    entry = pair.one(AuditEntry, AuditEntry.action == "contact.merged")
    assert (entry.target_id, entry.details) == (first.id, {"merged": second.id})
    for path in ("", "/edit", "/purchases"):
        assert pair.admin.get(f"/contacts/{second.id}{path}").request.path == f"/contacts/{first.id}"


@pytest.mark.parametrize("keeps", [0, 1])
def test_export_and_erasure_cover_both(pair, db, keeps):
    add_contact(pair, "Zuleica Terceira", phone(3), email="terceira@example.com")
    merge(pair, phone=keeps, name=keeps, email=keeps)
    kept = merge(pair, phone=1, name=1, email=1)
    exported = pair.admin.get(f"/contacts/{kept.id}/data.json").json
    held = ("zprado@", "velho@", "novo@", phone(1), phone(2), "Antiga", "Antes de comprar", "Assinou Zuleica Antiga")
    assert [each for each in held if each not in json.dumps(exported)] == []
    assert len(exported["events"]) == 3 and len(exported["imports"]["refused_rows"]) == 1
    pair.admin.post(f"/contacts/{kept.id}/erase", confirmed="yes")
    traces = ("zuleica", "prado", "antiga", "velho@", "novo@", "9999000[123]", "1980-11-03", "chegou", "comprar")
    assert columns_with(db, *traces) == set()
    assert "Contato apagado" in words(pair.admin.get(f"/contacts/{pair.all(Contact)[0].id}"))


def test_a_second_tab_or_click_merges_nothing_more(pair):
    first, second = present(pair)
    tabs = [pair.admin.open(path) for path in (path_of(first, second), path_of(first, second), path_of(second, first))]
    revoking = pair.admin.open(f"/contacts/{second.id}/consent")
    assert all("Contatos unidos" in tabs[0].submit(phone=first.id).words for _ in range(2))
    for page in (tabs[1].submit(phone=second.id), tabs[2].submit(), revoking.submit(kind="revocation")):
        assert "nada foi feito" in page.words and page.page.request.path == f"/contacts/{first.id}"
    assert len(pair.all(AuditEntry, AuditEntry.action == "contact.merged")) == 1


def test_a_change_or_an_erasure_meanwhile_merges_nothing(pair):
    first, second = present(pair)
    tab = pair.admin.open(path_of(first, second))
    contact_service.record_consent(pair.db, pair.actor, second, Kind.REVOCATION, "")
    tab = tab.submit()
    assert "nada foi feito" in tab.words and "99999-0001: Revogado" in tab.words and len(present(pair)) == 2
    erasure.erase(pair.db, pair.actor, second)
    assert "foi apagado ou unido" in tab.submit().words
    assert "Escolha outro contato" in words(pair.admin.get(path_of(first, first)))


def test_an_erasure_that_a_merge_overtakes_says_that_it_erased_nothing(pair, monkeypatch):
    _, second = present(pair)
    erase = erasure.erase
    monkeypatch.setattr(erasure, "erase", lambda *arguments: (merge(pair, phone=0), erase(*arguments)))
    assert "nada foi feito" in words(pair.admin.post(f"/contacts/{second.id}/erase", confirmed="yes"))
    assert len(present(pair)) == 1


def test_too_many_tags_lose_nothing(shop):
    contacts = [add_contact(shop, tags=[f"{letter}{number}" for number in range(20)]) for letter in "ab"]
    assert "mais de 30 etiquetas" in shop.admin.open(path_of(*contacts)).submit().words
    assert [len(each.tags) for each in present(shop)] == [20, 20]


def test_what_both_have_counts_once(shop, bring):
    other = {"bought": "01/02/2025", "issued": "", "expires": ""}
    rows = row() + row(**other) + row(2, product="ARMAÇÃO", expires="") + row(2, total="10,00", **other)
    bring(shop, rows + row(2, **other | {"bought": "20/10/2026"}), header=HISTORY)
    shop.send(changes={"customer.name": "Dora Leme", "order.recipes": []})
    merge(shop, phone=1)
    assert sorted((str(each.bought_on), each.is_imported) for each in shop.all(Order)) == [
        *[("2025-02-01", True)] * 2,
        ("2026-03-31", True),
        ("2026-10-20", False),
    ]
    assert (str(shop.one(Prescription).expires_on), str(shop.one(Prescription).order.bought_on)) == (
        "2027-03-31",
        "2026-03-31",
    )


@pytest.mark.parametrize("keeps", [0, 1])
@pytest.mark.parametrize("undone", [[0], [1], [1, 0]])
def test_undoing_an_import_leaves_the_merged_history(new_shop, clock, bring, keeps, undone):
    shop, paths = new_shop(automation(PRESCRIPTION)), []
    for who in (1, 2):
        paths.append(bring(shop, row(who, tags=f"t{who}") + row(who, bought=f"0{who}/01/2026"), header=HISTORY))
        clock.shift(60)
    merge(shop, phone=keeps)
    for index in undone:
        undo(shop, paths[index])
    [kept] = present(shop)
    assert [len(shop.all(model)) for model in (Order, Prescription, Link)] == [3, 1, 2]
    assert sorted(kept.tags) == ["t1", "t2"]
    assert due(shop) == ([] if keeps in undone else ["2027-03-31 00:00"])  # Its phone's consent is taken back.


@pytest.mark.parametrize("consents", ["S;S", ";S", "S;"])
def test_undoing_an_import_takes_back_the_consent_that_either_had_from_it(shop, clock, bring, consents):
    first, second = consents.split(";")
    path = bring(shop, f"Ana Luz;{phone(1)};;{first};\nAna da Luz;{phone(1)};;{second};\n")
    clock.shift(60)
    merge(shop)
    assert standings(shop)[0] == "granted"
    undo(shop, path)
    assert (standings(shop)[0], len(present(shop))) == ("unknown", 1)


@pytest.mark.parametrize("second", [f"Ana da Luz;{phone(1)}", f"Ana Luz;{phone(2)}"])
@pytest.mark.parametrize("keeps", [0, 1])
def test_the_same_file_again_does_not_bring_the_duplicate_back(new_shop, bring, second, keeps):
    shop = new_shop(automation(BIRTHDAY))
    rows = "".join(f"{each};05/11/1990;S;\n" for each in (f"Ana Luz;{phone(1)}", second))
    bring(shop, rows)
    merge(shop, name=keeps, phone=keeps)
    bring(shop, rows)
    assert counts(shop, "created unchanged errors") == [0, 1, 1]
    assert refusals(shop) == {3 - keeps: "O contato com este nome e telefone foi unido a outro"}
    assert (len(present(shop)), due(shop)) == (1, ["2026-11-05 00:00"])
