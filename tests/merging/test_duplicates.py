from datetime import date

import pytest

from portal.audit.models import AuditEntry
from portal.merging import queries, service
from portal.merging.rules import Person, likenesses
from tests.journeys.helpers import add_contact
from tests.merging.helpers import merge, path_of, present
from tests.shops.helpers import limited
from tests.support.browser import count_rows, words
from tests.support.shop import phone

BORN, OTHER_DAY, PLACEHOLDER = date(1980, 5, 1), date(2005, 5, 1), date(1900, 1, 1)


@pytest.mark.parametrize(
    ("name", "other", "is_likely"),
    [
        ("Maria Silva", "MARIA DA SILVA", True),
        ("Maria Silva", "Maria S.", True),
        ("Maria S. Lopes", "Maria Silva Lopes", True),
        ("Maria Silva", "Maria Aparecida Silva", True),
        ("Maria Silva", "maria", True),
        ("João Vaz", "Sr. Joao Vaz", True),
        ("Lívia Prado", "Prado, Lívia", True),
        ("João Vaz Jr.", "João Vaz Júnior", True),
        ("Maria Silva", "Mariana Silva", False),
        ("Maria Silva", "José Silva", False),
        ("Maria Clara Silva", "Maria Eduarda Silva", False),
        ("Maria Silva", "Maria T.", False),
        ("João Vaz", "João Vaz Filho", False),
        ("João Vaz", "João Vaz Jr", False),
        ("???", "!!!", False),
    ],
)
def test_names_on_one_phone(name, other, is_likely):
    pair = Person(1, name, "+5541999990001"), Person(2, other, "+554199990001")
    assert likenesses(*pair) == likenesses(*pair[::-1]) == (["phone"] if is_likely else [])


@pytest.mark.parametrize(
    ("one", "other", "why"),
    [
        (("Ana Luz", phone(1), None, BORN), ("Ana da Luz", phone(2), None, BORN), ["birth"]),
        (("Ana Luz", phone(1), "a@b.co", None), ("Ana Reis", phone(2), "A@b.co", BORN), ["email"]),
        (("Ana Luz", phone(1), None, PLACEHOLDER), ("Ana Luz", phone(1), None, BORN), ["phone"]),
        (("Ana Luz", phone(1), "a@b.co", BORN), ("Ana Luz", phone(1), "a@b.co", OTHER_DAY), []),
        (("Ana Luz", phone(1), None, PLACEHOLDER), ("Ana Luz", phone(2), None, PLACEHOLDER), []),
        (("Ana", phone(1), None, BORN), ("Ana", phone(2), None, BORN), []),
        (("Ana Luz", phone(1), None, BORN), ("Bia Luz", phone(1), None, BORN), []),
        (("Ana Luz", phone(1), "a@b.co", None), ("Rui Luz", phone(2), "a@b.co", None), []),
        (("Ana Luz", "+5541999999999", None, None), ("Ana Luz", "+5541999999999", None, None), []),
    ],
)
def test_the_list_gives_the_reason_that_the_rule_does(shop, one, other, why):
    for name, number, email, born in (one, other):
        add_contact(shop, name, number, email=email, birth_date=born)
    assert likenesses(Person(1, *one), Person(2, *other)) == why
    assert [each.likenesses for each in found(shop).pairs] == ([why] if why else [])


def found(shop, most=50, before=None):
    return queries.likely_duplicates(shop.db, shop.actor, most, before)


@pytest.mark.parametrize(("stretch", "most"), [(1, 50), (4, 50), (100, 1), (5, 2), (12, 50)])
def test_paging_finds_every_pair_once(shop, monkeypatch, stretch, most):
    monkeypatch.setattr(queries, "STRETCH", stretch)
    ids = [add_contact(shop, "Ana Luz", phone(number % 4)).id for number in range(12)]
    pages = [found(shop, most)]
    while pages[-1].next_before:
        pages.append(found(shop, most, pages[-1].next_before))
    listed = [(pair.newer.id, pair.older.id) for page in pages for pair in page.pairs]
    assert listed == [(a, b) for a in ids[::-1] for b in ids[::-1] if a > b and (a - b) % 4 == 0]


def test_a_phone_that_a_crowd_shares_and_another_organization_match_nobody(shop, new_shop):
    for _ in range(queries.MOST_SHARERS + 1):
        add_contact(shop, "Ana Luz", phone(1))
    for each in (shop, new_shop()):
        add_contact(each, "Rui Paz", phone(2))
    assert found(shop).pairs == []


def test_a_dismissed_pair_stays_off_the_list_even_after_a_merge(shop):
    first, _, _ = (add_contact(shop, name) for name in ("Ana Luz", "Ana L.", "Ana"))
    staff = shop.member("staff")
    assert "/contacts/duplicates" in staff.get("/contacts").text
    assert "/contacts/duplicates" not in shop.member("viewer").get("/contacts").text
    assert count_rows(staff.get("/contacts/duplicates")) == 3
    tabs = [staff.open("/contacts/duplicates", "distinct") for _ in range(2)]
    assert [count_rows(tab.submit().page) for tab in tabs] == [2, 2]
    assert len(shop.all(AuditEntry, AuditEntry.action == "contact.distinguished")) == 1
    assert merge(shop) is first
    assert "Nenhum possível duplicado" in words(staff.get("/contacts/duplicates"))


def test_a_limited_person_merges_only_contacts_whose_shops_are_all_theirs(new_chain):
    chain = new_chain()
    own, twin, shared, hidden = (
        add_contact(chain, f"Ana {name}", company_id=shops[0], company_ids=shops)
        for name, shops in (("Luz", ["2"]), ("L.", ["2"]), ("Luz Reis", ["2", "1"]), ("Luz Zqmarca", ["1"]))
    )
    staff = limited(chain, "staff")
    for path in ("/contacts/duplicates", f"/contacts/{own.id}/merge"):
        page = staff.get(path)
        assert count_rows(page) == 1 and "Zqmarca" not in page.text and "Reis" not in page.text
    staff.post(path_of(own, hidden), confirmed="yes", status=404)
    for path in (path_of(own, shared), f"/contacts/{own.id}/distinct/{shared.id}"):
        assert "todas as lojas dos dois" in words(staff.post(path, confirmed="yes"))
    assert len(present(chain)) == 4
    assert "Dois contatos foram unidos" in staff.open(path_of(own, twin)).submit().words

    service.merge(chain.db, chain.actor, *present(chain)[::2])
    assert "Zqmarca" not in staff.get(f"/contacts/{own.id}").text.partition('id="timeline"')[2]
