"""Headers, the body's form, and the order of the checks."""

import gzip
import json
import uuid

import pytest

from portal.orders.models import Order
from portal.rb_events.models import Event, RefusedRequest
from portal.rb_events.rules import Refusal

LIMIT = 1_048_576


def answer(reply):
    return reply.status_code, reply.json.get("code", "").removeprefix("RB_JOURNEYS_")


def padded(event, size):
    return json.dumps(event).encode().ljust(size)


def with_extra(event, literal):
    return json.dumps(event).encode()[:-1] + b', "extra": ' + literal + b"}"


def test_an_accepted_event_is_stored_byte_for_byte(shop):
    event = shop.event()
    raw = json.dumps(event, indent=3).encode() + b"\r\n"
    reply = shop.post(event, raw)
    assert (reply.status_code, reply.json) == (
        202,
        {"accepted": True, "duplicate": False, "eventId": event["event_id"]},
    )
    assert "Set-Cookie" not in reply.headers
    stored = shop.one(Event)
    assert (stored.body, stored.state, stored.customer_id, stored.order_number) == (raw, "pending", "1", "A-100")


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Content-Type": "application/json; charset=utf-8"}, (202, "")),
        ({"Content-Type": 'Application/JSON;Charset="UTF-8"'}, (202, "")),
        ({"Content-Encoding": "identity"}, (202, "")),
        ({"Content-Type": None}, (415, "UNSUPPORTED_MEDIA_TYPE")),
        ({"Content-Type": "text/plain"}, (415, "UNSUPPORTED_MEDIA_TYPE")),
        ({"Content-Type": "application/x-www-form-urlencoded"}, (415, "UNSUPPORTED_MEDIA_TYPE")),
        ({"Content-Type": "application/ld+json"}, (415, "UNSUPPORTED_MEDIA_TYPE")),
        ({"Content-Type": "application/json; charset=latin1"}, (415, "UNSUPPORTED_MEDIA_TYPE")),
        ({"Content-Encoding": "gzip"}, (415, "UNSUPPORTED_MEDIA_TYPE")),
        ({"X-RB-Signature": None}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Signature": "0" * 64}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Signature": "sha256="}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Signature": "é" * 64}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Timestamp": None}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Timestamp": "1792508401"}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Timestamp": "1792508400.0"}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Timestamp": "²"}, (401, "INVALID_SIGNATURE")),
        ({"X-RB-Timestamp": "9" * 5000}, (401, "INVALID_SIGNATURE")),
        ({"Idempotency-Key": None}, (400, "INVALID_IDENTIFIER")),
        ({"Idempotency-Key": "pedido-100"}, (400, "INVALID_IDENTIFIER")),
        ({"Idempotency-Key": str(uuid.UUID(int=7))}, (400, "INVALID_IDENTIFIER")),
    ],
    ids=lambda value: str(value)[:60],
)
def test_headers(shop, headers, expected):
    assert answer(shop.post(shop.event(), headers=headers)) == expected
    assert len(shop.all(Event)) == (expected[0] == 202)


@pytest.mark.parametrize(("skew", "status"), [(-301, 401), (-300, 202), (300, 202), (301, 401)])
def test_the_timestamp_may_be_five_minutes_off(shop, skew, status):
    assert shop.post(shop.event(), skew=skew).status_code == status


@pytest.mark.parametrize("write", [str.upper, "sha256={}".format])
def test_the_signature_takes_a_prefix_and_either_case(shop, write):
    event = shop.event()
    signature = shop.headers(json.dumps(event).encode(), "")["X-RB-Signature"]
    assert shop.post(event, headers={"X-RB-Signature": write(signature)}).status_code == 202


def test_the_signature_covers_the_exact_bytes(shop):
    event = shop.event()
    compact = shop.headers(json.dumps(event, separators=(",", ":")).encode(), event["event_id"])
    assert shop.post(event, headers=compact).status_code == 401


def test_uuids_compare_in_either_case(shop):
    event = shop.event(event_id="ABCDEF00-0000-4000-8000-00000000000A")
    shop.webhook = shop.webhook.replace(str(shop.connection.public_id), str(shop.connection.public_id).upper())
    assert shop.post(event, headers={"Idempotency-Key": event["event_id"].lower()}).status_code == 202


@pytest.mark.parametrize("event_id", [..., None, 7, "", "0" * 32, f"{{{uuid.UUID(int=7)}}}", f"{uuid.UUID(int=7)}\n"])
def test_event_id_must_be_a_uuid(shop, event_id):
    raw = json.dumps(shop.event(event_id=event_id)).encode()
    reply = shop.post({"event_id": str(uuid.UUID(int=7))}, raw)
    assert answer(reply) == (400, "INVALID_IDENTIFIER")
    assert reply.json["error"].endswith("(event_id)")


def test_no_secret_means_no_valid_signature(new_shop):
    shop = new_shop(enabled=False)
    assert answer(shop.post(shop.event(), secret="a guess")) == (401, "INVALID_SIGNATURE")


