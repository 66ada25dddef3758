from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from portal.core.database import Owned


class SavedReply(Owned):
    """A text that staff can put into an answer, with its variables filled in."""

    __tablename__ = "saved_replies"
    __table_args__ = (UniqueConstraint("organization_id", "name"),)

    name: Mapped[str]
    text: Mapped[str]
