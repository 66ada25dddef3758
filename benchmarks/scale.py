"""Pages and the worker's tick with a million rows, against the same with few or none."""

import hashlib
import re
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from flask.testing import FlaskClient

from benchmarks.harness import SENDER, Result, expect, fresh_organization
from benchmarks.scale_data import fill_future, fill_history
from jobs import tick
from portal.app import create_app
from portal.core import clock
from portal.core.database import new_session
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision

THANKS = {
    "name": "Obrigado",
    "trigger": "venda_convertida",
    "sender": SENDER,
    "active": True,
    "steps": [{"text": "Oi"}],
}
LOGIN = {"email": "ana@example.com", "password": "a benchmark's password"}
REPEATS = 9


def _pages() -> dict[str, tuple[str, str]]:
    """Each page's path, and something that it shows only if it did its work."""
    month_ago = clock.day_of(clock.now()) - timedelta(days=30)
    month = f"since={month_ago - timedelta(days=30)}&until={month_ago}"
    return {
        "home": ("/", "<rect"),
        "home, a year of one shop": ("/?days=365&shop=1", "<rect"),
        "contacts": ("/contacts", 'rel="next"'),
        "contacts, a far page": ("/contacts?before=500", 'rel="next"'),
        "contacts by a common name": ("/contacts?q=ana+silva", 'rel="next"'),
        "contacts by a rare name": ("/contacts?q=zuleica", "Zuleica"),
        "contacts by an absent name": ("/contacts?q=quiteria", "Ninguém"),
        "contacts by phone": ("/contacts?q=41960007919", '/contacts/1"'),
        "contacts by order": ("/contacts?q=A-77", '/contacts/77"'),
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
        "replies": ("/replies", "<h1"),
        "automations": ("/automations", "Obrigado"),
        "the connection": ("/connections/rb/journeys", "RB_PROCESSING_FAILED"),
    }


def run_pages(quick: bool) -> Iterator[Result]:
    few, many = (5_000, 10_000) if quick else (10_000, 1_000_000)
    baselines, figures = _time_pages(few), _time_pages(many)
    for name, figure in figures.items():
        yield Result(f"Page: {name}", "ms", figure, baselines[name], at_most=3)


def _time_pages(rows: int) -> dict[str, float]:
    fresh_organization(THANKS, THANKS | {"name": "Sem uso"})
    fill_history(rows)
    expect("SELECT (SELECT count(*) FROM contacts), (SELECT count(*) FROM events), count(*) FROM sends", *[rows] * 3)
    client = _signed_in()
    return {name: _milliseconds(partial(_fetch, client, *page), REPEATS) for name, page in _pages().items()}


def _signed_in() -> FlaskClient:
    user = LOGIN | {"name": "Ana", "role": "administrator"}
    with new_session() as session:
        provision(
            session, Setup.model_validate({"organization": {"slug": "aurora", "name": "Aurora"}, "users": [user]})
        )
    client = create_app().test_client()
    [token] = re.findall(r'name="csrf-token" content="([^"]+)"', client.get("/login").text)
    client.post("/login", data=LOGIN | {"csrf_token": token})
    return client


def _fetch(client: FlaskClient, path: str, proof: str) -> None:
    page = client.get(path)
    if page.status_code != 200 or proof not in page.text:
        raise AssertionError(f"{path} answered {page.status_code}, without {proof!r}")


def run_tick(quick: bool) -> Iterator[Result]:
    rows = 10_000 if quick else 1_000_000
    fresh_organization()
    with_none = _milliseconds(_idle_tick, 200)
    fill_future(rows)
    expect("SELECT count(*) FROM sends WHERE state = 'scheduled'", rows)
    yield Result(f"Idle tick with {rows:,} future sends", "ms", _milliseconds(_idle_tick, 200), with_none, at_most=2)


def _idle_tick() -> None:
    with new_session() as session:
        if jobs := tick.due_jobs(session, clock.now()):
            raise AssertionError(f"The tick was not idle: {jobs}")


def _milliseconds(action: Callable[[], None], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)
