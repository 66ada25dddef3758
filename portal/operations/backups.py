"""A backup is one ZIP file, encrypted or not: PostgreSQL's own dump, a manifest, and the keys unless left out."""

import contextlib
import errno
import functools
import hmac
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, inspect, text

from portal.core import clock, schema
from portal.core.database import engine
from portal.core.errors import SetupError
from portal.core.files import sync_folder
from portal.core.settings import ENCRYPTION_KEY, KEY_VERSION, OTHER_KEYS, keys_in, settings
from portal.operations import age, digests, keys, pipes, postgres_tools
from portal.operations.digests import Digest

DUMP, KEYS, MANIFEST = "database.dump", "keys.env", "manifest.json"
DRAFT_PREFIX = ".backup-"
# The dump's header has the server's version, as the first string that starts like "15.4" or "18beta1".
_SERVER_VERSION = re.compile(rb"\0[\x04-\x7f]\0\0\0(\d\d)(?:\.\d|beta|rc|devel)")


def server_major_version() -> int:
    with engine().connect() as connection:
        return int(connection.scalar(text("SELECT current_setting('server_version_num')::int / 10000")))


def gather_statistics() -> None:
    """A dump has none, and without them the planner reads large tables whole."""
    with engine().begin() as connection:
        connection.execute(text("ANALYZE"))


