"""Plays RB: signed sales, and clients that cost little, since they share the cores with the server."""

import asyncio
import json
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from benchmarks.harness import LOOPBACK, PATIENCE_SECONDS
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.connections.queries import connection_of
from portal.connections.rules import EventType
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.rb_events import samples


def switch_on(organization_id: int) -> Connection:
    with new_session() as session:
        actor, connection = Actor(organization_id), connection_of(session, organization_id)
        assert connection is not None
        connections.rotate_secret(session, actor, connection)
        connections.set_enabled(session, actor, connection, True)
        session.refresh(connection)
        return connection


def phone_of(number: int) -> str:
    return f"+550099{number:07}"  # Brazil has no area code 00.


def is_new_customer(phone: str) -> bool:
    return phone.startswith(phone_of(0)[:7])


def sale(connection: Connection, number: int) -> dict[str, Any]:
    """A new customer's first order, with two items and a prescription. The shops take turns."""
    key, shops = str(number), sorted(connection.companies)
    event = samples.sample_event(
        connection, EventType.SALE, clock.now(), order=key, customer_id=key, phone=phone_of(number)
    )
    return event | {"EMP_ID": shops[number % len(shops)]}


def fill_inbox(connection: Connection, sales: int) -> None:
    with new_session() as session:
        for number in range(sales):
            samples.play(session, connection, sale(connection, number))


def signed_sale(connection: Connection, number: int, secret: str | None = None) -> bytes:
    """The whole HTTP request."""
    return _signed(connection, sale(connection, number), secret)


def signed_revocation(connection: Connection, customer: int) -> bytes:
    key = str(customer)
    event = samples.sample_event(connection, EventType.REVOCATION, clock.now(), order=key, customer_id=key, phone="")
    return _signed(connection, event)


def _signed(connection: Connection, event: dict[str, Any], secret: str | None = None) -> bytes:
    body = json.dumps(event, ensure_ascii=False).encode()
    headers = samples.signed_headers(secret or samples.current_secret(connection), body, event["event_id"])
    return http_request(urlsplit(connection.webhook_url).path, headers, body)


def http_request(path: str, headers: dict[str, str], body: bytes) -> bytes:
    headers = headers | {"Host": "localhost", "Content-Length": str(len(body))}
    lines = [f"POST {path} HTTP/1.1", *map(": ".join, headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


def post(
    port: int,
    requests: Iterable[bytes],
    clients: int = 1,
    patience_seconds: float | None = PATIENCE_SECONDS,
    status: int = 202,
) -> list[float]:
    """Each client keeps one request in flight. Returns when each answer came; another status is an error."""
    waiting, answered_at = iter(requests), list[float]()

    async def all_clients() -> None:
        async with asyncio.timeout(patience_seconds):
            await asyncio.gather(*(_client(port, waiting, answered_at, status) for _ in range(clients)))

    asyncio.run(all_clients())
    return answered_at


async def _client(port: int, requests: Iterator[bytes], answered_at: list[float], status: int) -> None:
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    for request in requests:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head.lower())
        if not (length and head.startswith(b"HTTP/1.1 %d" % status)):
            raise AssertionError(f"The server answered {head.splitlines()[0].decode()}")
        await reader.readexactly(int(length[1]))
        answered_at.append(time.perf_counter())
    writer.close()
