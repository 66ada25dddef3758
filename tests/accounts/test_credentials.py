from datetime import timedelta

import pytest
from sqlalchemy import text

from portal.core.database import Base
from tests.support.browser import PASSWORD, Visitor, words
from tests.support.people import account, address, is_signed_in, last_link, signs_in, subjects

NEW = "outra frase comprida"


def ask(app, email, status=200):
    return Visitor(app).post("/password/forgot", email=email, status=status)


def tables_holding(db, needle):
    holds = "SELECT count(*) FROM {} AS r WHERE strpos(r::text, :needle) > 0"
    return [table for table in Base.metadata.tables if db.scalar(text(holds.format(table)), {"needle": needle})]


def test_recovery_works_once_and_ends_every_session_and_link(app, staff, email, smtp):
    ask(app, email)
    first = last_link(smtp, email)
    ask(app, email.upper())
    link = last_link(smtp, email)
    assert "de 10 a 256" in words(Visitor(app).post(link, password="short"))
    assert Visitor(app).post(link, password=NEW).request.path == "/login"
    for spent in (link, first):
        assert "expirou ou já foi usado" in words(Visitor(app).post(spent, password="a third passphrase"))
    assert (is_signed_in(staff), signs_in(app, email), signs_in(app, email, NEW)) == (False, False, True)


def test_a_recovery_link_expires(app, email, smtp, clock):
    ask(app, email)
    link = last_link(smtp, email)
    clock.shift(timedelta(hours=1))
    assert "expirou" in words(Visitor(app).get(link))


def test_recovery_leaves_neither_token_nor_history(app, db, email, smtp):
    ask(app, email)
    assert tables_holding(db, "/password/reset") == []
    link = last_link(smtp, email)
    assert tables_holding(db, link.rpartition("/")[2]) == []
    Visitor(app).post(link, password=NEW)
    assert tables_holding(db, email) == ["users"]


def test_recovery_answers_and_throttles_an_unknown_address_alike(app, email, smtp):
    for status in [200] * 5 + [429]:
        assert words(ask(app, email, status)) == words(ask(app, "nobody@example.com", status))
    assert (len(subjects(smtp, email)), subjects(smtp, "nobody@example.com")) == (5, [])
    assert signs_in(app, email)


def test_recovery_lifts_a_lockout(app, email, smtp):
    assert not any(signs_in(app, email, "not this one") for _ in range(5))
    ask(app, email)
    Visitor(app).post(last_link(smtp, email), password=NEW)
    assert signs_in(app, email, NEW)


def test_changing_the_password_needs_the_current_one_and_ends_other_sessions(app, staff, email, smtp):
    elsewhere = Visitor(app, email)
    assert "não é a sua senha" in words(staff.post("/security/password", current_password=NEW, password=NEW))
    staff.post("/security/password", current_password=PASSWORD, password=NEW)
    assert (is_signed_in(staff), is_signed_in(elsewhere), signs_in(app, email, NEW)) == (True, False, True)
    assert subjects(smtp, email) == ["Sua senha do Jornadas foi alterada"]


@pytest.fixture
def confirmation(staff, smtp):
    page = staff.post("/security/email", current_password=PASSWORD, email="Nova@example.com")
    assert "Aguardando confirmação nova@example.com" in words(page)
    return last_link(smtp, "nova@example.com")


def test_a_new_address_takes_effect_with_its_link_and_both_are_told(app, db, staff, email, smtp, confirmation):
    ask(app, email)
    old_recovery = last_link(smtp, email)
    staff.get(confirmation)
    assert account(db, "nova@example.com") is None
    staff.post(confirmation, confirmed="yes")
    staff.post(confirmation, confirmed="yes", status=404)
    assert (signs_in(app, email), signs_in(app, "nova@example.com")) == (False, True)
    assert subjects(smtp, email)[1:] == subjects(smtp, "nova@example.com")[1:] == ["O e-mail da sua conta foi alterado"]
    assert "expirou" in words(Visitor(app).get(old_recovery))
    assert tables_holding(db, confirmation.rpartition("/")[2]) == []


def test_the_link_serves_only_its_user_and_its_purpose(app, shop, confirmation):
    shop.admin.post(confirmation, confirmed="yes", status=404)
    assert Visitor(app).get(confirmation).request.path == "/login"
    assert "expirou" in words(Visitor(app).get(confirmation.replace("/security/email", "/password/reset")))


def test_an_address_taken_meanwhile_is_refused(shop, staff, email, confirmation):
    shop.admin.post("/people/new", email="nova@example.com", name="Nova", role="viewer")
    staff.post(confirmation, confirmed="yes", status=409)
    assert account(shop.db, email).name == "Ana staff"


def test_no_link_goes_without_the_password_or_to_a_taken_address(shop, staff, smtp):
    shop.member("viewer")
    taken = address(shop, "viewer")
    assert "não é a sua senha" in words(staff.post("/security/email", current_password=NEW, email="nova@example.com"))
    assert "conta com este" in words(staff.post("/security/email", current_password=PASSWORD, email=taken.upper()))
    assert subjects(smtp, "nova@example.com") == subjects(smtp, taken) == []


def test_a_user_changes_their_name(staff):
    assert "Nome Ana Dias" in words(staff.post("/security/name", name="Ana Dias"))
