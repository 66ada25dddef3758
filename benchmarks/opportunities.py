"""Counting an audience against a bare count, and the opportunities with a million contacts against ten thousand."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from unittest import mock

from benchmarks import scale
from benchmarks.harness import ROUNDS, Result, connect, expect, fresh_organization, medians
from benchmarks.scale_data import fill_history
from benchmarks.visits import add_to_organization, fetch, signed_in, times_of
from portal.core import clock
from portal.core.database import new_session
from portal.figures import service as figures
from portal.journeys import listing
from portal.journeys.audience import Audience

BARE_COUNT = """
    SELECT count(*) FROM contacts JOIN orders ON orders.contact_id = contacts.id WHERE contacts.organization_id = 1
"""
# The year of sales is stretched over three, and every third customer has an earlier purchase too. An order has two
# items, and one in eleven is of contact lenses. Each description has a model number, so few are alike.
_ITEMS = """
    jsonb_build_array(
        jsonb_build_object('total', '300.00', 'at', '[1790000000.5, 1790000001.5]'::jsonb, 'description',
            CASE WHEN id % 11 = 0 THEN 'LENTE DE CONTATO Tórica ' ELSE 'Armação de acetato ' END || id % 9973),
        jsonb_build_object('total', '200.00', 'at', '[1790000000.5, 1790000001.5]'::jsonb, 'description',
            CASE WHEN id % 11 = 0 THEN 'Solução multiuso ' ELSE 'Lente visão simples 1.67 ' END || id % 997))
"""
_MORE_HISTORY = """
    CREATE TEMPORARY TABLE sold AS
    SELECT id, company_id, rb_id, number, contact_id, converted_at, released_at, delivered_at,
           current_date - 3 * (current_date - bought_on) - (id % 3)::int AS bought_on FROM orders;
    INSERT INTO sold (id, company_id, number, contact_id, bought_on)
    SELECT id + (SELECT max(id) FROM sold), company_id, '', contact_id, bought_on - 200 FROM sold WHERE id % 3 = 0;
    DELETE FROM orders;
    DELETE FROM prescriptions;
"""
_NEW_ROWS = f"""
    INSERT INTO orders (id, organization_id, access_version, company_id, rb_id, number, contact_id, converted_at,
                        released_at, delivered_at, bought_on, observed, total, items)
    SELECT id, 1, 1, company_id, rb_id, number, contact_id, converted_at, released_at, delivered_at, bought_on, '{{}}',
           100 + id * 37 % 1900, {_ITEMS} FROM sold;
    INSERT INTO prescriptions (organization_id, order_id, rb_id, contact_id, issued_on, expires_on, observed)
    SELECT 1, id, id, contact_id, bought_on, bought_on + 365, '{{}}' FROM sold WHERE contact_id % 2 = 1;
"""
LISTS = [
    f"/opportunities/{page}?figure={key}" for page in ("people", "calls") for key in ("expired", "gone-18", "refill")
]


def audiences() -> dict[str, Audience]:
    today = clock.day_of(clock.now())
    year_ago, soon = today - timedelta(days=365), today + timedelta(days=90)
    lenses = ("lente de contato", "lentes de contato")
    return {
        "everybody": Audience(),
        "a shop": Audience(companies=("1",)),
        "with a tag": Audience(tags_any=("convenio",)),
        "without a tag": Audience(tags_none=("convenio",)),
        "last purchase": Audience(last_purchase_before=year_ago),
        "expiry period": Audience(expiry_from=today, expiry_to=soon),
        "expired": Audience(expiry_to=today, no_later_expiry=True),
        "items": Audience(items_contain=lenses),
        "lens refills": Audience(
            items_contain=lenses, such_purchase_after=year_ago, such_purchase_before=today - timedelta(days=90)
        ),
        "total": Audience(total_at_least=1000),
        "birthday month": Audience(birthday_month=3),
        "a combination": Audience(
            companies=tuple(scale.SHOPS[:25]),
            tags_none=("convenio",),
            last_purchase_before=year_ago,
            total_at_least=500,
            expiry_to=soon,
        ),
    }


def run(quick: bool) -> Iterator[Result]:
    few, many = (5_000, 20_000) if quick else (10_000, 1_000_000)
    with mock.patch.object(listing, "COUNTED_AT_ONCE", few):
        _fill(few)
        baselines = _time_pages()
        _fill(many)
        yield from _time_counts()
        yield Result(f"The worker's count of the opportunities of {many:,} contacts", "s", _time_worker())
        times = _time_pages()
    yield Result("Opportunities", "ms", times["/opportunities"], baselines["/opportunities"], at_most=5)
    worst = max(LISTS, key=lambda path: times[path] / baselines[path])
    yield Result(f"The worst of their lists: {worst}", "ms", times[worst], baselines[worst], at_most=5)


def _fill(rows: int) -> None:
    fresh_organization(scale.THANKS)
    add_to_organization(connection={"rb_aces_id": "70", "companies": {each: f"Loja {each}" for each in scale.SHOPS}})
    fill_history(rows, len(scale.SHOPS))
    add_history()
    expect("SELECT (SELECT count(*) FROM contacts), count(items) FROM orders", rows, rows + rows // 3)


def add_history() -> None:
    with connect() as connection:
        connection.execute("SET session_replication_role = replica")
        # Emptied for good before they are filled again, or dead rows would slow the baseline.
        for statements in (_MORE_HISTORY, "VACUUM FULL orders, prescriptions", _NEW_ROWS):
            connection.execute(statements)
        connection.execute("VACUUM ANALYZE orders, prescriptions")


def _time_counts() -> Iterator[Result]:
    for name, audience in audiences().items():
        figure, baseline = medians(partial(_milliseconds, _count, audience), partial(_milliseconds, _count_bare))
        yield Result(f"An audience's count: {name}", "ms", figure, baseline, at_most=3)


def _count(audience: Audience) -> None:
    with new_session() as session:
        if not listing.count(session, 1, audience):
            raise AssertionError(f"Nobody is in {audience!r}")


def _count_bare() -> None:
    with new_session() as session:
        session.connection().exec_driver_sql(BARE_COUNT).one()


def _time_worker() -> float:
    fetch(signed_in("administrator", []), "/opportunities", "Contando agora")
    with new_session() as session:
        seconds = _milliseconds(figures.count_next, session) / 1000
    expect("SELECT count(answer) FROM stored_figures", 1)
    return seconds


def _time_pages() -> dict[str, float]:
    client = signed_in("administrator", [])
    proofs = {"/opportunities": "<rect"} | dict.fromkeys(LISTS, "<tbody>")
    visits = {path: partial(fetch, client, path, proof) for path, proof in proofs.items()}
    return {path: min(times_of(visit, scale.WARM_UP + ROUNDS)[scale.WARM_UP :]) for path, visit in visits.items()}


def _milliseconds(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - started)
