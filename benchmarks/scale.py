"""Pages and the worker's tick with a million rows, against the same with few or none."""

import hashlib
import statistics
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from unittest import mock

from benchmarks.harness import ROUNDS, SENDER, Median, Result, connect, expect, fresh_organization, in_database
from benchmarks.scale_data import fill_conversations, fill_future, fill_history
from benchmarks.visits import add_to_organization, fetch, polling, signed_in, times_of
from jobs import tick
from portal.core import clock
from portal.core.database import new_session
from portal.journeys import listing

THANKS = {
    "name": "Obrigado",
    "trigger": "venda_convertida",
    "sender": SENDER,
    "active": True,
    "steps": [{"text": "Oi"}],
}
WARM_UP, REPEATS = 11, 5
"""The first fetches compile a page's templates and statements, and bring its rows into memory."""
SHOPS = [str(number) for number in range(1, 51)]
PEOPLE = {"": [], ", limited to one shop": SHOPS[:1], ", limited to five shops": SHOPS[:5]}
_COPIES_OF_THE_SENDER = """
    INSERT INTO senders SELECT (jsonb_populate_record(senders, jsonb_build_object(
        'id', id + n, 'name', n::text, 'public_id', gen_random_uuid()))).*
    FROM senders, generate_series(1, %s) AS n
"""
Visits = dict[tuple[str, str], Callable[[], None]]
"""By the page's name and its visitor's."""


def _pages() -> dict[str, tuple[str, str]]:
    """Each page's path, and something that it shows only if it did its work."""
    month_ago = clock.day_of(clock.now()) - timedelta(days=30)
    month = f"since={month_ago - timedelta(days=30)}&until={month_ago}"
    lapsed = f"last_purchase_before={month_ago - timedelta(days=150)}"
    expiring = f"expiry_from={month_ago + timedelta(days=60)}&expiry_to={month_ago + timedelta(days=150)}"
    return {
        "home": ("/", "<rect"),
        "home, a year of one shop": ("/?days=365&shop=1", "<rect"),
        "contacts": ("/contacts", 'rel="next"'),
        "contacts of one shop": ("/contacts?shop=1", 'rel="next"'),
        "contacts, a far page": ("/contacts?before=500", 'rel="next"'),
        "contacts by a common name": ("/contacts?q=ana+silva", 'rel="next"'),
        "contacts by a rare name": ("/contacts?q=zuleica", "Zuleica"),
        "contacts by an absent name": ("/contacts?q=quiteria", "Ninguém"),
        "contacts by phone": ("/contacts?q=41960007919", '/contacts/1"'),
        "contacts by order": ("/contacts?q=A-77", '/contacts/77"'),
        "contacts by a phone's last digits": ("/contacts?q=7919", "-7919"),
        "contacts by a phone without its area code": ("/contacts?q=96000-7919", '/contacts/1"'),
        "contacts who consented": ("/contacts?consent=granted", 'rel="next"'),
        "contacts with no consent": ("/contacts?consent=unknown", 'rel="next"'),
        "contacts who opted out": ("/contacts?consent=opted_out", 'rel="next"'),
        "contacts by a common tag": ("/contacts?tags_any=convenio", 'rel="next"'),
        "contacts by a rare tag": ("/contacts?tags_any=atacado", "Zuleica"),
        "contacts without a tag": ("/contacts?tags_none=convenio", 'rel="next"'),
        "contacts by last purchase": (f"/contacts?{lapsed}", 'rel="next"'),
        "contacts by expiry": (f"/contacts?{expiring}", 'rel="next"'),
        "contacts by birthday": ("/contacts?birthday_month=3", 'rel="next"'),
        "contacts by three filters": (f"/contacts?{lapsed}&consent=granted&tags_none=convenio", 'rel="next"'),
        "contacts by name and consent": ("/contacts?q=silva&consent=granted", 'rel="next"'),
        "revocations without a contact": ("/contacts/revocations", "Toda revogação"),
        "one contact": ("/contacts/77", "Obrigado pela compra"),
        "events": ("/events", 'rel="next"'),
        "events by type": ("/events?type=pedido_cancelado", "/events/"),
        "events by state": ("/events?state=blocked", "/events/"),
        "events of a past month": (f"/events?{month}", 'rel="next"'),
        "events by order": ("/events?q=A-77", '/events/77"'),
        "events by a common name": ("/events?q=ana+silva", 'rel="next"'),
        "events by id": (f"/events?q={uuid.UUID(hashlib.md5(b'77').hexdigest())}", '/events/77"'),
        "messages": ("/messages", 'rel="next"'),
        "messages still to go": ("/messages/scheduled", 'rel="next"'),
        "messages by state": ("/messages?state=failed", "/messages/"),
        "messages by automation": ("/messages?automation=1", 'rel="next"'),
        "messages of an idle automation": ("/messages?automation=2", "Nada corresponde"),
        "messages of a past month": (f"/messages?{month}", 'rel="next"'),
        "orders to call about": ("/calls", "tel:"),
        "messages to call about": ("/calls/messages", "tel:"),
        "orders ready for pick-up": ("/calls/ready", "<tbody>"),
        "conversations waiting": ("/conversations", "Obrigada!"),
        "conversations of one shop": ("/conversations?list=all&shop=1", "Obrigada!"),
        "conversations, mine": ("/conversations?list=mine", "Minhas"),
        "conversations, all": ("/conversations?list=all", "Obrigada!"),
        "conversations, one open": ("/conversations/100", "Já chegou?"),
        "conversations, the count's poll": ("/conversations/count", '"waiting"'),
        "shops": ("/shops", "Loja 1"),
        "automations": ("/automations", "Obrigado"),
        "the connection": ("/connections/rb/journeys", "RB_PROCESSING_FAILED"),
    }


