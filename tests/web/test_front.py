"""The real server, with no proxy: slow clients, large bodies, and one organization's requests beside another's."""

import contextlib
import http.client
import io
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest

from portal.imports.models import Import
from portal.local.throwaway import reserved_port
from portal.local.waiting import wait_for
from portal.rb_events.models import Event
from portal.senders.models import Sender
from portal.web.front.lines import THREADS
from portal.web.front.routing import PAGE_THREADS, WEBHOOK_THREADS
from tests.support.processes import PATIENCE, csrf_token, family, somebody_waits_for_a_lock, works
from tests.support.shop import HOOK_SECRET, Shop, work
from tests.whatsapp_inbound import hooks

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
PATIENT = {
    "web.front.bodies.SILENCE_SECONDS": 2 * PATIENCE,
    "web.front.lines.LONGEST_WAIT_SECONDS": 2 * PATIENCE,
    "core.time_outs.LOCK_WAIT_SECONDS": 2 * PATIENCE,
    "web.front.server.BODIES_BYTES": 2**21,
    "web.front.server.ANSWERS_BYTES": 1,
    "web.front.server.ANSWER_KEPT_SECONDS": 2 * PATIENCE,
    "web.front.answers.IN_MEMORY_BYTES": 2**18,
}
HASTY = {
    "web.front.bodies.SILENCE_SECONDS": 2,
    "web.front.listener.HEADERS_SECONDS": 1,
    "core.time_outs.LOCK_WAIT_SECONDS": 0.5,
}


class Web:
    def __init__(self, port, pid):
        self.port, self.pid = port, pid
        self.sockets = contextlib.ExitStack()

    def ask(self, method, url, **options):
        address = f"http://127.0.0.1:{self.port}{urlsplit(url).path}"
        return httpx.request(method, address, trust_env=False, verify=False, timeout=PATIENCE, **options)

    def connect(self, data=b""):
        client = self.sockets.enter_context(socket.create_connection(("127.0.0.1", self.port), PATIENCE))
        client.sendall(data)
        return client

    def begin(self, url, headers, data=b"", method="POST"):
        """Sends the head and the first bytes."""
        lines = [f"{method} {urlsplit(url).path} HTTP/1.1", "Host: x", *(f"{k}: {v}" for k, v in headers.items())]
        return self.connect("\r\n".join([*lines, "", ""]).encode() + data)

    def post(self, url, headers, data):
        return self.begin(url, headers | {"Content-Length": len(data)}, data)

    def post_event(self, shop, *arguments, **fields):
        raw = json.dumps(event := shop.event(*arguments, **fields)).encode()
        return self.post(shop.webhook, shop.headers(raw, event["event_id"]), raw)

    def post_reply(self, url):
        return self.post(url, {"X-Hook-Secret": HOOK_SECRET}, json.dumps(hooks.upsert()).encode())


def answer(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response


def as_admin(shop):
    token = shop.admin.token
    return {"Cookie": f"jornadas={shop.admin.client.get_cookie('jornadas').value}", "X-CSRFToken": token}


def running(limits):
    environment = os.environ | {"HASTY_LIMITS": json.dumps(limits)}
    with reserved_port() as port:
        command = [sys.executable, "-m", "tests.support.hasty_web", str(port)]
        with subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[2]) as process:
            try:
                web = Web(port, process.pid)
                wait_for(lambda: process.poll() is not None or works(lambda: web.ask("GET", "/healthz")), PATIENCE)
                yield web
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def patient_server(servers):
    yield from running(PATIENT)


@pytest.fixture(scope="module")
def hasty_server(servers):
    yield from running(HASTY)


@pytest.fixture
def web(patient_server):
    with patient_server.sockets:
        yield patient_server


@pytest.fixture
def hasty(hasty_server):
    with hasty_server.sockets:
        yield hasty_server


@pytest.fixture
def shop(app, db, evolution):
    """On the real clock, as the server is."""
    return Shop(app, db, provider="evolution")


@pytest.fixture
def other(servers):
    with psycopg.connect(servers.database_url) as connection:
        yield connection


