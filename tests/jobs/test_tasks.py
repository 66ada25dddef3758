import threading

from jobs import tasks, tick, worker
from portal.core import queue
from portal.core.clock import now
from portal.core.queue import Job
from portal.rb_events import processing
from portal.rb_events.models import Event
from tests.support.shop import Shop, work


def test_every_job_has_an_entry_point_that_copes_with_no_work(app, db, caplog):
    for job in Job:
        getattr(tasks, job)()
    assert caplog.records == []


def test_the_tick_finds_work_when_it_comes_due(new_shop, db, clock):
    shop = new_shop(Shop.automation("venda_convertida", offset=1))
    shop.accept()
    assert tick.due_jobs(db, now()) == [Job.PROCESS_EVENTS]
    tasks.process_events()
    assert tick.due_jobs(db, now()) == []
    clock.shift(60)
    assert tick.due_jobs(db, now()) == [Job.DISPATCH_SENDS]


def test_a_disabled_worker_leaves_events_in_the_inbox(shop, configure):
    configure(RB_JOURNEYS_WORKER_ENABLED="false")
    shop.send()
    tasks.process_events()
    assert shop.one(Event).state == "pending"


def test_one_organizations_failure_does_not_hold_up_another(shop, new_shop, monkeypatch):
    other, process = new_shop(Shop.automation("venda_convertida")), processing.process_batch
    shop.accept()
    other.accept()
    with monkeypatch.context() as patch:
        patch.setattr(processing, "process_batch", lambda db, key: process(db, key) if key == other.id else 1 / 0)
        tasks.process_events()
    assert (shop.one(Event).state, other.one(Event).state) == ("pending", "processed")
    work()
    assert shop.texts() == ["Pedido A-100"]


def test_one_waiting_job_of_a_kind_is_enough(db):
    for _ in range(3):
        queue.enqueue(Job.SWEEP)
    assert queue.redis().llen("rq:queue:sweep") == 1


def test_a_jobs_thread_outlives_any_failure_of_rq(servers, monkeypatch):
    stopping, failures = threading.Event(), [ValueError()]

    def fail_once(self, **options):
        if failures:
            raise failures.pop()
        stopping.set()

    monkeypatch.setattr(tasks, "stopping", stopping)
    monkeypatch.setattr(worker, "RESTART_SECONDS", 0)
    monkeypatch.setattr(worker.ThreadWorker, "work", fail_once)
    worker.serve(Job.SWEEP, threading.Lock())
    assert stopping.is_set()
