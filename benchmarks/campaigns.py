"""A campaign of 100,000 among a million contacts: its start, and what it does to service messages and stop events."""

import functools
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import meta, rb
from benchmarks.harness import ROUNDS, Result, connect, expect, medians, p95, wait_for_none, wait_until
from benchmarks.imports import Spreadsheet
from benchmarks.processes import Processes
from benchmarks.scale_data import fill_history, follow_ids
from portal.automations.rules import AutomationDraft, StepDraft, TemplateUse
from portal.campaigns import service
from portal.campaigns.models import Campaign
from portal.campaigns.rules import Plan
from portal.connections.models import Connection
from portal.connections.neighbours import IN_USE_FOR
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.journeys.audience import Audience
from portal.triggers.campaign import CAMPAIGN

EVENTS_PER_SECOND = 10
"""Sales and revocations in turn."""
WARM_UP_SECONDS = 3
_NEW_CUSTOMERS_FROM = 5_000_000


@dataclass
class Delays:
    """In milliseconds."""

    to_provider: list[float] = field(default_factory=list)
    of_stops: list[float] = field(default_factory=list)


def run(quick: bool) -> Iterator[Result]:
    contacts, seconds, rounds = (10_000, 3, 1) if quick else (1_000_000, 30, ROUNDS)
    with tempfile.TemporaryDirectory() as folder:
        [imported] = medians(Spreadsheet(Path(folder), contacts // 10).import_, rounds=rounds)
    with meta.stand_in() as provider:
        shop = provider.open_shop(offset_minutes=0)
        fill_history(contacts, shops=1)
        follow_ids()
        with (processes := Processes()).web() as port, processes.worker():
            counter, campaigns = Counter(provider, shop, port, contacts), Campaigns(provider, shop, contacts // 10)
            counter.work_during(functools.partial(time.sleep, WARM_UP_SECONDS), Delays())
            idle, busy = Delays(), Delays()
            for _ in range(rounds):
                counter.work_during(functools.partial(time.sleep, seconds), idle)
                counter.work_during(functools.partial(campaigns.run_for, seconds), busy)
                campaigns.stop()
            time.sleep(IN_USE_FOR.total_seconds())
            campaigns.run_for(seconds)
            campaigns.stop()
    started, (*beside_events, alone) = statistics.median(campaigns.seconds_to_start[:rounds]), campaigns.rates
    yield Result(f"Starting a campaign of {contacts // 10:,}, against importing as many", "s", started, imported, 1)
    yield Result("Service meanwhile, 202 to provider, p95", "ms", p95(busy.to_provider), p95(idle.to_provider), 2)
    yield Result("A stop event meanwhile, p95", "ms", p95(busy.of_stops), p95(idle.of_stops), 3)
    yield Result("The campaign's messages meanwhile", "/s", statistics.median(beside_events))
    yield Result("The campaign's messages with no events coming", "/s", alone)
    yield processes.memory("worker", "with a campaign")


class Campaigns:
    """Each goes to the tenth of the contacts whose last purchase is oldest."""

    def __init__(self, provider: meta.Meta, shop: Connection, people: int) -> None:
        self._provider, self._actor, self._people = provider, Actor(shop.organization_id), people
        self.seconds_to_start: list[float] = []
        self.rates: list[float] = []
        with connect() as database:
            [(day,)] = database.execute("SELECT bought_on + 1 FROM orders WHERE id = %s", [people])
        self._plan = Plan(Audience(last_purchase_before=day))

    def run_for(self, seconds: float) -> None:
        """A start lasts from the decision until the provider has the first message."""
        step = StepDraft(0, "", template=TemplateUse("obrigada", "pt_BR", {"1": "{primeiro_nome}"}))
        draft = AutomationDraft(f"Volte {len(self.rates)}", CAMPAIGN, 1, [step])
        with new_session() as session:
            campaign = service.save(session, self._actor, None, draft, self._plan)
            self._id, self._automation_id, began = campaign.id, campaign.automation_id, time.perf_counter()
            service.start(session, self._actor, campaign)
        time.sleep(seconds)
        wait_until(lambda: bool(self._calls()), "the campaign's first message")
        calls = self._calls()
        self.seconds_to_start.append(calls[0][1] - began)
        self.rates.append(len(calls) / (time.perf_counter() - calls[0][1]))

    def stop(self) -> None:
        with new_session() as session:
            service.stop(session, self._actor, session.get_one(Campaign, self._id))
        for unfinished in ("bulk_changes", "sends WHERE state = 'sending'"):
            wait_for_none(unfinished)
        expect(f"SELECT count(*) >= {self._people} FROM decisions WHERE automation_id = {self._automation_id}", True)
        phones = [phone for phone, _ in self._calls()]
        if len(set(phones)) < len(phones):
            raise AssertionError("Somebody got the campaign twice")
        self._provider.calls.clear()

    def _calls(self) -> list[tuple[str, float]]:
        return [each for each in self._provider.calls.copy() if not rb.is_new_customer(each[0])]


class Counter:
    """Posts new customers' sales, and old ones' revocations, at random moments."""

    def __init__(self, provider: meta.Meta, shop: Connection, port: int, contacts: int) -> None:
        self._provider, self._shop, self._port, self._chance = provider, shop, port, random.Random(1)
        self._new, self._old = itertools.count(_NEW_CUSTOMERS_FROM), itertools.count(contacts, -1)

    def work_during(self, work: Callable[[], None], delays: Delays) -> None:
        self._provider.calls.clear()
        phones: list[str] = []
        stops_posted: list[float] = []

        def events() -> Iterator[bytes]:
            while not working.done():
                time.sleep(self._chance.expovariate(EVENTS_PER_SECOND))
                phones.append(rb.phone_of(number := next(self._new)))
                yield rb.signed_sale(self._shop, number)
                time.sleep(self._chance.expovariate(EVENTS_PER_SECOND))
                revocation = rb.signed_revocation(self._shop, next(self._old))
                stops_posted.append(time.perf_counter())
                yield revocation

        with ThreadPoolExecutor(1) as beside:
            working = beside.submit(work)
            answered = rb.post(self._port, events(), patience_seconds=None)
            working.result()
        wait_until(lambda: dict(self._provider.calls.copy()).keys() >= set(phones), f"{len(phones)} service messages")
        called = dict(self._provider.calls.copy())
        delays.to_provider += (1000 * (called[phone] - at) for phone, at in zip(phones, answered[::2], strict=True))
        delays.of_stops += (1000 * (at - posted) for posted, at in zip(stops_posted, answered[1::2], strict=True))
