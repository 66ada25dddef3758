"""The loss of the whole database, a restore from backup, and the operator's steps from docs/backups.md."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import psycopg

from drill.chains import CHAINS, DELIVERY, SALE
from drill.database import StuckError, expect
from drill.evidence import CANCELLATION, SAIR, Event, Restore
from drill.site import kill, start
from drill.story import Order
from drill.traffic import Traffic
from portal.local.servers import NAME

ROUNDS = 3
_CONTACT = "SELECT id FROM contacts WHERE organization_id = %s AND phone = %s"


def stage(traffic: Traffic, events_per_round: int) -> Restore:
    story, chains, file = traffic.story, list(CHAINS), traffic.site.folder / "backup.zip"
    # The backup will know these orders, but not that one is then cancelled and the other's customer writes SAIR.
    customers = {stop: story.new_customer(chains[0]) for stop in (CANCELLATION, SAIR)}
    orders = {stop: Order(customer, f"{customer.number}-0") for stop, customer in customers.items()}
    traffic.deliver(story.order_event(SALE, order, time.time() - 60) for order in orders.values())
    traffic.settle()
    settled_at = time.time()

    with traffic.round("a backup", events_per_round, chains, ambushes=False, replies=False, fresh=True) as during:
        with during.in_a_call():
            began_at = time.time()
            traffic.site.command("backup", file)
        backed_up_at = time.time()
    with traffic.round("a restore", events_per_round, chains, ambushes=False, replies=False, fresh=True) as lost:
        now = int(time.time())
        covered = {stop: [story.order_event(DELIVERY, order, now)] for stop, order in orders.items()}
        traffic.deliver(story.stop(stop, order, now, covered[stop]) for stop, order in orders.items())
    sales, calls = [key for key in lost.unstopped if key.automation == SALE and not key.minutes], traffic.provider.calls
    traffic.database.until(
        lambda: any(call.conduct.delivers for key in sales for call in calls.get(key, ())),
        "a delivery that the backup knows nothing of",
    )

    _lose_and_restore(traffic, file)
    ended_at = time.time()
    since = [each for each in list(traffic.poster.postings.values()) if (each.acknowledged_at or 0) >= began_at]
    for posting in since:
        posting.times_forgotten += 1
    events = [each.event for each in since]
    _reopen(traffic, events)
    # They happen after the restore, so only the repeated stops keep their messages back.
    traffic.deliver(story.order_event(DELIVERY, order, time.time()) for order in orders.values())
    with traffic.round("after the restore", events_per_round, chains, ambushes=False, fresh=True):
        traffic.deliver(event for event in events if event.is_from_rb and not event.stops)
    traffic.settle()
    traffic.deliver(event for event in events if event.is_from_rb and event.stops)
    return Restore(settled_at, backed_up_at, ended_at)


def _lose_and_restore(traffic: Traffic, file: Path) -> None:
    site, count = traffic.site, "SELECT count(*) FROM events"
    kill(*site.workers, *site.webs)
    traffic.note_drain()
    before = site.database.value(count)
    site.database.close()
    with psycopg.connect(site.database.url, dbname="postgres", autocommit=True) as server:
        server.execute(f"DROP DATABASE {NAME} WITH (FORCE)")
        server.execute(f"CREATE DATABASE {NAME}")
    site.command("restore", file)
    file.unlink()
    if site.database.value(count) >= before:
        raise StuckError("The restore forgot no event.")


def _reopen(traffic: Traffic, since_the_backup: Sequence[Event]) -> None:
    """The operator's steps, until RB repeats the other events."""
    start(*traffic.site.webs)
    for stop in (event for event in since_the_backup if event.stops):
        if stop.kind == SAIR:
            contact_id = traffic.database.value(_CONTACT, traffic.database.id_of(stop.organization), stop.phone)
            traffic.administrators[stop.organization].submit(f"/contacts/{contact_id}/consent", {"kind": "revocation"})
        else:  # It takes effect, though the pause refuses it.
            expect(partial(_meets_the_pause, traffic, stop), "a stop to meet the pause")
    traffic.site.command("confirm-steps")
    start(*traffic.site.workers)
    for administrator in traffic.administrators.values():
        administrator.activate_journeys()


def _meets_the_pause(traffic: Traffic, stop: Event) -> bool:
    return traffic.poster.post_once(stop) in (200, 503)  # 200 if the backup has it.
