import signal

import pytest

from portal.core.errors import SetupError
from portal.local.supervisor import Child, Part, Supervisor, restart_delay
from portal.local.waiting import wait_for
from tests.support.processes import PATIENCE


def test_restarts_back_off_up_to_a_limit():
    assert [restart_delay(failures) for failures in (1, 2, 3, 7, 100_000)] == [0.25, 0.5, 1, 15, 15]


def test_a_part_that_cannot_start_is_reported_with_its_log(tmp_path):
    part = Part("broken", ["sh", "-c", "echo disk full; exit 3"], is_ready=lambda: False, log=tmp_path / "log")
    with pytest.raises(SetupError, match=r"(?s)broken does not start.*disk full"), Supervisor(tmp_path) as supervisor:
        supervisor.start(part)


def test_parts_stop_in_reverse_order(tmp_path):
    def part(name):
        script = f"cd '{tmp_path}'; trap 'echo {name} >>stopped; exit' TERM; touch {name}; sleep 600 & wait"
        return Part(name, ["sh", "-c", script], is_ready=(tmp_path / name).exists)

    with Supervisor(tmp_path) as supervisor:
        supervisor.start(part("database"), part("web"))

    assert (tmp_path / "stopped").read_text().split() == ["web", "database"]


def test_a_part_that_ignores_the_request_to_stop_is_killed(tmp_path):
    command = ["sh", "-c", f"trap '' TERM; touch '{tmp_path}/deaf'; exec sleep 600"]
    child = Child(Part("deaf", command, grace_seconds=0.1), tmp_path / "pid")
    assert wait_for((tmp_path / "deaf").exists, PATIENCE)
    child.stop()
    assert child.process.returncode == -signal.SIGKILL
