"""Tells the story to the portal, a round at a time, and lets a fault strike in the middle of one."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from drill.administrator import Administrator
from drill.chains import CHAINS
from drill.database import expect
from drill.evidence import Event, Key
from drill.poster import Poster
from drill.provider import Provider
from drill.site import Site, await_ready
from drill.story import Script, Story
from portal.local.supervisor import say

CLIENTS = 3
"""For each organization's scripts, and as many for its receipts, so that one that is stuck delays no other."""


class Traffic:
    def __init__(self, site: Site, provider: Provider, story: Story, stack: contextlib.ExitStack) -> None:
        self.site, self.database, self.provider, self.story = site, site.database, provider, story
        self.administrators = {chain: Administrator(chain, site.urls[0]) for chain in CHAINS}
        await_ready(*site.webs)
        of_rb = {chain: each.connect_rb() for chain, each in self.administrators.items()}
        hooks = {number: path for each in self.administrators.values() for number, path in each.hooks.items()}
        self.poster = Poster(site.urls, of_rb, hooks)
        self.drains: list[float] = []
        """Moments at which no worker ran, and the provider had read every call."""
        self._pools = {(chain, is_receipt): ThreadPoolExecutor(CLIENTS) for chain in CHAINS for is_receipt in (0, 1)}
        self._unposted: Counter[str] = Counter()
        self._counting, self._began = threading.Lock(), time.monotonic()
        for pool in self._pools.values():
            stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(self.poster.closed.set)
        provider.post, provider.post_later = self.poster.deliver, lambda receipt: self.submit([(receipt,)])

    @contextlib.contextmanager
    def round(
        self,
        name: str,
        events: int,
        among: Sequence[str],
        *,
        ambushes: bool = True,
        replies: bool = True,
        fresh: bool = False,
    ) -> Iterator["Round"]:
        """By the end of the block, all of it has been acknowledged."""
        self.site.restart_ended()
        plan = self.story.next_round(events, among, int(time.time()), ambushes=ambushes, replies=replies, fresh=fresh)
        say(f"{time.monotonic() - self._began:5.0f} s  {name}")
        self.provider.ambushes.update(plan.ambushes)
        yield (under_way := Round(self, plan.scripts))
        under_way.finish()

    def submit(self, scripts: Iterable[Script]) -> list[Future[None]]:
        requests = []
        for script in scripts:
            with self._counting:
                self._unposted[script[0].organization] += 1
            pool = self._pools[script[0].organization, script[0].receipt_of is not None]
            requests.append(pool.submit(self._play, script))
        return requests

    def deliver(self, events: Iterable[Event]) -> None:
        for request in self.submit((event,) for event in events):
            request.result()

    @contextlib.contextmanager
    def acting(self, deed: Event) -> Iterator[None]:
        """Records what an administrator does in the block, with the messages that it calls for."""
        posting = self.poster.note(deed)
        yield
        posting.acknowledged_at = time.time()

    def settle(self, chain: str | None = None) -> None:
        """Waits until the portal, or one organization, has nothing left to do."""
        if chain:  # With no catching up: a frozen worker may be halfway through another organization's call.
            self.database.settle(lambda: self._unposted[chain], chain)
        else:
            self.database.settle(lambda: self.provider.open_calls + self._unposted.total())
            self.provider.catch_up()

    def note_drain(self) -> None:
        """Call it while no worker runs."""
        self.provider.catch_up()
        self.drains.append(time.time())

    def _play(self, script: Script) -> None:
        try:
            for event in script:
                self.poster.deliver(event)
        finally:
            with self._counting:
                self._unposted[script[0].organization] -= 1


class Round:
    def __init__(self, traffic: Traffic, scripts: list[Script]) -> None:
        self._traffic, self._scripts = traffic, scripts
        self._requests: list[Future[None]] = []
        self._posted = 0

    @property
    def unstopped(self) -> set[Key]:
        events = [event for script in self._scripts for event in script]
        stopped = {key for event in events for key in event.stops}
        return {message.key for event in events for message in event.calls_for} - stopped

    def post(self, share: float = 1) -> None:
        """Posts up to that share of the round, without waiting for the answers."""
        end = max(self._posted, round(share * len(self._scripts)))
        self._requests += self._traffic.submit(self._scripts[self._posted : end])
        self._posted = end

    def finish(self, share: float = 1) -> None:
        self.post(share)
        for request in self._requests:
            request.result()

    @contextlib.contextmanager
    def in_a_call(self) -> Iterator[None]:
        """Runs the block in the middle of the round, while the provider holds a call: a fault does most harm then."""
        self.finish(0.2)
        with self._traffic.provider.holding_the_next_call() as caught:
            self.post(0.7)
            self._traffic.database.until(caught.is_set, "a call to the provider")
            yield

    def post_until_seen(self, status: int | None) -> None:
        """Posts the rest, and returns when a request has got that answer."""
        statuses = self._traffic.poster.statuses
        before = statuses[status]
        self.post()
        expect(lambda: statuses[status] > before, f"a request to get {status or 'no answer'}")