def test_a_secret_signs_for_its_own_connection_only(shop, new_shop):
    assert shop.post(shop.event(), secret=new_shop().secret).status_code == 401


@pytest.mark.parametrize(("size", "status"), [(LIMIT, 202), (LIMIT + 1, 413), (LIMIT + 2, 413)])
def test_the_body_may_fill_one_mebibyte(shop, size, status):
    event = shop.event()
    assert shop.post(event, padded(event, size)).status_code == status


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b'"text"',
        b"{} {}",
        b'{"a": NaN}',
        b'{"a": -Infinity}',
        b'{"a": "\x00"}',
        '{"a": "é"}'.encode("latin-1"),
        "{}".encode("utf-16"),
        gzip.compress(b"{}", mtime=0),
        b'{"a":' + b"[" * 200_000 + b"]" * 200_000 + b"}",
    ],
    ids=lambda raw: repr(raw[:20]),
)
def test_what_is_not_a_json_object_in_utf8(shop, raw):
    assert answer(shop.post(shop.event(), raw)) == (400, "INVALID_JSON")


@pytest.mark.parametrize(("depth", "status"), [(32, 202), (33, 400)])
def test_nesting_stops_at_32(shop, depth, status):
    event = shop.event()
    assert shop.post(event, with_extra(event, b"[" * (depth - 1) + b"]" * (depth - 1))).status_code == status


@pytest.mark.parametrize("number", [b"9" * 5000, b"1e400", b"1e" + b"9" * 30, b"-1e-" + b"9" * 30], ids=range(4))
def test_a_huge_number_matters_only_in_a_field_that_is_read(shop, number):
    stop, sale = shop.event("pedido_cancelado"), shop.event()
    assert shop.post(stop, with_extra(stop, number)).status_code == 202
    reply = shop.post(sale, json.dumps(sale).encode().replace(b'"1234.50"', number, 1))
    assert [fault["field"] for fault in reply.json["details"]] == ["order.total_amount"]


@pytest.mark.parametrize("kind", ["venda_convertida", "pedido_cancelado"])
@pytest.mark.parametrize("field", ["ACES_ID", "EMP_ID"])
def test_an_event_outside_the_scope_has_no_effect(shop, kind, field):
    reply = shop.post(shop.event(kind, changes={field: "070"}))
    assert answer(reply) == (403, "SCOPE_MISMATCH")
    assert reply.json["error"].endswith(f"({field})")
    assert shop.all(Event) == shop.all(Order) == []


def test_mending_one_fault_at_a_time_shows_the_order_of_the_checks(shop, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=1)
    first = shop.accept()
    shop.enable(False)
    url, public_id = shop.webhook, str(shop.connection.public_id)
    event = first | {"ATEN_NO": None, "EMP_ID": "9"}
    headers = {"Content-Type": "text/plain", "X-RB-Signature": "0", "Idempotency-Key": "x"}

    def post(raw=None):
        reply = shop.post(event, raw, headers)
        assert reply.json["accepted"] is False and reply.json["error"]
        assert ("details" in reply.json) == (reply.status_code == 422)
        return answer(reply)

    shop.webhook = url.replace(public_id, "no-uuid")
    assert post(b"x" * (LIMIT + 1)) == (415, "UNSUPPORTED_MEDIA_TYPE")
    del headers["Content-Type"]
    assert post(b"x" * (LIMIT + 1)) == (413, "PAYLOAD_TOO_LARGE")
    assert post(b"x") == (400, "INVALID_IDENTIFIER")
    shop.webhook = url.replace(public_id, str(uuid.UUID(int=7)))
    assert post(b"x") == (404, "CONNECTION_NOT_FOUND")
    shop.webhook = url
    assert post(b"x") == (401, "INVALID_SIGNATURE")
    del headers["X-RB-Signature"]
    assert post(b"x") == (400, "INVALID_JSON")
    assert post() == (400, "INVALID_IDENTIFIER")
    del headers["Idempotency-Key"]
    assert post() == (422, "INVALID_EVENT")
    event["ATEN_NO"] = "another"
    assert post() == (403, "SCOPE_MISMATCH")
    event["EMP_ID"] = "1"
    assert post() == (409, "IDEMPOTENCY_CONFLICT")
    event = first
    assert post() == (503, "UNAVAILABLE")
    shop.enable()
    assert post() == (429, "RATE_LIMITED")
    assert len(shop.all(Event)) == 1


def test_only_the_latest_refusals_are_kept_for_each_connection(shop, new_shop):
    other = new_shop()
    other.post(other.event(), skew=999)
    for _ in range(55):
        shop.post(shop.event(), secret="wrong")
    shop.post(shop.event(changes={"customer.phone": "123"}))
    kept = [(row.refusal, row.fields) for row in shop.all(RefusedRequest)]
    assert kept == [(Refusal.INVALID_SIGNATURE, ["X-RB-Signature"])] * 49 + [
        (Refusal.INVALID_EVENT, ["customer.phone"])
    ]
    assert other.one(RefusedRequest).fields == ["X-RB-Timestamp"]
