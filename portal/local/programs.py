"""Finds the servers' programs: the machine's own first, then conda-forge's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from portal.core.errors import SetupError
from portal.local import conda
from portal.local.account import Account

POSTGRES_OLDEST = 15
POSTGRES_DOWNLOADED = 18
REDIS_OLDEST = 6
VALKEY_DOWNLOADED = 9


def find_postgres(account: Account, major: int | None) -> Path:
    """Finds PostgreSQL's programs, of the `major` version that wrote the data if there is any."""
    for program in _postgres_candidates(major or POSTGRES_DOWNLOADED):
        found = _major_version(program, account)
        if found == major or (major is None and found >= POSTGRES_OLDEST and program.with_name("initdb").exists()):
            return program
    suffix = f"-{major}" if major else ""
    raise SetupError(
        f"PostgreSQL {major or f'{POSTGRES_OLDEST} or newer'} is not installed and could not be downloaded.\n"
        f"Run `sudo apt install postgresql{suffix}` or `brew install postgresql@{major or POSTGRES_DOWNLOADED}` "
        "(and put it on PATH), or set DATABASE_URL."
    )


def find_postgres_client(name: str, major: int) -> Path:
    """Finds a client of the server's own version.

    An older pg_dump refuses the server, and a newer one writes what the server cannot restore.
    """
    for program in _client_candidates(name, major):
        if _major_version(program, Account(os.geteuid(), os.getegid())) == major:
            return program
    raise SetupError(
        f"{name} {major} is not installed and could not be downloaded.\n"
        f"Run `sudo apt install postgresql-client-{major}`, or put it on PATH."
    )


def find_valkey(account: Account) -> Path:
    for program in _valkey_candidates():
        if _major_version(program, account) >= REDIS_OLDEST:
            return program
    raise SetupError(
        "Neither Valkey nor Redis is installed, and Valkey could not be downloaded.\n"
        "Run `sudo apt install redis-server` or `brew install valkey`, or set REDIS_URL."
    )


def _postgres_candidates(major_to_download: int) -> Iterator[Path]:
    yield from (program.resolve() for program in _on_path("postgres"))
    yield from sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), reverse=True)
    if folder := conda.install("postgresql", major_to_download):
        yield folder / "postgres"


def _client_candidates(name: str, major: int) -> Iterator[Path]:
    yield Path(f"/usr/lib/postgresql/{major}/bin", name)
    yield from _on_path(name)
    if folder := conda.install("postgresql", major):
        yield folder / name


def _valkey_candidates() -> Iterator[Path]:
    yield from _on_path("valkey-server")
    yield from _on_path("redis-server")
    if folder := conda.install("valkey-server", VALKEY_DOWNLOADED):
        yield folder / "valkey-server"


def _on_path(name: str) -> Iterator[Path]:
    programs = (Path(folder, name).absolute() for folder in os.get_exec_path())
    return (program for program in programs if os.access(program, os.X_OK))


def _major_version(program: Path, account: Account) -> int:
    """The program's major version, or zero when the account cannot run it."""
    try:
        version = re.search(r"\d+", account.run(program, "--version").stdout)
    except OSError:
        return 0
    return int(version[0]) if version else 0
