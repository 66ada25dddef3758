"""The real command, web server and worker."""

import contextlib
import http.client
import json
import os
import signal
import sys
import uuid

import httpx
import pytest
import redis

from portal.local.waiting import wait_for
from portal.rb_events.samples import signed_headers
from tests.support.processes import PATIENCE, Demo, all_end, csrf_token, family, jornadas

WITHOUT_HISTORY = """
import functools
from portal.local import demo
demo.open_demo = functools.partial(demo.open_demo, with_history=False)
import portal.__main__
"""


@pytest.fixture
def demo(data_dir):
    """The history has a test of its own, and `THOROUGH=1 scripts/check-wheel` opens the whole demo."""
    demo = Demo(data_dir)
    demo.program = [sys.executable, "-c", WITHOUT_HISTORY]
    try:
        demo.start()
        yield demo
    finally:
        demo.stop()


@pytest.fixture
def browser(demo):
    address = f"http://127.0.0.1:{demo.port}"
    with httpx.Client(base_url=address, trust_env=False, follow_redirects=True, timeout=PATIENCE) as client:
        demo.sign_in(client)
        yield client


def test_the_demo_turns_events_into_messages_whatever_happens_to_redis(demo, browser):
    sent = jornadas("event", "send", "--demo", "--order", "4242")
    assert (sent.returncode, json.loads(sent.stdout)["accepted"]) == (0, True), sent.stderr
    assert demo.has_sent(1)
    assert "Recebemos o pedido A-4242" in browser.get("/senders/1/chat").text

    with redis.Redis.from_url(demo.saved()["addresses"]["REDIS_URL"]) as client:
        client.flushall()
    assert jornadas("event", "send", "--demo", "--order", "2").returncode == 0
    assert demo.has_sent(2)

    frozen = demo.pid("valkey")
    os.kill(frozen, signal.SIGSTOP)
    try:
        assert jornadas("event", "send", "--demo", "--order", "3").stderr == "HTTP 202\n"
        assert browser.get("/readyz").json()["redis"] is False
    finally:
        os.kill(frozen, signal.SIGKILL)
    assert demo.has_sent(3)
    assert wait_for(lambda: browser.get("/readyz").is_success, PATIENCE)

    everyone = family(demo.process.pid)
    assert demo.stop() == 0
    assert all_end(everyone)
    assert "Traceback" not in demo.errors.read_text()


def test_the_real_server_reads_chunked_bodies_up_to_the_limit(demo, browser, tmp_path):
    api = "/api/rb/connections/1/journeys/rotate-secret"
    rotated = browser.post(api, headers={"X-CSRFToken": csrf_token(browser)}).json()
    event = {"event_type": "consentimento_revogado", "occurred_at": "2020-01-01T00:00:00Z", "ACES_ID": 70, "EMP_ID": 1}

    def post(size, chunked):
        key = str(uuid.uuid4())
        body = json.dumps(event | {"event_id": key, "CLIE_ID": 1}).encode().rjust(size)
        content = (body[start : start + 5000] for start in range(0, len(body), 5000)) if chunked else body
        headers = signed_headers(rotated["secret"], body, key)
        return browser.post(rotated["settings"]["webhookUrl"], content=content, headers=headers).status_code

    for chunked in (True, False):
        assert [post(size, chunked) for size in (2**20, 2**20 + 1, 2**22, 0)] == [202, 413, 413, 202]

    # Like a proxy, http.client gives up if it cannot send everything, however early the answer came.
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", demo.port, timeout=PATIENCE)) as proxy:
        proxy.request("POST", rotated["settings"]["webhookUrl"], b" " * 2**26, {"Content-Type": "application/json"})
        assert proxy.getresponse().status == 413

    (file := tmp_path / "event.json").write_text(json.dumps(event | {"event_id": str(uuid.uuid4())}))
    refused = jornadas("event", "send", "--demo", file)
    assert (refused.returncode, json.loads(refused.stdout)["details"][0]["field"]) == (1, "CLIE_ID")


@pytest.mark.parametrize("command", ["web", "worker"])
def test_parts_refuse_to_start_without_the_keys(data_dir, command):
    done = jornadas(command)
    assert (done.returncode, done.stdout) == (1, "")
    assert "SECRET_KEY: is not set" in done.stderr
    assert "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY: is not set" in done.stderr
    assert "Traceback" not in done.stderr
