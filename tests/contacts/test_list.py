"""The list's search, filters, count and download."""

import csv
import html
import re
from datetime import date, timedelta

import pytest
from sqlalchemy import func, select

from portal.contacts.models import Contact
from portal.contacts.rules import Kind, Source
from portal.core.text import fold
from portal.journeys import listing
from tests.contacts.helpers import imported_prescription, imported_purchase, listed
from tests.journeys.helpers import add_contact, add_entry
from tests.shops.helpers import limited
from tests.support.browser import words
from tests.support.shop import phone


def exported(visitor, query):
    rows = csv.reader(visitor.get(f"/contacts/export.csv?{query}").text.splitlines()[1:], delimiter=";")
    return [row[0] for row in rows]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        *((each, ["Lia Reis"]) for each in ("98765-4321", "987654321", "8765 4321", "5-4321", "(41) 98765-4321")),
        *((each, ["Ivo Paz"]) for each in ("97777-4321", "7777–4321", "41 7777-4321", "4197777 4321")),
        *((each, ["Sam Cole"]) for each in ("0123", "202 555 0123", "%2B1 202-555-0123")),
        ("4321", ["Ótica 4321", "Ivo Paz", "Lia Reis"]),
        *((each, []) for each in ("321", "8765", "14321", "11 98765-4321")),
    ],
)
def test_a_phone_is_found_by_its_last_digits(shop, typed, found):
    numbers = {"Lia Reis": "+5541987654321", "Ivo Paz": "+554177774321", "Sam Cole": "+12025550123"}
    for name, number in (numbers | {"Ótica 4321": phone(1)}).items():
        add_contact(shop, name, number, company_ids=["2"])
    assert listed(shop.admin, f"q={typed}") == listed(limited(shop, "viewer"), f"q={typed}") == found
    assert exported(shop.admin, f"q={typed}") == found[::-1]


@pytest.fixture
def people(shop):
    ana = add_contact(shop, "Ana Silva", phone(11), tags=["Convênio"], birth_date=date(1990, 3, 1), company_ids=["1"])
    bia = add_contact(shop, "Bia Silva", phone(12), tags=["VIP", "convenio"], company_ids=["1", "2"])
    caio = add_contact(shop, "Caio Luz", phone(13), birth_date=date(1980, 3, 31), company_ids=["2"])
    add_contact(shop, "Davi Paz", phone(14), birth_date=date(1900, 1, 1))
    add_entry(shop, Kind.REVOCATION, Source.STAFF, contact_id=bia.id, company_ids=["1"])
    imported_purchase(shop, ana, "2024-05-10", company_id="1")
    imported_purchase(shop, bia, "2023-01-01", company_id="2")
    imported_purchase(shop, bia, "2026-01-01", company_id="1")
    imported_purchase(shop, caio, "2025-02-02", company_id="2")
    imported_purchase(shop, caio, "2025-02-02", company_id="2")
    imported_prescription(shop, bia, "2027-01-31", company_id="1")
    imported_prescription(shop, caio, "2027-01-01", company_id="2")
    imported_prescription(shop, caio, "2027-01-15", company_id="2")
    shop.send(changes={"customer.name": "Eva Reis"})  # Bought today; her prescription expires on 2027-10-01.
    shop.send(who=2, order="200", changes={"customer.name": "Gil Mota"})
    shop.send("pedido_cancelado", order="200")


FILTERED = {
    "": "Gil Eva Davi Caio Bia Ana",
    "shop=2": "Caio Bia",
    "consent=revoked": "Bia",
    "consent=revoked&shop=2": "Bia",
    "tags_any=CONVENIO": "Bia Ana",
    "tags_any=vip,outra": "Bia",
    "tags_any=conv": "",
    "tags_none=vip&tags_any=convênio": "Ana",
    "tags_none=convenio&shop=2": "Caio",
    "birthday_month=3": "Caio Ana",
    "birthday_month=1": "",
    "last_purchase_before=2026-01-01": "Caio Ana",
    "last_purchase_before=2026-01-01&shop=2": "Caio Bia",
    "last_purchase_after=2025-02-02": "Eva Bia",
    "last_purchase_after=01/01/2024&last_purchase_before=01/01/2025": "Ana",
    "expiry_from=2027-01-01&expiry_to=2027-01-31": "Caio Bia",
    "expiry_from=2027-01-16": "Bia Eva",
    "expiry_from=2027-01-01&shop=1": "Bia Eva",
    "expiry_from=2027-01-01&shop=2": "Caio",
    "expiry_to=2027-12-31&last_purchase_before=2026-06-01&consent=granted&birthday_month=3&tags_none=vip": "Caio",
    "q=silva&consent=granted": "Ana",
    "q=silva&last_purchase_before=2025-01-01&shop=2": "Bia",
    "q=silva&expiry_from=2027-01-01&shop=2": "",
    "q=A-100&tags_none=vip": "Eva",
    "q=A-100&tags_any=vip": "",
}


