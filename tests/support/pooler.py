"""The real PgBouncer in transaction mode, and pointing this process at another database address."""

import contextlib
import os
import shutil
import subprocess
from unittest import mock

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from portal.core.database import engine
from portal.core.settings import settings
from portal.local.account import Account
from portal.local.throwaway import reserved_port, throwaway_folder
from portal.local.waiting import wait_for
from tests.support.processes import PATIENCE, works

CONFIGURATION = """
[databases]
{dbname} = host={host} port={port} user={user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen_port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
; Each transaction gets another connection, wiped of whatever a session might rely on.
server_round_robin = 1
server_reset_query_always = 1
"""


@contextlib.contextmanager
def pgbouncer(database_url):
    """Gives its URL."""
    if (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
    target = conninfo_to_dict(database_url)
    with throwaway_folder() as folder, reserved_port() as port:
        account = Account.for_cluster(folder)  # PgBouncer refuses root, as PostgreSQL does.
        account.admit_to(folder)
        (file := folder / "pgbouncer.ini").write_text(CONFIGURATION.format(**target, listen_port=port))
        file.chmod(0o644)
        url = f"postgresql://{target['user']}@127.0.0.1:{port}/{target['dbname']}"
        with subprocess.Popen([program, "--quiet", file], **account.process_options()) as process:
            try:
                wait_for(lambda: process.poll() is not None or works(lambda: psycopg.connect(url).close()), PATIENCE)
                assert process.poll() is None
                yield url
            finally:
                process.kill()


@contextlib.contextmanager
def connecting_to(url):
    """New connections go to `url`, and take the time-outs as they are patched now."""
    _forget_connections()
    try:
        with mock.patch.dict(os.environ, DATABASE_URL=url):
            settings.cache_clear()
            yield
            _forget_connections()
    finally:
        settings.cache_clear()
        engine.cache_clear()


def _forget_connections():
    engine().dispose()
    engine(autocommit=True).dispose()
    engine.cache_clear()
