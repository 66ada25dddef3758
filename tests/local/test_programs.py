import os

import pytest

from portal.core.errors import SetupError
from portal.local import conda, programs
from portal.local.account import Account


@pytest.fixture
def install(data_dir, monkeypatch):
    """Puts a stand-in program on an otherwise empty PATH, on a machine that cannot download."""
    data_dir.mkdir()
    data_dir.chmod(0o755)
    os.environ["PATH"] = str(data_dir)
    monkeypatch.setattr(conda, "install", lambda package, major: None)

    def install(name, version):
        program = data_dir / name
        program.write_text(f"#!/bin/sh\necho '{version}'\n")
        program.chmod(0o755)
        return program

    return install


@pytest.fixture
def account(data_dir):
    return Account.for_cluster(data_dir / "cluster")


def test_existing_data_needs_the_version_that_wrote_it(install, account):
    program = install("postgres", "postgres (PostgreSQL) 98.1")
    assert programs.find_postgres(account, 98) == program
    with pytest.raises(SetupError, match="apt install postgresql-99"):
        programs.find_postgres(account, 99)


def test_redis_serves_unless_it_is_too_old(install, account):
    program = install("redis-server", "Redis server v=7.0.15 sha=00000000:0")
    assert programs.find_valkey(account) == program
    install("redis-server", "Redis server v=5.0.7 sha=00000000:0")
    with pytest.raises(SetupError, match="apt install redis-server"):
        programs.find_valkey(account)