def write(
    file: Path, pg_dump: Path, encryption: age.Encryption | None = None, with_keys: bool = True, spare_bytes: int = 0
) -> None:
    """Writes one snapshot of a running portal. The file appears only when it is complete.

    It gives up rather than leave less than `spare_bytes` of the disk free.
    """
    if file.exists():
        raise SetupError(f"{file} already exists. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(prefix=f"{DRAFT_PREFIX}{file.name[:100]}-", dir=file.parent) as aside:
            (draft := Path(aside, file.name)).touch(mode=0o600)
            with pipes.input_of(functools.partial(_store, draft, encryption, spare_bytes)) as output:
                _write_archive(output, pg_dump, with_keys)
            draft.rename(file)
        sync_folder(file.parent)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from None


def require_working_keys() -> None:
    """A backup holds this process's keys, or their fingerprints. With stale ones, its credentials would be lost."""
    with engine().connect() as connection:
        try:
            keys.require_working(connection)
        except SetupError as error:
            raise SetupError(f"A backup made with these settings lacks the keys to its data. {error}") from None


def _write_archive(output: IO[bytes], pg_dump: Path, with_keys: bool) -> None:
    created_at = clock.now().isoformat(timespec="seconds")
    with postgres_tools.snapshot() as (connection, snapshot), zipfile.ZipFile(output, "w") as archive:
        options = ("--format=custom", f"--snapshot={snapshot}")
        with (
            archive.open(DUMP, "w", force_zip64=True) as dump,
            postgres_tools.running(pg_dump, *options, stdout=subprocess.PIPE) as process,
        ):
            shutil.copyfileobj(process.stdout, dump)
        # Only now: a migration that queued behind this transaction's locks would keep pg_dump waiting for ever.
        manifest = {
            "created_at": created_at,
            "revision": MigrationContext.configure(connection).get_current_revision(),
            "tables": digests.of_tables(connection),
            "key_fingerprints": _fingerprints_in_use(connection),
        }
        archive.writestr(MANIFEST, json.dumps(manifest))
        if with_keys:
            archive.writestr(KEYS, "".join(f"{name}={key}\n" for name, key in settings().key_settings.items()))


def _store(draft: Path, encryption: age.Encryption | None, spare_bytes: int, archive: IO[bytes]) -> None:
    with draft.open("wb") as output, contextlib.ExitStack() as encrypting:
        if encryption:
            archive = encrypting.enter_context(pipes.output_of(functools.partial(encryption.encrypt, archive)))
        while chunk := archive.read(pipes.CHUNK):
            if spare_bytes and shutil.disk_usage(draft).free < spare_bytes:
                raise OSError(errno.ENOSPC, f"it would leave less than {spare_bytes >> 20} MiB of the disk free")
            output.write(chunk)
        output.flush()
        os.fsync(output)


def _fingerprint(key: bytes) -> str:
    return hmac.digest(key, b"jornadas backup", "sha256").hex()[:16]


def _fingerprints_in_use(connection: Connection) -> dict[str, str]:
    versions = sorted(keys.versions_in_use(connection) | {settings().encryption_key_version})
    return {version: _fingerprint(key) for version in versions if (key := settings().key(version))}


@dataclass(frozen=True, repr=False)
class Backup:
    file: Path
    created_at: str
    key_settings: dict[str, str]
    """Empty if the keys were left out."""
    key_fingerprints: dict[str, str] = field(default_factory=dict)
    """By version, for the keys that its values need."""
    tables: dict[str, Digest] | None = None
    """As they were in the dump's snapshot. Earlier versions recorded none."""
    server_version: int | None = None
    open_decrypted: Callable[[], IO[bytes]] | None = None

    @classmethod
    def read(cls, file: Path, secrets: age.Secrets | None = None) -> Self:
        """Reads the whole file, and refuses one that is not sound."""
        try:
            decrypted = (
                pipes.seekable(age.decrypter(file, secrets or age.Secrets())) if age.is_encrypted(file) else None
            )
            with _archive(file, decrypted) as archive:
                if archive.testzip():
                    raise zipfile.BadZipFile
                with archive.open(DUMP) as dump:
                    version = _SERVER_VERSION.search(dump.read(512))
                manifest = json.loads(archive.read(MANIFEST))
                lines = archive.read(KEYS).decode().splitlines() if KEYS in archive.namelist() else []
            key_settings = dict(line.split("=", 1) for line in lines)
            keys_in(key_settings)
            fingerprints = {} if key_settings else manifest["key_fingerprints"]
            tables = (
                {name: Digest(*each) for name, each in manifest["tables"].items()} if "tables" in manifest else None
            )
            created_at, revision = manifest["created_at"], manifest["revision"]
        except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, OSError, RuntimeError):
            raise SetupError(f"{file} is damaged, or was not written by `jornadas backup`.") from None
        if revision is not None and revision not in schema.revisions():
            raise SetupError(f"{file} comes from a newer Jornadas. Upgrade this installation first.")
        return cls(
            file, created_at, key_settings, fingerprints, tables, int(version[1]) if version else None, decrypted
        )

    def require_keys(self, key_settings: Mapping[str, str]) -> None:
        """For a backup that left its keys out: refuses any others."""
        try:
            given = {version: _fingerprint(key) for version, key in keys_in(key_settings).items()}
        except ValueError as error:
            raise SetupError(f"A configured encryption key {error}.") from None
        faults = [
            f"  {version}: " + ("the key that is set is another" if version in given else "no key is set")
            for version, fingerprint in self.key_fingerprints.items()
            if given.get(version) != fingerprint
        ]
        if faults:
            advice = f"Set {ENCRYPTION_KEY} and {KEY_VERSION} as they were then, and any other version in {OTHER_KEYS}."
            raise SetupError("\n".join([f"{self.file} was made without its keys, and needs these:", *faults, advice]))

    def require_a_place(self) -> None:
        """Checks everything that can refuse a restore, before anything changes."""
        others = text(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            " AND usename = current_user AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        with engine().connect() as connection:
            if inspect(connection).get_table_names():
                raise SetupError("The database is not empty. Restore into a new database or an empty data folder.")
            if connection.scalar(others):
                raise SetupError("Something else is connected to the database. Stop the web servers and workers.")
        if not self.key_settings:
            self.require_keys(settings().key_settings)
        elif not settings().has_keys(self.key_settings):
            raise SetupError(
                f"The configured keys are not the backup's. Set those that `jornadas keys show {self.file}` prints."
            )

    def load(self, pg_restore: Path) -> None:
        """Restores the dump, all or nothing. It creates its triggers after its rows, so none of them fires."""
        options = ("--single-transaction", "--no-owner", "--no-privileges")
        with (
            _archive(self.file, self.open_decrypted) as archive,
            postgres_tools.running(pg_restore, *options, stdin=subprocess.PIPE) as process,
            contextlib.suppress(BrokenPipeError),  # Its exit status tells why it stopped reading.
            process.stdin,
        ):
            shutil.copyfileobj(archive.open(DUMP), process.stdin)


@contextlib.contextmanager
def _archive(file: Path, open_decrypted: Callable[[], IO[bytes]] | None) -> Iterator[zipfile.ZipFile]:
    with open_decrypted() if open_decrypted else file.open("rb") as source, zipfile.ZipFile(source) as archive:
        yield archive
