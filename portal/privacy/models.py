from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Json, Owned


class UnfinishedErasure(Owned):
    """An erased contact whose history is still being emptied."""

    __tablename__ = "unfinished_erasures"

    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"))
    emptied_up_to: Mapped[Json]
    """For each table, the last id done."""
