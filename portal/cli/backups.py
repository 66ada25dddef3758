"""Making, checking and restoring backups."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click
from sqlalchemy.exc import DBAPIError

from portal.cli.common import DEMO, on_the_portal, report, use_the_portal
from portal.core import clock, schema
from portal.core.database import new_session
from portal.core.errors import SetupError
from portal.core.settings import BACKUP_PASSPHRASE, settings
from portal.local import maintenance, verification
from portal.local.folder import adopt_environment
from portal.local.programs import find_postgres_client
from portal.local.stopping import Stopped, StopSignals
from portal.operations import age, backup_log, backups, daily_backups, recovery
from portal.operations.models import BackupRecord

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
IDENTITY = click.option(
    "--identity", "identities", type=EXISTING_FILE, multiple=True, help="A file of secret keys that opens the backup."
)
PASSPHRASE_FILE = click.option(
    "--passphrase-file", type=EXISTING_FILE, help=f"Its first line is the passphrase. Or set {BACKUP_PASSPHRASE}."
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--recipient", "recipients", metavar="KEY", multiple=True, help="Encrypt it to this public key.")
@click.option("--ask-passphrase", is_flag=True, help="Encrypt it to a passphrase, typed at a prompt.")
@PASSPHRASE_FILE
@click.option("--without-keys", is_flag=True, help="Leave out the keys that encrypt stored credentials.")
@click.option("--verify", is_flag=True, help="Write nothing: restore FILE on a throw-away server, and compare.")
@IDENTITY
@DEMO
def backup(
    file: Path,
    demo: bool,
    recipients: Sequence[str] = (),
    ask_passphrase: bool = False,
    passphrase_file: Path | None = None,
    without_keys: bool = False,
    verify: bool = False,
    identities: Sequence[Path] = (),
) -> None:
    """Write the database and its keys to a new FILE, while the portal runs. It is a ZIP, or one encrypted with age."""
    if verify:
        if recipients or without_keys:
            raise click.UsageError("--recipient and --without-keys are for writing a backup, not for --verify.")
        source = _read(EXISTING_FILE.convert(file, None, None), identities, passphrase_file)
        with _cleaning_up_on_stop():
            report(verification.findings(source, {} if source.key_settings else maintenance.keys_at_hand(demo)))
        return
    if identities:
        raise click.UsageError("--identity is for --verify. To encrypt, give the public key with --recipient.")
    if bool(recipients) + ask_passphrase + bool(passphrase_file) > 1:
        raise click.UsageError("Choose one of --recipient, --ask-passphrase and --passphrase-file.")
    use_the_portal(demo)
    encryption = _encryption(recipients, ask_passphrase, passphrase_file)
    if file.suffix == ".age" and encryption is None:
        raise click.UsageError(f"{file} would not be encrypted. Add --recipient or --ask-passphrase.")
    record = BackupRecord(began_at=clock.now(), is_encrypted=bool(encryption))
    with _cleaning_up_on_stop():
        backups.write(file, _pg_dump(), encryption, with_keys=not without_keys)
    _describe(file, encryption, without_keys)
    backups.require_working_keys()  # Afterwards: the data is worth saving even where a key is lost.
    try:
        with new_session() as session:
            backup_log.note(session, record)
    except DBAPIError:  # As on a standby, or before `migrate`.
        click.echo("The backup is complete, but this database could not record it.", err=True)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@on_the_portal
def daily_backup(folder: Path) -> None:
    """Write today's backup into FOLDER, unless it is there, and delete the oldest. `up` runs this by itself."""
    if not (kept := settings().daily_backups):
        raise SetupError("JORNADAS_DAILY_BACKUPS is 0, which turns daily backups off.")
    with daily_backups.noting_failure():
        encryption = configured_encryption()
    with _cleaning_up_on_stop():
        file = daily_backups.take(folder, kept, _pg_dump, encryption)
    if file:
        _describe(file, encryption)


