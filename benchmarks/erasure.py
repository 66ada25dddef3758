"""Erasing and exporting one contact among 300,000, against the same among 3,000."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from sqlalchemy import text
from sqlalchemy.orm import Session

from benchmarks.harness import ROUNDS, Median, Result, connect, expect, fresh_organization, in_database
from benchmarks.imports import GREETING, Spreadsheet, check_and_apply
from benchmarks.scale import THANKS
from benchmarks.scale_data import fill_history, follow_ids
from portal.contacts.models import Contact
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.privacy import erasure, search_keys
from portal.privacy.export import export

WARM_UP, REPEATS = 2, 7
# Every event gets a real body. One in a hundred is a cancellation that found no contact, which an erasure must search.
_EVENTS = """
    UPDATE events SET contact_id = CASE WHEN type = 'venda_convertida' THEN contact_id END,
        customer_id = CASE WHEN type = 'venda_convertida' THEN customer_id END,
        body = convert_to((jsonb_build_object(
            'event_id', rb_event_id, 'event_type', type, 'occurred_at', occurred_at, 'ACES_ID', '70', 'EMP_ID', '1',
            'ATEN_ID', events.id::text, 'ATEN_NO', order_number
        ) || CASE WHEN type = 'venda_convertida' THEN jsonb_build_object(
            'CLIE_ID', customer_id,
            'customer', jsonb_build_object('name', name, 'phone', phone, 'whatsapp_consent', true),
            'order', jsonb_build_object('total_amount', '500.00', 'issued_at', occurred_at::date,
                                        'items', '[]'::jsonb, 'recipes', '[]'::jsonb)
        ) ELSE '{}' END)::text, 'UTF8')
    FROM contacts WHERE contacts.id = events.id;

    INSERT INTO conversations (organization_id, sender_id, phone_key, last_heard_at)
    SELECT 1, 1, phone_key, created_at FROM replies;

    INSERT INTO send_attempts (send_id, sender_id, state, provider_message_id, started_at)
    SELECT id, 1, state, 'wamid.' || id, started_at FROM sends WHERE started_at IS NOT NULL;
"""
_UNINDEXED = """
    SELECT (SELECT count(*) FROM import_refused_rows WHERE search_keys IS NULL)
         + (SELECT count(*) FROM events WHERE search_keys IS NULL AND contact_id IS NULL)
"""
Action = Callable[[Session, Actor, Contact], object]
CASES: dict[str, tuple[Action, bool]] = {
    "Exporting one of RB's customers": (export, False),
    "Erasing one of RB's customers": (erasure.erase, False),
    "Erasing an imported contact": (erasure.erase, True),
}
"""Each with whether its contacts came by the import."""


def run(quick: bool) -> Iterator[Result]:
    sizes, rounds = ((1_000, 3_000), 1) if quick else ((3_000, 300_000), ROUNDS)
    for size in sizes:
        _build(size)
    turns = [[_measure(size, turn) for size in sizes] for turn in range(rounds)]
    for size in sizes:
        with in_database(f"erasure_{size}"):
            expect("SELECT count(erased_at), count(*) FROM contacts", 2 * rounds * (WARM_UP + REPEATS), size)
    for name in CASES:
        few, many = (Median(turn[place][name] for turn in turns) for place in (0, 1))
        yield Result(f"{name} among {sizes[1]:,}, against {sizes[0]:,}", "ms", many, few, at_most=3)


def _build(size: int) -> None:
    """Half are RB's customers, with a year of history. Half came in one spreadsheet, which had 2% of bad rows."""
    with in_database(f"erasure_{size}"), tempfile.TemporaryDirectory() as folder:
        organization_id = fresh_organization(THANKS, GREETING)
        fill_history(size // 2)
        follow_ids()
        with connect() as connection:
            connection.execute(_EVENTS)
        path = Spreadsheet(Path(folder), size // 2, with_history=True).path
        refused = "".join(f"Cliente Antigo {number};{number};;S\n" for number in range(size // 100))
        path.write_text(path.read_text().replace("(41)", "(11)") + refused)  # Or some would be RB's customers.
        check_and_apply(organization_id, path)
        expect("SELECT count(*) FROM import_refused_rows", size // 100)
        with new_session() as session:
            while session.scalar(text(_UNINDEXED)):
                search_keys.index_new(session)
        with connect() as connection:
            connection.execute("VACUUM ANALYZE")


def _measure(size: int, turn: int) -> dict[str, float]:
    """Each case's median, in milliseconds, over contacts that no earlier turn took."""
    numbers = range(1 + turn * (WARM_UP + REPEATS), 1 + (turn + 1) * (WARM_UP + REPEATS))
    with in_database(f"erasure_{size}"):
        return {
            name: statistics.median(
                [_milliseconds(action, 10 * number + is_imported * size // 2) for number in numbers][WARM_UP:]
            )
            for name, (action, is_imported) in CASES.items()
        }


def _milliseconds(action: Action, contact_id: int) -> float:
    with new_session() as session:
        contact = session.get_one(Contact, contact_id)
        started = time.perf_counter()
        action(session, Actor(contact.organization_id), contact)
        return 1000 * (time.perf_counter() - started)
