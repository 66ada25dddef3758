"""A backup is one ZIP file: PostgreSQL's own dump, the keys that open it, and the schema's revision."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import inspect, text

from portal.core import clock, schema, time_outs
from portal.core.database import engine
from portal.core.errors import SetupError
from portal.core.settings import settings

DUMP, KEYS, MANIFEST = "database.dump", "keys.env", "manifest.json"


def server_major_version() -> int:
    with engine().connect() as connection:
        return int(connection.scalar(text("SELECT current_setting('server_version_num')::int / 10000")))


def write(file: Path, pg_dump: Path) -> None:
    """Writes one snapshot of a running portal. The file appears only when it is complete."""
    if file.exists():
        raise SetupError(f"{file} already exists. Choose another name.")
    manifest = {"created_at": clock.now().isoformat(timespec="seconds"), "revision": schema.current_revision()}
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=file.parent) as aside:
            (draft := Path(aside, file.name)).touch(mode=0o600)
            with draft.open("wb") as output:
                with zipfile.ZipFile(output, "w") as archive, archive.open(DUMP, "w", force_zip64=True) as dump:
                    with _running(pg_dump, "--format=custom", stdout=subprocess.PIPE) as process:
                        shutil.copyfileobj(process.stdout, dump)
                    dump.close()
                    archive.writestr(MANIFEST, json.dumps(manifest))
                    archive.writestr(KEYS, "".join(f"{name}={key}\n" for name, key in settings().key_settings.items()))
                os.fsync(output)
            draft.rename(file)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from None


@dataclass(frozen=True, repr=False)
class Backup:
    file: Path
    created_at: str
    key_settings: dict[str, str]

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            with zipfile.ZipFile(file) as archive:
                if archive.testzip() or DUMP not in archive.namelist():
                    raise zipfile.BadZipFile
                manifest = json.loads(archive.read(MANIFEST))
                keys = dict(line.split("=", 1) for line in archive.read(KEYS).decode().splitlines())
            created_at, revision = manifest["created_at"], manifest["revision"]
        except (zipfile.BadZipFile, KeyError, ValueError):
            raise SetupError(f"{file} is damaged, or was not written by `jornadas backup`.") from None
        if revision is not None and revision not in schema.revisions():
            raise SetupError(f"{file} comes from a newer Jornadas. Upgrade this installation first.")
        return cls(file, created_at, keys)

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
        if not settings().has_keys(self.key_settings):
            raise SetupError(
                f"The configured keys are not the backup's. Set those that `unzip -p {self.file} {KEYS}` prints."
            )

    def load(self, pg_restore: Path) -> None:
        """Restores the dump, all or nothing. It creates its triggers after its rows, so none of them fires."""
        options = ("--single-transaction", "--no-owner", "--no-privileges")
        with (
            zipfile.ZipFile(self.file) as archive,
            _running(pg_restore, *options, stdin=subprocess.PIPE) as process,
            contextlib.suppress(BrokenPipeError),  # Its exit status tells why it stopped reading.
            process.stdin,
        ):
            shutil.copyfileobj(archive.open(DUMP), process.stdin)


def _direct_url() -> str:
    """PostgreSQL's tools change their session's settings, which a pooler would pass on to the portal."""
    if direct := settings().direct_database_url:
        return direct.get_secret_value()
    with engine().connect() as connection:
        if time_outs.is_pooled(connection):
            raise SetupError("DATABASE_URL leads to a pooler. Set JORNADAS_DIRECT_DATABASE_URL to PostgreSQL itself.")
    return settings().database_url.get_secret_value()


@contextlib.contextmanager
def _running(program: Path, *options: str, **pipes: Any) -> Iterator[Any]:
    target = conninfo_to_dict(_direct_url().replace("+psycopg://", "://", 1))
    # Other users of the machine can read a command line, but not an environment.
    password = {"PGPASSWORD": str(target.pop("password"))} if "password" in target else {}
    command = [str(program), *options, "--no-password", f"--dbname={make_conninfo('', **target)}"]
    with subprocess.Popen(command, env=os.environ | password, **pipes) as process:
        yield process
    if process.returncode != 0:
        raise SetupError(f"{program.name} failed, and nothing was kept. Its messages are above.")
