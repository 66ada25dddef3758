"""The webhook accepts what its description allows, but for the listed rules, and refuses what it does not."""

import calendar
import functools
import json
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from portal.connections.rules import EventType
from portal.core.text import one_line
from portal.rb_events import patterns
from portal.rb_events.models import Event
from portal.rb_events.rules import Refusal
from portal.rb_events.samples import sample_event
from tests.support.event_values import BAD_VALUES, GOOD_VALUES
from tests.support.manual import first_example
from tests.support.openapi import Description
from tests.support.shop import START

FEW_EXAMPLES = settings(
    max_examples=15, database=None, deadline=None, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
STOPS = {"pedido_cancelado": ["ATEN_ID", "ATEN_NO"], "consentimento_revogado": ["CLIE_ID"]}
# For each field, the last values that are accepted and the first that are not.
BOUNDARIES = {
    "CLIE_ID": (["9" * 128, "😀" * 128, "!", 2**53 - 1, 1 - 2**53], ["😀" * 129, "\u3000\x85\x7f", 2**53, -(2**53)]),
    "occurred_at": (
        [
            *("1900-01-01T00:00:00Z", "2026-10-21T15:00:00Z", "2000-02-29t23:59:59,9z", "2026-10-20 12:00-0300"),
            *("2026-10-20T12:00:00.000-03", "2026-10-20T12:00:00+23:59"),
        ],
        ["1899-12-31T23:59:59Z", "1900-02-29T00:00:00Z", "2016-12-31T23:59:60Z", "2026-10-20T12:00:00Z\n"],
    ),
    "customer.name": (["a", "a" * 1000], ["\xa0\u2028"]),
    "customer.phone": (["1" * 10, "+" + "1" * 15, " (41) 9.9999/00-00 "], ["1" * 9, "+" + "1" * 16, "41,999990000"]),
    "order.total_amount": (
        ["0", "0999999999999999.99", 0.01, 10**15 - 1, 1e2],
        ["1" + "0" * 15, "0.001", -0.01, 0.001, 1e15],
    ),
    "order.issued_at": (
        ["0001-01-01", "9999-12-31", "0002-01-01T00:00:00+23:59", "9998-12-31T23:59:59-23:59"],
        ["0000-12-31", "0001-12-31T23:59:59Z", "9999-01-01T00:00:00Z", "2026-10-20\n"],
    ),
    "order.items.0": ([{}, {"description": None, "total_amount": None, "cor": [1]}], [{"description": 7}]),
    "order.recipes.0.expires_at": ([None, "2400-02-29"], ["2100-02-29", "2027-04-31", "2027-10-01T00:00:00Z"]),
}


@pytest.fixture
def described(app):
    return Description(app)


@pytest.fixture
def shop(new_shop, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=10_000)
    return new_shop()


def late_fields(event):
    """The fields that break the listed rules `occurrence` and `birth-date`."""
    occurred_at = datetime.fromisoformat(event["occurred_at"].upper())
    born = event["customer"].get("birth_date") if event["event_type"] not in STOPS else None
    broken = {
        "occurred_at": not datetime(1900, 1, 1, tzinfo=UTC) <= occurred_at <= START + timedelta(hours=24),
        "customer.birth_date": (born or "") > START.date().isoformat(),
    }
    return [field for field, is_broken in broken.items() if is_broken]


def test_generated_bodies_are_accepted_or_break_a_listed_rule(shop, described):
    answers = []

    def post(event):
        assert described.allows(event)
        late, reply = late_fields(event), shop.post(event)
        assert [fault["field"] for fault in reply.json.get("details", [])] == late
        answers.append(reply.status_code)

        # No generator knows the connection's ids. With them, and with its dates mended, every body is stored.
        mended = event | {"ACES_ID": "70", "EMP_ID": "1", "event_id": str(uuid.uuid4())}
        if "occurred_at" in late:
            mended["occurred_at"] = START.isoformat()
        if "customer.birth_date" in late:
            mended["customer"] = event["customer"] | {"birth_date": None}
        assert shop.post(mended).status_code == 202

    for number, kind in enumerate(EventType):
        seed(number)(FEW_EXAMPLES(given(described.events(kind.value))(post)))()
    assert set(answers) <= {403, 422}
    assert answers.count(422) < len(answers) / 2
    assert {event.type for event in shop.all(Event)} == set(EventType)


def test_both_draw_the_line_at_the_same_values(shop, described):
    for path, (inside, outside) in BOUNDARIES.items():
        for value in inside + outside:
            event = shop.event(changes={path: value})
            expected = (True, 202) if value in inside else (False, 422)
            assert (described.allows(event), shop.post(event).status_code) == expected, (path, value)


def test_it_allows_the_examples_and_what_the_webhook_reads(shop, described):
    example = json.loads(first_example("rb-integration.md", "json"))
    of_the_contract = shop.event(
        occurred_at="2026-10-20T12:00:00-03:00",
        changes={
            "customer.email": "cliente@example.com",
            "customer.birth_date": "1990-01-02",
            "order.issued_at": "2026-10-20T12:00:00-03:00",
        },
    )
    samples = [sample_event(shop.connection, kind, START) for kind in EventType]
    variants = [shop.event(changes={path: value}) for path, value, *_ in GOOD_VALUES]
    assert [event for event in (example, of_the_contract, *samples, *variants) if not described.allows(event)] == []


def test_of_the_values_that_the_webhook_refuses_it_allows_only_those_under_a_listed_rule(shop, described):
    events = ((path, shop.event(changes={path: value})) for path, values in BAD_VALUES.items() for value in values)
    allowed = [(path, late_fields(event)) for path, event in events if described.allows(event)]
    assert allowed == [(path, [path]) for path in ("occurred_at", "customer.birth_date")]


@pytest.mark.parametrize("kind", STOPS)
def test_it_asks_of_a_stop_event_only_what_it_needs(shop, described, kind):
    needed = ["event_id", "event_type", "occurred_at", "ACES_ID", "EMP_ID", *STOPS[kind]]
    bare = shop.event(kind)
    assert [field for field in bare if not described.allows(shop.event(kind, changes={field: ...}))] == needed
    for junk in (None, False, "", {"phone": 7, "whatsapp_consent": False}):
        event = dict.fromkeys(["CLIE_ID", "ATEN_ID", "ATEN_NO", "customer", "order"], junk) | shop.event(kind)
        assert (described.allows(event), shop.post(event).status_code) == (True, 202)


def test_the_headers_and_the_path_agree(shop, described):
    spellings = {
        "X-RB-Signature": [str, str.upper, "sha256={}".format, "SHA256={}".format, "sha1={}".format, "{}0".format],
        "Idempotency-Key": [str, str.upper, "urn:uuid:{}".format, lambda key: key.replace("-", "")],
    }
    verdicts = []
    for name, writers in spellings.items():
        for write in writers:
            event = shop.event()
            value = write(shop.headers(json.dumps(event).encode(), event["event_id"])[name])
            status = shop.post(event, headers={name: value}).status_code
            verdicts.append((described.fits(value, described.parameters[name]), status))
    assert verdicts == [(True, 202)] * 4 + [(False, 401)] * 2 + [(True, 202)] * 2 + [(False, 400)] * 2

    stamps = [int(START.timestamp()), -1, 1792508400.5, 1792508400000]
    assert [described.fits(stamp, described.parameters["X-RB-Timestamp"]) for stamp in stamps] == [True] + [False] * 3

    url, public_id = shop.webhook, str(shop.connection.public_id)
    for value, expected in [(public_id.upper(), (True, 202)), (public_id.replace("-", ""), (False, 400))]:
        shop.webhook = url.replace(public_id, value)
        fits = described.fits(value, described.parameters["publicConnectionId"])
        assert (fits, shop.post(shop.event()).status_code) == expected


def test_each_listed_rule_refuses_a_body_that_fits_the_schema(shop, described, configure):
    def code(event=None, **options):
        event = event or shop.event()
        assert described.allows(event)
        return shop.post(event, **options).json["code"]

    codes = {
        "encoding": code(headers={"Content-Encoding": "gzip"}),
        "size": code(shop.event(extra="a" * 2**20)),
        "timestamp": code(skew=301),
        "signature": code(secret="another"),
        "depth": code(shop.event(extra=functools.reduce(lambda inner, _: [inner], range(32), 0))),
        "idempotency-key": code(headers={"Idempotency-Key": str(uuid.uuid4())}),
        "occurrence": code(shop.event(occurred_at="1900-01-01T00:00:00+01:00")),
        "birth-date": code(shop.event(changes={"customer.birth_date": "2026-10-21"})),
        "surrogates": code(shop.event(CLIE_ID="\ud800")),
        "scope": code(shop.event(EMP_ID="3")),
        "same-bytes": code(shop.accept() | {"ATEN_NO": "another"}),
    }
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=1)
    codes["rate"] = code()
    shop.enable(False)
    codes["available"] = code()
    shop.webhook = shop.webhook.replace(str(shop.connection.public_id), str(uuid.uuid4()))
    codes["connection"] = code()

    listed = described.webhook["x-further-rules"]
    assert codes == {name: rule["code"] for name, rule in listed.items()}
    assert set(codes.values()) == {refusal.code for refusal in Refusal}
    assert all(rule["rule"] in described.webhook["description"] for rule in listed.values())


