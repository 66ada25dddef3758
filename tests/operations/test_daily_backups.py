import os
import stat

import pyrage
import pytest

from portal.core.clock import now
from portal.operations import backup_log, daily_backups, preflight
from portal.operations.models import BackupRecord
from tests.operations.helpers import BEARER, TOKEN, samples
from tests.support.browser import words
from tests.support.commands import refusal, run

DAY = 86400


def test_one_backup_is_made_each_day_and_only_our_own_oldest_are_deleted(db, clock, configure, tmp_path):
    configure(JORNADAS_DAILY_BACKUPS=2)
    folder = tmp_path / "backups"

    def take():
        return run("daily-backup", str(folder)).stderr

    assert "is not encrypted" in take() and stat.S_IMODE(folder.stat().st_mode) == 0o700
    clock.shift(14 * 3600)  # 02:00, which is still that day.
    assert take() == ""
    run("backup", str(folder / "by-hand.zip"))
    (folder / "jornadas-daily-20200101T000000Z.zip").touch()
    (abandoned := folder / ".backup-jornadas-daily-20200101T000000Z.zip-x").mkdir()
    os.utime(abandoned, (0, 0))
    configure(JORNADAS_BACKUP_RECIPIENTS=pyrage.x25519.Identity.generate().to_public())
    for wait in (3600, 3 * DAY):
        clock.shift(wait)
        assert "encrypted to a public key" in take()
    assert sorted(each.name.removeprefix("jornadas-daily-") for each in folder.iterdir()) == [
        "20200101T000000Z.zip",
        "20261021T060000Z.zip.age",
        "20261024T060000Z.zip.age",
        "by-hand.zip",
    ]


def test_a_mistyped_recipient_is_recorded_as_a_failure(db, clock, configure, tmp_path):
    configure(JORNADAS_DAILY_BACKUPS=1, JORNADAS_BACKUP_RECIPIENTS="age1mistyped")
    assert "age1" in refusal("daily-backup", str(tmp_path))
    assert backup_log.standing(db, now()).failed_at == now()


def test_the_last_backups_age_and_a_failure_are_shown(shop, clock, configure, tmp_path, monkeypatch):
    configure(JORNADAS_METRICS_TOKEN=TOKEN, JORNADAS_DAILY_BACKUPS=1)

    def shown():
        scraped = samples(shop.app.test_client().get("/metrics", headers=BEARER).text)
        warns = isinstance(preflight.check_backup(), preflight.Caution)
        visitor = shop.member("system_administrator")
        page = visitor.get("/overview")
        assert ("alert-warning" in page.text) == ("alert-warning" in visitor.get("/organizations").text) == warns
        return words(page), warns, scraped["last_backup_timestamp_seconds",]

    page, *signs = shown()
    assert "Não há registro de nenhum backup" in page and signs == [True, 0]
    made_at = now().timestamp()
    run("daily-backup", str(tmp_path))
    clock.shift(DAY + 60)
    page, *signs = shown()
    assert "24 h desde o último backup, de 20/10/2026 12:00" in page and signs == [False, made_at]

    clock.shift(2 * DAY)
    assert "mais de dois dias" in shown()[0]
    monkeypatch.setattr(daily_backups, "SPARE_BYTES", 1 << 60)
    assert "of the disk free" in refusal("daily-backup", str(tmp_path))
    assert "Cannot use" in refusal("daily-backup", str(tmp_path / "unmounted" / "backups"))
    page, *signs = shown()
    assert "falhou em 23/10/2026 12:01" in page and "3 dias desde" in page and signs == [True, made_at]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("stale", [{"RB_JOURNEYS_SECRETS_ENCRYPTION_KEY_VERSION": "v0"}, {}])
def test_keys_that_do_not_open_the_data_make_no_good_backup(shop, db, configure, tmp_path, stale):
    configure(RB_JOURNEYS_SECRETS_ENCRYPTION_KEY="6b" * 32, **stale)
    assert "lacks the keys" in refusal("daily-backup", str(tmp_path)) and not any(tmp_path.iterdir())
    assert "lacks the keys" in refusal("backup", str(by_hand := tmp_path / "by-hand.zip")) and by_hand.exists()
    assert [each.has_failed for each in db.query(BackupRecord)] == [True]
