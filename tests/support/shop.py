"""One organization, RB's side of its connection, and the worker's jobs run by hand."""

import hashlib
import hmac
import itertools
import json
import os
import time
import uuid
from datetime import UTC, datetime, timedelta
from functools import cached_property

from sqlalchemy import select

from jobs import tasks, tick
from jobs.send_pool import send_pool
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import new_session, owned
from portal.core.queue import Job
from portal.messages.models import Send
from portal.messages.states import WENT, SendState
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision
from portal.rb_events import control
from portal.senders.models import Sender
from tests.support.browser import PASSWORD, Visitor
from tests.support.providers import API_KEY
from tests.support.snapshots import build_once

PUBLIC_URL = "http://localhost"
START = datetime(2026, 10, 20, 15, tzinfo=UTC)
HOOK_SECRET = "stand-in-hook-secret"
PROVIDER_SETTINGS = {
    "sandbox": {},
    "meta": {
        "phone_number_id": "700200",
        "waba_id": "900100",
        "access_token": API_KEY,
        "app_secret": HOOK_SECRET,
        "verify_token": "verify-me",
    },
    "evolution": {"instance": "loja1", "api_key": API_KEY, "webhook_secret": HOOK_SECRET},
}
_serial = itertools.count(1)


def restart_serial():
    """Gives each test's shops and automations the same names, clear of those that were made on import."""
    global _serial
    _serial = itertools.count(7771)


def _settings():
    return sorted((name, value) for name, value in os.environ.items() if not name.startswith("PYTEST"))


def ago(**delta):
    return (clock.now() - timedelta(**delta)).isoformat()


def phone(who):
    return f"+554199999{who:04}"


POLLED = {Job.PLAN_BIRTHDAYS}
"""The other periodic jobs are dear. A provider's stand-in adds the check of senders, and `sweeping` adds them all."""


def work():
    """Does what a worker would, until nothing is due."""
    for job in filter(POLLED.__contains__, tick.PERIODIC):
        getattr(tasks, job)()
    for _ in range(200):
        with new_session() as session:
            jobs = tick.due_jobs(session, clock.now())
            session.commit()
        if not jobs:
            return
        for job in jobs:
            getattr(tasks, job)()
        send_pool.wait_until_idle()
    raise AssertionError(f"{jobs} never finish")


