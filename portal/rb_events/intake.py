"""Admits signed requests. This is the hot path: usually one database call, and no ORM or Redis."""

import contextlib
import hashlib
import logging
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import psycopg
import sqlalchemy
from pydantic_core import to_json
from sqlalchemy import Select, select
from sqlalchemy.exc import DBAPIError, OperationalError, SQLAlchemyError
from sqlalchemy.orm import Session

from portal.connections import homologation
from portal.connections.models import Connection
from portal.connections.rules import Case, secret_place
from portal.contacts.models import ConsentEntry
from portal.core import clock, crypto, logs, time_outs
from portal.core.database import among, engine, fetch_bare, lock_organization, new_session, owned, use_case
from portal.core.errors import SetupError
from portal.core.queue import Job, wake
from portal.core.settings import settings
from portal.journeys import stops
from portal.messages.models import Run
from portal.messages.queries import count_cancelled_since
from portal.orders.models import Order
from portal.rb_events import contract, erased, fields, signature
from portal.rb_events.models import Event
from portal.rb_events.rules import KEPT_REFUSALS, EventState, Refusal, RequestRefusedError

log = logging.getLogger(__name__)
_ACCESS = """id, organization_id, access_version, rb_aces_id, companies,
             sealed_secret, sealed_previous_secret, previous_secret_expires_at"""
_FINGERPRINT = f"sha256(convert_to(ROW({_ACCESS})::text, 'UTF8'))"
_FIND_CONNECTION = f"SELECT {_ACCESS}, {_FINGERPRINT} AS fingerprint FROM connections WHERE public_id = %s"
# The sort has every row locked before any is changed: a connection that this statement had changed would be skipped.
_ADMIT_IF_FREE_AND_UNCHANGED = f"""
    WITH free AS MATERIALIZED (
        SELECT * FROM json_to_recordset(%s::json) AS given (
            place int, connection_id bigint, fingerprint text, rb_event_id uuid, type text, event text,
            occurred_at timestamptz, company_id text, customer_id text, order_number text
        ), LATERAL (
            SELECT access_version FROM connections
            WHERE id = connection_id AND {_FINGERPRINT} = decode(fingerprint, 'hex') FOR NO KEY UPDATE SKIP LOCKED
        ) AS own, decode(event, 'hex') AS body
        ORDER BY place
    )
    SELECT json_object_agg(place, (admit_event(
        connection_id, access_version, rb_event_id, type, body, sha256(body), occurred_at,
        company_id, customer_id, order_number, %s, %s
    )).outcome) FROM free
"""
_ADMIT = "SELECT outcome, event_id FROM admit_event(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)"
_NOTE_REFUSAL = """
    WITH own AS (SELECT organization_id FROM connections WHERE public_id = %(public_id)s),
    surplus AS (
        DELETE FROM refused_requests WHERE id IN (
            SELECT id FROM refused_requests WHERE organization_id = (SELECT organization_id FROM own)
            ORDER BY id DESC OFFSET %(others)s FOR UPDATE SKIP LOCKED))
    INSERT INTO refused_requests (organization_id, refusal, fields, created_at)
    SELECT organization_id, %(refusal)s, %(fields)s::text[], %(now)s FROM own
"""
_REFUSED_OUTCOMES = {
    "conflict": Refusal.IDEMPOTENCY_CONFLICT,
    "paused": Refusal.UNAVAILABLE,
    "access_changed": Refusal.UNAVAILABLE,  # RB repeats it, and it is judged under the new access.
    "rate_limited": Refusal.RATE_LIMITED,
}
_HOMOLOGATED_OUTCOMES = {"duplicate": Case.DUPLICATE, "conflict": Case.CONFLICT, "paused": Case.UNAVAILABLE}


_Admission = tuple[Any, contract.Envelope, str]
_last_seen: dict[str, Any] = {}
"""Each connection's row, by public id, as this process last read it."""


@dataclass(frozen=True)
class SignedRequest:
    public_id: str
    timestamp: str
    signature: str
    idempotency_key: str
    body: bytes


@dataclass(frozen=True)
class Receipt:
    event_id: uuid.UUID
    duplicate: bool


def receive(request: SignedRequest) -> Receipt:
    """Returns only after the event is durably stored."""
    now = clock.now()
    return _receipt(*_admit_as_last_seen([request], now)[0] or _look_up_and_admit(request, now))


def receive_together(requests: Sequence[SignedRequest]) -> list[Receipt | None]:
    """Stores usual events with one commit, and waits for no connection. None leaves a request to `receive`."""
    admissions = _admit_as_last_seen(requests, clock.now())
    return [_receipt(*each) if each and each[2] not in _REFUSED_OUTCOMES else None for each in admissions]


