"""The operator's hand on failed e-mail."""

import uuid

import click

from portal.cli.common import on_the_portal
from portal.core.database import new_session
from portal.emails import queries, service


@click.group()
def email() -> None:
    """Look after the portal's e-mail."""


@email.command()
@click.argument("key", type=click.UUID, required=False)
@click.option("--list", "only_list", is_flag=True, help="List the failed deliveries, as when no KEY is given.")
@on_the_portal
def retry(key: uuid.UUID | None, only_list: bool) -> None:
    """Queue the next attempt of the failed delivery KEY, or list what failed."""
    with new_session() as session:
        if key and not only_list:
            click.echo(f"Attempt {service.retry(session, key).attempt_number} of 3 is queued.")
            return
        for each in session.scalars(queries.failed_deliveries()):
            columns = (
                each.delivery_key,
                f"{each.attempt_number}/3",
                each.failure_reason,
                each.purpose,
                each.recipient_email,
            )
            click.echo("\t".join(map(str, columns)))
