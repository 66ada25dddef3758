from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import Affiliation
from portal.contacts.models import Contact
from portal.core.database import CreatedAt, Owned
from portal.core.i18n import _
from portal.messages.models import EMPTIED
from portal.providers.events import Content, Status
from portal.scores.models import Score
from portal.senders.models import Sender
from portal.whatsapp_inbound.rules import CONTENT_LABELS, Doubt, Wish

PERSON = "COALESCE(phone_key, user_id)"
"""With the sender, it names a conversation."""
IS_UNANSWERED = "needs_answer AND (doubt = 'open' OR answer_id IS NULL OR answer_lost)"
HAS_CONTENT = "(text <> '' OR emptied_at IS NULL AND deleted_at IS NULL AND content IN ('image', 'audio', 'document'))"
"""Words, or a file."""
REPLY_MAY_BE_EMPTIED = f"{HAS_CONTENT} AND doubt IS DISTINCT FROM 'open' AND content <> 'number_changed'"
"""Staff must read one in doubt, and refusals follow the number that a change names."""


class EarlyReceipt(Owned):
    """A status whose message id no send has yet: the provider's reply to the call may still be on its way."""

    __tablename__ = "early_receipts"
    __table_args__ = (UniqueConstraint("sender_id", "provider_message_id", "status"),)

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    provider_message_id: Mapped[str]
    status: Mapped[Status]
    error_code: Mapped[int | None]
    user_id: Mapped[str | None]
    occurred_at: Mapped[datetime]
    created_at: Mapped[CreatedAt]

    sender: Mapped[Sender] = relationship()


class Reply(Owned):
    """Something that a customer wrote to a sender."""

    __tablename__ = "replies"
    __table_args__ = (
        UniqueConstraint("sender_id", "provider_message_id"),
        Index(None, "organization_id", "id"),
        Index(None, "organization_id", "company_id", "id"),
        Index(None, "organization_id", "phone_key"),
        Index(None, "shared_by", postgresql_using="gin", postgresql_where="shared_by IS NOT NULL"),
        Index(None, "tapped_send_id", postgresql_where="tapped_send_id IS NOT NULL"),
        Index("replies_without_phone", "sender_id", "user_id", postgresql_where="phone_key IS NULL"),
        Index("replies_by_conversation", "sender_id", text(PERSON), "id"),
        Index("replies_unanswered", "organization_id", "id", postgresql_where=IS_UNANSWERED),
        Index("replies_unanswered_by_shop", "organization_id", "company_id", "id", postgresql_where=IS_UNANSWERED),
        Index("replies_to_mark_read", "id", postgresql_where="awaits_read_mark"),
        Index(None, "score_id", postgresql_where="score_id IS NOT NULL"),
        Index("replies_in_doubt", "organization_id", postgresql_where="doubt = 'open'"),
        Index("replies_by_new_number", "organization_id", "text", postgresql_where="content = 'number_changed'"),
        Index("replies_to_empty", "organization_id", "created_at", postgresql_where=REPLY_MAY_BE_EMPTIED),
    )

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    provider_message_id: Mapped[str]
    contact_id: Mapped[int | None] = mapped_column(ForeignKey("contacts.id", ondelete="SET NULL"), index=True)
    shared_by: Mapped[list[int] | None]
    """Those who had the phone then or lately, if several did. `contact_id` is only the likeliest of them."""
    company_id: Mapped[str | None]
    """The shop that it was written to, as far as the records tell."""
    phone_key: Mapped[str | None]
    spelling: Mapped[str | None]
    """The phone as the provider gave it, with or without the ninth digit."""
    user_id: Mapped[str | None]
    """WhatsApp's own name for the person, and all there is of one who hides their number."""
    content: Mapped[Content]
    text: Mapped[str]
    """For a change of number, the new one, unless it is hidden."""
    edit_of: Mapped[str | None]
    """The provider's id of the message that the customer edited into this."""
    deleted_at: Mapped[datetime | None]
    emptied_at: Mapped[datetime | None]
    """When retention emptied its text and deleted its file."""
    tapped_send_id: Mapped[int | None]
    """The send whose button or numbered answer it chose. No foreign key, which an undo would check for each send."""
    choice: Mapped[str | None]
    """That button's label."""
    wish: Mapped[Wish | None]
    doubt: Mapped[Doubt | None]
    simulated: Mapped[bool]
    """Typed by staff in a sandbox's chat."""
    needs_answer: Mapped[bool]
    answer_id: Mapped[int | None] = mapped_column(ForeignKey("sends.id", ondelete="SET NULL"), index=True)
    answer_lost: Mapped[bool] = mapped_column(server_default="false")
    """Whether that answer failed, expired or was cancelled. A trigger on `sends` keeps it, for the indexes above."""
    score_id: Mapped[int | None] = mapped_column(ForeignKey("scores.id", ondelete="SET NULL"))
    """The score that it gives or comments on."""
    gives_score: Mapped[bool] = mapped_column(server_default="false")
    is_comment: Mapped[bool] = mapped_column(server_default="false")
    read_at: Mapped[datetime | None]
    """When staff first had it before them."""
    awaits_read_mark: Mapped[bool] = mapped_column(server_default="false")
    """Whether the provider is yet to be told of that."""
    written_at: Mapped[datetime]
    created_at: Mapped[CreatedAt]

    sender: Mapped[Sender] = relationship()
    score: Mapped[Score | None] = relationship()
    contact: Mapped[Contact | None] = relationship()

    @property
    def present_author_id(self) -> int | None:
        """Its likeliest author, while they still have its phone."""
        return self.contact_id if self.contact and self.contact.phone_key == self.phone_key else None

    @property
    def is_in_doubt(self) -> bool:
        return self.doubt is Doubt.OPEN

    @property
    def wording(self) -> str:
        """Its text, or the kind and caption of its media."""
        change = _("Deleted by the customer") if self.deleted_at else _("Edited") if self.edit_of else None
        return _labelled(self, change)


