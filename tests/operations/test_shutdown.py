"""The real web server and worker, told to stop in the middle of their work."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from sqlalchemy import text

from portal.local.waiting import wait_for
from portal.rb_events.models import Event
from tests.operations.helpers import BEARER, TOKEN, samples
from tests.support.ports import reserve_port
from tests.support.processes import JORNADAS, PATIENCE, somebody_waits_for_a_lock, works
from tests.support.shop import Shop


@pytest.fixture
def clock():
    """The real one, which other processes share."""


@pytest.fixture
def start(configure, tmp_path):
    configure(JORNADAS_LOG_LEVEL="info", JORNADAS_METRICS_TOKEN=TOKEN, TMPDIR=tmp_path)
    started = []

    def start(*arguments):
        with (tmp_path / "log").open("w") as log:
            started.append(subprocess.Popen([*JORNADAS, *arguments], stdout=log, stderr=log))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait(PATIENCE)


def test_a_stopping_worker_records_the_call_in_flight(new_shop, evolution, start, tmp_path):
    shop = new_shop(Shop.automation("venda_convertida"), provider="evolution")
    called, may_answer = threading.Event(), threading.Event()

    def hold(request):
        called.set()
        may_answer.wait(PATIENCE)

    evolution.script.append(hold)
    shop.accept()
    worker = start("worker")
    assert called.wait(PATIENCE)
    worker.terminate()
    assert wait_for(lambda: "Stopping once" in (tmp_path / "log").read_text(), PATIENCE)
    assert shop.outcomes() == [("sending", "calling")]
    may_answer.set()
    assert worker.wait(PATIENCE) == 0
    assert shop.outcomes() == [("sent", "accepted")]


def test_web_processes_share_their_counts_and_answer_the_request_in_flight_when_stopping(shop, db, start, tmp_path):
    port = reserve_port(shop)
    web = start("web", "--port", str(port), "--processes", "2")
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers={"Connection": "close"}, trust_env=False, timeout=PATIENCE
    )

    def both_have_answered():
        return works(lambda: client.get("/healthz")) and len([*tmp_path.glob("jornadas-metrics-*/histogram_*")]) == 2

    assert wait_for(both_have_answered, PATIENCE)  # A process that is still starting misses the signal to stop.

    def post():
        body = json.dumps(event := shop.event(occurred_at=datetime.now(UTC).isoformat())).encode()
        return client.post(httpx.URL(shop.webhook).path, content=body, headers=shop.headers(body, event["event_id"]))

    assert {post().status_code for _ in range(20)} == {202}
    assert samples(client.get("/metrics", headers=BEARER).text)["http_request_seconds_count", "webhook", "202"] == 20

    db.execute(text("LOCK TABLE events"))
    with ThreadPoolExecutor() as threads:
        in_flight = threads.submit(post)
        waited = wait_for(somebody_waits_for_a_lock, PATIENCE)
        web.terminate()
        wait_for(lambda: not works(lambda: client.get("/healthz", timeout=1)), PATIENCE)
        db.commit()
        assert waited and in_flight.result().status_code == 202
    assert web.wait(PATIENCE) == 0
    assert len(shop.all(Event)) == 21
    assert all(json.loads(line)["message"] for line in (tmp_path / "log").read_text().splitlines())
