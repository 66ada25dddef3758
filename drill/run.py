"""The drill itself: rounds of events with a fault in each, then a wait for the work to end."""

import contextlib
import functools
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from random import Random

import psycopg

from drill import outage
from drill.faults import Faults
from drill.judge import Evidence, Outage
from drill.provider import Provider
from drill.rb import Rb
from drill.site import LEASE_SECONDS, Site
from drill.story import Event, Round, Story
from portal.local.supervisor import say

CLIENTS = 6
PAUSE_SECONDS = 0.1
FAULT_SECONDS = 2
STALL_SECONDS = 180
_UNFINISHED = """
    SELECT (SELECT count(*) FROM events WHERE state IN ('pending', 'processing')),
           (SELECT count(*) FROM sends WHERE state IN ('scheduled', 'sending'))
"""


@dataclass(frozen=True)
class Size:
    rounds_per_fault: int
    customers_per_round: int
    hang_seconds: float


SHORT = Size(1, 15, hang_seconds=LEASE_SECONDS + 2)
LONG = Size(3, 50, hang_seconds=35)  # Outlasts the caller's time-out too.


def run(site: Site, provider: Provider, seed: int, size: Size) -> Evidence:
    random = Random(seed)
    story, faults, rb = Story(random), Faults(site, provider, random), Rb(site.webhooks, site.secret)
    schedule = random.sample(faults.all * size.rounds_per_fault, len(faults.all) * size.rounds_per_fault)

    def deliver(event: Event) -> None:
        rb.deliver(event)
        time.sleep(PAUSE_SECONDS)

    def next_round(name: str) -> Round:
        plan = story.next_round(size.customers_per_round, int(time.time()))
        provider.ambushes.update({text: functools.partial(rb.deliver, stop) for text, stop in plan.ambushes.items()})
        say(f"{len(plan.deliveries):4} requests: {name}")
        return plan

    with ThreadPoolExecutor(CLIENTS) as clients, contextlib.ExitStack() as stack:
        stack.callback(rb.closed.set)
        # First, while the sender has had no other trouble to tell of.
        with psycopg.connect(site.servers.database_url, autocommit=True) as database:
            first = story.next_round(size.customers_per_round, int(time.time()))
            say(f"{len(first.deliveries):4} requests: a provider outage longer than all the retries")
            notices = outage.stage(
                database,
                provider,
                post=lambda: list(clients.map(deliver, first.deliveries)),
                settle=lambda: _settle(database, provider),
            )
            in_outage = [message.text for event in first.deliveries for message in event.calls_for]
        for fault in schedule:
            deliveries = next_round(fault.__name__.replace("_", " ")).deliveries
            half = len(deliveries) // 2
            list(clients.map(deliver, deliveries[:half]))
            faults.await_a_call()
            requests = [clients.submit(deliver, event) for event in deliveries[half:]]
            with fault():
                time.sleep(FAULT_SECONDS)
            for request in wait(requests).done:
                request.result()
        # With every process up, nothing can spoil this round's ambushes.
        list(clients.map(deliver, next_round("only the provider misbehaves").deliveries))
        with psycopg.connect(site.servers.database_url, autocommit=True) as database:
            _settle(database, provider)
            processed = database.execute("SELECT rb_event_id::text, body FROM events WHERE state = 'processed'")
            states = database.execute("SELECT text, state FROM sends WHERE text IS NOT NULL")
            return Evidence(
                list(rb.postings.values()),
                dict(provider.calls),
                faults.drains,
                dict(processed),
                dict(states),
                Outage(in_outage, notices),
            )


def _settle(database: psycopg.Connection, provider: Provider) -> None:
    """Waits for as long as the work moves. Whatever is left when it stalls is the judge's to find."""
    last, moved_at = None, time.monotonic()
    while (left := database.execute(_UNFINISHED).fetchone()) != (0, 0) or provider.is_in_a_call():
        if left != last:
            last, moved_at = left, time.monotonic()
        elif time.monotonic() - moved_at > STALL_SECONDS:
            say(f"The work stalled with {left} events and sends unfinished.")
            break
        time.sleep(0.5)
    provider.catch_up()