def test_stalled_heads_and_bodies_hold_up_nobody(web, shop):
    hook = shop.one(Sender).webhook_url
    for _ in range(THREADS + 1):
        web.connect(b"POST /login HTTP/1.1\r\nHo")
        web.begin(shop.webhook, {"Content-Type": JSON, "Content-Length": 900}, b"{")
        web.begin(hook, {"Transfer-Encoding": "chunked"}, b"1\r\n{\r\n")
        web.begin("/login", {"Content-Type": FORM, "Content-Length": 90_000}, b"a")
    assert answer(web.post_event(shop)).status == 202
    assert answer(web.post_reply(hook)).status == 200
    assert web.ask("GET", "/healthz").status_code == 200


def test_a_stalled_client_is_refused_in_the_routes_own_way_and_dropped(hasty, shop):
    silent, half_a_head = hasty.connect(), hasty.connect(b"GET / HTTP/1.1\r\nHo")
    event = hasty.begin(shop.webhook, {"Content-Type": JSON, "Content-Length": 900}, b"{")
    form = hasty.begin("/login", {"Content-Type": FORM, "Transfer-Encoding": "chunked"}, b"1\r\na\r\n")
    refusal = answer(event)
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "60")
    assert json.load(refusal)["code"] == "RB_JOURNEYS_UNAVAILABLE"
    refusal = answer(form)
    assert (refusal.status, "O envio demorou demais" in refusal.read().decode()) == (408, True)
    assert [client.recv(1) for client in (silent, half_a_head, event, form)] == [b""] * 4


def test_a_dripping_body_is_refused(hasty):
    client = hasty.begin("/login", {"Content-Type": FORM, "Content-Length": 2**20})
    with ThreadPoolExecutor() as threads:
        refusal = threads.submit(answer, client)
        while not refusal.done() and works(lambda: client.sendall(b"a")):
            time.sleep(0.05)
    assert refusal.result().status == 408


def test_a_slow_upload_that_keeps_moving_arrives_whole(hasty, shop):
    file = b"nome;telefone\n" + b"Marina Lopes;41999990001\n" * 120_000
    request = httpx.Request("POST", "http://x", data={"csrf_token": shop.admin.token}, files={"file": ("a.csv", file)})
    headers, body = as_admin(shop) | {"Content-Type": request.headers["Content-Type"]}, request.read()
    client = hasty.begin("/contacts/imports", headers | {"Content-Length": len(body)})
    for start in range(0, len(body), 50_000):  # For longer in all than the server bears silence.
        client.sendall(body[start : start + 50_000])
        time.sleep(0.05)
    assert answer(client).status == 302
    assert shop.one(Import).filename == "a.csv"


@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
def test_each_route_keeps_its_limit_and_its_refusal(hasty, shop, chunked):
    def post(url, size, **headers):
        body = b"{}".ljust(size)
        return hasty.ask("POST", url, content=iter([body]) if chunked else body, headers=headers)

    def code(size, content_type):
        return post(shop.webhook, size, **{"Content-Type": content_type}).json()["code"].removeprefix("RB_JOURNEYS_")

    assert [code(2**20, JSON), code(2**20 + 1, JSON)] == ["INVALID_SIGNATURE", "PAYLOAD_TOO_LARGE"]
    assert code(2**22, "text/plain") == "UNSUPPORTED_MEDIA_TYPE"
    hook, proof = shop.one(Sender).webhook_url, {"X-Hook-Secret": HOOK_SECRET}
    assert [post(hook, size, **proof).status_code for size in (2**22, 2**22 + 1)] == [200, 413]
    assert post("/login", 2**20 + 1, **{"Content-Type": FORM}).status_code == 413


def test_a_body_that_breaks_off_is_not_taken_for_whole(web, shop):
    raw = json.dumps(event := shop.event()).encode()
    headers = shop.headers(raw, event["event_id"]) | {"Transfer-Encoding": "chunked"}
    client = web.begin(shop.webhook, headers, b"%x\r\n%s\r\n" % (len(raw), raw))
    client.shutdown(socket.SHUT_WR)
    assert answer(client).status == 400
    assert shop.all(Event) == []


