"""Plays RB: invented events, and the headers that sign them."""

import json
import secrets
import uuid
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy.orm import Session

from portal.connections.models import Connection
from portal.connections.rules import EventType, secret_place
from portal.core import clock, crypto
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.rb_events import intake, signature

NO_AREA = "+5523"
"""Brazil has no area code 23, so its phones reach nobody. Unlike 00, it is shown and imported like a real one."""


def sample_event(
    connection: Connection,
    kind: EventType,
    occurred_at: datetime,
    *,
    order: str | None = None,
    customer_id: str = "exemplo",
    name: str = "Marina Lopes",
    phone: str = f"{NO_AREA}999990000",
) -> dict[str, Any]:
    day, order = clock.day_of(occurred_at), order or str(1000 + secrets.randbelow(9000))
    event: dict[str, Any] = {
        "event_id": str(uuid.uuid4()),
        "event_type": kind.value,
        "occurred_at": occurred_at.astimezone(clock.SAO_PAULO).isoformat(),
        "ACES_ID": connection.rb_aces_id,
        "EMP_ID": min(connection.companies, default="1"),
    }
    if kind is not EventType.CANCELLATION:
        event["CLIE_ID"] = customer_id
    if kind is not EventType.REVOCATION:
        event |= {"ATEN_ID": f"exemplo-{order}", "ATEN_NO": f"A-{order}"}
    if kind not in (EventType.CANCELLATION, EventType.REVOCATION):
        event["customer"] = {"name": name, "phone": phone, "whatsapp_consent": True}
        event["order"] = {
            "total_amount": "890.00",
            "issued_at": day.isoformat(),
            "items": [
                {"id": "1", "description": "Armação", "total_amount": "340.00"},
                {"id": "2", "description": "Lentes antirreflexo", "total_amount": "550.00"},
            ],
            "recipes": [
                {"id": "1", "issued_at": day.isoformat(), "expires_at": (day + timedelta(days=365)).isoformat()}
            ],
        }
    return event


def current_secret(connection: Connection) -> str:
    if connection.sealed_secret is None:
        raise RefusedError(_("The connection has no credential yet. Generate one on its Jornadas RB tab."))
    return crypto.unseal(connection.sealed_secret, secret_place(connection.id))


def signed_headers(secret: str, body: bytes, event_id: str) -> dict[str, str]:
    timestamp = str(int(clock.now().timestamp()))
    return {
        "Content-Type": "application/json",
        "X-RB-Timestamp": timestamp,
        "X-RB-Signature": signature.sign(secret, timestamp, body),
        "Idempotency-Key": event_id,
    }


def play(session: Session, connection: Connection, event: dict[str, Any]) -> intake.Receipt:
    """Takes the event through the webhook's own checks, without the network."""
    body = json.dumps(event, ensure_ascii=False).encode()
    _, timestamp, signed, key = signed_headers(current_secret(connection), body, event["event_id"]).values()
    session.commit()
    return intake.receive(intake.SignedRequest(str(connection.public_id), timestamp, signed, key, body))
