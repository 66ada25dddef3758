"""Changes to the connection's own row. `rb_events.control` adds what they mean for waiting work."""

import secrets
import uuid

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.connections import queries
from portal.connections.models import Connection
from portal.connections.rules import PREVIOUS_SECRET_LIFETIME, ConnectionDraft, secret_place
from portal.core import clock, crypto
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.notifications.service import Notice, announce
from portal.shops.service import follow_list

SECRET_ROTATED = Notice(
    "secret_rotated",
    lazy("The webhook's secret was replaced"),
    (
        lazy(
            "The previous secret works for 24 more hours, and RB must have the new one by then. If "
            "nobody expected this, look at the audit page."
        ),
    ),
    "/connections/rb/journeys",
)


@use_case
def save_connection(session: Session, actor: Actor, draft: ConnectionDraft) -> Connection:
    lock_organization(session, actor.organization_id)
    connection = queries.connection_of(session, actor.organization_id)
    if connection is None:
        connection = Connection(organization_id=actor.organization_id, public_id=uuid.uuid4())
    elif connection.changes_access(draft):
        connection.access_version += 1
        audit.record(session, actor, "connection.access_changed", connection.id, version=connection.access_version)
    connection.rb_aces_id, connection.base_url = draft.rb_aces_id, draft.base_url
    connection.active, connection.companies = draft.active, dict(draft.companies)
    connection.technical_contact_name = draft.technical_contact_name
    connection.technical_contact_email = draft.technical_contact_email
    if draft.token:
        connection.sealed_token = crypto.seal(draft.token, connection.token_place)
    audit.save(session, actor, "connection", connection)
    follow_list(session, actor.organization_id, connection.companies)
    return connection


@use_case
def rotate_secret(session: Session, actor: Actor, connection: Connection) -> str:
    """Returns the new secret, which is never shown again."""
    lock_organization(session, actor.organization_id)
    secret = secrets.token_hex(32)
    if connection.configured:
        connection.sealed_previous_secret = connection.sealed_secret
        connection.previous_secret_expires_at = clock.now() + PREVIOUS_SECRET_LIFETIME
        announce(session, actor, f"secret_rotated:{uuid.uuid4()}", SECRET_ROTATED)
    connection.sealed_secret = crypto.seal(secret, secret_place(connection.id))
    audit.record(session, actor, "connection.secret_rotated", connection.id)
    return secret


@use_case
def set_enabled(session: Session, actor: Actor, connection: Connection, enabled: bool) -> None:
    lock_organization(session, actor.organization_id)
    if enabled and not connection.configured:
        raise RefusedError(_("Generate the credential before activating."))
    if connection.enabled != enabled:
        connection.enabled = enabled
        audit.record(session, actor, "connection.resumed" if enabled else "connection.paused", connection.id)
