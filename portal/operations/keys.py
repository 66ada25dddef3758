"""Every value that is stored encrypted, and how it moves to the current key."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection as Database
from sqlalchemy import func, inspect, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from portal.accounts.models import Organization, User
from portal.connections.models import Connection
from portal.connections.rules import secret_place
from portal.core import crypto, time_outs
from portal.core.database import Owned, lock_organization, use_case
from portal.core.errors import SetupError
from portal.core.settings import settings
from portal.emails.models import PrivateMail
from portal.senders.models import Sender


@dataclass(frozen=True)
class Sealed:
    column: InstrumentedAttribute[Any]
    place_of: Callable[[Any], str]

    @property
    def model(self) -> Any:
        return self.column.class_


SEALED = (
    Sealed(Organization.sealed_phone_key, lambda organization: organization.phone_key_place),
    Sealed(User.sealed_totp_secret, lambda user: user.totp_place),
    Sealed(Connection.sealed_token, lambda connection: connection.token_place),
    Sealed(Connection.sealed_secret, lambda connection: secret_place(connection.id)),
    Sealed(Connection.sealed_previous_secret, lambda connection: secret_place(connection.id)),
    Sealed(Sender.sealed_credentials, lambda sender: sender.credentials_place),
    Sealed(PrivateMail.sealed, lambda mail: mail.place),
)


def open_all(session: Session) -> Counter[str]:
    """Decrypts every stored value, or raises. Returns how many there are under each key version."""
    versions: Counter[str] = Counter()
    for sealed in SEALED:
        for row, stored in session.execute(select(sealed.model, sealed.column).where(sealed.column.is_not(None))):
            crypto.unseal(stored, sealed.place_of(row))
            versions[crypto.version_of(stored)] += 1
    return versions


def versions_in_use(connection: Database) -> set[str]:
    """The key versions of the stored values. The schema may be an earlier one, which lacks some of the columns."""
    found = inspect(connection).get_multi_columns()
    stored = {(table, column["name"]) for (_, table), columns in found.items() for column in columns}
    columns = (each.column for each in SEALED if (each.model.__tablename__, each.column.key) in stored)
    queries = (select(func.split_part(each, ":", 1)).where(each.is_not(None)).distinct() for each in columns)
    return {version for query in queries for version in connection.scalars(query)}


def require_working(connection: Database) -> None:
    """Raises unless this process has the stored values' keys. Like `versions_in_use`, it suits any schema."""
    if not (versions := versions_in_use(connection)):
        return
    if missing := sorted(each for each in versions if settings().key(each) is None):
        raise SetupError(f"Stored values need the key version {', '.join(missing)}, which is not configured here.")
    for its_id, stored in connection.execute(select(Organization.id, Organization.sealed_phone_key)):
        crypto.unseal(stored, Organization(id=its_id).phone_key_place)


def rotate(session: Session) -> int:
    """Encrypts each value again in a transaction of its own, so the portal keeps working and a run can be repeated."""
    open_all(session)  # A missing key stops it before anything changes.
    current, moved = f"{settings().encryption_key_version}:", 0
    for sealed in SEALED:
        outdated = select(sealed.model).where(~sealed.column.startswith(current, autoescape=True))
        for row in session.scalars(outdated).all():
            moved += _reseal(session, sealed, row.id, row.organization_id if isinstance(row, Owned) else None)
    return moved


@use_case
def _reseal(session: Session, sealed: Sealed, row_id: int, organization_id: int | None) -> bool:
    time_outs.be_patient(session)
    if organization_id:
        lock_organization(session, organization_id)  # Replacing a webhook secret copies the old one under this lock.
    row = session.get(
        sealed.model, row_id, with_for_update={"of": sealed.model, "key_share": True}, populate_existing=True
    )
    if stored := row and getattr(row, sealed.column.key):
        setattr(row, sealed.column.key, crypto.reseal(stored, sealed.place_of(row)))
    return bool(stored)
