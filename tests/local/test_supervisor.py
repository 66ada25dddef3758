import re
import signal
import sys
from pathlib import Path

import pytest

from portal.core.deadlines import STOP_GRACE_SECONDS
from portal.core.errors import SetupError
from portal.local import supervisor
from portal.local.supervisor import Child, Part, Supervisor, restart_delay
from portal.local.waiting import wait_for
from tests.support.processes import PATIENCE


def test_restarts_back_off_up_to_a_limit():
    assert [restart_delay(failures) for failures in (1, 2, 3, 7, 100_000)] == [0.25, 0.5, 1, 15, 15]


def test_a_part_that_cannot_start_is_reported_with_its_log(tmp_path):
    part = Part("broken", ["sh", "-c", "echo disk full; exit 3"], is_ready=lambda: False, log=tmp_path / "log")
    with pytest.raises(SetupError, match=r"(?s)broken does not start.*disk full"), Supervisor(tmp_path) as running:
        running.start(part)


def test_parts_stop_in_reverse_order(tmp_path):
    def part(name):
        script = f"cd '{tmp_path}'; trap 'echo {name} >>stopped; exit' TERM; touch {name}; sleep 600 & wait"
        return Part(name, ["sh", "-c", script], is_ready=(tmp_path / name).exists)

    with Supervisor(tmp_path) as running:
        running.start(part("database"), part("web"))

    assert (tmp_path / "stopped").read_text().split() == ["web", "database"]


def test_a_part_that_ignores_the_request_to_stop_is_killed(tmp_path):
    command = ["sh", "-c", f"trap '' TERM; touch '{tmp_path}/deaf'; exec sleep 600"]
    child = Child(Part("deaf", command, grace_seconds=0.1), tmp_path / "pid")
    assert wait_for((tmp_path / "deaf").exists, PATIENCE)
    child.stop()
    assert child.process.returncode == -signal.SIGKILL


def test_an_orphaned_worker_gets_longer_than_other_parts_to_finish(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 0.01)
    (tmp_path / "run").mkdir()
    # Not a shell, which cannot trap SIGINT when the tests run as a background job.
    program = (
        "import signal, sys, time; signal.signal(signal.SIGINT, lambda *_: sys.exit(time.sleep(0.3)));"
        "open(sys.argv[1], 'w').close(); time.sleep(600)"
    )
    child = Child(Part("worker", [sys.executable, "-c", program, tmp_path / "up"]), tmp_path / "run" / "3-worker.pid")
    assert wait_for((tmp_path / "up").exists, PATIENCE)
    supervisor.end_orphans(tmp_path)
    assert child.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("compose.yaml", r"command: \[worker\]\n +stop_grace_period: (\d+)s"),
        ("docs/running-locally.md", r"the worker (\d+),"),
        ("docs/configuration.md", r"may take (\d+) seconds"),
    ],
)
def test_the_workers_grace_is_the_one_that_the_deadlines_give(file, pattern):
    assert re.findall(pattern, (Path(__file__).parents[2] / file).read_text()) == [str(STOP_GRACE_SECONDS)]
