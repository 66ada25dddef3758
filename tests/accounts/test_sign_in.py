from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from portal.accounts import service
from portal.accounts.models import Affiliation, User
from tests.support.browser import PASSWORD, Visitor, words


def fail(app, email, times, status=200):
    for _ in range(times):
        page = Visitor(app).post("/login", email=email, password="not this one", status=status)
    return page


def test_the_address_matches_in_any_case_and_the_hash_is_argon2(app, shop, email):
    assert Visitor(app, email.upper()).get("/events").request.path == "/events"
    assert shop.one(User).password_hash.startswith("$argon2id$")


def test_a_hash_costs_what_owasp_asks_for(real_hasher):
    assert real_hasher.hash(PASSWORD).startswith("$argon2id$v=19$m=19456,t=2,p=1$")


def test_a_wrong_password_and_an_unknown_address_read_the_same(app, email):
    assert words(fail(app, email, 1)) == words(fail(app, "nobody@example.com", 1))


def test_five_failures_shut_out_even_the_right_password_for_a_while(app, email, clock):
    fail(app, email, 5)
    assert "Muitas tentativas" in words(Visitor(app).post("/login", email=email, password=PASSWORD, status=429))
    clock.shift(timedelta(minutes=15))
    assert Visitor(app, email).get("/events").request.path == "/events"


def test_only_failures_count(app, email):
    fail(app, email, 4)
    assert {Visitor(app, email).get("/events").request.path for _ in range(6)} == {"/events"}


def test_failures_from_one_address_do_not_shut_out_another(app, email):
    fail(app, email, 5)
    elsewhere = Visitor(app)
    elsewhere.client.environ_base["REMOTE_ADDR"] = "127.0.0.2"
    assert elsewhere.post("/login", email=email, password=PASSWORD).request.path == "/"


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/events", "/events"), ("//example.com", "/"), ("https://example.com", "/"), ("/\\example.com", "/")],
)
def test_signing_in_returns_only_to_this_site(app, email, wanted, reached):
    assert Visitor(app).post(f"/login?next={wanted}", email=email, password=PASSWORD).request.path == reached


def test_signing_out_ends_the_session_for_a_copy_of_the_cookie(app, email):
    visitor, copy = Visitor(app, email), Visitor(app)
    copy.client.set_cookie("jornadas", visitor.client.get_cookie("jornadas").value)
    assert copy.get("/events").request.path == "/events"
    visitor.post("/logout")
    assert copy.get("/events").request.path == "/login"


def test_a_session_lapses(app, email, clock):
    visitor = Visitor(app, email)
    clock.shift(timedelta(days=14))
    assert visitor.get("/events").request.path == "/login"


def test_an_affiliation_is_rechecked_on_every_request(app, shop, email):
    visitor = Visitor(app, email)
    shop.one(Affiliation).active = False
    shop.db.commit()
    assert visitor.get("/events").request.path == "/affiliations"


FOUNDER = {"organization": "Ótica Boa Vista", "name": "Ana Dias", "email": "ana@example.com", "password": PASSWORD}


def test_the_setup_link_makes_a_founder_once(app, db):
    link, visitor = urlsplit(service.setup_link()).path, Visitor(app)
    assert "de 10 a 256 caracteres" in words(visitor.post(link, FOUNDER | {"password": "short"}))
    assert "Ótica Boa Vista" in visitor.post(link, FOUNDER).text
    assert {each.role for each in db.query(Affiliation)} == {"system_administrator", "administrator"}
    Visitor(app).post(link, FOUNDER | {"email": "other@example.com"}, status=404)


def test_the_setup_link_expires_and_cannot_be_made_up(app, db, clock):
    link = urlsplit(service.setup_link()).path
    assert link != urlsplit(service.setup_link()).path
    Visitor(app).get(link.replace("/setup/", "/setup/x"), status=404)
    clock.shift(timedelta(minutes=61))
    Visitor(app).get(link, status=404)
