from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal

from sqlalchemy import ColumnElement, ForeignKey, Index, Numeric, UniqueConstraint, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.contacts.models import Contact, Observed
from portal.core.database import Json, Owned


class Order(Observed, Owned):
    """What RB has said of one order. A cancellation may be the first news of it, and is final."""

    __tablename__ = "orders"
    __table_args__ = (
        UniqueConstraint("organization_id", "rb_id", "company_id", "access_version"),
        Index(None, "organization_id", "number"),
        Index(
            "orders_uncollected",
            "organization_id",
            "id",
            postgresql_where="released_at IS NOT NULL AND delivered_at IS NULL AND cancelled_at IS NULL",
        ),
    )

    access_version: Mapped[int]
    company_id: Mapped[str]
    rb_id: Mapped[str]
    number: Mapped[str]
    contact_id: Mapped[int | None] = mapped_column(ForeignKey("contacts.id"), index=True)
    total: Mapped[Decimal | None] = mapped_column(Numeric(17, 2))
    items: Mapped[list[Json] | None] = mapped_column(JSONB(none_as_null=True), deferred=True)
    """Each with its `description`, its `total`, and the stamp of the latest event that listed it, in `at`.

    Deferred, or a query that joins an order to its sends would read all the items again for each.
    """
    converted_at: Mapped[datetime | None]
    released_at: Mapped[datetime | None]
    delivered_at: Mapped[datetime | None]
    cancelled_at: Mapped[datetime | None]
    called_at: Mapped[datetime | None]
    """When somebody phoned the customer to come and collect it."""

    contact: Mapped[Contact | None] = relationship()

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
    __tablename__ = "prescriptions"
    __table_args__ = (
        UniqueConstraint("order_id", "rb_id"),
        Index(
            "prescriptions_undated",
            "organization_id",
            "id",
            postgresql_where="expires_on IS NULL AND delivered_at IS NOT NULL",
        ),
    )

    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"))
    rb_id: Mapped[str]
    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    issued_on: Mapped[date]
    expires_on: Mapped[date | None]
    # From the latest delivery that listed it. Until there is one, it starts no journey.
    event_id: Mapped[int | None] = mapped_column(ForeignKey("events.id"))
    delivered_at: Mapped[datetime | None]
    data: Mapped[Json | None]

    order: Mapped[Order] = relationship()
    contact: Mapped[Contact] = relationship()

    @hybrid_property
    def run_identity(self) -> str:
        """The identity of its run. A corrected expiry is another run."""
        return f"prescription:{self.id}:{self.expires_on}"

    @run_identity.inplace.expression
    @classmethod
    def _run_identity_in_sql(cls) -> ColumnElement[str]:
        return func.concat("prescription:", cls.id, ":", func.to_char(cls.expires_on, "YYYY-MM-DD"))
