"""Running the portal: all of it at once, or part by part."""

import os
import pkgutil
import tempfile

import click
from sqlalchemy.orm import Session

from portal.accounts import service as accounts
from portal.accounts.queries import any_user_exists, user_by_email
from portal.cli.backups import configured_encryption
from portal.cli.common import on_the_portal
from portal.core import schema, time_outs
from portal.core.database import engine, new_session
from portal.local import demo as demo_shop
from portal.local import up as local
from portal.web.front import listener

PORT = click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)


@click.command()
@click.option("--demo", is_flag=True, help="Open an invented shop, in a data folder of its own.")
@PORT
def up(demo: bool, port: int) -> None:
    """Run everything on this machine, starting whichever server is not configured."""
    local.run(demo=demo, port=port, prepare=lambda: _prepare(demo))


def _prepare(demo: bool) -> str:
    configured_encryption()  # A mistyped key is told now, and not by the first daily backup.
    schema.migrate()
    with new_session() as session:
        welcome = _demo_welcome(session) if demo else _first_run_welcome(any_user_exists(session))
    engine().dispose()
    return welcome


def _demo_welcome(session: Session) -> str:
    password = demo_shop.open_demo(session)
    has_staff = user_by_email(session, demo_shop.STAFF_EMAIL)  # A demo made by an earlier release has none.
    counter = f"For one shop's counter, use {demo_shop.STAFF_EMAIL} with the same password.\n" if has_staff else ""
    return (
        f"This is the demo. Sign in with\n  E-mail:   {demo_shop.EMAIL}\n  Password: {password}\n\n"
        f"{counter}"
        "To play RB, use the button on the home page, or run: jornadas event send --demo [FILE]"
    )


def _first_run_welcome(has_users: bool) -> str:
    return (
        ""
        if has_users
        else f"Create the first organization and its administrator within an hour:\n  {accounts.setup_link()}"
    )


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@PORT
@click.option("--processes", type=click.IntRange(1), default=min(os.cpu_count() or 1, 2), show_default=True)
@on_the_portal
def web(host: str, port: int, processes: int) -> None:
    """Serve the portal and the webhooks."""
    with tempfile.TemporaryDirectory(prefix="jornadas-metrics-") as shared:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared  # Any process can then report the requests of all.
        listener.serve("portal.app:create_front", host, port, processes)


@click.command()
@on_the_portal
def worker() -> None:
    """Process events, send messages and do the other background work."""
    time_outs.keep_transactions_brisk()  # A frozen worker must not keep rows locked either.
    pkgutil.resolve_name("jobs.worker:run")()  # By name: `jobs` stands above `portal`.


@click.command()
@on_the_portal
def migrate() -> None:
    """Bring the database's schema up to date."""
    schema.migrate()
    click.echo("The schema is up to date.", err=True)
