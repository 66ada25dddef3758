from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import CreatedAt, Owned
from portal.media.rules import MediaState, file_name
from portal.providers.events import Content
from portal.providers.whatsapp import Fault

MESSAGE_COLUMNS = ("reply_id", "phone_message_id", "send_id")


class Media(Owned):
    """The file of one message of a conversation. Deleting the message deletes it."""

    __tablename__ = "media"
    __table_args__ = (
        CheckConstraint(f"num_nonnulls({', '.join(MESSAGE_COLUMNS)}) = 1", name="of_one_message"),
        *(Index(None, each, unique=True, postgresql_where=f"{each} IS NOT NULL") for each in MESSAGE_COLUMNS),
        Index(None, "due_at", postgresql_where="due_at IS NOT NULL"),
        Index(None, "created_at", postgresql_where="state <> 'expired'"),
    )

    reply_id: Mapped[int | None] = mapped_column(ForeignKey("replies.id", ondelete="CASCADE"))
    phone_message_id: Mapped[int | None] = mapped_column(ForeignKey("phone_messages.id", ondelete="CASCADE"))
    send_id: Mapped[int | None] = mapped_column(ForeignKey("sends.id", ondelete="CASCADE"))
    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    kind: Mapped[Content]
    state: Mapped[MediaState]
    reference: Mapped[str | None]
    """What the provider knows the file by, until it is fetched."""
    media_type: Mapped[str]
    """As claimed, until it is stored."""
    name: Mapped[str]
    size: Mapped[int | None]
    content: Mapped[bytes | None] = mapped_column(deferred=True)
    due_at: Mapped[datetime | None]
    """When to fetch it; during a fetch, the end of the lease."""
    tries: Mapped[int] = mapped_column(default=0)
    fault: Mapped[Fault | None]
    created_at: Mapped[CreatedAt]

    @property
    def file_name(self) -> str:
        """Of a stored file."""
        return file_name(self.name, self.media_type)
