from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Base, CreatedAt


class Submission(Base):
    """A posted form: the answer that it got, or its fields while its author signs in again.

    The content is encrypted under a key that only the browser's request yields. The server cannot open it by itself,
    so neither erasure nor a change of keys needs to reach it.
    """

    __tablename__ = "submissions"
    __table_args__ = (Index(None, "created_at"), Index(None, "kept_until", postgresql_where="content IS NOT NULL"))

    key_hash: Mapped[bytes] = mapped_column(primary_key=True)
    content: Mapped[bytes | None]
    kept_until: Mapped[datetime | None]
    """When the content is forgotten. Absent while the form is being answered."""
    created_at: Mapped[CreatedAt]
