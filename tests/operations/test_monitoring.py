import json
import logging
import subprocess
import sys

import pytest
from sqlalchemy import text

from portal.core import logs, pulse, schema
from portal.core.queue import Job
from tests.operations.helpers import BEARER, TOKEN, samples
from tests.support.providers import HANG_UP
from tests.support.shop import Shop, work


@pytest.mark.parametrize(
    ("token", "header", "status"),
    [("", "Bearer ", 404), (TOKEN, "", 401), (TOKEN, "Bearer é", 401), (TOKEN, f"Bearer {TOKEN}", 200)],
)
def test_metrics_need_their_token(app, db, configure, token, header, status):
    configure(JORNADAS_METRICS_TOKEN=token)
    assert app.test_client().get("/metrics", headers={"Authorization": header}).status_code == status


def test_metrics_tell_queues_outcomes_and_latency(new_shop, evolution, clock, configure):
    configure(JORNADAS_METRICS_TOKEN=TOKEN)
    shop = new_shop(Shop.automation("venda_convertida", offset=1), provider="evolution")
    shop.provision(senders=[Shop.sender("principal", "evolution", gap_seconds=0)])

    def scrape():
        return samples(shop.app.test_client().get("/metrics", headers=BEARER).text)

    shop.send(who=1, order="1")
    shop.send(who=2, order="2")
    assert scrape()["queue_depth", "sends"] == 0
    shop.accept(who=3, order="3", occurred_at="2026-10-20T15:02:00Z")
    clock.shift(90)
    waiting = scrape()
    assert (waiting["queue_depth", "events"], waiting["queue_age_seconds", "events"]) == (1, 90)
    assert (waiting["queue_depth", "sends"], waiting["queue_age_seconds", "sends"]) == (2, 30)

    evolution.script.append(HANG_UP)
    work()
    done = scrape()
    assert (done["messages", "sent"], done["messages", "unknown"], done["events", "finished"]) == (1, 1, 3)
    assert (done["send_delay_seconds", "0.95"], done["provider_call_seconds", "0.5"]) == (30, 0)
    assert done["queue_depth", "events"] == done["queue_age_seconds", "sends"] == 0


def test_a_failed_request_is_logged_under_its_id_without_what_it_carried(shop, caplog, monkeypatch):
    client = shop.admin.client
    monkeypatch.setattr("portal.rb_events.queries.events", lambda *args, **kwargs: {}["Marina"])
    caplog.handler.setFormatter(logs.SafeFormatter())
    caplog.clear()  # A busy machine logs the set-up's locks.
    with caplog.at_level(logging.INFO, "portal"):
        page = client.get("/events?q=Marina", headers={"X-Request-ID": "Marina"})
        client.get("/no-such-page/Marina")
        shop.accept()
    failure, request, missing, webhook = map(json.loads, caplog.text.splitlines())
    assert failure["request_id"] == request["request_id"] == page.headers["X-Request-ID"] != missing["request_id"]
    assert (failure["error"], request["route"], request["status"]) == ("KeyError", "GET /events", 500)
    assert webhook["route"] == "POST /api/integrations/rb/v1/connections/<public_id>/events"
    assert "Marina" not in caplog.text


def test_a_crash_of_the_interpreter_leaves_its_stack_without_values():
    program = """
import os, resource
from portal.core import logs
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
logs.configure()
def greet(name): os.abort()
greet("Marina")
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "in greet" in said
    assert "Marina" not in said


@pytest.mark.parametrize("revision", ["0001", "9999"])
def test_readiness_fails_on_a_schema_behind_or_ahead(app, db, revision):
    def stamp(value):
        db.execute(text("UPDATE alembic_version SET version_num = :value"), {"value": value})
        db.commit()

    pulse.write([])
    assert app.test_client().get("/readyz").json == {"ready": True, "database": True, "redis": True, "worker": True}
    stamp(revision)
    try:
        reply = app.test_client().get("/readyz")
    finally:
        stamp(head := schema.revisions()[0])
    assert (reply.status_code, reply.json["database"]) == (503, False)
    assert reply.json["schema"] == {"found": revision, "expected": head}


def test_a_sound_worker_does_not_hide_anothers_hung_job(app, db):
    pulse.write([Job.SWEEP])
    pulse.write([])
    assert app.test_client().get("/readyz").json["hung_jobs"] == ["sweep"]
