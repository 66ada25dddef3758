from sqlalchemy import ColumnElement, false
from sqlalchemy.orm import Session


def has_reached_cap(session: Session, organization_id: int) -> ColumnElement[bool]:
    return false()