def test_strangers_fill_only_their_own_share_of_the_disk(web, shop):
    def large_form():
        return web.ask("POST", "/login", data={"email": "a" * 2**17}).status_code

    stalled = [web.begin("/contacts/imports", {"Content-Length": 2**26}, b"a" * (2**21 // 3 + 2**15)) for _ in range(2)]

    def fills_up():
        stalled.append(web.begin("/contacts/imports", {"Content-Length": 2**26}, b"a" * 2**16))
        return large_form() == 503

    assert wait_for(fills_up, PATIENCE)
    assert answer(web.post_event(shop, padding="a" * 2**19)).status == 202
    web.sockets.close()
    assert wait_for(lambda: large_form() == 400, PATIENCE)


def test_a_large_answer_waits_on_disk_for_its_reader_with_no_thread_or_transaction(web, shop, other):
    file = b"nome;telefone\n" + b"".join(b"Marina %s;4199999%04d\n" % (b"a" * 90, n) for n in range(3000))
    shop.admin.post("/contacts/imports", file=(io.BytesIO(file), "a.csv"))
    work()
    shop.admin.open(f"/contacts/imports/{shop.one(Import).id}", having="confirm").submit()
    work()
    other.execute("UPDATE contacts SET email = repeat('a', 4000)")  # More than the sockets' buffers hold.
    other.commit()
    expected = shop.admin.get("/contacts/export.csv").data
    shop.db.commit()

    slow = answer(web.begin("/contacts/export.csv", as_admin(shop), method="GET"))
    assert slow.status == 200
    assert other.execute("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'").fetchone() == (0,)
    assert web.ask("GET", "/contacts/export.csv", headers=as_admin(shop)).status_code == 503  # Its share is full.
    assert web.ask("GET", "/", headers=as_admin(shop)).status_code == 200
    assert slow.read() == expected


def test_a_locked_organization_takes_a_few_threads_and_its_burst_is_served_afterwards(web, app, db, shop, other):
    neighbour, hook, admin = Shop(app, db), shop.one(Sender).webhook_url, as_admin(shop)
    other.execute("SELECT pg_advisory_xact_lock(%s)", [shop.id])
    stops = [web.post_event(shop, "consentimento_revogado", who=who + 1) for who in range(THREADS)]
    replies = [web.post_reply(hook) for _ in range(THREADS)]
    changes = [web.post(shop.api, admin | {"Content-Type": JSON}, b'{"enabled": true}') for _ in range(THREADS)]
    most = 2 * WEBHOOK_THREADS + PAGE_THREADS
    assert wait_for(lambda: somebody_waits_for_a_lock() >= most, PATIENCE)
    assert answer(web.post_event(neighbour, "consentimento_revogado")).status == 202
    assert web.ask("GET", "/", headers=as_admin(neighbour)).status_code == 200
    assert somebody_waits_for_a_lock() == most
    other.commit()
    assert {answer(client).status for client in stops + replies + changes} <= {200, 202}


def test_requests_behind_a_lock_time_out_get_503_in_their_routes_form(hasty, shop, other):
    hook, admin = shop.one(Sender).webhook_url, as_admin(shop)
    other.execute("SELECT pg_advisory_xact_lock(%s)", [shop.id])
    stops = [hasty.post_event(shop, "consentimento_revogado") for _ in range(THREADS)]
    replies = [hasty.post_reply(hook) for _ in range(THREADS)]
    changes = [hasty.post(f"{shop.api}/rotate-secret", admin, b"") for _ in range(THREADS)]
    assert {json.load(answer(client))["code"] for client in stops + changes} == {"RB_JOURNEYS_UNAVAILABLE"}
    assert {answer(client).status for client in replies} == {503}
    other.commit()
    assert shop.all(Event) == []
    assert answer(hasty.post_event(shop, "consentimento_revogado")).status == 202


@pytest.mark.skipif(sys.platform != "linux", reason="Only glibc gives each thread a heap")
def test_threads_do_not_each_keep_the_memory_of_a_password_check(web, shop, real_hasher):
    def kilobytes_after_refusing(strangers):
        with httpx.Client(base_url=f"http://127.0.0.1:{web.port}", trust_env=False, timeout=PATIENCE) as browser:
            form = {"csrf_token": csrf_token(browser), "password": "not anybody's password"}
            headers = {"Cookie": "; ".join(map("=".join, browser.cookies.items()))}
            for stranger in strangers:
                fields = form | {"email": f"{stranger}@example.com"}
                assert "E-mail ou senha incorretos." in browser.post("/login", data=fields, headers=headers).text
        pids = ",".join(map(str, family(web.pid)))
        return sum(map(int, subprocess.check_output(["ps", "-o", "rss=", "-p", pids]).split()))

    before = kilobytes_after_refusing(range(2))
    assert kilobytes_after_refusing(range(2, 10)) - before < 2 * real_hasher.memory_cost


def test_the_wsgi_entry_point_still_serves(servers):
    code = "import wsgi; print(wsgi.app.test_client().get('/healthz').status_code)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True) == "200\n"