def _receipt(target: Any, event: contract.Envelope, outcome: str) -> Receipt:
    if outcome == "accepted" and isinstance(event, contract.MessageEvent):
        wake(Job.PROCESS_EVENTS)
    if case := _HOMOLOGATED_OUTCOMES.get(outcome):
        # The answer matters more than its record.
        with contextlib.suppress(SQLAlchemyError), engine(autocommit=True).connect() as database:
            homologation.note(database, target.organization_id, case, target.access_version)
    if outcome in _REFUSED_OUTCOMES:
        raise RequestRefusedError(_REFUSED_OUTCOMES[outcome])
    return Receipt(event.event_id, duplicate=outcome == "duplicate")


def _admit_as_last_seen(requests: Sequence[SignedRequest], now: datetime) -> list[_Admission | None]:
    """Saves the look-ups. Memory refuses nothing, and admits nothing if the secrets or the scope have changed since."""
    verified = {place: found for place, each in enumerate(requests) if (found := _verified_as_last_seen(each, now))}
    rows = [
        {
            "place": place,
            "connection_id": target.id,
            "fingerprint": target.fingerprint,
            "rb_event_id": event.event_id,
            "type": event.event_type,
            "event": requests[place].body,
            "occurred_at": event.occurred_at,
            "company_id": event.company_id,
            "customer_id": event.customer_id,
            "order_number": event.order_number,
        }
        for place, (target, event) in verified.items()
    ]
    outcomes = _admit_rows(rows, now) if rows else {}
    return [(*verified[n], outcomes[str(n)]) if str(n) in outcomes else None for n in range(len(requests))]


def _verified_as_last_seen(request: SignedRequest, now: datetime) -> tuple[Any, contract.MessageEvent] | None:
    if (target := _last_seen.get(request.public_id.lower())) is None:
        return None
    try:
        event = _verified_event(request, target, now)
    except (RequestRefusedError, SetupError):
        return None
    return (target, event) if isinstance(event, contract.MessageEvent) else None


def _admit_rows(rows: list[dict[str, object]], now: datetime) -> dict[str, str]:
    """Each one's outcome, by its place. One whose connection is busy or has changed has none."""
    arguments = to_json(rows, bytes_mode="hex").decode(), now, settings().rate_limit_per_minute
    try:
        return fetch_bare(_ADMIT_IF_FREE_AND_UNCHANGED, arguments)[0] or {}
    except psycopg.Error as error:
        if time_outs.is_lock_time_out(error):  # The usual way would wait as long again.
            raise OperationalError(None, None, error) from error
        log.warning("Events are admitted one by one after a failure: %s", logs.describe(error))
        return {}  # The usual way reports it, or finds a duplicate if the event was stored after all.


def _look_up_and_admit(request: SignedRequest, now: datetime) -> _Admission:
    target = _last_seen[request.public_id.lower()] = _find_connection(request.public_id)
    event = _verified_event(request, target, now)
    if isinstance(event, contract.MessageEvent):
        with engine(autocommit=True).connect() as database:
            return target, event, _admit(database, target, event, request.body, now)[0]
    with new_session() as session:
        return target, event, _admit_stop(session, target, event, request.body, now)


def _verified_event(request: SignedRequest, target: Any, now: datetime) -> contract.Envelope:
    if header := signature.faulty_header(
        _secrets(target, now), request.timestamp, request.signature, request.body, now
    ):
        raise RequestRefusedError(Refusal.INVALID_SIGNATURE, {header: ""})
    event = _read_event(request, now)
    in_scope = {"ACES_ID": event.access_id == target.rb_aces_id, "EMP_ID": event.company_id in target.companies}
    if not all(in_scope.values()):
        raise RequestRefusedError(Refusal.SCOPE_MISMATCH, {name: "" for name, fits in in_scope.items() if not fits})
    return event


@use_case
def admit(session: Session, connection: Connection, body: bytes) -> str:
    """Stores an event that the portal itself invented, with no signature and in the caller's transaction."""
    event = contract.read(body, now := clock.now())
    if isinstance(event, contract.MessageEvent):
        return _admit(session.connection(), connection, event, body, now)[0]
    return _admit_stop(session, connection, event, body, now)


def organization_at(public_id: str) -> int | None:
    try:
        return int(_find_connection(public_id).organization_id)
    except RequestRefusedError:
        return None


def _find_connection(public_id: str, is_second_try: bool = False) -> Any:
    if (key := fields.read_uuid(public_id)) is None:
        raise RequestRefusedError(Refusal.INVALID_IDENTIFIER, {"publicConnectionId": ""})
    try:
        with engine(autocommit=True).connect() as database:
            target = database.exec_driver_sql(_FIND_CONNECTION, (key,)).one_or_none()
    except DBAPIError as error:
        # This look-up doubles as the ping that finds pooled connections dead after a restart of the database.
        if is_second_try or not error.connection_invalidated:
            raise
        return _find_connection(public_id, is_second_try=True)
    if target is None:
        raise RequestRefusedError(Refusal.CONNECTION_NOT_FOUND)
    return target


