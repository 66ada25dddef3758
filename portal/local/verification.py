"""Restores a backup on a throw-away server, and compares it with what the backup recorded of its own snapshot."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping

from portal.core import schema
from portal.core.database import engine, new_session
from portal.core.errors import SetupError
from portal.core.settings import ENCRYPTION_KEY, KEY_BYTES, Settings, settings
from portal.local.programs import find_postgres_client
from portal.local.servers import Servers
from portal.local.supervisor import Supervisor
from portal.local.throwaway import throwaway_folder
from portal.operations import backups, digests, keys
from portal.operations.digests import Digest
from portal.operations.preflight import Finding


def findings(backup: backups.Backup, keys_at_hand: Mapping[str, str]) -> Iterator[Finding]:
    """`keys_at_hand` serve only for a backup that left its own out."""
    yield Finding("file", True, f"It is whole, and holds the backup of {backup.created_at}.")
    key_settings = backup.key_settings or keys_at_hand
    key_finding = _fault_of_keys(backup, key_settings)
    with _throwaway_database(backup.server_version, {} if key_finding else key_settings):
        backup.load(find_postgres_client("pg_restore", backups.server_major_version()))
        with engine().connect() as connection:
            restored = digests.of_tables(connection)
        yield from compare(backup.tables, restored)
        yield key_finding or _open_values()


def compare(recorded: Mapping[str, Digest] | None, restored: Mapping[str, Digest]) -> Iterator[Finding]:
    total = f"{len(restored)} tables with {sum(each.rows for each in restored.values())} rows were restored"
    if recorded is None:
        text = f"{total}. This backup is of an earlier version, which recorded nothing to compare them with."
        yield Finding("tables", True, text, is_warning=True)
    elif recorded == restored:
        yield Finding("tables", True, f"{total}, and each table has the count and digest of the snapshot.")
    else:
        for name in sorted(recorded.keys() | restored.keys()):
            if (was := recorded.get(name)) != (found := restored.get(name)):
                yield Finding(f"table {name}", False, f"The snapshot had {_told(was)}; the restore has {_told(found)}.")


def _told(digest: Digest | None) -> str:
    return f"{digest.rows} rows with digest {digest.value}" if digest else "no such table"


def _fault_of_keys(backup: backups.Backup, key_settings: Mapping[str, str]) -> Finding | None:
    if ENCRYPTION_KEY not in key_settings:
        versions = ", ".join(backup.key_fingerprints)
        text = f"Not checked: the backup left them out, and none is set here. A restore will need {versions}."
        return Finding("keys", True, text, is_warning=True)
    try:
        backup.require_keys(key_settings)
    except SetupError as error:
        return Finding("keys", False, str(error))
    return None


def _open_values() -> Finding:
    try:
        schema.migrate()  # As a restore does, and so that the models fit.
        with new_session() as session:
            return Finding("keys", True, f"All stored values open ({keys.open_all(session).total()}).")
    except SetupError as error:
        return Finding("keys", False, str(error))


@contextlib.contextmanager
def _throwaway_database(major: int | None, key_settings: Mapping[str, str]) -> Iterator[None]:
    """Points this process at a new server. No setting of the portal or of libpq is left to lead to the live one."""
    ours = {(field.alias or name).upper() for name, field in Settings.model_fields.items()}
    others = {name: value for name, value in os.environ.items() if name.upper() not in ours and name[:2] != "PG"}
    with throwaway_folder() as folder, Supervisor(folder) as supervisor, contextlib.ExitStack() as cleanup:
        servers = Servers(folder)
        invented = {
            "DATABASE_URL": servers.database_url,
            "REDIS_URL": servers.redis_url,
            "CRM_BACKEND_PUBLIC_URL": "http://127.0.0.1",
            "SECRET_KEY": secrets.token_hex(KEY_BYTES),
            ENCRYPTION_KEY: secrets.token_hex(KEY_BYTES),
        }
        cleanup.callback(_use, dict(os.environ))
        _use(others | invented | dict(key_settings))
        cleanup.callback(engine().dispose)
        supervisor.start(servers.postgres(durable=False, major=major))
        yield


def _use(environment: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    settings.cache_clear()
    engine.cache_clear()
