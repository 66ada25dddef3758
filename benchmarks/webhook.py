"""RB's webhook with the workers stopped, against the floor endpoint on the same server."""

import itertools
import time
from collections.abc import Iterator

from benchmarks import floor, rb
from benchmarks.harness import Result, add_organization, connect, expect, fresh_database, medians
from benchmarks.processes import Processes

CLIENTS, CONNECTIONS = 16, 64


def run(quick: bool) -> Iterator[Result]:
    size, warm_up, rounds = (1_000, 500, 1) if quick else (5_000, 1_000, 3)
    fresh_database()
    connections = [rb.switch_on(add_organization(f"loja-{number}")) for number in range(CONNECTIONS)]
    with connect() as database:
        database.execute(floor.TABLE)
    numbers = itertools.count()

    def rate(port: int, count: int, secret: str | None = None) -> float:
        requests = [rb.signed_sale(connections[turn % CONNECTIONS], next(numbers), secret) for turn in range(count)]
        started = time.perf_counter()
        return count / (rb.post(port, requests, CLIENTS)[-1] - started)

    processes = Processes()
    with processes.web() as port, processes.web(floor.COMMAND, "floor") as floor_port:
        rate(port, warm_up)
        rate(floor_port, warm_up, floor.SECRET)
        ours, least = medians(lambda: rate(port, size), lambda: rate(floor_port, size, floor.SECRET), rounds=rounds)
    posted = warm_up + rounds * size
    expect("SELECT count(*), count(DISTINCT organization_id) FROM events WHERE state = 'pending'", posted, CONNECTIONS)
    expect("SELECT count(*) FROM floor", posted)
    yield Result("Webhook, against the floor endpoint", "/s", ours, least, at_least=0.5)
    yield processes.memory("web", "taking events")
