"""The published description agrees with the portal's routes and answers."""

import re

import pytest

from tests.support.openapi import WEBHOOK, Description, schema_of

ADMIN = "/api/rb/connections/{connectionId}/journeys"


@pytest.fixture
def described(app):
    return Description(app)


def check_reply(described, path, reply):
    answer = described.paths[path][reply.request.method.lower()]["responses"][str(reply.status_code)]
    assert described.fits(reply.json, schema_of(answer)), reply.json
    assert all(header in reply.headers for header in answer.get("headers", ()))
    return reply.status_code


def test_it_names_every_route_of_the_two_apis(app, described):
    routes = [rule for rule in app.url_map.iter_rules() if re.match("admin_api|webhook.receive", rule.endpoint)]
    assert {(re.sub("<.*>", "*", r.rule), method) for r in routes for method in r.methods & {"GET", "POST"}} == {
        (re.sub("{.*}", "*", path), method.upper()) for path, methods in described.paths.items() for method in methods
    }


def test_the_webhooks_replies_agree(shop, described, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=2)
    event = shop.event()
    replies = [
        shop.post(event),
        shop.post(event),
        shop.post(event, b"["),
        shop.post(event, secret="wrong"),
        shop.post(shop.event(ACES_ID="71")),
        shop.post(event | {"ATEN_NO": "other"}),
        shop.post(event, b" " * (2**20 + 1)),
        shop.post(event, headers={"Content-Type": "text/plain"}),
        shop.post(shop.event(CLIE_ID=...)),
        shop.post(event),
    ]
    shop.enable(False)
    statuses = [check_reply(described, WEBHOOK, reply) for reply in [*replies, shop.post(event)]]
    assert statuses == [202, 200, 400, 401, 403, 409, 413, 415, 422, 429, 503]


def test_the_admin_replies_agree(app, new_shop, described):
    shop = new_shop(enabled=False)
    replies = [
        ("", app.test_client().get(shop.api)),
        ("", shop.member("viewer").client.get(shop.api)),
        ("", shop.admin.client.get("/api/rb/connections/0/journeys")),
        ("", shop.admin.call(shop.api, {"enabled": True})),
        ("", shop.admin.call(shop.api, {"enabled": 1})),
        *((path, shop.admin.call(shop.api + path, {"enabled": True})) for path in ("/rotate-secret", "", "/retry")),
        ("", shop.admin.get(shop.api)),
    ]
    statuses = [check_reply(described, ADMIN + path, reply) for path, reply in replies]
    assert statuses == [401, 403, 404, 409, 400, 200, 200, 200, 200]
    assert "/openapi.json" in shop.admin.get("/connections/rb/journeys").text
