"""What goes wrong. Each fault strikes on entry and is mended on exit."""

import contextlib
import time
from collections.abc import Iterator
from random import Random

import redis

from drill.provider import Provider
from drill.site import Site, await_ready, kill
from portal.local.supervisor import Child
from portal.local.waiting import wait_for

AIM_SECONDS = 5


class Faults:
    def __init__(self, site: Site, provider: Provider, random: Random) -> None:
        self._site, self._provider, self._random = site, provider, random
        self.drains: list[float] = []
        """Moments at which no worker ran, and the provider had read every call."""
        self.all = (
            self.kill_two_workers,
            self.kill_a_web_process,
            self.kill_postgresql,
            self.empty_redis,
            self.stop_redis,
            self.stop_every_worker,
        )

    def kill_two_workers(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(*self._random.sample(self._site.workers, 2))

    def kill_a_web_process(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(self._random.choice(self._site.webs))

    def kill_postgresql(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(self._site.postgres)

    def stop_redis(self) -> contextlib.AbstractContextManager[None]:
        return self._dead(self._site.redis)

    @contextlib.contextmanager
    def empty_redis(self) -> Iterator[None]:
        with redis.Redis.from_url(self._site.servers.redis_url) as client:
            for _ in range(20):
                client.flushall()
                time.sleep(0.05)
        yield

    @contextlib.contextmanager
    def stop_every_worker(self) -> Iterator[None]:
        for worker in self._site.workers:
            worker.stop()
        yield
        self._provider.catch_up()
        self.drains.append(time.time())
        for worker in self._site.workers:
            worker.start()

    def await_a_call(self) -> None:
        """A fault does most harm while a call is open."""
        wait_for(self._provider.is_in_a_call, AIM_SECONDS)

    @contextlib.contextmanager
    def _dead(self, *children: Child) -> Iterator[None]:
        for child in children:
            kill(child)
        yield
        for child in children:
            child.start()
        await_ready(*children)
