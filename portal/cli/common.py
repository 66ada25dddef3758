"""What every command shares: finding the portal, and failing in one clear line."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click
from psycopg.errors import UndefinedColumn, UndefinedTable
from sqlalchemy.exc import OperationalError, ProgrammingError
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.accounts.queries import organization_by_slug
from portal.app import all_tables
from portal.core import i18n, logs, time_outs
from portal.core.errors import RefusedError, SetupError
from portal.core.settings import settings
from portal.local.folder import adopt_environment
from portal.operations.preflight import Finding

DEMO = click.option("--demo", is_flag=True, help="Act on the demo's data.")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        logs.configure()
        all_tables()
        try:
            with i18n.speaking("en"):
                return super().invoke(ctx)
        except (RefusedError, SetupError) as error:
            raise click.ClickException(str(error)) from None
        except OperationalError as error:
            if time_outs.is_lock_time_out(error):
                raise click.ClickException("The organization is busy with other work. Try again.") from None
            raise click.ClickException(
                "The database does not answer. Start `jornadas up`, or check DATABASE_URL."
            ) from None
        except ProgrammingError as error:
            if isinstance(error.orig, UndefinedTable | UndefinedColumn):
                raise click.ClickException("The database's schema is behind. Run `jornadas migrate`.") from None
            raise


def on_the_portal(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--demo`, and takes the settings that the environment lacks from the data folder of `jornadas up`."""

    @DEMO
    @functools.wraps(command)
    def run(demo: bool, **options: Any) -> None:
        use_the_portal(demo)
        command(**options)

    return run


def use_the_portal(demo: bool) -> None:
    adopt_environment(demo)
    logs.configure(settings().log_level)


def report(findings: Iterable[Finding]) -> None:
    """Prints each finding as it comes, and then exits with 1 if any is a failure."""
    all_well = True
    for finding in findings:
        verdict = "WARN" if finding.is_warning else "ok" if finding.is_well else "FAIL"
        click.echo(f"{verdict:<5}{finding.subject}: {finding.text}")
        all_well &= finding.is_well
    if not all_well:
        raise SystemExit(1)


def find_organization(session: Session, slug: str) -> Organization:
    if (organization := organization_by_slug(session, slug)) is None:
        raise RefusedError(f"There is no organization with the slug “{slug}”.")
    return organization
