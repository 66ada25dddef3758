from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.contacts.models import Contact
from portal.core.database import Owned
from portal.messages.models import Send
from portal.orders.models import Order
from portal.scores.rules import HIGHEST_LOW


class Score(Owned):
    """A customer's answer to a step that asks for one. Its question says whose it is, so it follows a merge."""

    __tablename__ = "scores"
    __table_args__ = (
        CheckConstraint("value BETWEEN 0 AND 10", name="value_in_range"),
        Index(None, "organization_id", "given_at"),
        Index(None, "organization_id", "company_id", "given_at"),
    )

    send_id: Mapped[int] = mapped_column(ForeignKey("sends.id", ondelete="CASCADE"), unique=True)
    company_id: Mapped[str | None]
    value: Mapped[int]
    simulated: Mapped[bool]
    given_at: Mapped[datetime]

    question: Mapped[Send] = relationship()

    @property
    def contact(self) -> Contact | None:
        return self.question.contact

    @property
    def order(self) -> Order | None:
        return self.question.run.order if self.question.run else None

    @property
    def is_low(self) -> bool:
        return self.value <= HIGHEST_LOW
