import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from portal.core import batches
from portal.core.batches import Batches
from tests.support.processes import PATIENCE


def awaited(coroutine):
    """On a thread, since after a browser test this one has Playwright's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


@pytest.fixture
def held():
    """Batches that double numbers. The first, of the number 1, is under way until `release` is called."""
    has_begun, may_end = threading.Event(), threading.Event()

    def double(numbers):
        doubling.seen.append(list(numbers))
        has_begun.set()
        may_end.wait(PATIENCE)
        return [2 * each for each in numbers]

    doubling = Batches(double)
    doubling.seen, doubling.release = [], may_end.set
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(doubling.run, 1)
        has_begun.wait(PATIENCE)
        yield doubling
        may_end.set()
        assert first.result() == 2


def test_what_comes_during_a_batch_makes_the_next_one(held, monkeypatch):
    monkeypatch.setattr(batches, "PATIENCE_SECONDS", PATIENCE)

    async def release():
        held.release()

    async def three():
        return await asyncio.gather(*map(held.run_async, (2, 3, 4)), release())

    assert awaited(three())[:3] == [4, 6, 8]
    assert held.seen == [[1], [2, 3, 4]]


def test_an_item_behind_a_stuck_batch_is_left_to_its_caller_and_never_done(held, monkeypatch):
    monkeypatch.setattr(batches, "PATIENCE_SECONDS", 0)
    assert (held.run(2), awaited(held.run_async(3))) == (None, None)
    monkeypatch.setattr(batches, "PATIENCE_SECONDS", PATIENCE)
    held.release()
    assert (held.run(4), held.seen) == (8, [[1], [4]])


def test_a_failure_is_logged_and_leaves_its_items_to_their_callers(caplog, monkeypatch):
    monkeypatch.setattr(batches, "PATIENCE_SECONDS", PATIENCE)
    inverting = Batches(lambda numbers: [1 / each for each in numbers])
    assert (inverting.run(0), inverting.run(2)) == (None, 0.5)
    assert [type(each.exc_info[1]) for each in caplog.records] == [ZeroDivisionError]


def test_one_who_works_alone_never_waits_for_others(monkeypatch):
    monkeypatch.setattr(batches, "PATIENCE_SECONDS", PATIENCE)
    alone = Batches(list, gather_seconds=2 * PATIENCE)
    assert [alone.run(number) for number in (1, 2, 3)] == [1, 2, 3]


def test_a_caller_who_comes_straight_back_joins_those_who_waited(monkeypatch):
    monkeypatch.setattr(batches, "PATIENCE_SECONDS", PATIENCE)
    has_begun, may_end, seen = threading.Event(), threading.Event(), []

    def note(items):
        seen.append(list(items))
        has_begun.set()
        may_end.wait(PATIENCE)
        return items

    noting = Batches(note, gather_seconds=2 * PATIENCE)

    async def twice():
        return [await noting.run_async("first"), await noting.run_async("back")]

    async def during_the_first():
        has_begun.wait(PATIENCE)
        asyncio.get_running_loop().call_soon(may_end.set)
        return await noting.run_async("waited")

    async def both():
        return await asyncio.gather(twice(), during_the_first())

    assert awaited(both()) == [["first", "back"], "waited"]
    assert seen == [["first"], ["waited", "back"]]
