"""The figures, their lists and their campaigns. Today is 20 October 2026."""

import random
from datetime import date
from urllib.parse import parse_qsl, urlsplit

import pytest
from sqlalchemy import select
from werkzeug.datastructures import MultiDict

from portal.automations.gallery import LENS_REFILL
from portal.campaigns.reach import may_be_phoned, personal_obstacle
from portal.campaigns.ready import READY
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Source
from portal.contacts.views.filters import FilterForm
from portal.journeys.audience import Audience
from portal.opportunities import rules
from portal.opportunities.queries import Opportunities
from portal.visibility.limits import limited_to
from tests.journeys.helpers import add_entry, customer_says
from tests.opportunities.helpers import customer, day, link, names_in, rows_of, tangled_history, totals
from tests.shops.helpers import limited
from tests.support.browser import words
from tests.support.shop import phone


@pytest.mark.parametrize(
    ("history", "keys"),
    [
        ({"expires": [-1]}, ["expired"]),
        ({"expires": [-400, -30]}, ["expired"]),
        ({"expires": [0]}, ["expiring-2026-10"]),
        ({"expires": [11]}, ["expiring-2026-10"]),
        ({"expires": [-30, 12]}, ["expiring-2026-11"]),
        ({"expires": [345]}, ["expiring-2027-09"]),
        ({"expires": [-30, 20, 346]}, []),
        ({"bought": [-364]}, []),
        ({"bought": [-900, -365]}, ["gone-12"]),
        ({"bought": [-547]}, ["gone-12"]),
        ({"bought": [-548]}, ["gone-18"]),
        ({"bought": [-729]}, ["gone-18"]),
        ({"bought": [-730]}, ["gone-24"]),
        ({"lenses": [-89]}, []),
        ({"lenses": [-90], "bought": [-5]}, ["refill"]),
        ({"lenses": [-364]}, ["refill"]),
        ({"lenses": [-365]}, ["gone-12"]),
        ({"lenses": [-200, -10]}, []),
    ],
)
def test_each_person_falls_where_the_definition_says(shop, history, keys):
    customer(shop, "Ana Paz", **history)
    assert totals(shop.admin.get("/opportunities")) == dict.fromkeys(keys, 1)
    for key in keys:
        assert names_in(shop.admin, f"/opportunities/people?figure={key}") == ["Ana Paz"]


@pytest.mark.parametrize("limit", [(), ("1", "3")])
def test_each_figure_is_its_audience_overall_and_at_each_shop(shop, new_shop, limit):
    chance = random.Random(1)
    tangled_history(new_shop(), chance, 20)
    tangled_history(shop, chance)
    for contact in shop.all(Contact):
        if kind := chance.choice([Kind.GRANT, Kind.GRANT, Kind.REVOCATION, Kind.OFFERS_REFUSAL, None, None]):
            about = {"organization_id": shop.id, "contact_id": contact.id, "observed_at": contact.created_at}
            shop.db.add(ConsentEntry(**about, kind=kind, source=Source.STAFF))
    shop.db.commit()
    with limited_to(shop.db, limit):
        tallies = Opportunities().answer(shop.db, shop.id)
    assert tallies.by_shop.keys() - {None} == set(limit or "123")
    assert sum(each.to_phone for each in tallies.overall.values()) > 5
    reach = select(personal_obstacle(shop.db, shop.id), may_be_phoned(shop.db, shop.id)).select_from(Contact)
    for key, opportunity in rules.opportunities_on(tallies.day).items():
        for its_shop in ("", *tallies.by_shop):
            audience = opportunity.audience.model_copy(update={"companies": (its_shop,) if its_shop else limit})
            found = shop.db.execute(reach.where(*audience.conditions(shop.db, shop.id))).all()
            reachable, to_phone = sum(not obstacle for obstacle, _ in found), sum(may for _, may in found)
            assert tallies.of(key, its_shop) == rules.Tally(people=len(found), reachable=reachable, to_phone=to_phone)


@pytest.mark.parametrize("chosen", ["", "2"])
def test_a_figure_its_list_and_its_campaign_have_the_same_people(shop, app, chosen):
    tangled_history(shop, random.Random(2), 200)
    granted = {"organization_id": shop.id, "kind": Kind.GRANT, "source": Source.IMPORT}
    shop.db.add_all(ConsentEntry(**granted, contact_id=each.id) for each in shop.all(Contact))
    shop.db.commit()
    page = shop.admin.get(f"/opportunities?shop={chosen}")
    assert len(totals(page)) > 12
    for key, total in totals(page).items():
        names = names_in(shop.admin, link(rows_of(page)[key], "/opportunities/people"))
        arguments = MultiDict(parse_qsl(urlsplit(link(rows_of(page)[key], "/campaigns/new")).query))
        assert arguments["ready"] in READY and key.startswith(arguments["ready"])
        assert arguments.get("shop", "") == chosen
        with app.test_request_context():
            form = FilterForm(arguments)
            assert form.validate()
            audience = Audience(companies=tuple(chosen), **form.filters())
        assert sorted(names) == sorted(each.name for each in shop.all(Contact, *audience.conditions(shop.db, shop.id)))
        assert len(names) == total


