from types import SimpleNamespace

import pytest

from portal.providers import departures
from portal.providers.departures import SPAN_SECONDS, Departures


@pytest.fixture
def timer(monkeypatch):
    timer = SimpleNamespace(now=100.0, monotonic=lambda: timer.now)
    timer.sleep = lambda seconds: setattr(timer, "now", timer.now + seconds)
    monkeypatch.setattr(departures, "time", timer)
    return timer


def test_calls_within_the_limit_never_wait(timer):
    limit = Departures(3)
    for _ in range(2):
        assert [limit.wait_for_turn().at for _ in range(3)] == [timer.now] * 3
        timer.sleep(2)
    assert timer.now == 104


def test_a_call_waits_a_second_from_when_an_earlier_one_really_left(timer):
    limit = Departures(2)
    late = limit.wait_for_turn()
    limit.wait_for_turn().note()
    timer.sleep(0.3)
    late.note()
    limit.wait_for_turn()
    assert timer.now == pytest.approx(100.3 + SPAN_SECONDS)
