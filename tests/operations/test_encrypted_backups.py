"""Encryption, keys left out, and `--verify`, through the commands."""

import contextlib
import json
import os
import signal
import zipfile
from pathlib import Path

import psycopg
import pyrage

from portal.core import database
from portal.core.settings import ENCRYPTION_KEY, KEY_VERSION, OTHER_KEYS
from portal.local import verification
from portal.operations import digests, pipes
from portal.operations.models import BackupRecord
from tests.support.commands import refusal, run

PASSPHRASE = "uma frase só nossa"
KEY = "5a" * 32


@contextlib.contextmanager
def on_an_empty_database(servers, configure):
    """Yields how to ask it for one value."""
    url = servers.database_url.replace("/jornadas?", "/empty?")

    def value_of(statement):
        with psycopg.connect(url) as connection:
            return connection.execute(statement).fetchone()[0]

    with psycopg.connect(servers.database_url, autocommit=True) as server:
        server.execute("CREATE DATABASE empty")
        configure(DATABASE_URL=url)
        database.engine.cache_clear()
        try:
            yield value_of
        finally:
            database.engine().dispose()
            database.engine.cache_clear()
            server.execute("DROP DATABASE empty WITH (FORCE)")


def rewritten(file, change):
    """A sound ZIP file, whose members `change` has edited."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(members, manifest)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return str(file)


def test_an_encrypted_backup_without_its_keys_needs_the_right_ones(shop, servers, configure, tmp_path, monkeypatch):
    monkeypatch.setattr(pipes, "CHUNK", 16384)  # Or all of it would stay in memory.
    shop.send()
    configure(**{ENCRYPTION_KEY: "7c" * 32, KEY_VERSION: "v2", OTHER_KEYS: f"v1:{KEY},unused:{'8d' * 32}"})
    file = str(tmp_path / "backup.zip.age")
    done = run("backup", file, "--ask-passphrase", "--without-keys", input=f"{PASSPHRASE}\n" * 2)
    assert "encrypted to a passphrase" in done.stderr and "Warning" not in done.stderr and PASSPHRASE not in done.output
    assert [str(each) for each in tmp_path.iterdir()] == [file] and b"PGDMP" not in Path(file).read_bytes()
    assert shop.db.query(BackupRecord).one().is_encrypted

    (secret := tmp_path / "passphrase").write_text(f"{PASSPHRASE}\n")
    with on_an_empty_database(servers, configure) as value_of:
        assert "--passphrase-file" in refusal("restore", file)
        configure(JORNADAS_BACKUP_PASSPHRASE=PASSPHRASE, **{ENCRYPTION_KEY: "6b" * 32, OTHER_KEYS: ""})
        assert "needs these:\n  v1: no key is set\n  v2: the key that is set is another\nSet" in refusal(
            "restore", file
        )
        assert value_of("SELECT to_regclass('sends')") is None
        configure(JORNADAS_BACKUP_PASSPHRASE="another", **{ENCRYPTION_KEY: "7c" * 32, OTHER_KEYS: f"v1:{KEY}"})
        assert "passphrase does not open" in refusal("restore", file)
        assert "Restored" in run("restore", file, "--passphrase-file", str(secret)).stdout
        assert value_of("SELECT text FROM sends") == "Pedido A-100"
        assert value_of("SELECT backed_up_at FROM restores") == shop.db.query(BackupRecord).one().began_at


def test_a_backup_says_whether_it_is_in_clear_and_refuses_what_is_unclear(db, configure, tmp_path):
    key, clear, locked = pyrage.x25519.Identity.generate(), str(tmp_path / "a.zip"), str(tmp_path / "b.zip.age")
    assert "would not be encrypted" in run("backup", locked).stderr
    assert "Choose one" in run("backup", locked, "--ask-passphrase", "--recipient", "age1").stderr
    assert "at least 12" in refusal("backup", locked, "--ask-passphrase", input="short\n" * 2)
    assert "does not exist" in run("backup", "--verify", locked).stderr
    assert not any(tmp_path.iterdir())
    assert f"Warning: {clear} is not encrypted" in run("backup", clear).stderr

    configure(JORNADAS_BACKUP_RECIPIENTS=f"{pyrage.x25519.Identity.generate().to_public()}, {key.to_public()}")
    assert "encrypted to 2 public keys" in run("backup", locked).stderr
    (identity := tmp_path / "identity").write_text(str(key))
    assert f"{ENCRYPTION_KEY}={KEY}\n" in run("keys", "show", locked, "--identity", str(identity)).stdout


def test_a_backup_that_fails_or_is_stopped_leaves_nothing(db, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "of_tables", lambda connection: signal.raise_signal(signal.SIGTERM))
    assert "Aborted" in refusal("backup", str(tmp_path / "stopped.zip"))
    monkeypatch.setattr("portal.cli.backups._pg_dump", lambda: Path("/usr/bin/false"))
    monkeypatch.setenv("JORNADAS_BACKUP_PASSPHRASE", PASSPHRASE)
    assert "nothing was kept" in refusal("backup", str(tmp_path / "failed.zip"))
    assert not any(tmp_path.iterdir()) and not db.query(BackupRecord).all()


def test_verifying_compares_with_the_snapshot_and_leaves_the_live_database_alone(
    shop, configure, tmp_path, monkeypatch
):
    shop.send(order="1")
    file, of_tables, folders = tmp_path / "backup.zip", digests.of_tables, []
    with monkeypatch.context() as busy:  # The portal moves on between the dump and the digests.
        busy.setattr(digests, "of_tables", lambda connection: (shop.send(order="2"), of_tables(connection))[1])
        run("backup", str(file))
    servers = verification.Servers
    monkeypatch.setattr(verification, "Servers", lambda folder: folders.append(folder) or servers(folder))
    nowhere = f"postgresql://@/none?host={tmp_path}"
    configure(DATABASE_URL=nowhere, JORNADAS_DIRECT_DATABASE_URL=nowhere, PGOPTIONS="--no-such-option")
    environment = dict(os.environ)

    sound = run("backup", "--verify", str(file))
    assert [line[:10] for line in sound.stdout.splitlines()] == ["ok   file:", "ok   table", "ok   keys:"]
    assert sound.exit_code == 0 and "All stored values open (3)." in sound.stdout

    def spoil(members, manifest):
        manifest["tables"]["sends"][1] = "0" * 16
        manifest["tables"]["gone"] = [4, "0" * 16]
        members["keys.env"] = members["keys.env"].replace(KEY.encode(), b"6b" * 32)

    faulty = run("backup", "--verify", rewritten(file, spoil))
    subjects = [line.split(":")[0] for line in faulty.stdout.splitlines()[1:]]
    assert (faulty.exit_code, subjects) == (1, ["FAIL table gone", "FAIL table sends", "FAIL keys"])
    assert os.environ == environment and len(folders) == 2 and not any(each.exists() for each in folders)


def test_a_backup_of_an_earlier_version_says_what_could_not_be_compared():
    [finding] = verification.compare(None, {"sends": digests.Digest(2, "")})
    assert finding.is_well and finding.is_warning and "nothing to compare" in finding.text


def test_a_digest_follows_a_tables_values_and_not_the_sessions_formats(shop):
    shop.send()
    connection = shop.db.connection()
    before = digests.of_tables(connection)
    connection.exec_driver_sql("UPDATE sends SET due_at = due_at + '1 us'")
    connection.exec_driver_sql("SET LOCAL timezone = 'Asia/Tokyo'; SET LOCAL bytea_output = 'escape'")
    after = digests.of_tables(connection)
    assert [name for name in before if before[name] != after[name]] == ["sends"] and after["sends"].rows == 1
    assert before.keys() == {*database.Base.metadata.tables, "alembic_version"}
