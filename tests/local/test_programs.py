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


RATTLER = """
import atexit, os, signal
atexit.register(os.write, 2, b"Fatal Python error")
Gateway = lambda cache_dir: None
class VirtualPackage:
    detect = list
async def solve(*arguments, **options):
    {fate}
async def install(records, prefix, **options):
    (prefix / "bin").mkdir(parents=True)
"""


@pytest.mark.parametrize(
    ("fate", "told"),
    [
        ("pass", []),
        ("raise OSError('no network')", ["The download failed: no network"]),
        ("signal.raise_signal(signal.SIGKILL)", ["The download was ended by signal 9."]),
    ],
)
def test_a_download_tells_of_its_failure_and_never_of_a_crash_at_its_exit(tmp_path, monkeypatch, capfd, fate, told):
    (tmp_path / "rattler.py").write_text(RATTLER.format(fate=fate))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(conda, "cache_folder", lambda: tmp_path / "cache")
    assert conda.install("valkey-server", 9) == (None if told else tmp_path / "cache/valkey-server-9/bin")
    assert capfd.readouterr().err.splitlines()[1:] == told
