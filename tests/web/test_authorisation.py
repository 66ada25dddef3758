"""Every route, tried as a stranger, as each role and as another organization.

A new route needs a line in `roles.py`; a new URL argument, in RECORDS.
"""

import pytest
from flask import url_for

from portal.accounts.guards import rule_of
from portal.accounts.rules import Role
from portal.app import create_app
from tests.support.browser import Visitor
from tests.support.records import furnish
from tests.support.shop import Shop
from tests.web.roles import ANY_USER, ANYONE, ROLES

# Their records belong to one person, so a role alone does not open them.
PERSONAL = {"security.confirm_email", "submissions.draft"}


@pytest.fixture
def routes(app):
    """Each endpoint with its arguments, method and rule. Reading comes first, and signing out last."""
    with app.app_context():
        found = [
            (route.endpoint, route.arguments, method, rule_of(route.endpoint))
            for route in app.url_map.iter_rules()
            for method in route.methods - {"HEAD", "OPTIONS"}
            if not route.endpoint.endswith("static")
        ]
    return sorted(found, key=lambda route: (route[2] != "GET", route[0] == "accounts.logout", route[0]))


@pytest.fixture
def guarded(routes):
    return [route for route in routes if ROLES[route[0]] != ANYONE]


def knocker(app, visitor):
    headers = {"X-CSRFToken": visitor.token}

    def knock(endpoint, arguments, method, records, **form):
        with app.test_request_context():
            path = url_for(endpoint, **{name: records[name] for name in arguments})
        return visitor.client.open(path, method=method, headers=headers, data=form)

    return knock


def test_every_route_states_its_rule(routes):
    assert len(routes) > 80
    assert [endpoint for endpoint, _, _, rule in routes if rule is None] == []


def test_a_route_that_states_none_is_closed(db):
    app = create_app()
    app.add_url_rule("/forgotten", "forgotten", lambda: "open")
    assert app.test_client().get("/forgotten").status_code == 403


def test_each_endpoint_is_open_to_whom_we_say(routes):
    stated = {
        endpoint: ANYONE if not rule.needs_user else ANY_USER if rule.roles is None else rule.roles
        for endpoint, _, _, rule in routes
    }
    assert stated == ROLES


def test_a_stranger_is_sent_to_sign_in(app, shop, smtp, guarded):
    records, knock = furnish(shop), knocker(app, Visitor(app))
    for endpoint, arguments, method, _ in guarded:
        reply = knock(endpoint, arguments, method, records)
        expected = (401, "") if reply.request.path.startswith("/api/") else (302, "/login")
        assert (reply.status_code, (reply.location or "").partition("?")[0]) == expected, (endpoint, method)


@pytest.mark.parametrize("role", Role)
def test_a_role_opens_what_the_table_allows_and_nothing_else(app, shop, smtp, guarded, role):
    records, knock = furnish(shop), knocker(app, shop.member(role))
    for endpoint, arguments, method, _ in guarded:
        reply = knock(endpoint, arguments, method, records)
        if ROLES[endpoint] != ANY_USER and role not in ROLES[endpoint]:
            expected = {403}
        elif method == "GET" and endpoint not in PERSONAL:
            expected = {200, 302}
        else:
            expected = {200, 302, 400, 404, 409, 422}  # The form is empty.
        assert reply.status_code in expected, (endpoint, method)
        assert not (reply.location or "").startswith("/login") or endpoint == "accounts.logout"


def test_another_organizations_record_does_not_exist(app, shop, new_shop, smtp, guarded):
    theirs = furnish(shop)
    outsider = new_shop(Shop.automation("venda_convertida"))
    ours, knock = furnish(outsider), knocker(app, outsider.admin)
    for endpoint, arguments, method, _ in guarded:
        expected = 404 if ROLES[endpoint] == ANY_USER or Role.ADMINISTRATOR in ROLES[endpoint] else 403
        for name in set(arguments) - {"chapter", "code"}:  # Neither is a record.
            reply = knock(endpoint, arguments, method, ours | {name: theirs[name]}, confirmed="yes")
            assert reply.status_code == expected, (endpoint, method, name)
