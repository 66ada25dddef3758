from datetime import date

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Record


class Tally(Record):
    """A change in a day's count of events, or of messages in one state. Charts add these up instead of the rows.

    Triggers only ever insert, so nobody waits for a shared counter; a worker folds each day's rows into one.
    """

    __tablename__ = "tallies"
    __table_args__ = (
        Index(None, "organization_id", "day"),
        Index(None, "id", postgresql_where="NOT folded"),
    )

    organization_id: Mapped[int]
    day: Mapped[date]
    company_id: Mapped[str]
    subject: Mapped[str]
    """`event`, or a send's state."""
    count: Mapped[int]
    folded: Mapped[bool] = mapped_column(server_default="false")