def test_a_long_list_is_paged_with_the_latest_expiry_first(shop):
    for number in range(55):
        customer(shop, f"Ana {number}", consents=False, expires=[-500, -1 - number])
    for path in ("people", "calls"):
        assert names_in(shop.admin, f"/opportunities/{path}?figure=expired") == [f"Ana {n}" for n in range(55)]
    assert "Ana 0 (41) 99999-0100 19/10/2026" in words(shop.admin.get("/opportunities/people?figure=expired"))


@pytest.fixture
def lapsed(shop):
    def gone(name, number=None, **more):
        return customer(shop, name, number, bought=[-400], **more)

    gone("Ana Alcançável")
    gone("Bia Sem Consentimento", consents=False)
    gone("Caio Fixo", "+554133330000")
    gone("Davi Fictício", "+5541999999999", consents=False)
    add_entry(shop, Kind.REVOCATION, Source.STAFF, contact_id=gone("Eva Revogou", "+554133330001").id)
    customer_says(shop, Kind.REVOCATION, gone("Gil Saiu", consents=False).phone)
    customer_says(shop, Kind.OFFERS_REFUSAL, gone("Ivo Sem Ofertas", consents=False).phone)
    gone("Lia Parente", phone(7), consents=False)
    relative = customer(shop, "Mara Da Outra Loja", phone(7), at="2")
    add_entry(shop, Kind.REVOCATION, Source.STAFF, contact_id=relative.id)


def test_the_list_says_why_each_cannot_be_reached(shop, lapsed):
    assert "12 a 18 meses 8 1 por WhatsApp 2 para ligar" in words(shop.admin.get("/opportunities"))
    said = words(shop.admin.get("/opportunities/people?figure=gone-12"))
    assert "Todos (8) Para ligar (2)" in said and said.count("Pode receber") == 1
    assert "Caio Fixo (41) 3333-0000 15/09/2025 O telefone do contato não é celular" in said


def test_nobody_is_phoned_on_a_number_where_somebody_refused(shop, lapsed):
    for visitor, query in ((shop.admin, ""), (shop.admin, "&shop=1"), (limited(shop, "viewer", ["1"]), "")):
        path = f"/opportunities/calls?figure=gone-12{query}"
        assert names_in(visitor, path) == ["Caio Fixo", "Bia Sem Consentimento"]
        assert 'href="tel:+554133330000"' in visitor.get(path).text and "Para ligar (2)" in words(visitor.get(path))


def test_the_shops_stand_side_by_side_and_a_limited_person_sees_their_own(shop):
    customer(shop, "Ana Paz", expires=[-5])
    customer(shop, "Bia Luz", at="2", consents=False, expires=[20])
    said = words(shop.admin.get("/opportunities"))
    assert "Loja Centro 1 1 por WhatsApp 0 0 0 0 0 Loja Sul 0 1 0 por WhatsApp 0 0 0 0" in said
    assert totals(shop.admin.get("/opportunities?shop=1")) == {"expired": 1}
    assert names_in(shop.admin, "/opportunities/people?figure=expiring-2026-11") == []  # The shop is remembered.

    staff = limited(shop, "staff")
    page = staff.get("/opportunities")
    assert totals(page) == {"expiring-2026-11": 1} and "Loja Centro" not in page.text
    assert names_in(staff, "/opportunities/people?figure=expired") == []
    staff.get("/opportunities/people?figure=expired&shop=1", status=404)


def test_only_those_who_may_start_a_campaign_are_offered_one(shop):
    customer(shop, "Ana Paz", expires=[-5])
    for path in ("/opportunities", "/opportunities/people?figure=expired"):
        assert "/campaigns/new" in shop.admin.get(path).text
        assert "/campaigns/new" not in shop.member("viewer").get(path).text


def test_an_empty_base_says_where_the_figures_come_from(shop):
    assert "Ninguém ainda" in words(shop.admin.get("/opportunities"))
    shop.admin.get("/opportunities/people?figure=expiring-2020-01", status=404)


def test_a_bar_beyond_the_scale_is_broken_and_says_so(shop):
    for expiry in (20, -1, -1):
        customer(shop, "Ana Paz", expires=[expiry])
    page = shop.admin.get("/opportunities")
    assert 'width="50.0"' in rows_of(page)["expiring-2026-11"] and "interrompida" not in page.text
    customer(shop, "Bia Luz", expires=[-1])
    page = shop.admin.get("/opportunities")
    assert 'class="break"' in rows_of(page)["expired"] and "interrompida" in page.text


def test_refills_follow_the_ready_made_journey():
    assert list(rules.LENS_WORDS) == LENS_REFILL.conditions["items_contain"]
    assert rules.REFILL_FROM_DAYS in LENS_REFILL.day_choices


def test_months_end_on_their_own_last_day():
    assert rules.add_months(date(2026, 8, 31), -18) == date(2025, 2, 28)
    assert rules.opportunities_on(date(2027, 12, 31))["expiring-2028-02"].audience.expiry_to == date(2028, 2, 29)


def test_a_refill_shows_the_day_of_the_lenses(shop):
    customer(shop, "Ana Paz", lenses=[-100], bought=[-5])
    assert f"{day(-100):%d/%m/%Y}" in words(shop.admin.get("/opportunities/people?figure=refill"))
