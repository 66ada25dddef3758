"""Stores what the portal sees of a sender's set-up, and reads what still speaks of its current settings."""

import hmac
import json
from datetime import datetime, timedelta

from sqlalchemy import Select, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from portal.core import clock
from portal.core.database import built_once, use_case
from portal.core.settings import settings
from portal.going_live import setting_roles
from portal.going_live.models import Kind, Observation
from portal.going_live.problems import Problem
from portal.providers.base import Values
from portal.providers.whatsapp import Fault
from portal.senders.models import Sender

REPEAT_AFTER = timedelta(minutes=1)
"""Anybody who knows the address can be refused, so each kind of request costs at most one write in this time."""


def current(session: Session, sender: Sender) -> dict[Kind, Observation]:
    values = sender.provider_settings()
    stored = select(Observation).where(Observation.sender_id == sender.id).execution_options(populate_existing=True)
    return {
        each.kind: each
        for each in session.scalars(stored)
        if each.fingerprint == _fingerprint(sender, values, each.kind)
    }


@use_case
def note(
    session: Session,
    sender: Sender,
    values: Values,
    kind: Kind,
    problem: Problem | None = None,
    fault: Fault | None = None,
) -> None:
    """Replaces the last observation of that kind. `values` are the settings as they were when it was made."""
    seen = {"fingerprint": _fingerprint(sender, values, kind), "problem": problem, "fault": fault}
    row = insert(Observation).values(sender_id=sender.id, kind=kind, seen_at=clock.now(), **seen)
    replaced = {name: row.excluded[name] for name in (*seen, "seen_at")}
    session.execute(row.on_conflict_do_update(index_elements=["sender_id", "kind"], set_=replaced))


@use_case
def note_request(session: Session, sender: Sender, values: Values, kind: Kind) -> None:
    """Notes a request to the webhook, if it is news. Of the authentic ones, only the first is."""
    seen_at = session.scalar(*_when_seen(sender.id, kind, _fingerprint(sender, values, kind)))
    if seen_at is None or (kind is not Kind.AUTHENTIC_REQUEST and seen_at <= clock.now() - REPEAT_AFTER):
        note(session, sender, values, kind)


@built_once
def _when_seen(sender_id: int, kind: Kind, fingerprint: str) -> Select[datetime]:
    its_own = select(Observation.seen_at).where(Observation.sender_id == sender_id)
    return its_own.where(Observation.kind == kind, Observation.fingerprint == fingerprint)


def _fingerprint(sender: Sender, values: Values, kind: Kind) -> str:
    """A keyed digest of what an observation depends on, so that a copy of the table helps nobody guess a secret."""
    provider, url = sender.provider, sender.webhook_url
    ids = [each.name for each in provider.settings if not each.secret]
    proof = setting_roles.proof_secret(provider)
    address, names = {
        Kind.CREDENTIALS: (str(sender.public_id), setting_roles.typed(provider)),
        Kind.CONNECTION: (url, [*ids, proof]),
        Kind.SHARED_ADDRESS: (url, [*ids, proof]),
        Kind.HANDSHAKE: (url, ids),
        Kind.AUTHENTIC_REQUEST: (url, [*ids, proof]),
        Kind.REFUSED_HANDSHAKE: (url, [setting_roles.VERIFY_TOKEN]),
        Kind.REFUSED_REQUEST: (url, [proof]),
    }[kind]
    subject = json.dumps([Observation.__tablename__, address, *(values.get(name, "") for name in names)])
    return hmac.digest(settings().secret_key.get_secret_value().encode(), subject.encode(), "sha256").hex()
