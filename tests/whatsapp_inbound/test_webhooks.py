import copy
import uuid

import pytest

from portal.messages.models import Send
from portal.senders.models import Sender
from portal.whatsapp_inbound.intake import MAX_BODY_BYTES
from portal.whatsapp_inbound.models import Reply
from tests.support.shop import HOOK_SECRET, PROVIDER_SETTINGS, Shop, work
from tests.support.thorough import first_of
from tests.whatsapp_inbound.hooks import (
    MARINA,
    about_account,
    batch,
    change,
    edited,
    meta_message,
    meta_status,
    number_change,
    post,
    update,
    upsert,
)


@pytest.mark.parametrize(
    ("mode", "token", "status"),
    [("subscribe", "verify-me", 200), ("subscribe", "é", 403), ("subscribe", "", 403), ("other", "verify-me", 403)],
)
def test_the_handshake_echoes_the_challenge_to_whoever_knows_the_token(on_meta, mode, token, status):
    asked = {"hub.mode": mode, "hub.verify_token": token, "hub.challenge": "<b>42"}
    answer = on_meta.app.test_client().get(on_meta.one(Sender).webhook_url, query_string=asked)
    assert (answer.status_code, answer.mimetype, answer.text == "<b>42") == (status, "text/plain", status == 200)


@pytest.mark.parametrize("secret", ["wrong", "", "é"])
def test_a_wrong_secret_stores_nothing(on_meta, on_evolution, secret):
    post(on_meta, batch(change(messages=[meta_message()])), secret, status=401)
    post(on_evolution, upsert(), secret, status=401)
    assert on_meta.all(Reply) == on_evolution.all(Reply) == []


def test_a_url_serves_only_its_own_provider(on_meta):
    for path in (f"evolution/{on_meta.one(Sender).public_id}", f"meta/{uuid.uuid4()}", "meta/1"):
        assert on_meta.app.test_client().post(f"/hooks/{path}").status_code == 404


def test_bodies_that_are_no_news(on_meta, on_evolution):
    for shop in (on_meta, on_evolution):
        for body in (b"", b"{", b"\xff", b"[" * 100_000, b"9" * 5000):
            post(shop, body, status=400)
        for body in (b"null", b"[]", b"{}", b" " * 3_000_000 + b"1"):
            post(shop, body)
        post(shop, b" " * (MAX_BODY_BYTES + 1), status=413)


def spoilt(node, junk):
    """Copies of a payload, each with one value replaced."""
    yield junk
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        for child in spoilt(node[key], junk):
            changed = copy.copy(node)
            changed[key] = child
            yield changed


@pytest.mark.parametrize(
    "junk", first_of([None, "\x00\ud800", 10**30, [[]], {"a": {}}, "9" * 9000], 3), ids=lambda junk: repr(junk)[:9]
)
def test_no_value_in_any_place_breaks_a_request(on_meta, on_evolution, junk):
    on_meta.send()
    failure = meta_status(on_meta.one(Send).attempt_id, "failed", 131026, timestamp="1", recipient_user_id="BR.1")
    preference = {"wa_id": MARINA, "value": "stop", "timestamp": 1}
    restriction = {"restriction_type": "RESTRICTED_BIZ_INITIATED_MESSAGING", "expiration": 2**31}
    template = {"message_template_name": "obrigado", "message_template_language": "pt_BR", "new_category": "MARKETING"}
    for body in (
        failure,
        batch(change(user_preferences=[preference], contacts=[{"wa_id": MARINA, "user_id": "BR.1"}])),
        batch(change(errors=[{"code": 130429, "title": "Rate limit hit"}])),
        about_account("account_update", event="ACCOUNT_RESTRICTION", restriction_info=[restriction]),
        about_account("account_update", event="DISABLED_UPDATE", ban_info={"waba_ban_state": "DISABLE"}),
        about_account("message_template_status_update", event="PAUSED", **template),
    ):
        for each in spoilt(body, junk):
            post(on_meta, each)
    edit = meta_message(type="edit", edit={"original_message_id": "wamid.0", "message": {"type": "text"}})
    moved = number_change(wa_id="5541988880001", user_id="BR.2", previous_user_id="BR.1")
    for message in (meta_message(from_user_id="BR.1"), edit, moved):
        for item in spoilt(message, junk):
            fresh = item | {"id": uuid.uuid4().hex} if isinstance(item, dict) and item.get("id") != junk else item
            post(on_meta, batch(change(messages=[fresh])))
    for body in (upsert(remoteJidAlt="7@lid"), update("A1", "READ", remoteJid="7@lid"), edited("A1", "Oi")):
        for each in spoilt(body, junk):
            post(on_evolution, each)


def test_a_batch_reaches_only_senders_that_its_signer_speaks_for(on_meta, new_shop):
    def number(name, number_id, secret):
        settings = PROVIDER_SETTINGS["meta"] | {"phone_number_id": number_id, "app_secret": secret}
        return Shop.sender(name, "meta", settings=settings)

    on_meta.provision(senders=[number("segundo", "2", "another")], automations=[])
    same_app, other_app, same_number = new_shop(), new_shop(), new_shop(provider="meta")
    same_app.provision(senders=[number("terceiro", "3", HOOK_SECRET)])
    other_app.provision(senders=[number("quarto", "4", "another")])
    post(on_meta, batch(*(change(to, messages=[7, meta_message(to)]) for to in ("700200", "2", "3", "4", "5"))))
    heard = [
        [(reply.sender.name, reply.text) for reply in shop.all(Reply)]
        for shop in (on_meta, same_app, other_app, same_number)
    ]
    assert heard == [[("principal", "700200"), ("segundo", "2")], [("terceiro", "3")], [], []]


def test_a_closed_connection_keeps_the_queue_until_it_opens(on_evolution, evolution):
    def report(state):
        post(on_evolution, {"event": "connection.update", "data": {"state": state}})
        return on_evolution.one(Sender).fault

    evolution.state = "close"
    assert [report("connecting"), report("close")] == [None, "sender_disconnected"]
    on_evolution.send()
    assert evolution.texts == []
    evolution.state = "open"
    assert [report("connecting"), report("open")] == ["sender_disconnected", None]
    work()
    assert evolution.texts == ["Obrigada"]