class PhoneMessage(Owned):
    """What somebody wrote to a customer on the shop's own phone."""

    __tablename__ = "phone_messages"
    __table_args__ = (
        UniqueConstraint("sender_id", "provider_message_id"),
        Index("phone_messages_by_conversation", "sender_id", text(PERSON), "id"),
        Index(None, "organization_id", "phone_key"),
        Index(None, "contact_ids", postgresql_using="gin"),
        Index("phone_messages_to_empty", "organization_id", "created_at", postgresql_where=HAS_CONTENT),
    )

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    provider_message_id: Mapped[str]
    contact_ids: Mapped[list[int]]
    """Those who had the phone then or lately. It may be about any of them."""
    company_id: Mapped[str | None]
    phone_key: Mapped[str | None]
    user_id: Mapped[str | None]
    content: Mapped[Content]
    text: Mapped[str]
    deleted_at: Mapped[datetime | None]
    emptied_at: Mapped[datetime | None]
    written_at: Mapped[datetime]
    created_at: Mapped[CreatedAt]

    @property
    def wording(self) -> str:
        return _labelled(self, _("Deleted") if self.deleted_at else None)


def _labelled(message: Reply | PhoneMessage, change: str | None) -> str:
    labels = change, CONTENT_LABELS.get(message.content), EMPTIED if message.emptied_at else None
    return " ".join([*(f"[{label}]" for label in labels if label), message.text]).strip()


class Thread(Owned):
    """A conversation's place on one shop's list. On a number that shops share, a conversation may have several."""

    __tablename__ = "threads"
    __table_args__ = (
        Index("threads_one_per_shop", "sender_id", text(PERSON), text("COALESCE(company_id, ''::text)"), unique=True),
        Index(None, "organization_id", "last_at", "id"),
        Index(None, "organization_id", "company_id", "last_at", "id"),
        Index(None, "organization_id", "phone_key"),
        Index(None, "assignee_id", "last_at", "id", postgresql_where="assignee_id IS NOT NULL"),
    )

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    company_id: Mapped[str | None]
    phone_key: Mapped[str | None]
    user_id: Mapped[str | None]
    """Only while the phone is hidden."""
    assignee_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id", ondelete="SET NULL"))
    last_at: Mapped[datetime]
    """When a person last wrote in it."""
    closed_at: Mapped[datetime | None]

    sender: Mapped[Sender] = relationship()
    assignee: Mapped[Affiliation | None] = relationship()
