"""The front has the events that arrive together stored with one commit."""

import json

import pytest
from sqlalchemy import select
from werkzeug.test import EnvironBuilder

from portal.connections.models import Connection
from portal.rb_events.models import Event
from portal.web.shortcut import TOGETHER
from tests.journeys.helpers import REVOCATION


@pytest.fixture
def shops(new_shop):
    """Two, whose connections this process has seen."""
    both = new_shop(), new_shop()
    for shop in both:
        shop.accept(order="first")
    return both


def request(shop, event, **signing):
    raw = json.dumps(event).encode()
    headers = shop.headers(raw, event["event_id"], **signing)
    path = shop.webhook[shop.webhook.index("/api/") :]
    return EnvironBuilder(path, method="POST", data=raw, headers=headers).get_environ()


def statuses(app, *requests):
    return [each and each.status_code for each in app.extensions[TOGETHER]["webhook"](requests)]


def test_each_event_gets_its_own_answer_and_is_counted_once(app, shops, db):
    one, other = shops
    sale, second, theirs = one.event(order="1"), one.event(order="2"), other.event(order="3")
    requests = [request(one, sale), request(other, theirs), request(one, second), request(one, sale)]
    answers = app.extensions[TOGETHER]["webhook"](requests)
    assert [(each.status_code, each.json["eventId"]) for each in answers] == [
        (202, sale["event_id"]),
        (202, theirs["event_id"]),
        (202, second["event_id"]),
        (200, sale["event_id"]),
    ]
    assert len({each.headers["X-Request-ID"] for each in answers}) == 4
    assert [json.loads(each.body) for each in one.all(Event)[1:]] == [sale, second]
    assert [json.loads(each.body) for each in other.all(Event)[1:]] == [theirs]
    assert db.scalars(select(Connection.window_count).order_by(Connection.id)).all() == [4, 2]


def test_what_is_refused_or_stops_messages_is_left_to_be_answered_alone(app, shops):
    one, _ = shops
    sale = one.event(order="1")
    unusual = [
        request(one, sale | {"ATEN_NO": "other"}),
        request(one, one.event(), secret="wrong"),
        request(one, one.event(changes={"customer.name": ""})),
        request(one, one.event(REVOCATION)),
        request(one, one.event()) | {"CONTENT_TYPE": "text/plain"},
        request(one, one.event()) | {"REQUEST_METHOD": "PUT"},
    ]
    assert statuses(app, request(one, sale), *unusual) == [202] + [None] * len(unusual)
    assert len(one.all(Event)) == 2


def test_a_connection_that_is_locked_holds_up_no_other(app, shops, db):
    requests = [request(shop, shop.event()) for shop in shops]
    db.execute(select(Connection.id).where(Connection.organization_id == shops[0].id).with_for_update())
    assert statuses(app, *requests) == [None, 202]


def test_a_connection_that_changed_since_it_was_seen_admits_nothing(app, shops):
    requests = [request(shop, shop.event()) for shop in shops]
    shops[0].rotate()
    assert statuses(app, *requests) == [None, 202]


def test_the_limit_a_minute_holds_within_a_batch(app, shops, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=3)
    assert statuses(app, *(request(shops[0], shops[0].event()) for _ in range(3))) == [202, 202, None]
