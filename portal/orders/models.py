from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlalchemy import ColumnElement, ForeignKey, Index, Numeric, UniqueConstraint, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.contacts.models import Contact, Observed
from portal.core import clock
from portal.core.database import Json, Owned


class Order(Observed, Owned):
    """What RB has said of one order, or a past purchase from a spreadsheet, which has no id or number of RB's.

    A cancellation may be the first news of an order, and is final.
    """

    __tablename__ = "orders"
    __table_args__ = (
        UniqueConstraint("organization_id", "rb_id", "company_id", "access_version"),
        Index(None, "organization_id", "number"),
        Index("orders_by_day", "organization_id", "bought_on", "contact_id"),
        Index(
            "orders_uncollected",
            "organization_id",
            "id",
            postgresql_where="released_at IS NOT NULL AND delivered_at IS NULL AND cancelled_at IS NULL",
        ),
    )

    access_version: Mapped[int | None]
    company_id: Mapped[str | None]
    rb_id: Mapped[str | None]
    number: Mapped[str]
    import_id: Mapped[int | None]
    contact_id: Mapped[int | None] = mapped_column(ForeignKey("contacts.id"), index=True)
    total: Mapped[Decimal | None] = mapped_column(Numeric(17, 2))
    items: Mapped[list[Json] | None] = mapped_column(JSONB(none_as_null=True), deferred=True)
    """Each with its `description`, its `total`, and the stamp of the latest event that listed it, in `at`.

    Deferred, or a query that joins an order to its sends would read all the items again for each.
    """
    issued_on: Mapped[date | None]
    bought_on: Mapped[date | None]
    """The day of its sale. Until RB reports that, the day on which it was issued."""
    converted_at: Mapped[datetime | None]
    released_at: Mapped[datetime | None]
    delivered_at: Mapped[datetime | None]
    cancelled_at: Mapped[datetime | None]
    called_at: Mapped[datetime | None]
    """When it was taken off the call list with no outcome. `calls` has the others."""

    contact: Mapped[Contact | None] = relationship()

    @hybrid_property
    def is_imported(self) -> bool:
        return self.rb_id is None

    @is_imported.inplace.expression
    @classmethod
    def _is_imported_in_sql(cls) -> ColumnElement[bool]:
        return cls.rb_id.is_(None)

    def observe_items(self, listed: Sequence[Json], stamp: list[float], is_whole: bool) -> None:
        """Keeps the items of the latest whole list and of the partial ones since, in any order of arrival."""
        if not listed:
            return
        if is_whole and stamp > self.observed.get("items", []):
            self.observed = self.observed | {"items": stamp}
        known = self.items or []
        newer = {item["description"] for item in known if item["at"] > stamp}
        fresh = [item | {"at": stamp} for item in listed if item["description"] not in newer]
        replaced = {item["description"] for item in fresh}
        merged = [item for item in known if item["description"] not in replaced] + fresh
        self.items = [item for item in merged if item["at"] >= self.observed.get("items", [])]


class Prescription(Observed, Owned):
    """One that RB listed in an order, or one that was entered: imported or typed. Those may lack either date."""

    __tablename__ = "prescriptions"
    __table_args__ = (
        UniqueConstraint("order_id", "rb_id"),
        Index("prescriptions_by_expiry", "organization_id", "expires_on", "contact_id"),
        Index(
            "prescriptions_undated",
            "organization_id",
            "id",
            postgresql_where="expires_on IS NULL AND delivered_at IS NOT NULL",
        ),
    )

    order_id: Mapped[int | None] = mapped_column(ForeignKey("orders.id"))
    rb_id: Mapped[str | None]
    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    issued_on: Mapped[date | None]
    expires_on: Mapped[date | None]
    # From the latest delivery that listed it. Until there is one, it starts no journey unless it was entered.
    event_id: Mapped[int | None] = mapped_column(ForeignKey("events.id"))
    delivered_at: Mapped[datetime | None]
    data: Mapped[Json | None]
    entered_at: Mapped[datetime | None]
    company_id: Mapped[str | None]
    """The shop where it was entered."""
    import_id: Mapped[int | None]

    order: Mapped[Order | None] = relationship()
    contact: Mapped[Contact] = relationship()

    @property
    def known_since(self) -> datetime | None:
        """Since when it may start a journey."""
        return self.delivered_at or self.entered_at

    @property
    def ranks_from(self) -> date:
        return ranks_from(self.issued_on, self.expires_on, self.entered_at)

    @hybrid_property
    def run_identity(self) -> str:
        """The identity of its run. A corrected expiry is another run."""
        return f"prescription:{self.id}:{self.expires_on}"

    @run_identity.inplace.expression
    @classmethod
    def _run_identity_in_sql(cls) -> ColumnElement[str]:
        return func.concat("prescription:", cls.id, ":", func.to_char(cls.expires_on, "YYYY-MM-DD"))


def ranks_from(issued_on: date | None, expires_on: date | None, entered_at: datetime | None) -> date:
    """The day that tells which of two prescriptions is newer. With no date of issue, it is a year before the expiry."""
    if issued_on or not (expires_on and entered_at):
        return issued_on or date.min
    return min(expires_on - timedelta(days=365), clock.day_of(entered_at))


def own_shop(order: Order | None, prescription: Prescription | None) -> str | None:
    """The shop that a run has whatever its contact's is."""
    return (order.company_id if order else None) or (prescription.company_id if prescription else None)