def _secrets(target: Any, now: datetime) -> Iterator[str]:
    if target.sealed_secret:
        yield crypto.unseal(target.sealed_secret, secret_place(target.id))
    if target.sealed_previous_secret and now < target.previous_secret_expires_at:
        yield crypto.unseal(target.sealed_previous_secret, secret_place(target.id))


def _read_event(request: SignedRequest, now: datetime) -> contract.Envelope:
    document = contract.decode(request.body)
    ids = {
        "Idempotency-Key": fields.read_uuid(request.idempotency_key),
        "event_id": fields.read_uuid(document.get("event_id")),
    }
    faulty = [name for name, value in ids.items() if value is None]
    if faulty or ids["Idempotency-Key"] != ids["event_id"]:
        raise RequestRefusedError(Refusal.INVALID_IDENTIFIER, dict.fromkeys(faulty or ids, ""))
    return contract.validate(document, now)


def _admit(
    database: sqlalchemy.Connection, target: Any, event: contract.Envelope, body: bytes, now: datetime
) -> tuple[str, int | None]:
    arguments = (
        target.id,
        target.access_version,
        event.event_id,
        event.event_type.value,
        body,
        hashlib.sha256(body).digest(),
        event.occurred_at,
        event.company_id,
        getattr(event, "customer_id", None),
        getattr(event, "order_number", None),
        now,
        settings().rate_limit_per_minute,
    )
    outcome, event_id = database.exec_driver_sql(_ADMIT, arguments).one()
    return outcome, event_id


@use_case
def _admit_stop(session: Session, target: Any, event: contract.Envelope, body: bytes, now: datetime) -> str:
    """Stores a stop and applies it, in one transaction.

    During a pause it is not stored, yet takes effect all the same: otherwise resuming would race RB's retry.
    """
    lock_organization(session, target.organization_id)
    outcome, event_id = _admit(session.connection(), target, event, body, now)
    # A stored stop has had its effect, perhaps under an earlier access, whose ids mean other people now.
    is_new = outcome == "accepted" or (outcome == "paused" and event_id is None)
    if not is_new:
        return outcome
    connection = session.get_one(Connection, target.id)
    is_counted = not _took_effect_in_a_pause(session, connection, event)
    contact_id, stopped_sends = _apply_stop(session, connection, event)
    if outcome == "accepted":
        stored = session.get_one(Event, event_id)
        stored.contact_id, stored.stopped_sends = contact_id, stopped_sends if is_counted else None
        stored.leave_queue(EventState.PROCESSED)
        if contact_id is None and erased.stop_is_about_erased(session, stored):
            stored.erase()
    return outcome


def _took_effect_in_a_pause(session: Session, connection: Connection, event: contract.Envelope) -> bool:
    effect: Select[Any]
    if isinstance(event, contract.Cancellation):
        effect = owned(Order, connection.organization_id).where(
            Order.rb_id == event.order_id, Order.company_id == event.company_id, Order.cancelled_at == event.occurred_at
        )
    else:
        assert isinstance(event, contract.Revocation)
        effect = owned(ConsentEntry, connection.organization_id).where(
            ConsentEntry.customer_id == event.customer_id, ConsentEntry.rb_event_id == event.event_id
        )
    return bool(session.scalar(select(effect.exists())))


def _apply_stop(session: Session, connection: Connection, event: contract.Envelope) -> tuple[int | None, int]:
    """Returns the contact that it concerns, if that is known, and how many messages it stopped."""
    began = clock.now()
    if isinstance(event, contract.Cancellation):
        order = stops.cancel_order(
            session,
            connection,
            company_id=event.company_id,
            rb_id=event.order_id,
            number=event.order_number,
            occurred_at=event.occurred_at,
        )
        return order.contact_id, count_cancelled_since(session, began, Run.order_id == order.id)
    assert isinstance(event, contract.Revocation)
    covered = stops.revoke(
        session,
        connection,
        customer_id=event.customer_id,
        phone=event.phone,
        rb_event_id=event.event_id,
        occurred_at=event.occurred_at,
    )
    ids = [contact.id for contact in covered]
    return ids[0] if len(ids) == 1 else None, count_cancelled_since(session, began, among(Run.contact_id, ids))


def note_refusal(public_id: str, error: RequestRefusedError) -> None:
    if (key := fields.read_uuid(public_id)) is not None:
        values = {"refusal": error.refusal.value, "fields": list(error.faults)[:10], "now": clock.now()}
        with engine(autocommit=True).connect() as database:
            database.exec_driver_sql(_NOTE_REFUSAL, values | {"public_id": key, "others": KEPT_REFUSALS - 1})
