"""The real worker, with Redis dead or frozen, and with a job that hangs."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

import pytest
from sqlalchemy import text

from jobs import running, tasks, worker
from portal.core import progress, queue
from portal.core.database import engine, new_session
from portal.core.deadlines import MAIL_SECONDS
from portal.core.queue import Job
from portal.local.servers import Servers
from portal.local.supervisor import Child
from portal.local.throwaway import throwaway_folder
from portal.local.waiting import wait_for
from portal.rb_events.models import Event
from portal.rb_events.rules import EventState, Problem
from tests.support.processes import JORNADAS, PATIENCE

# Each run of this job leaves a line in `runs`, and then shows no progress for as long as `gate` exists.
WITH_A_STUCK_JOB = """
import os, pathlib, time
from jobs import tasks
from portal.core import queue
queue.PULSE_SECONDS = 2
folder = pathlib.Path(os.environ["STUCK_IN"])
def stuck():
    with (folder / "runs").open("a") as runs:
        print("run", file=runs)
    while (folder / "gate").exists():
        time.sleep(0.02)
tasks.plan_birthdays = stuck
import portal.__main__
"""


@pytest.fixture
def clock():
    """The real one, which other processes share."""


@pytest.fixture
def own_redis():
    """One that only the worker uses, so that it may be stopped."""
    with throwaway_folder() as folder:
        (folder / "run").mkdir()
        child = Child((servers := Servers(folder)).valkey(), folder / "run" / "0-valkey.pid")
        child.url = servers.redis_url
        assert wait_for(child.part.is_ready, PATIENCE)
        yield child
        child.process.kill()
        child.process.wait()


@pytest.fixture
def start_worker(configure, tmp_path):
    with contextlib.ExitStack() as cleanup:

        def start(stuck=False, **settings):
            (tmp_path / "gate").touch()
            (tmp_path / "runs").touch()
            command = [*([sys.executable, "-c", WITH_A_STUCK_JOB] if stuck else JORNADAS), "worker"]
            environment = os.environ | {"STUCK_IN": str(tmp_path), "RB_JOURNEYS_WORKER_POLL_MS": "200"} | settings
            log = cleanup.enter_context((tmp_path / "log").open("w"))
            process = cleanup.enter_context(subprocess.Popen(command, env=environment, stderr=log))
            cleanup.callback(process.kill)
            return process

        yield start


def invite(shop, address):
    shop.provision(users=[{"email": address, "name": "Eva Luz", "role": "administrator"}])


@pytest.mark.parametrize("outage", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_messages_mail_and_alerts_leave_without_redis(shop, smtp, own_redis, start_worker, tmp_path, outage):
    def logged(words):
        return wait_for(lambda: words in (tmp_path / "log").read_text(), PATIENCE)

    def runs():
        return len((tmp_path / "runs").read_text().split())

    process = start_worker(stuck=True, REDIS_URL=own_redis.url)
    assert wait_for(runs, PATIENCE)  # RQ began this run, and it stays under way.
    own_redis.process.send_signal(outage)

    shop.accept()
    invite(shop, "eva@example.com")
    assert wait_for(lambda: shop.texts() == ["Pedido A-100"] and smtp.to("eva@example.com"), PATIENCE)
    shop.one(Event).leave_queue(EventState.BLOCKED, Problem.ERASED)  # Only a periodic job looks for these.
    shop.db.commit()
    assert wait_for(lambda: any("bloqueados" in mail["Subject"] for mail in smtp.to("eva@example.com")), PATIENCE)
    assert runs() == 1

    (tmp_path / "gate").unlink()
    assert wait_for(lambda: runs() > 3, PATIENCE) and logged("runs due jobs itself")
    own_redis.process.send_signal(signal.SIGCONT) if outage == signal.SIGSTOP else own_redis.start()
    assert logged("Redis answers again")
    invite(shop, "rui@example.com")
    assert wait_for(lambda: smtp.to("rui@example.com"), PATIENCE)
    process.terminate()
    assert (process.wait(PATIENCE), shop.texts()) == (0, ["Pedido A-100"])


def test_a_worker_starts_works_and_stops_while_redis_is_frozen(shop, own_redis, start_worker):
    own_redis.process.send_signal(signal.SIGSTOP)
    shop.accept()
    process = start_worker(REDIS_URL=own_redis.url)
    assert wait_for(lambda: shop.texts() == ["Pedido A-100"], PATIENCE)
    process.terminate()
    assert process.wait(PATIENCE) == 0


def test_rq_holds_a_kinds_lock_for_the_work_and_not_while_it_talks_to_redis(db, monkeypatch):
    busy, held = threading.Lock(), {}
    monkeypatch.setattr(tasks, "sweep", lambda: held.update(work=busy.locked()))
    rq_worker = worker.ThreadWorker(Job.SWEEP, busy)
    monkeypatch.setattr(rq_worker, "handle_job_success", lambda *_, **__: held.update(report=busy.locked()))
    queue.enqueue(Job.SWEEP)
    rq_worker.work(burst=True, logging_level="CRITICAL")
    assert held == {"work": True, "report": False}


def test_readiness_names_a_hung_job_until_it_moves(app, db, start_worker, tmp_path):
    def readiness():
        return app.test_client().get("/readyz")

    start_worker(stuck=True, RB_JOURNEYS_LEASE_SECONDS="1")
    assert wait_for(lambda: "plan_birthdays" in readiness().json.get("hung_jobs", []), PATIENCE)
    reply = readiness()
    assert (reply.status_code, reply.json["worker"], reply.json["redis"]) == (503, False, True)
    (tmp_path / "gate").unlink()
    assert wait_for(lambda: readiness().status_code == 200, PATIENCE)


@pytest.mark.parametrize(
    ("job", "seconds", "is_hung"),
    [(Job.PROCESS_EVENTS, 6, True), (Job.SEND_MAIL, MAIL_SECONDS, False), (Job.SEND_MAIL, 3600, True)],
)
def test_a_job_is_judged_by_its_latest_progress_and_not_by_its_age(db, configure, monkeypatch, job, seconds, is_hung):
    class Time:
        now = 0

        @classmethod
        def monotonic(cls):
            return cls.now

    def long_job():
        for _ in range(3):
            Time.now += seconds
            verdicts.append(running.hung())
            with new_session() as session:
                session.execute(text("SELECT 1"))
            verdicts.append(running.hung())

    verdicts = []
    configure(RB_JOURNEYS_LEASE_SECONDS=5)
    progress.count_statements(engine())
    monkeypatch.setattr(progress, "time", Time)
    monkeypatch.setattr(tasks, job, long_job)
    running.run(job)
    assert verdicts == [[job] * is_hung, []] * 3
    Time.now += seconds
    assert running.hung() == []
