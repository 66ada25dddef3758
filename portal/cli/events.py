"""Playing RB from the terminal."""

import json
import re
from typing import BinaryIO

import click
import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.cli.common import find_organization, on_the_portal
from portal.connections.models import Connection
from portal.connections.rules import EventType
from portal.core import clock
from portal.core.database import new_session
from portal.core.errors import RefusedError
from portal.rb_events import samples


@click.group()
def event() -> None:
    """Act as Registro Base."""


@event.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--organization", metavar="SLUG", help="Needed when more than one has a connection.")
@click.option("--type", "kind", type=click.Choice([kind.value for kind in EventType]), default=EventType.SALE.value)
@click.option("--order", help="The sample's order; repeat it to follow one order through its events.")
@click.option("--phone", help="The sample customer's phone. The default reaches nobody.")
@on_the_portal
def send(file: BinaryIO | None, organization: str | None, kind: str, order: str | None, phone: str | None) -> None:
    """Sign and post FILE exactly as it is, or else a sample event. Prints the answer."""
    with new_session() as session:
        connection = _connection(session, organization)
    if file:
        body = file.read()
    else:
        customer = {"phone": phone, "customer_id": f"exemplo-{phone}"} if phone else {}
        body = json.dumps(
            samples.sample_event(connection, EventType(kind), clock.now(), order=order, **customer)
        ).encode()
    # Not parsed: a broken file must reach the webhook too, to show how it is refused.
    event_id = re.search(rb'"event_id"\s*:\s*"([0-9A-Za-z-]*)"', body)
    headers = samples.signed_headers(samples.current_secret(connection), body, event_id[1].decode() if event_id else "")
    try:
        answer = httpx.post(connection.webhook_url, content=body, headers=headers, timeout=30, trust_env=False)
    except httpx.HTTPError as error:
        raise RefusedError(f"{connection.webhook_url} does not answer ({type(error).__name__}).") from None
    click.echo(f"HTTP {answer.status_code}", err=True)
    click.echo(answer.text.strip())
    if not answer.is_success:
        raise SystemExit(1)


def _connection(session: Session, slug: str | None) -> Connection:
    query = select(Connection).limit(2)
    if slug:
        query = query.where(Connection.organization_id == find_organization(session, slug).id)
    match session.scalars(query).all():
        case [only]:
            return only
        case []:
            raise RefusedError("There is no RB connection yet. Create one under Conexões.")
    raise RefusedError("Several organizations have a connection. Choose one with --organization.")