def run_pages(quick: bool) -> Iterator[Result]:
    few, many = (5_000, 10_000) if quick else (10_000, 1_000_000)
    with mock.patch.object(listing, "COUNTED_AT_ONCE", few - 1):  # Or only the baseline would count its contacts.
        visits = {rows: _prepare_visits(rows) for rows in (few, many)}
        turns = [{rows: _time_pages(rows, visits[rows]) for rows in (few, many)} for _ in range(1 if quick else ROUNDS)]
    for name, whose in visits[many]:
        baseline, figure = (Median(turn[rows][name, whose] for turn in turns) for rows in (few, many))
        most = 2 if whose or name.startswith(("contacts", "conversations")) else 3
        yield Result(f"Page: {name}{whose}", "ms", figure, baseline, at_most=most)


def _time_pages(rows: int, visits: Visits) -> dict[tuple[str, str], float]:
    with in_database(f"pages_{rows}"):
        return {page: min(times_of(visit, WARM_UP + REPEATS)[WARM_UP:]) for page, visit in visits.items()}


def _prepare_visits(rows: int) -> Visits:
    with in_database(f"pages_{rows}"):
        _fill(rows)
        return _visits()


def _fill(rows: int) -> None:
    fresh_organization(THANKS, THANKS | {"name": "Sem uso"})
    add_to_organization(connection={"rb_aces_id": "70", "companies": {each: f"Loja {each}" for each in SHOPS}})
    fill_history(rows, len(SHOPS))
    signed_in("administrator", [])
    fill_conversations()
    counts = (f"(SELECT count(*) FROM {table})" for table in ("contacts", "events", "sends", "replies"))
    expect(f"SELECT {', '.join(counts)}", *[rows] * 4)


def _visits() -> Visits:
    visits: Visits = {}
    for whose, shops in PEOPLE.items():
        administrator, staff = signed_in("administrator", shops), signed_in("staff", shops)
        for name, page in (_pages_of_shops() if shops else _pages()).items():
            visits[name, whose] = partial(fetch, administrator, *page)
        visits["conversations, the list's poll", whose] = polling(administrator, "/conversations")
        visits["conversations, a thread's poll", whose] = polling(administrator, "/conversations/100")
        visits["the counter's home", whose] = partial(fetch, staff, "/", "tel:")
    return visits


def _pages_of_shops() -> dict[str, tuple[str, str]]:
    """Those that a limited administrator may open. A fiftieth of the rows may not fill a page."""
    pages = {name: (path, proof.replace('rel="next"', "<tbody>")) for name, (path, proof) in _pages().items()}
    del pages["the connection"]
    return pages


def run_tick(quick: bool) -> Iterator[Result]:
    rows = 10_000 if quick else 1_000_000
    fresh_organization()
    with_none = _milliseconds(_idle_tick, 200)
    fill_future(rows)
    expect("SELECT count(*) FROM sends WHERE state = 'scheduled'", rows)
    yield Result(f"Idle tick with {rows:,} future sends", "ms", _milliseconds(_idle_tick, 200), with_none, at_most=2)
    senders = rows // 100
    with connect() as database:
        database.execute(_COPIES_OF_THE_SENDER, (senders - 1,))
        database.execute("ANALYZE senders")
    yield Result(f"The same with {senders:,} senders", "ms", _milliseconds(_idle_tick, 200), with_none)


def _idle_tick() -> None:
    with new_session() as session:
        if jobs := tick.due_jobs(session, clock.now()):
            raise AssertionError(f"The tick was not idle: {jobs}")
        session.commit()  # As the worker does, which keeps the statement prepared.


def _milliseconds(action: Callable[[], None], repeats: int) -> float:
    return statistics.median(times_of(action, repeats))
