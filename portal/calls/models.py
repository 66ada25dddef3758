from datetime import date

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import Affiliation
from portal.calls.rules import Outcome
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import CreatedAt, Owned
from portal.orders.models import Order

_SUBJECTS = ("order_id", "send_id", "score_id")


class Call(Owned):
    """What came of phoning a customer about an uncollected order, an undelivered message or a low score."""

    __tablename__ = "calls"
    __table_args__ = (
        CheckConstraint(f"num_nonnulls({', '.join(_SUBJECTS)}) = 1", name="about_one_thing"),
        *(Index(None, each, postgresql_where=f"{each} IS NOT NULL") for each in _SUBJECTS),
        Index(None, "organization_id", "id"),
        Index(None, "organization_id", "again_on", postgresql_where="again_on IS NOT NULL"),
    )

    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id", ondelete="CASCADE"), index=True)
    company_id: Mapped[str | None]
    order_id: Mapped[int | None] = mapped_column(ForeignKey("orders.id", ondelete="CASCADE"))
    send_id: Mapped[int | None] = mapped_column(ForeignKey("sends.id", ondelete="CASCADE"))
    score_id: Mapped[int | None] = mapped_column(ForeignKey("scores.id", ondelete="CASCADE"))
    outcome: Mapped[Outcome]
    note: Mapped[str]
    again_on: Mapped[date | None]
    """When its subject returns to the list. Without it, the subject stays off."""
    revocation_id: Mapped[int | None]
    """The entry that it added to the ledger."""
    affiliation_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id"))
    created_at: Mapped[CreatedAt]

    contact: Mapped[Contact] = relationship()
    order: Mapped[Order | None] = relationship()
    author: Mapped[Affiliation | None] = relationship()

    @property
    def awaits_its_day(self) -> bool:
        """Whether its subject is off the list until a day that has not come yet."""
        return self.again_on is not None and self.again_on > clock.day_of(clock.now())
