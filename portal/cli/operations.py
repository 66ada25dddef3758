"""Looking after an installation: checks and keys."""

import click

from portal.cli.backups import show_keys
from portal.cli.common import DEMO, on_the_portal, report
from portal.core.database import new_session
from portal.core.settings import settings
from portal.local import maintenance
from portal.operations import keys as stored
from portal.operations.preflight import findings


@click.command()
@on_the_portal
def preflight() -> None:
    """Check the schema, the keys, Redis, SMTP, the model, the public URL and the last backup."""
    report(findings())


@click.group()
def keys() -> None:
    """Replace the key that encrypts stored credentials, or read a backup's."""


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


keys.add_command(show_keys)
