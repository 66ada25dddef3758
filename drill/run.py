"""The drill itself: rounds of events with a fault in each, then a wait for the work to end."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from drill import outage, records, restore, spreadsheet
from drill.chains import CHAINS
from drill.crashes import Crashes
from drill.evidence import Evidence, Outage, Person
from drill.faults import Faults
from drill.provider import Provider
from drill.site import LEASE_SECONDS, Site
from drill.story import Story
from drill.traffic import Round, Traffic

Fault = Callable[[Round], None]
ROUNDS_PER_CYCLE = 12
LEAST_PER_ROUND = 25


@dataclass(frozen=True)
class Size:
    events: int
    cycles: int
    """How many times each fault strikes."""
    workers: int
    hang_seconds: float

    @property
    def per_round(self) -> int:
        """The outage and the restores have the least, since most of a restore's messages are held back."""
        left = self.events - LEAST_PER_ROUND * (1 + restore.ROUNDS * self.cycles)
        return max(LEAST_PER_ROUND, math.ceil(left / (ROUNDS_PER_CYCLE * self.cycles)))

    @property
    def rows(self) -> int:
        """Of each import: at least two batches."""
        return max(1200, self.events // 5 // self.cycles)

    @property
    def audience(self) -> int:
        return max(80, self.events // 50 // self.cycles)

    @property
    def rarity(self) -> int:
        """Each misconduct pauses a number for a moment, and thousands of pauses would be all that a run measures."""
        return 10 if self.events > 5000 else 1


SHORT = Size(events=400, cycles=1, workers=2, hang_seconds=LEASE_SECONDS + 2)
LONG = Size(events=3600, cycles=3, workers=3, hang_seconds=35)  # Outlasts the time-out of a call to Meta too.


def run(site: Site, provider: Provider, seed: int, size: Size) -> Evidence:
    random = Random(seed)
    with contextlib.ExitStack() as stack:
        traffic = Traffic(site, provider, Story(random), stack)
        drill = _Drill(traffic, random, size)
        for cycle in range(size.cycles):
            provider.may_hang = True
            drill.lose_calls(cycle)
            provider.may_hang = False  # The drill would only wait for them at the end.
            drill.freeze_a_worker(cycle)
        restores = [restore.stage(traffic, LEAST_PER_ROUND) for _ in range(size.cycles)]
        traffic.settle()
        ended_at = time.time()
        return Evidence(
            list(traffic.poster.postings.values()),
            dict(provider.calls),
            {chain: each.editions for chain, each in traffic.administrators.items()},
            records.read(site.database),
            ended_at,
            traffic.drains,
            restores,
            drill.outage,
            drill.rows,
        )


class _Drill:
    def __init__(self, traffic: Traffic, random: Random, size: Size) -> None:
        self._traffic, self._random, self._size = traffic, random, size
        self._faults, self._chains = Faults(traffic, random), list(CHAINS)
        self.outage = Outage()
        self.rows: list[Person] = []

    def lose_calls(self, cycle: int) -> None:
        """The faults that can lose a call's outcome. The last organization joins only with its outage."""
        size, faults = self._size, self._faults
        sheet = spreadsheet.write(self._chains[cycle % len(CHAINS)], cycle, size.rows, size.audience, time.time())
        self.rows += sheet.rows
        crashes = Crashes(self._traffic, sheet)
        others = [faults.kill_all_workers_but_one, faults.stop_every_worker, faults.cut_every_connection]
        others.append(faults.edit_every_organization)
        self._random.shuffle(others)
        schedule = [
            faults.only_the_providers_misbehave,
            crashes.kill_postgresql_in_an_import,
            *others,
            crashes.kill_postgresql_as_a_campaign_fixes_its_audience,
            crashes.kill_postgresql_as_people_enter_a_campaign,
        ]
        self._strike(schedule, self._chains if cycle else self._chains[:-1])

    def freeze_a_worker(self, cycle: int) -> None:
        """It keeps one organization waiting for 20 seconds. Meanwhile another meets the faults that lose no call."""
        traffic, faults, (*_, frozen, other) = self._traffic, self._faults, self._chains
        with (
            traffic.round("freeze a worker", self._size.per_round, [frozen]) as stuck,
            faults.frozen_worker(stuck, frozen),
        ):
            if cycle == 0:
                with traffic.round(
                    "an outage longer than all retries", LEAST_PER_ROUND, [other], ambushes=False
                ) as its:
                    self.outage = outage.stage(traffic, its, other)
            schedule = [faults.empty_redis, faults.stop_redis, faults.kill_a_web_process]
            self._strike(self._random.sample(schedule, len(schedule)), [other])

    def _strike(self, schedule: Iterable[Fault], among: Sequence[str]) -> None:
        for fault in schedule:
            with self._traffic.round(fault.__name__.replace("_", " "), self._size.per_round, among) as under_way:
                fault(under_way)