class Shop:
    def __init__(self, app, db, *automations, provider="sandbox", enabled=True, **organization):
        self.app, self.db, self.slug = app, db, f"otica-{next(_serial)}"
        self.setup = {
            "organization": {"slug": self.slug, "name": "Ótica Aurora", **organization},
            "connection": {"rb_aces_id": "70", "companies": {"1": "Loja Centro", "2": "Loja Sul"}},
            "senders": [self.sender("principal", provider)],
            "automations": list(automations),
        }
        if provider == "sandbox":  # Any other is asked for its templates, which its test may look for.
            key = repr((type(self), self.setup, enabled, clock.now(), _settings()))
            connection_id, self.secret = build_once(db, key, lambda: self._open(enabled))
        else:
            connection_id, self.secret = self._open(enabled)
        self.connection = db.get_one(Connection, connection_id)
        self.id = self.connection.organization_id
        self.actor, self.webhook = Actor(self.id), self.connection.webhook_url
        self.api = f"/api/rb/connections/{self.connection.id}/journeys"

    def _open(self, enabled):
        """Returns the connection's id and secret."""
        connection, secret = self.db.get_one(Connection, self.provision()["connection_id"]), None
        if enabled:
            secret = connections.rotate_secret(self.db, actor := Actor(connection.organization_id), connection)
            control.set_enabled(self.db, actor, connection, True)
        return connection.id, secret

    @staticmethod
    def sender(name, provider="sandbox", **more):
        agent = {"name": "Aurora", "instructions": "Cordial e breve."}
        return {"name": name, "provider": provider, "settings": PROVIDER_SETTINGS[provider], "agent": agent, **more}

    @staticmethod
    def automation(trigger, text="Oi", offset=0, **more):
        steps = [{"offset_minutes": offset, "text": text}]
        name = f"{trigger} {next(_serial)}"
        return {"name": name, "trigger": trigger, "sender": "principal", "active": True, "steps": steps, **more}

    def provision(self, **changes):
        self.setup |= changes
        return provision(self.db, Setup.model_validate(self.setup))

    def rotate(self):
        self.secret = connections.rotate_secret(self.db, self.actor, self.connection)
        return self.secret

    def enable(self, enabled=True):
        control.set_enabled(self.db, self.actor, self.connection, enabled)

    def member(self, role):
        email = f"{role}@{self.slug}.example.com"
        self.setup["users"] = [{"email": email, "name": f"Ana {role}", "role": role, "password": PASSWORD}]
        provision(self.db, Setup.model_validate({part: self.setup[part] for part in ("organization", "users")}))
        return Visitor(self.app, email)

    @cached_property
    def admin(self):
        return self.member("administrator")

    @property
    def first_sender_id(self):
        return self.all(Sender)[0].id

    def settings(self):
        return self.admin.get(self.api).json["settings"]

    def event(self, kind="venda_convertida", who=1, order="100", changes=None, **fields):
        """An event of customer `who`. `changes` sets dotted paths, and `...` as a value deletes one."""
        event = {
            "event_id": str(uuid.uuid4()),
            "event_type": kind,
            "occurred_at": ago(),
            "ACES_ID": "70",
            "EMP_ID": "1",
        }
        if kind != "pedido_cancelado":
            event["CLIE_ID"] = str(who)
        if kind != "consentimento_revogado":
            event |= {"ATEN_ID": order, "ATEN_NO": f"A-{order}"}
        if kind not in ("pedido_cancelado", "consentimento_revogado"):
            event["customer"] = {"name": "Marina Lopes", "phone": phone(who), "whatsapp_consent": True}
            event["order"] = {
                "total_amount": "1234.50",
                "issued_at": "2026-10-19",
                "items": [{"id": "1", "description": "Lente", "total_amount": "1234.50"}],
                "recipes": [{"id": "rx-1", "issued_at": "2026-10-01", "expires_at": "2027-10-01"}],
            }
        for path, value in (fields | (changes or {})).items():
            *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
            node = event
            for parent in parents:
                node = node[parent]
            node.pop(last) if value is ... else node.__setitem__(last, value)
        return event

    def headers(self, raw, key, secret=None, skew=0):
        stamp = str(int(time.time()) + skew)
        signature = hmac.new((secret or self.secret).encode(), f"{stamp}.".encode() + raw, hashlib.sha256).hexdigest()
        return {
            "Content-Type": "application/json",
            "X-RB-Timestamp": stamp,
            "X-RB-Signature": signature,
            "Idempotency-Key": key,
        }

    def post(self, event, raw=None, headers=None, **signing):
        """A header set to None is left out."""
        raw = json.dumps(event).encode() if raw is None else raw
        signed = self.headers(raw, event["event_id"], **signing) | (headers or {})
        sent = {name: value for name, value in signed.items() if value is not None}
        return self.app.test_client().post(self.webhook, data=raw, headers=sent)

    def accept(self, *arguments, **fields):
        """Posts an event and leaves it in the inbox."""
        event = self.event(*arguments, **fields)
        reply = self.post(event)
        assert reply.status_code == 202, reply.text
        return event

    def send(self, *arguments, **fields):
        """Posts an event and lets the worker do all that is due."""
        event = self.accept(*arguments, **fields)
        work()
        return event

    def all(self, model, *conditions):
        """This organization's rows, freshly read."""
        self.db.commit()
        self.db.expire_all()
        query = owned(model, self.id) if hasattr(model, "organization_id") else select(model)
        return self.db.scalars(query.where(*conditions).order_by(model.id)).all()

    def one(self, model, *conditions):
        [row] = self.all(model, *conditions)
        return row

    def texts(self):
        return [send.text for send in self.all(Send, Send.state.in_(WENT))]

    def pending(self):
        return self.all(Send, Send.state == SendState.SCHEDULED)

    def outcomes(self):
        return [(send.state.value, send.reason.value) for send in self.all(Send)]