@pytest.mark.parametrize("common", [0, 100])
def test_the_list_its_count_and_its_download_agree_on_each_filter(shop, people, monkeypatch, common):
    monkeypatch.setattr(listing, "COMMON", common)
    for filters, expected in FILTERED.items():
        query = filters if "shop=" in filters else f"{filters}&shop="
        names = listed(shop.admin, query)
        assert [name.split()[0] for name in names] == expected.split(), query
        assert sorted(exported(shop.admin, query)) == sorted(names), query
        assert not names or f" {len(names)} contato" in words(shop.admin.get(f"/contacts?{query}"))


def test_a_limited_person_filters_by_their_shop_s_history_and_the_whole_ledger(shop, people):
    staff = limited(shop, "staff")
    for query, expected in FILTERED.items():
        if query.endswith("shop=2"):
            query = query.removesuffix("shop=2")
            assert [name.split()[0] for name in listed(staff, query)] == expected.split(), query
            assert {name.split()[0] for name in exported(staff, query)} == set(expected.split()), query
    assert "Bia Silva VIP convenio (41) 99999-0012 01/01/2023 Revogado" in words(staff.get("/contacts"))


def test_the_download_s_link_carries_the_filters_and_the_remembered_shop(shop, people):
    shop.admin.get("/contacts?shop=2")
    page = shop.admin.get("/contacts?birthday_month=3").text
    plain, with_history = map(html.unescape, re.findall(r'href="/contacts/export.csv\?([^"]+)"', page))
    assert exported(shop.admin, plain) == ["Caio Luz"]
    assert set(exported(shop.admin, with_history)) == {"Caio Luz"} and "history=1" in with_history


@pytest.mark.parametrize(
    "query",
    ["expiry_to=31/02/2027", "birthday_month=13", "consent=x", "expiry_from=2027-02-01&expiry_to=2027-01-01"],
)
def test_a_filter_that_cannot_be_read_never_widens_the_list(shop, query):
    shop.send()
    page = shop.admin.get(f"/contacts?{query}")
    assert "data-error-summary" in page.text and "Marina" not in page.text
    for path in ("export.csv", "tags"):
        shop.admin.get(f"/contacts/{path}?{query}", status=409)


def test_long_lists_are_paged_without_gaps_and_counted(shop, monkeypatch):
    contacts = [Contact(organization_id=shop.id, name=f"Ana {n}", phone=phone(n), observed={}) for n in range(120)]
    for number, contact in enumerate(contacts):
        contact.tags = ["par"] if number % 2 == 0 else None
    shop.db.add_all(contacts)
    shop.db.commit()
    for number, contact in enumerate(contacts):
        day = (date(2025, 1, 1) + timedelta(days=number % 3)).isoformat()
        imported_purchase(shop, contact, day)
        imported_prescription(shop, contact, day)
    by_day = [f"Ana {n}" for n in sorted(range(120), key=lambda n: n % 3)]
    assert listed(shop.admin, "expiry_to=2026-01-01") == by_day
    assert listed(shop.admin, "last_purchase_before=2026-01-01") == by_day[::-1]
    for query in ("tags_any=par", "tags_any=par&q=ana"):
        assert listed(shop.admin, query) == [f"Ana {n}" for n in range(118, -1, -2)]
        assert "60 contatos" in words(shop.admin.get(f"/contacts?{query}"))

    monkeypatch.setattr(listing, "COUNTED_AT_ONCE", 100)
    page = shop.admin.get("/contacts?tags_any=par")
    assert "Mais de 50 contatos" in words(page)
    counted = shop.admin.get(html.unescape(re.search(r'href="([^"]+)" rel="nofollow"', page.text)[1]))
    assert "60 contatos" in words(counted)


def test_the_database_folds_a_tag_as_the_conditions_do(db):
    tags = ["Convênio", "AÇÃO", "D’Ávila", "d'or", "1,67", "pós-venda", "a_b", " x  [y] ", "VIP ⭐", "😎 sol", "2ª via"]
    tags += ["a–b", "R$ 100+", "Ñandú", "50%", "a\\b", "ﬁel", "½"]
    assert db.scalar(select(func.tag_keys(tags))) == list(map(fold, tags))
