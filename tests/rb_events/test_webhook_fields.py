"""The contract's field rules."""

import json
import operator

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from portal.connections.rules import EventType
from portal.contacts.models import Contact
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState
from tests.support.event_values import BAD_VALUES, GOOD_VALUES
from tests.support.shop import Shop, work


def faulty_fields(reply):
    assert reply.status_code == 422, reply.text
    assert all(fault["message"] for fault in reply.json["details"])
    return [fault["field"] for fault in reply.json["details"]]


@pytest.mark.parametrize("path", BAD_VALUES)
def test_a_faulty_field_is_named_and_nothing_is_stored(shop, path):
    for value in BAD_VALUES[path]:
        assert faulty_fields(shop.post(shop.event(changes={path: value}))) == [path], value
    assert shop.all(Event) == []


def test_every_faulty_field_is_named_at_once(shop):
    faults = ["occurred_at", "CLIE_ID", "customer.phone", "order.total_amount", "order.recipes.0.expires_at"]
    assert faulty_fields(shop.post(shop.event(changes=dict.fromkeys(faults, False)))) == faults


@pytest.mark.parametrize(("path", "value", "attribute", "expected"), GOOD_VALUES, ids=ascii)
def test_values_are_normalized(shop, path, value, attribute, expected):
    shop.accept(changes={path: value})
    assert repr(operator.attrgetter(attribute)(shop.one(Event).read())) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "needed"), [("pedido_cancelado", ["ATEN_ID", "ATEN_NO"]), ("consentimento_revogado", ["CLIE_ID"])]
)
def test_a_stop_event_needs_its_ids_and_nothing_else(shop, kind, needed):
    junk = dict.fromkeys(["CLIE_ID", "ATEN_ID", "ATEN_NO", "order"], False) | {"customer": {"phone": "\ud800"}}
    assert faulty_fields(shop.post(shop.event(kind, changes=junk))) == needed
    shop.accept(kind, changes=junk | dict.fromkeys(needed, "1"))


def test_text_that_postgresql_cannot_hold_still_reaches_the_customer(new_shop):
    shop = new_shop(Shop.automation("venda_convertida", "{nome}: {rb.items}, {rb.order_number}"))
    changes = {
        "customer.name": "Ana\x00",
        "order.items.0.description": "Len\udc00te",
        "ATEN_NO": "A\x00-1",
        "\ud800": 1,
    }
    shop.send(changes=changes)
    assert shop.texts() == ["Ana: Lente, A-1"]
    assert shop.one(Contact).name == "Ana"


ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\x00\ud800%{}"), max_size=12)
EDGES = ["0001-01-01", "9999-12-31", "0002-01-01T00:00:00+23:59", "1900-01-01T00:00:00+23:59", "999999999999999.99"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT | st.sampled_from(EDGES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=4,
)


@pytest.fixture
def busy_shop(new_shop, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=10_000)
    triggers = ["venda_convertida", "mercadoria_liberada", "venda_entregue", "receita_vencida", "aniversario"]
    return new_shop(*(Shop.automation(trigger, "{nome}", offset=600) for trigger in triggers))


def assert_all_get_processed(shop):
    work()
    assert {event.state for event in shop.all(Event)} == {EventState.PROCESSED}


def test_extreme_values_that_are_accepted_are_also_processed(busy_shop):
    for number, (path, value) in enumerate((path, value) for path in BAD_VALUES for value in EDGES):
        event = busy_shop.event("venda_entregue", number, str(number), {path: value})
        assert busy_shop.post(event).status_code in (202, 403, 422)
    assert_all_get_processed(busy_shop)


def test_no_body_causes_a_server_error_or_a_stuck_event(busy_shop):
    @settings(max_examples=400, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(EventType), st.sampled_from(list(BAD_VALUES)), ANY_JSON, st.data())
    def post(kind, path, value, data):
        event = busy_shop.event(event_type=kind, changes={path: value})
        raw = json.dumps(event).encode()
        if data.draw(st.integers(0, 3)) == 3:
            cut = data.draw(st.integers(0, len(raw)))
            raw = raw[:cut] + data.draw(st.binary(max_size=4)) + raw[cut + 1 :]
        assert busy_shop.post(event, raw).status_code in (202, 400, 403, 422)

    post()
    assert_all_get_processed(busy_shop)
