import threading

import pytest

from portal.core.batches import Batches

PATIENCE = 30


def test_what_comes_during_a_batch_makes_the_next_one():
    has_begun, may_end, seen = threading.Event(), threading.Event(), []

    def double(numbers):
        seen.append(list(numbers))
        has_begun.set()
        may_end.wait(PATIENCE)
        return [2 * each for each in numbers]

    batches = Batches(double)
    futures = [batches.add(1)]
    has_begun.wait(PATIENCE)
    futures += map(batches.add, (2, 3, 4))
    may_end.set()
    assert [each.result(PATIENCE) for each in futures] == [2, 4, 6, 8]
    assert seen == [[1], [2, 3, 4]]


def test_a_failure_reaches_those_who_wait_and_spares_the_next_batch():
    batches = Batches(lambda numbers: [1 / each for each in numbers])
    with pytest.raises(ZeroDivisionError):
        batches.add(0).result(PATIENCE)
    assert batches.add(2).result(PATIENCE) == 0.5
