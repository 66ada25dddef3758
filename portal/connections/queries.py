from sqlalchemy import Select
from sqlalchemy.orm import Session

from portal.connections.models import Connection
from portal.core.database import built_once, owned


def connection_of(session: Session, organization_id: int) -> Connection | None:
    return session.scalars(*_connection(organization_id)).first()


@built_once
def _connection(organization_id: int) -> Select[Connection]:
    return owned(Connection, organization_id)


def sends_are_paused(session: Session, organization_id: int) -> bool:
    connection = connection_of(session, organization_id)
    return connection is not None and connection.holds_sends


def access_version_of(session: Session, organization_id: int) -> int:
    """With no connection yet, the version that it will start at."""
    connection = connection_of(session, organization_id)
    return connection.access_version if connection else 1
