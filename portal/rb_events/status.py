"""How the connection is doing, as the contract's admin API and the portal both report it."""

import uuid
from datetime import datetime

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.connections.models import Connection
from portal.connections.rules import Status, status_of
from portal.core.database import owned
from portal.journeys.queries import open_diagnostics
from portal.journeys.rules import EXPIRY_MISSING_CODE
from portal.rb_events.models import Event
from portal.rb_events.rules import QUEUED, EventState
from portal.reasons import Reason


class JourneySettings(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)

    connection_id: int
    public_connection_id: uuid.UUID
    webhook_url: str
    credential_configured: bool
    enabled: bool
    status: Status
    last_received_at: datetime | None
    last_event_type: str | None
    last_error: str | None
    pending_count: int
    blocked_count: int


def report(session: Session, connection: Connection) -> JourneySettings:
    counts = select(
        func.count().filter(Event.state.in_(QUEUED)), func.count().filter(Event.state == EventState.BLOCKED)
    )
    unprocessed = counts.where(Event.organization_id == connection.organization_id, Event.state != EventState.PROCESSED)
    pending, blocked = session.execute(unprocessed).one()
    last_error = _last_error(session, connection.organization_id)
    return JourneySettings(
        connection_id=connection.id,
        public_connection_id=connection.public_id,
        webhook_url=connection.webhook_url,
        credential_configured=connection.configured,
        enabled=connection.enabled,
        status=status_of(
            configured=connection.configured,
            open_to_events=connection.enabled and connection.active,
            has_error=last_error is not None,
            has_events=connection.last_received_at is not None,
        ),
        last_received_at=connection.last_received_at,
        last_event_type=connection.last_event_type,
        last_error=last_error,
        pending_count=pending,
        blocked_count=blocked,
    )


def _last_error(session: Session, organization_id: int) -> str | None:
    blocked = owned(Event, organization_id).where(Event.state == EventState.BLOCKED).order_by(Event.id.desc())
    if (event := session.scalar(blocked.limit(1))) and event.problem:
        return f"{event.problem}: {event.problem.sentence}"
    if session.scalar(open_diagnostics(organization_id).limit(1)):
        return f"{EXPIRY_MISSING_CODE}: {Reason.EXPIRY_MISSING.sentence}"
    return None
