"""The least that a signed, durable webhook can do in Flask: one HMAC, `json.loads` and one insert."""

import hmac
import json
import os
import threading

import psycopg
from flask import Flask, abort, request
from flask.typing import ResponseReturnValue

SECRET = "floor"
TABLE = "CREATE TABLE floor (event_id uuid PRIMARY KEY, body bytea)"

COMMAND = "granian benchmarks.floor:app --interface wsgi --workers 2 --blocking-threads 4 --log-level error"
"""The server of `jornadas web`, in its plain WSGI mode: with no front, since that is part of what is measured."""

app = Flask(__name__)
_thread = threading.local()


@app.post("/api/integrations/rb/v1/connections/<public_id>/events")
def receive(public_id: str) -> ResponseReturnValue:
    body = request.get_data()
    expected = hmac.digest(SECRET.encode(), request.headers["X-RB-Timestamp"].encode() + b"." + body, "sha256")
    if not hmac.compare_digest(expected.hex(), request.headers["X-RB-Signature"]):
        abort(401)
    event_id = json.loads(body)["event_id"]
    if not hasattr(_thread, "database"):
        _thread.database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    _thread.database.execute("INSERT INTO floor VALUES (%s, %s)", (event_id, body))
    return {"accepted": True, "eventId": event_id}, 202
