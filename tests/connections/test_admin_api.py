import pytest

from portal.rb_events.models import Event
from tests.support.browser import Visitor
from tests.support.shop import Shop, work

POSTS = ["", "/rotate-secret", "/retry"]


def all_four(visitor, api):
    replies = [visitor.client.get(api), *(visitor.call(api + path, {"enabled": False}) for path in POSTS)]
    assert {reply.headers["Cache-Control"] for reply in replies} == {"no-store"}
    return {(reply.status_code, reply.json["success"], reply.json.get("code")) for reply in replies}


def test_a_new_connection_is_unconfigured(new_shop):
    shop = new_shop(enabled=False)
    public_id = str(shop.connection.public_id)
    assert shop.admin.get(shop.api).json == {
        "success": True,
        "settings": {
            "connectionId": shop.connection.id,
            "publicConnectionId": public_id,
            "webhookUrl": f"http://localhost/api/integrations/rb/v1/connections/{public_id}/events",
            "credentialConfigured": False,
            "enabled": False,
            "status": "unconfigured",
            "lastReceivedAt": None,
            "lastEventType": None,
            "lastError": None,
            "pendingCount": 0,
            "blockedCount": 0,
        },
    }


def test_from_no_credential_to_receiving_and_back_to_paused(new_shop):
    shop = new_shop(enabled=False)
    refused = shop.admin.call(shop.api, {"enabled": True})
    assert (refused.status_code, refused.json["code"]) == (409, "RB_JOURNEYS_CREDENTIAL_MISSING")

    rotated = shop.admin.call(f"{shop.api}/rotate-secret").json
    shop.secret = rotated["secret"]
    assert (rotated["settings"]["status"], rotated["settings"]["credentialConfigured"]) == ("paused", True)
    assert shop.secret not in shop.admin.get(shop.api).text
    assert shop.admin.call(shop.api, {"enabled": True}).json["settings"]["status"] == "waiting"

    shop.accept(occurred_at="2026-01-01T00:00:00Z")
    seen = {"status": "receiving", "lastReceivedAt": "2026-10-20T15:00:00Z", "lastEventType": "venda_convertida"}
    assert shop.settings().items() >= (seen | {"pendingCount": 1}).items()
    assert shop.admin.call(f"{shop.api}/rotate-secret").json["settings"]["enabled"] is True
    paused = shop.admin.call(shop.api, {"enabled": False}).json["settings"]
    assert (paused["status"], paused["pendingCount"]) == ("paused", 1)


def test_retry_requeues_the_blocked_events_of_its_connection_alone(new_shop):
    shop, other = new_shop(), new_shop()
    shop.send()
    other.send()
    blocked = shop.settings()
    assert (blocked["status"], blocked["blockedCount"], blocked["pendingCount"]) == ("error", 1, 0)
    assert blocked["lastError"].startswith("RB_INSTANCE_UNDEFINED_OR_AMBIGUOUS")

    shop.provision(automations=[Shop.automation("venda_convertida")])
    retried = shop.admin.call(f"{shop.api}/retry").json["settings"]
    assert (retried["lastError"], retried["blockedCount"], retried["pendingCount"]) == (None, 0, 1)
    assert (shop.one(Event).failures, other.one(Event).state) == (0, "blocked")
    work()
    assert shop.texts() == ["Oi"]


def test_a_prescription_without_expiry_is_an_error_until_a_date_comes(new_shop):
    shop = new_shop(Shop.automation("receita_vencida"))
    shop.send("venda_entregue", changes={"order.recipes.0.expires_at": None})
    assert shop.settings()["lastError"].startswith("RB_RECIPE_EXPIRY_MISSING")
    shop.send("venda_entregue")
    assert shop.settings()["status"] == "receiving"


def test_the_switch_takes_only_a_boolean(shop):
    for body in (None, {}, [], {"enabled": "false"}, {"enabled": 0}, {"enabled": None}):
        reply = shop.admin.call(shop.api, body)
        assert (reply.status_code, reply.json["code"]) == (400, "RB_JOURNEYS_INVALID_JSON")
    assert shop.settings()["enabled"] is True


def test_only_its_own_administrator_gets_in(shop, new_shop, app):
    assert all_four(Visitor(app), shop.api) == {(401, False, "RB_JOURNEYS_UNAUTHENTICATED")}
    for role in ("staff", "viewer", "system_administrator"):
        assert all_four(shop.member(role), shop.api) == {(403, False, "RB_JOURNEYS_FORBIDDEN")}
    assert all_four(new_shop().admin, shop.api) == {(404, False, "RB_JOURNEYS_NOT_FOUND")}
    assert shop.post(shop.event()).status_code == 202
    assert all_four(shop.admin, shop.api) == {(200, True, None)}


@pytest.mark.parametrize("connection_id", ["0", "x", "9" * 30])
def test_an_unknown_connection_is_not_found(shop, connection_id):
    assert all_four(shop.admin, f"/api/rb/connections/{connection_id}/journeys") == {
        (404, False, "RB_JOURNEYS_NOT_FOUND")
    }


@pytest.mark.parametrize("path", POSTS)
def test_a_change_needs_the_csrf_token(shop, path):
    reply = shop.admin.client.post(shop.api + path, json={"enabled": False})
    assert (reply.status_code, reply.json["success"]) == (400, False)
