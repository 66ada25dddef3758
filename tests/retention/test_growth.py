"""A day's retention, an export and an erasure read their own rows, however many the organization has."""

import contextlib
from datetime import timedelta

import pytest
from sqlalchemy import event, select, text

from jobs import tasks
from portal.calls import service as calls
from portal.calls.rules import Outcome
from portal.contacts import notes
from portal.contacts.models import Contact
from portal.core.database import Base, count_rows, engine
from portal.imports.models import RefusedRow
from portal.orders.models import Order
from portal.privacy import erasure, search_keys
from portal.privacy.export import export
from portal.rb_events.models import Event
from portal.retention import service
from portal.retention.models import Retention
from tests.journeys.helpers import CANCELLATION
from tests.retention.story import tables_with, tell_story

pytestmark = pytest.mark.usefixtures("sweeping")

COPIES, FEW = 300, 40
COPIED = (
    *("contacts", "contact_links", "contact_notes", "consent_entries", "calls", "events", "orders", "prescriptions"),
    *("runs", "decisions", "sends", "send_attempts", "scores", "media", "replies", "phone_messages", "threads"),
    *("conversations", "import_batches", "import_refused_rows", "import_overwritten"),
)
IDS = ("id", "contact_id", "event_id", "order_id", "prescription_id", "run_id", "send_id", "answer_id", "score_id")
NAMES = ("phone", "phone_key", "customer_id", "order_number", "rb_id", "identity", "provider_message_id")
ANOTHER = {
    **{name: f"{name} + n * 1000000" for name in (*IDS, "reply_id", "line")},
    **{name: f"{name} || '-' || n" for name in NAMES},
    **{name: f"md5({name}::text || n)::uuid" for name in ("rb_event_id", "token")},
    "import_batches.number": "number + n * 100",
    "contact_ids": "ARRAY[contact_ids[1] + n * 1000000]",
    "cells": "ARRAY['Cliente Antigo ' || n]",
    "search_keys": "CASE WHEN search_keys IS NOT NULL THEN ARRAY[n] END",
}


def multiply(db):
    """Copies the customers' rows as other people's."""
    db.execute(text("SET LOCAL session_replication_role = replica"))
    for table in COPIED:
        names = Base.metadata.tables[table].columns.keys()
        values = (ANOTHER.get(name) or ANOTHER.get(f"{table}.{name}", name) for name in names)
        copies = f"SELECT {', '.join(values)} FROM {table}, generate_series(1, {COPIES}) AS n"
        db.execute(text(f"INSERT INTO {table} ({', '.join(names)}) {copies}"))
    db.commit()
    with engine(autocommit=True).connect() as database:  # What earlier tests deleted would sway the planner.
        database.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(COPIED)}")


def long_scans(plan):
    rows = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    if rows > FEW and "Scan" in plan["Node Type"]:
        yield plan.get("Index Name") or plan.get("Relation Name")
    for part in plan.get("Plans", ()):
        yield from long_scans(part)


@contextlib.contextmanager
def reading_few_rows():
    """Runs each statement under EXPLAIN first, and takes that back."""
    read = []

    def explain(connection, _cursor, statement, parameters, _context, many):
        if statement.startswith(("SELECT", "WITH", "UPDATE", "DELETE")) and not many:
            with (driver := connection.connection.driver_connection).transaction(force_rollback=True):
                [[[explained]]] = driver.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters)
            read.append((statement, list(long_scans(explained["Plan"]))))

    event.listen(engine(), "before_cursor_execute", explain)
    try:
        yield
    finally:
        event.remove(engine(), "before_cursor_execute", explain)
    too_long = [f"{scans}: {statement.partition('FROM')[2]}" for statement, scans in read if scans]
    assert read and not too_long, "\n".join(too_long)


def test_nothing_grows_with_the_organization(new_shop, db, clock, meta, model, bring):
    shop = tell_story(new_shop, model)
    clock.shift(60)
    bring(shop, "Marina Lopes;41999990001;;;m@example.com\nMarina Lopes;123;;;\nNova Pessoa;41999990009;;S;\n")
    customer, imported = shop.all(Contact)
    notes.add(db, shop.actor, customer, "Prefere de manhã")
    calls.record(db, shop.actor, shop.all(Order, Order.contact_id == customer.id)[0], Outcome.NO_ANSWER, "Caixa postal")
    shop.accept(CANCELLATION, order="901", customer={"name": "Marina Lopes"})
    shop.accept(CANCELLATION, order="903")
    shop.all(Event)[-1].body = b'{"invalid": "by now"}'
    db.commit()
    shop.send(CANCELLATION, order="902", note=" ".join(map(str, range(search_keys.MOST_KEYS))), phone="9999-0001")
    assert shop.all(Event, Event.contact_id.is_(None), Event.search_keys.is_(None)) == []
    multiply(db)
    clock.shift(timedelta(hours=1))

    with reading_few_rows():
        for contact in (customer, imported):
            export(db, shop.actor, contact)
            erasure.erase(db, shop.actor, contact)
    assert [each.order_number for each in shop.all(Event, Event.is_erased)] == ["A-100", "A-100", "A-901", "A-902"]
    assert count_rows(db, select(RefusedRow)) == COPIES

    clock.shift(timedelta(days=40))
    shop.send(who=2, order="200")
    service.set_months(db, shop.actor, 1)
    tasks.apply_retention()
    assert tables_with(db, "sigilo") == {"steps", "sends"}
    clock.shift(timedelta(days=40))
    with reading_few_rows():
        for _batch in range(3):
            service.advance(db, shop.id)
    assert tables_with(db, "sigilo") == {"steps"} and shop.one(Retention).due_at.day == 9
