"""The published description agrees with what the portal really takes and answers."""

import json
import re

import pytest

from portal.connections.rules import EventType
from tests.support.manual import first_example

WEBHOOK = "/api/integrations/rb/v1/connections/{publicConnectionId}/events"
ADMIN = "/api/rb/connections/{connectionId}/journeys"
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", type(None): "null"}
ANNOTATIONS = {"title", "description", "default", "format"}


@pytest.fixture
def described(app):
    return app.test_client().get("/api/integrations/rb/v1/openapi.json").json


def fits(value, schema, described):
    """The part of JSON Schema that the description uses. Any other keyword fails the test."""
    kind, members = TYPES[type(value)], value if isinstance(value, dict) else {}
    keywords = {
        "$ref": lambda ref: fits(value, described["components"]["schemas"][ref.rpartition("/")[2]], described),
        "type": lambda allowed: kind in allowed,
        "const": lambda only: value == only,
        "enum": lambda allowed: value in allowed,
        "allOf": lambda schemas: all(fits(value, each, described) for each in schemas),
        "anyOf": lambda schemas: any(fits(value, each, described) for each in schemas),
        "oneOf": lambda schemas: sum(fits(value, each, described) for each in schemas) == 1,
        "required": lambda names: set(names) <= members.keys(),
        "properties": lambda known: all(fits(members[name], known[name], described) for name in members.keys() & known),
        "additionalProperties": lambda allowed: allowed or members.keys() <= schema["properties"].keys(),
        "items": lambda item: kind != "array" or all(fits(each, item, described) for each in value),
        "minLength": lambda least: kind != "string" or len(value) >= least,
        "maxLength": lambda most: kind != "string" or len(value) <= most,
        "pattern": lambda pattern: kind != "string" or re.search(pattern, value),
        "minimum": lambda least: kind != "integer" or value >= least,
    }
    return all(keywords[keyword](argument) for keyword, argument in schema.items() if keyword not in ANNOTATIONS)


def schema_of(part):
    return part["content"]["application/json"]["schema"]


def check_reply(described, path, reply):
    answer = described["paths"][path][reply.request.method.lower()]["responses"][str(reply.status_code)]
    assert fits(reply.json, schema_of(answer), described), reply.json
    assert all(header in reply.headers for header in answer.get("headers", ()))
    return reply.status_code


def test_it_names_every_route_of_the_two_apis(app, described):
    routes = [rule for rule in app.url_map.iter_rules() if re.match("admin_api|webhook.receive", rule.endpoint)]
    assert {(re.sub("<.*>", "*", r.rule), method) for r in routes for method in r.methods & {"GET", "POST"}} == {
        (re.sub("{.*}", "*", path), method.upper())
        for path, methods in described["paths"].items()
        for method in methods
    }


def test_it_allows_the_events_that_the_webhook_accepts_and_not_those_it_refuses(shop, described):
    schema = schema_of(described["paths"][WEBHOOK]["post"]["requestBody"])
    good = [json.loads(first_example("rb-integration.md", "json")), *(shop.event(kind.value) for kind in EventType)]
    faults = {"CLIE_ID": ..., "customer.whatsapp_consent": False, "order.total_amount": "1,50", "event_type": "x"}
    bad = [shop.event(changes={path: value}) for path, value in faults.items()]
    verdicts = [(fits(event, schema, described), shop.post(event).status_code) for event in good + bad]
    assert verdicts == [(True, 202)] * 6 + [(False, 422)] * 4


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
