"""Reaches PostgreSQL itself, past any pooler, for pg_dump and pg_restore."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, NullPool, create_engine, make_url

from portal.core import time_outs
from portal.core.database import engine
from portal.core.errors import SetupError
from portal.core.settings import settings


def _direct_url() -> str:
    """PostgreSQL's tools change their session's settings, which a pooler would pass on to the portal."""
    if direct := settings().direct_database_url:
        return direct.get_secret_value()
    with engine().connect() as connection:
        if time_outs.is_pooled(connection):
            raise SetupError("DATABASE_URL leads to a pooler. Set JORNADAS_DIRECT_DATABASE_URL to PostgreSQL itself.")
    return settings().database_url.get_secret_value()


@contextlib.contextmanager
def snapshot() -> Iterator[tuple[Connection, str]]:
    """A transaction with no time limit, and the name by which pg_dump sees exactly what it sees."""
    url = make_url(_direct_url()).set(drivername="postgresql+psycopg")
    direct = create_engine(
        url, poolclass=NullPool, isolation_level="REPEATABLE READ", connect_args=time_outs.CLIENT_OPTIONS
    )
    with direct.connect() as connection:
        connection.exec_driver_sql(f"SET statement_timeout = 0; SET lock_timeout = 0; SET {time_outs.IDLE} = 0")
        yield connection, connection.exec_driver_sql("SELECT pg_export_snapshot()").scalar_one()


@contextlib.contextmanager
def running(program: Path, *options: str, **pipes: Any) -> Iterator[Any]:
    target = conninfo_to_dict(_direct_url().replace("+psycopg://", "://", 1))
    # Other users of the machine can read a command line, but not an environment.
    password = {"PGPASSWORD": str(target.pop("password"))} if "password" in target else {}
    command = [str(program), *options, "--no-password", f"--dbname={make_conninfo('', **target)}"]
    with subprocess.Popen(command, env=os.environ | password, **pipes) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            raise
    if process.returncode != 0:
        raise SetupError(f"{program.name} failed, and nothing was kept. Its messages are above.")
