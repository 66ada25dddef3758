"""Accounts and their mail, for the tests that follow an e-mail's link."""

import re

from portal.accounts import queries, service
from tests.support.browser import PASSWORD, Visitor
from tests.support.shop import PUBLIC_URL, work


def system_administrator(app, db, email="root@example.com"):
    service.create_system_administrator(db, email, "Rui Prado", PASSWORD)
    return Visitor(app, email)


def address(shop, role):
    """The one that `shop.member(role)` signs in with."""
    return f"{role}@{shop.slug}.example.com"


def account(db, email):
    db.commit()
    db.expire_all()
    return queries.user_by_email(db, email)


def affiliation(db, email):
    [only] = queries.affiliations_of(db, account(db, email).id)
    return only


def subjects(smtp, email):
    work()
    return [message["Subject"] for message in smtp.to(email)]


def last_link(smtp, email):
    work()
    return re.search(re.escape(PUBLIC_URL) + r"(/\S+)", smtp.to(email)[-1].get_body(["plain"]).get_content())[1]


def signs_in(app, email, password=PASSWORD):
    return not Visitor(app).post("/login", email=email, password=password).request.path.startswith("/login")


def is_signed_in(visitor):
    return visitor.get("/security").request.path == "/security"
