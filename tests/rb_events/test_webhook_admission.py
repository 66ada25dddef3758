"""Duplicates, the limit, pauses, secrets and outages."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import text

from portal.contacts.models import ConsentEntry
from portal.core import database
from portal.journeys import stops
from portal.orders.models import Order
from portal.rb_events.models import Event
from tests.support.shop import Shop

KINDS = ["venda_convertida", "pedido_cancelado", "consentimento_revogado"]
STOPS = KINDS[1:]


def at_once(shop, events):
    with ThreadPoolExecutor(8) as threads:
        return Counter(reply.status_code for reply in threads.map(shop.post, events))


@pytest.fixture
def waiting_shop(new_shop):
    """Customer 1 has a message of order 100 due tomorrow."""
    shop = new_shop(Shop.automation("venda_convertida", offset=1440))
    shop.send()
    assert len(shop.pending()) == 1
    return shop


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_bytes_are_a_duplicate_and_other_bytes_a_conflict(shop, kind):
    event = shop.accept(kind)
    again = shop.post(event, skew=5)
    assert (again.status_code, again.json) == (200, {"accepted": True, "duplicate": True, "eventId": event["event_id"]})
    assert shop.post(event, json.dumps(event).encode() + b"\n").status_code == 409
    assert shop.one(Event).body == json.dumps(event).encode()


def test_connections_share_neither_event_ids_nor_the_limit(shop, new_shop, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=1)
    assert new_shop().post(shop.accept()).status_code == 202


@pytest.mark.parametrize("kind", KINDS)
def test_one_of_many_concurrent_copies_is_accepted(shop, kind):
    assert at_once(shop, [shop.event(kind)] * 16) == {202: 1, 200: 15}
    assert len(shop.all(Event)) == 1


def test_one_of_many_concurrent_versions_is_accepted(shop):
    event = shop.event()
    assert at_once(shop, [event | {"ATEN_NO": number} for number in range(16)]) == {202: 1, 409: 15}


def test_the_limit_is_exact_under_concurrent_requests(shop):
    events = [shop.event(KINDS[number % 3], number, str(number)) for number in range(150)]
    assert at_once(shop, events) == {202: 120, 429: 30}
    assert len(shop.all(Event)) == 120


def test_duplicates_count_refusals_do_not_and_the_minute_opens_with_the_first(shop, clock, configure):
    configure(RB_JOURNEYS_RATE_LIMIT_PER_MINUTE=2)
    clock.shift(30)
    event = shop.accept()
    clock.shift(59)
    assert shop.post(event | {"ATEN_NO": "other"}).status_code == 409
    assert shop.post(event, secret="wrong").status_code == 401
    assert shop.post(event).status_code == 200
    limited = shop.post(shop.event())
    assert (limited.status_code, limited.headers["Retry-After"]) == (429, "60")
    clock.shift(1)
    assert [shop.post(shop.event()).status_code for _ in range(3)] == [202, 202, 429]


def test_an_inactive_connection_stores_nothing(shop):
    shop.provision(connection=shop.setup["connection"] | {"active": False})
    assert shop.post(shop.event()).status_code == 503
    assert shop.all(Event) == []


@pytest.mark.parametrize("kind", STOPS)
def test_a_stop_has_taken_effect_when_it_is_acknowledged(waiting_shop, kind):
    waiting_shop.accept(kind)
    assert waiting_shop.pending() == []
    stop = waiting_shop.one(Event, Event.type == kind)
    assert (stop.state, stop.contact_id) == ("processed", waiting_shop.one(Order).contact_id)


@pytest.mark.parametrize("kind", STOPS)
def test_a_stop_during_a_pause_takes_effect_once_outside_the_inbox(waiting_shop, kind):
    shop, stop = waiting_shop, waiting_shop.event(kind)
    shop.enable(False)
    assert [shop.post(stop).status_code for _ in range(2)] == [503, 503]
    assert shop.pending() == shop.all(Event, Event.type == kind) == []
    ledger = shop.all(ConsentEntry)
    assert len(ledger) == (2 if kind == "consentimento_revogado" else 1)
    shop.enable()
    assert shop.post(stop).status_code == 202
    assert shop.all(ConsentEntry) == ledger


def test_a_revocation_counts_even_if_its_id_met_a_pause_with_another_customer(waiting_shop):
    shop, mistaken = waiting_shop, waiting_shop.event("consentimento_revogado", who=2)
    shop.enable(False)
    assert shop.post(mistaken).status_code == 503
    shop.enable()
    shop.accept("consentimento_revogado", who=1, event_id=mistaken["event_id"])
    assert shop.pending() == []


def test_a_stop_repeated_in_a_pause_does_not_carry_over_to_a_new_access(waiting_shop):
    shop, stop = waiting_shop, waiting_shop.accept("pedido_cancelado")
    for url in ("https://old.example.com", "https://rb.example.com"):
        shop.provision(connection=shop.setup["connection"] | {"base_url": url})
    shop.send()
    shop.enable(False)
    assert shop.post(stop).status_code == 503
    assert len(shop.pending()) == 1


def test_a_stop_that_fails_to_take_effect_is_not_stored(waiting_shop, monkeypatch, caplog):
    failing = text("SELECT CAST(:name AS integer)")
    monkeypatch.setattr(stops, "reconsider", lambda session, *_: session.execute(failing, {"name": "Marina"}))
    assert waiting_shop.post(waiting_shop.event("consentimento_revogado")).status_code == 503
    assert (len(waiting_shop.all(Event)), len(waiting_shop.all(ConsentEntry))) == (1, 1)
    assert "An event could not be stored" in caplog.text


def test_the_previous_secret_lasts_24_hours(shop, clock):
    previous, _ = shop.secret, shop.rotate()
    clock.shift(timedelta(hours=24, seconds=-1))
    assert shop.post(shop.event(), secret=previous).status_code == 202
    clock.shift(1)
    assert shop.post(shop.event(), secret=previous).status_code == 401
    assert shop.post(shop.event()).status_code == 202


def test_a_second_rotation_replaces_the_previous_secret(shop):
    secrets = [shop.secret, shop.rotate(), shop.rotate()]
    assert [shop.post(shop.event(), secret=secret).status_code for secret in secrets] == [401, 202, 202]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ("sealed_secret = NULL", 401),
        ("rb_aces_id = '71'", 403),
        ("""companies = '{"2": "Loja Sul"}'""", 403),
        ("enabled = false", 503),
    ],
)
def test_a_change_by_another_process_holds_from_the_next_request(shop, db, change, status):
    shop.accept()
    db.execute(text(f"UPDATE connections SET {change}"))
    db.commit()
    assert shop.post(shop.event()).status_code == status
    assert len(shop.all(Event)) == 1


def test_a_new_secret_works_at_once_and_a_replaced_one_stops(shop):
    shop.accept()
    replaced, _, _ = shop.secret, shop.rotate(), shop.rotate()
    assert shop.post(shop.event(), secret=replaced).status_code == 401
    shop.rotate()
    assert shop.post(shop.event()).status_code == 202


def test_a_stored_secret_does_not_open_in_another_row(shop, new_shop, db):
    other = new_shop()
    assert shop.secret not in shop.connection.sealed_secret
    other.connection.sealed_secret = shop.connection.sealed_secret
    db.commit()
    assert other.post(other.event(), secret=shop.secret).status_code == 503


def test_after_a_change_of_key_rb_is_told_to_repeat_until_a_rotation(shop, configure):
    configure(RB_JOURNEYS_SECRETS_ENCRYPTION_KEY="6b" * 32, RB_JOURNEYS_SECRETS_ENCRYPTION_KEY_VERSION="v2")
    assert shop.post(shop.event()).status_code == 503
    shop.rotate()
    assert shop.post(shop.event()).status_code == 202


def test_without_a_database_the_answer_is_503(shop, configure, tmp_path, request):
    shop.accept()
    configure(DATABASE_URL=f"postgresql:///absent?host={tmp_path}")
    request.addfinalizer(database.engine.cache_clear)
    database.engine.cache_clear()
    reply = shop.post(shop.event())
    assert (reply.status_code, reply.json["code"]) == (503, "RB_JOURNEYS_UNAVAILABLE")
    assert shop.post(shop.event(), headers={"Content-Type": "text/plain"}).status_code == 415


def test_connections_that_the_database_dropped_cost_no_event(shop, db, clock):
    database.engine(autocommit=True).dispose()
    at_once(shop, [shop.event() for _ in range(8)])
    clock.shift(1)  # The pool discards the connections that it opened before the time of a failure.
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    db.execute(text(f"SELECT pg_terminate_backend(pid, 10000) {others}"))
    assert [shop.post(shop.event(kind)).status_code for kind in KINDS] == [202, 202, 202]
