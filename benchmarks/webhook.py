"""RB's webhook with the workers stopped, against the floor endpoint on the same server."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import floor, rb
from benchmarks.harness import ROUNDS, Result, add_organization, connect, expect, fresh_database, medians
from benchmarks.processes import Processes

CLIENTS, CONNECTIONS = 16, 64


def run(quick: bool) -> Iterator[Result]:
    size, warm_up, rounds = (1_000, 500, 1) if quick else (5_000, 1_000, ROUNDS)
    chains, processes = Chains(), Processes()
    with connect() as database:
        database.execute(floor.TABLE)
    with processes.web() as port, processes.web(floor.COMMAND, "floor") as floor_port:
        chains.sell(port, warm_up)
        chains.sell(floor_port, warm_up, floor.SECRET)
        ours, least = medians(
            lambda: chains.sell(port, size), lambda: chains.sell(floor_port, size, floor.SECRET), rounds=rounds
        )
    posted = warm_up + rounds * size
    expect("SELECT count(*), count(DISTINCT organization_id) FROM events WHERE state = 'pending'", posted, CONNECTIONS)
    expect("SELECT count(*) FROM floor", posted)
    yield Result("Webhook, against the floor endpoint", "/s", ours, least, at_least=0.65)
    yield processes.memory("web", "taking events")


class Chains:
    """Organizations in an empty database, whose RBs post in turn."""

    def __init__(self, *automations: dict[str, Any]) -> None:
        fresh_database()
        self._connections = [rb.switch_on(add_organization(f"loja-{n}", *automations)) for n in range(CONNECTIONS)]
        self._numbers = itertools.count()

    def sell(self, port: int, count: int, secret: str | None = None) -> float:
        """Posts that many new customers' sales. Returns how many were accepted a second."""
        turns = itertools.islice(itertools.cycle(self._connections), count)
        requests = [rb.signed_sale(connection, next(self._numbers), secret) for connection in turns]
        started = time.perf_counter()
        return count / (rb.post(port, requests, CLIENTS)[-1] - started)
