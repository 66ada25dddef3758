"""One organization's delivery receipts from Meta, and the disk that it fills."""

import hmac
import json
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from benchmarks import meta, rb
from benchmarks.harness import ROUNDS, Result, connect, expect, medians
from benchmarks.processes import Processes
from benchmarks.webhook import CLIENTS
from portal.core.database import new_session
from portal.senders.queries import senders_of


def run(quick: bool) -> Iterator[Result]:
    size, rounds = (50, 1) if quick else (300, ROUNDS)
    processes, sends = Processes(), (1 + rounds) * size
    with meta.stand_in() as provider:
        connection, bytes_before = provider.open_shop(offset_minutes=0), _database_bytes()
        rb.fill_inbox(connection, sends)
        with processes.worker():
            provider.wait_for_calls(sends)
    with new_session() as session, connect() as database:
        [sender] = senders_of(session, connection.organization_id)
        calls = database.execute("SELECT token::text, provider_message_id FROM send_attempts").fetchall()
        waiting = [_delivered(urlsplit(sender.webhook_url).path, *call) for call in calls]

    def per_second() -> float:
        requests, started = [waiting.pop() for _ in range(size)], time.perf_counter()
        return size / (rb.post(port, requests, CLIENTS, status=200)[-1] - started)

    with processes.web() as port:
        per_second()
        [rate] = medians(per_second, rounds=rounds)
    expect("SELECT count(*) FROM sends WHERE state = 'delivered'", sends)
    yield Result("One organization's receipts", "/s", rate)
    yield Result("Disk for a sale and its delivered message", "kB", (_database_bytes() - bytes_before) / sends / 1000)


def _database_bytes() -> int:
    with connect() as database:
        [(size,)] = database.execute("SELECT pg_database_size(current_database())")
    return int(size)


def _delivered(path: str, token: str, message_id: str) -> bytes:
    status = {"id": message_id, "status": "delivered", "biz_opaque_callback_data": token}
    value = {"metadata": {"phone_number_id": meta.SETTINGS["phone_number_id"]}, "statuses": [status]}
    entry = {"id": meta.SETTINGS["waba_id"], "changes": [{"field": "messages", "value": value}]}
    body = json.dumps({"entry": [entry]}).encode()
    signature = hmac.digest(meta.SETTINGS["app_secret"].encode(), body, "sha256").hex()
    return rb.http_request(path, {"X-Hub-Signature-256": f"sha256={signature}"}, body)
