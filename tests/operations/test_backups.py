import os
import stat
import zipfile
from datetime import UTC, datetime

import httpx
import psycopg
import pytest
from sqlalchemy import func, select

from portal.dashboard.models import Tally
from portal.local.waiting import wait_for
from tests.journeys.helpers import process
from tests.support.commands import refusal, run
from tests.support.processes import JORNADAS, PATIENCE, Up, jornadas


class Restored(Up):
    def command(self):
        return [*JORNADAS, "up", "--port", str(self.port)]


@pytest.fixture
def backup(shop, clock, tmp_path):
    """Holds one message that went, one that was due, and one event that was still in the inbox."""
    clock.move_to(datetime(2020, 10, 20, 15, tzinfo=UTC))  # Other processes have the real clock.
    shop.send(order="1")
    shop.accept(order="due")
    process(shop)
    shop.accept(order="2")
    file = tmp_path / "backup.zip"
    assert run("backup", str(file)).exit_code == 0
    return file


def test_a_backup_restored_into_an_empty_folder_takes_events_under_the_old_secret(shop, backup, clock, request):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    tallied = shop.db.scalar(select(func.sum(Tally.count)))
    portal = Restored(request.getfixturevalue("data_dir"))
    done = jornadas("restore", backup)
    assert done.returncode == 0, done.stderr
    assert "may have gone since the backup: 1." in done.stdout

    portal.start()
    try:
        assert portal.sql("SELECT sum(count) FROM tallies") == (tallied,)
        assert portal.sql("SELECT enabled FROM connections") == (False,)
        assert portal.sql("SELECT count(*) > 0 FROM pg_stats WHERE tablename = 'sends'") == (True,)
        with pytest.raises(psycopg.errors.RestrictViolation):
            portal.sql("DELETE FROM email_messages")

        portal.sql("UPDATE connections SET enabled = true")
        clock.move_to(portal.sql("SELECT now()")[0])
        event, url = shop.event(order="3"), shop.webhook.replace("localhost", f"127.0.0.1:{portal.port}")
        body = httpx.Request("POST", url, json=event).content
        headers = shop.headers(body, event["event_id"])
        answer = httpx.post(url, content=body, headers=headers, trust_env=False, timeout=PATIENCE)
        assert answer.status_code == 202
        fates = "SELECT array_agg(coalesce(text, reason) ORDER BY id) FROM sends WHERE state IN ('sent', 'unknown')"
        assert wait_for(lambda: portal.sql(fates) == (["Pedido A-1", "restored", "restored", "Pedido A-3"],), PATIENCE)
    finally:
        portal.stop()


def test_a_restore_needs_an_empty_database_to_itself_and_the_backups_keys(backup, servers, monkeypatch):
    assert "not empty" in refusal("restore", str(backup))
    with psycopg.connect(servers.database_url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE restored")
    monkeypatch.setenv("DATABASE_URL", servers.database_url.replace("/jornadas?", "/restored?"))
    with psycopg.connect(os.environ["DATABASE_URL"]):
        assert "Stop the web servers and workers" in jornadas("restore", backup).stderr
    with monkeypatch.context() as wrong:
        wrong.setenv("RB_JOURNEYS_SECRETS_ENCRYPTION_KEY", "6b" * 32)
        assert "not the backup's" in jornadas("restore", backup).stderr
    assert jornadas("restore", backup).returncode == 0


def test_a_backup_replaces_no_file_and_a_damaged_one_is_refused(backup):
    content = backup.read_bytes()
    assert "already exists" in refusal("backup", str(backup))
    assert "Cannot write" in refusal("backup", str(backup.parent / "missing" / "backup.zip"))
    assert list(backup.parent.iterdir()) == [backup] and backup.read_bytes() == content
    assert f"KEY={'5a' * 32}\n" in zipfile.Path(backup, "keys.env").read_text()
    for damaged in (b"", content[:-100], content[:500] + b"damage" + content[506:]):
        backup.write_bytes(damaged)
        assert "is damaged" in refusal("restore", str(backup))
