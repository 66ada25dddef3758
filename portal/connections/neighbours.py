"""Slows one organization's bulk work while others are in use. With nobody else about, it runs at full speed."""

import time
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, select

from portal.connections.models import Connection
from portal.core import clock
from portal.core.database import engine

IN_USE_FOR = timedelta(seconds=10)
REST_PER_SECOND_OF_WORK = 2
LONGEST_REST_SECONDS = 1


def has_just_had_an_event(now: datetime) -> ColumnElement[bool]:
    return Connection.last_received_at > now - IN_USE_FOR


class Pauses:
    """Times the batches of one piece of work."""

    def __init__(self) -> None:
        self._began = time.monotonic()

    def after_batch(self, organization_id: int) -> None:
        """Rests if another organization has just had an event. Call it with no lock held."""
        worked = time.monotonic() - self._began
        others = exists().where(Connection.organization_id != organization_id, has_just_had_an_event(clock.now()))
        with engine(autocommit=True).connect() as database:
            are_in_use = database.scalar(select(others))
        if are_in_use:
            time.sleep(min(worked * REST_PER_SECOND_OF_WORK, LONGEST_REST_SECONDS))
        self._began = time.monotonic()
