"""A year of Resultados with a million contacts, against the same with 10,000."""

import time
from collections.abc import Iterator
from functools import partial
from unittest import mock

from benchmarks.harness import ROUNDS, SENDER, Result, connect, expect, fresh_organization
from benchmarks.scale import REPEATS, SHOPS, THANKS, WARM_UP
from benchmarks.scale_data import fill_history
from benchmarks.visits import add_to_organization, fetch, signed_in, times_of
from portal.core.database import new_session
from portal.figures import service as figures
from portal.journeys import listing

OFFER = {
    "name": "Oferta",
    "trigger": "venda_entregue",
    "sender": SENDER,
    "purpose": "marketing",
    "steps": [{"text": "Oi"}],
}
PAGES = {
    "a year of Resultados": ("/results?days=365", "Ganho medido"),
    "a year of one automation with a hold-out": ("/results/2?days=365", "pessoas a mais compraram"),
}
# A quarter of the customers are drawn for an offer 20 days after their sale, and a tenth of those are held out.
# Ten days later about 11% of the messaged and 2% of the held out buy again.
_OFFERS = """
    CREATE TEMPORARY TABLE offer AS
    SELECT id AS contact_id, (SELECT max(id) FROM contacts) + id AS id, company_id, phone,
           created_at + interval '20 days' AS at, id / 4 % 10 = 0 AS is_held_out
    FROM contacts WHERE id % 4 = 0 AND created_at < now() - interval '30 days';

    INSERT INTO runs (id, organization_id, automation_id, identity, contact_id, anchor_at, data, created_at, drawn_at,
                      holdout_percent, is_held_out)
    SELECT id, 1, 2, 'contact:' || id, contact_id, at, '{}', at, at, 10, is_held_out FROM offer;

    INSERT INTO sends (id, organization_id, kind, run_id, step_id, contact_id, sender_id, company_id, state, reason,
                       purpose, due_at, failures, phone, text, created_at, started_at, closed_at)
    SELECT id, 1, 'journey', id, 2, contact_id, 1, company_id, CASE WHEN is_held_out THEN 'cancelled' ELSE 'read' END,
           CASE WHEN is_held_out THEN 'held_out' ELSE 'read' END, 'marketing', at, 0, phone, 'Oi', at,
           CASE WHEN NOT is_held_out THEN at END, at FROM offer;

    INSERT INTO orders (id, organization_id, access_version, company_id, rb_id, number, contact_id, total,
                        converted_at, observed, bought_on)
    SELECT id, 1, 1, company_id, id, 'A-' || id, contact_id, 200 + id * 37 % 1800, at + interval '10 days', '{}',
           at::date + 10 FROM offer WHERE contact_id / 40 % CASE WHEN is_held_out THEN 50 ELSE 9 END = 0;
"""


def run(quick: bool) -> Iterator[Result]:
    few, many = (5_000, 10_000) if quick else (10_000, 1_000_000)
    with mock.patch.object(listing, "COUNTED_AT_ONCE", min(listing.COUNTED_AT_ONCE, many - 1)):
        baselines, measured = _measure(few), _measure(many)
    for name, (page, count) in measured.items():
        yield Result(f"Page: {name}", "ms", page, baselines[name][0], at_most=5)
        yield Result(f"The worker's count of {name}", "s", count)


def _measure(contacts: int) -> dict[str, tuple[float, float]]:
    """For each page, its milliseconds once counted, and the seconds that the worker took to count it."""
    fresh_organization(THANKS, OFFER)
    add_to_organization(connection={"rb_aces_id": "70", "companies": {each: f"Loja {each}" for each in SHOPS}})
    fill_history(contacts, len(SHOPS))
    with connect() as connection:
        connection.execute("SET session_replication_role = replica")
        connection.execute(_OFFERS)
        connection.execute("VACUUM ANALYZE runs, sends, orders")
    expect("SELECT count(*) FROM contacts", contacts)
    client, times = signed_in("administrator", []), {}
    for name, (path, proof) in PAGES.items():
        client.get(path)
        started = time.perf_counter()
        with new_session() as session:
            figures.count_next(session)
        count, visit = time.perf_counter() - started, partial(fetch, client, path, proof)
        times[name] = min(times_of(visit, WARM_UP + ROUNDS * REPEATS)[WARM_UP:]), count
    return times
