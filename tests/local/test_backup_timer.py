from pathlib import Path

import pytest

from portal.local import up
from portal.local.backup_timer import BackupTimer
from portal.local.supervisor import Part, Supervisor
from tests.support.processes import PATIENCE

HOUR = 3600


def test_a_backup_runs_each_day_that_the_machine_is_on_and_an_hour_after_a_failure(tmp_path, clock, capsys):
    runs, broken = tmp_path / "runs", tmp_path / "broken"
    runs.touch()
    with Supervisor(tmp_path) as supervisor:
        timer = BackupTimer(supervisor, Part("backup", ["sh", "-c", f"echo >>'{runs}'; test ! -e '{broken}'"]))

        def runs_after(seconds):
            clock.shift(seconds)
            timer.look()
            if timer._child:
                timer._child.process.wait(PATIENCE)
                timer.look()
            return len(runs.read_text())

        # From noon: the start, a minute later, 02:01, 03:01, and waking up two days later.
        assert [runs_after(each) for each in (0, 60, 14 * HOUR, HOUR, 54 * HOUR)] == [0, 1, 1, 2, 3]
        broken.touch()
        assert [runs_after(each) for each in (24 * HOUR, HOUR - 1)] == [4, 4]
        assert capsys.readouterr().err.count("The daily backup failed") == 1
        broken.unlink()
        assert [runs_after(each) for each in (1, 2 * HOUR)] == [5, 5]
        unfinished = supervisor.start_once(Part("backup", ["sleep", "600"]))
    assert unfinished.process.returncode == -15


@pytest.mark.parametrize(
    ("demo", "settings", "expected"),
    [
        (False, {}, "/data/backups"),
        (False, {"JORNADAS_BACKUP_DIR": "/disk"}, "/disk"),
        (False, {"JORNADAS_DAILY_BACKUPS": 0}, "None"),
        (True, {"JORNADAS_BACKUP_DIR": "/disk"}, "None"),
    ],
)
def test_where_up_keeps_daily_backups(configure, demo, settings, expected):
    configure(**settings)
    assert str(up._backup_folder(Path("/data"), demo)) == expected
