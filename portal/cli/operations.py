"""Looking after an installation: checks, keys and backups."""

import contextlib
import os
from pathlib import Path

import click

from portal.cli.common import DEMO, on_the_portal
from portal.core import schema
from portal.core.database import new_session
from portal.core.settings import settings
from portal.local import maintenance
from portal.local.folder import adopt_environment
from portal.local.programs import find_postgres_client
from portal.operations import backups, recovery
from portal.operations import keys as stored
from portal.operations.preflight import findings


@click.command()
@on_the_portal
def preflight() -> None:
    """Check the schema, the keys, Redis, SMTP, the model and the public URL."""
    all_well = True
    for finding in findings():
        verdict = "WARN" if finding.is_warning else "ok" if finding.is_well else "FAIL"
        click.echo(f"{verdict:<5}{finding.subject}: {finding.text}")
        all_well &= finding.is_well
    if not all_well:
        raise SystemExit(1)


@click.group()
def keys() -> None:
    """Replace the key that encrypts stored credentials."""


@keys.command()
@on_the_portal
def rotate() -> None:
    """Encrypt every stored credential with the current key, while the portal runs."""
    with new_session() as session:
        click.echo(f"Values moved to key version {settings().encryption_key_version}: {stored.rotate(session)}.")


@keys.command()
@DEMO
def renew(demo: bool) -> None:
    """Replace the key that `jornadas up` generated. Stop `up` first."""
    version = maintenance.renew_generated_key(demo)
    click.echo(f"The current key is now {version}. Start `jornadas up`, then run `jornadas keys rotate`.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@on_the_portal
def backup(file: Path) -> None:
    """Write the database and its keys to a new ZIP FILE, while the portal runs."""
    backups.write(file, find_postgres_client("pg_dump", backups.server_major_version()))
    click.echo(f"{file} holds customers' data and the encryption keys. Keep it private, on another machine.", err=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@DEMO
def restore(file: Path, demo: bool) -> None:
    """Load a backup into an empty database or data folder. Stop the portal first."""
    source = backups.Backup.read(file)
    with contextlib.ExitStack() as cleanup:
        save_keys = None
        if os.environ.get("DATABASE_URL"):
            adopt_environment(demo)
        else:
            save_keys = cleanup.enter_context(maintenance.embedded_database(demo, source.key_settings))
        source.require_a_place()
        pg_restore = find_postgres_client("pg_restore", backups.server_major_version())
        if save_keys:
            save_keys()
        source.load(pg_restore)
        schema.migrate()
        report = _hold_back()
    click.echo(f"Restored the backup of {source.created_at}.\n{report}")


@click.command()
@on_the_portal
def hold_back() -> None:
    """Keep a database restored by other means from sending twice. Run it before starting any worker."""
    click.echo(_hold_back())


def _hold_back() -> str:
    with new_session() as session:
        doubted = recovery.hold_back(session)
    return (
        f"Messages that were due and may have gone since the backup: {doubted}. They wait for a person.\n"
        "So will any other that was due before now, if a queued or repeated event calls for it.\n"
        "Every RB connection is paused. Have RB repeat the revocations and cancellations made since the backup, "
        "then activate the journeys under Conexões."
    )