@click.command()
@click.argument("file", type=EXISTING_FILE)
@IDENTITY
@PASSPHRASE_FILE
@DEMO
def restore(file: Path, demo: bool, identities: Sequence[Path] = (), passphrase_file: Path | None = None) -> None:
    """Load a backup into an empty database or data folder. Stop the portal first."""
    source = _read(file, identities, passphrase_file)
    if not source.key_settings:
        source.require_keys(maintenance.keys_at_hand(demo))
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
        backups.gather_statistics()
        schema.migrate()
        held = _hold_back(datetime.fromisoformat(source.created_at))
    click.echo(f"Restored the backup of {source.created_at}.\n{held}")


@click.command("show")
@click.argument("file", type=EXISTING_FILE)
@IDENTITY
@PASSPHRASE_FILE
def show_keys(file: Path, identities: Sequence[Path], passphrase_file: Path | None) -> None:
    """Print the keys that a backup holds, as settings."""
    source = _read(file, identities, passphrase_file)
    source.require_keys({})
    for name, value in source.key_settings.items():
        click.echo(f"{name}={value}")


@click.command()
@on_the_portal
def hold_back() -> None:
    """Keep a database restored by other means from sending twice. Run it before starting any worker."""
    click.echo(_hold_back())


@click.command()
@on_the_portal
def confirm_steps() -> None:
    """After a restore, say for every organization that no step was brought forward since the backup."""
    with new_session() as session:
        click.echo(f"Organizations whose steps were confirmed: {recovery.confirm_unchanged_steps(session)}.")


def configured_encryption() -> age.Encryption | None:
    if recipients := settings().backup_recipients:
        return age.PublicKeys(recipients)
    return age.Passphrase(passphrase.get_secret_value()) if (passphrase := settings().backup_passphrase) else None


def _encryption(recipients: Sequence[str], ask: bool, passphrase_file: Path | None) -> age.Encryption | None:
    if recipients:
        return age.PublicKeys(recipients)
    if ask:
        return age.Passphrase(click.prompt("Passphrase", hide_input=True, confirmation_prompt=True, err=True))
    return age.Passphrase(_first_line(passphrase_file)) if passphrase_file else configured_encryption()


def _first_line(file: Path) -> str:
    with file.open(encoding="utf-8", errors="surrogateescape") as lines:
        return lines.readline(4096).removesuffix("\n")


def _read(file: Path, identities: Sequence[Path], passphrase_file: Path | None) -> backups.Backup:
    def passphrase_of(locked: Path) -> str | None:
        if passphrase_file:
            return _first_line(passphrase_file)
        if (given := os.environ.get(BACKUP_PASSPHRASE)) or not sys.stdin.isatty():
            return given or None
        return str(click.prompt(f"Passphrase of {locked}", hide_input=True, err=True))

    return backups.Backup.read(file, age.Secrets(identities, passphrase_of))


def _pg_dump() -> Path:
    return find_postgres_client("pg_dump", backups.server_major_version())


def _describe(file: Path, encryption: age.Encryption | None, without_keys: bool = False) -> None:
    if encryption:
        text = f"{file} is encrypted to {encryption}. Keep it on another machine, apart from what opens it."
    else:
        holds = "customers' data" if without_keys else "customers' data and the encryption keys"
        text = (
            f"Warning: {file} is not encrypted, and holds {holds}. Keep it private, on another machine. "
            "JORNADAS_BACKUP_RECIPIENTS encrypts the next ones."
        )
    click.echo(text + " It cannot be restored without the encryption keys, which it lacks." * without_keys, err=True)


@contextlib.contextmanager
def _cleaning_up_on_stop() -> Iterator[None]:
    """Has SIGTERM and SIGHUP unwind like Ctrl-C, so that no draft is left."""
    with StopSignals() as stop:
        try:
            with stop.interruptible():
                yield
        except Stopped:
            raise click.Abort from None


def _hold_back(backed_up_at: datetime | None = None) -> str:
    with new_session() as session:
        doubted = recovery.hold_back(session, backed_up_at)
    return (
        f"Messages that were due and may have gone since the backup: {doubted}. They wait for a person.\n"
        "So will any other that was due before now, if a queued or repeated event calls for it.\n"
        "Later messages of journeys that had begun wait until an administrator confirms the steps, from the home "
        "page. If no step was brought forward since the backup, `jornadas confirm-steps` says so for everybody.\n"
        "Every RB connection is paused. Have RB repeat the revocations and cancellations made since the backup, "
        "then activate the journeys under Conexões."
    )