def test_the_date_patterns_hold_the_calendar():
    any_date, recent = re.compile(patterns.DATE), re.compile(patterns.RECENT_DATE)
    days = [(year, 2, day) for year in range(10_000) for day in (28, 29)]
    days += [(year, month, day) for year in (2024, 2026) for month in range(14) for day in range(33)]
    for year, month, day in days:
        exists = year > 0 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
        text = f"{year:04}-{month:02}-{day:02}"
        assert bool(any_date.fullmatch(text)) == exists, text
        assert bool(recent.fullmatch(text)) == (exists and 1900 <= year <= 2099), text


def test_the_visible_characters_are_those_that_a_text_keeps():
    characters = [chr(code) for code in range(0x10000) if not 0xD800 <= code <= 0xDFFF]
    assert re.findall(patterns.VISIBLE, "".join(characters)) == list(filter(one_line, characters))


def test_no_pattern_uses_what_python_and_ecma_262_read_differently(described):
    found = {json.loads(text) for text in re.findall(r'"pattern": ("[^"]*")', json.dumps(described.document))}
    assert len(found) > 5
    for pattern in found:
        rest = re.sub(r"\$\(\?!\\n\)$|\\[.-]|\\u[0-9a-f]{4}|\(\?[:!]", "", pattern)
        assert "\\" not in rest, pattern
        # A dot, a bare end, flags and named groups, {,n} and possessive repeats.
        assert not re.search(r"[.$]|\(\?|\{,|[*+?}]\+", re.sub(r"\[[^]]*]", "x", rest)), pattern
