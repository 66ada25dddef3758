import functools
import json
import sys
import uuid
from datetime import datetime, timedelta

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.core import crypto
from portal.core.database import CreatedAt, Json, Owned, Record
from portal.core.i18n import _
from portal.core.registry import MemberColumn
from portal.core.settings import settings
from portal.providers.base import Provider, Values
from portal.providers.concerns import Concern, Topic
from portal.providers.registry import PROVIDERS
from portal.providers.whatsapp import Fault
from portal.senders.template_rules import OWN_PREFIX, Layout
from portal.senders.template_words import NO_REASON, REJECTIONS, STATUSES


class Agent(Owned):
    """The persona that speaks through a sender."""

    __tablename__ = "agents"

    name: Mapped[str]
    instructions: Mapped[str]
    active: Mapped[bool]


class Sender(Owned):
    __tablename__ = "senders"
    __table_args__ = (UniqueConstraint("organization_id", "name"),)

    public_id: Mapped[uuid.UUID] = mapped_column(unique=True)
    name: Mapped[str]
    provider: Mapped[Provider] = mapped_column(MemberColumn(PROVIDERS))
    agent_id: Mapped[int | None] = mapped_column(ForeignKey("agents.id"))
    active: Mapped[bool]
    gap_seconds: Mapped[float]
    daily_limit: Mapped[int | None]
    """How many people it may reach in 24 hours, beside any tier that the provider reports."""
    options: Mapped[Json]
    """The provider's settings that are not secret."""
    sealed_credentials: Mapped[str]
    next_send_at: Mapped[datetime | None]
    """Pacing lives in the row, so it holds across all workers."""
    fault: Mapped[Fault | None]
    """Why the provider last refused the sender itself; its queue is kept meanwhile."""
    down_since: Mapped[datetime | None]
    failed_calls: Mapped[int] = mapped_column(default=0, server_default="0")
    failed_receipts: Mapped[int] = mapped_column(default=0, server_default="0")
    """Each counts those in a row that speak of the sender and not of one message."""
    probe_at: Mapped[datetime | None]
    """When one message may try the sender, if it is down for a cause that only a message can show to be over."""
    probes: Mapped[int] = mapped_column(default=0, server_default="0")
    awaits_receipt: Mapped[bool] = mapped_column(default=False, server_default="false")
    """Whether its fault came by receipt, so that only a good receipt ends it."""
    last_receipt_at: Mapped[datetime | None]
    marketing_refused_at: Mapped[datetime | None]
    webhook_due_at: Mapped[datetime | None]
    """When to see that the provider has the changed webhook secret."""
    templates_synced_at: Mapped[datetime | None]
    templates_tried_at: Mapped[datetime | None]
    """When a worker last began a sync."""
    templates_outdated: Mapped[bool] = mapped_column(default=False, server_default="false")
    """Whether something has changed since then."""
    templates_fault: Mapped[Fault | None]
    """Why the last sync failed."""
    created_at: Mapped[CreatedAt]

    agent: Mapped[Agent | None] = relationship(lazy="joined")
    templates: Mapped[list["Template"]] = relationship(order_by="Template.name")
    warnings: Mapped[list["SenderWarning"]] = relationship(order_by="SenderWarning.id")

    @property
    def uses_templates(self) -> bool:
        return self.provider.has_templates

    @property
    def account(self) -> str:
        """The same for an organization's senders that share templates. Its sandboxes play one business account."""
        setting = self.provider.account_setting
        return f"{self.provider}:{self.options[setting] if setting else ''}"

    @property
    def down_occasion(self) -> str | None:
        """The key under which administrators hear, once, of the present incident."""
        return f"sender_down:{self.id}:{self.down_since.timestamp()}" if self.down_since else None

    def template(self, name: str, language: str) -> "Template | None":
        return next((each for each in self.templates if (each.name, each.language) == (name, language)), None)

    @property
    def warning(self) -> str | None:
        """Its standing warnings, a line each."""
        lines = (f"{each.concern.sentence} {each.text}".strip() for each in self.warnings if each.concern)
        return "\n".join(lines) or None

    @property
    def has_active_agent(self) -> bool:
        return self.agent is not None and self.agent.active

    @property
    def is_sandbox(self) -> bool:
        return not self.provider.delivers

    @property
    def webhook_url(self) -> str:
        return f"{settings().public_url}/hooks/{self.provider}/{self.public_id}"

    @property
    def credentials_place(self) -> str:
        return f"senders/{self.public_id}/credentials"

    def provider_settings(self) -> dict[str, str]:
        return {**self.options, **json.loads(crypto.unseal(self.sealed_credentials, self.credentials_place))}

    def store_settings(self, values: Values) -> None:
        plain = {setting.name for setting in self.provider.settings if not setting.secret}
        self.options = {name: value for name, value in values.items() if name in plain}
        credentials = json.dumps({name: value for name, value in values.items() if name not in plain})
        self.sealed_credentials = crypto.seal(credentials, self.credentials_place)

    def allowance(self, now: datetime) -> int:
        """How many sends may start now."""
        if self.next_send_at and self.next_send_at > now:
            return 0
        interval, _ = self._pacing
        return (now - self._first_free_turn(now)) // interval + 1 if interval else sys.maxsize

    def pace(self, started: int, now: datetime) -> None:
        interval, _ = self._pacing
        if started and interval:
            self.next_send_at = self._first_free_turn(now) + started * interval

    @property
    def _pacing(self) -> tuple[timedelta, int]:
        """The time between two turns to send, and how many unused turns may be saved up."""
        if (pace := self.provider.pace) is None:
            return timedelta(seconds=self.gap_seconds), 1
        return timedelta(seconds=max(self.gap_seconds, 1 / pace.per_second)), 1 if self.gap_seconds else pace.burst

    def _first_free_turn(self, now: datetime) -> datetime:
        interval, burst = self._pacing
        oldest_saved = now - (burst - 1) * interval
        return max(self.next_send_at or oldest_saved, oldest_saved)


class SenderWarning(Record):
    """The latest word on one topic. It stays when it is over, so that an older one cannot bring it back."""

    __tablename__ = "sender_warnings"
    __table_args__ = (UniqueConstraint("sender_id", "topic"),)

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    topic: Mapped[Topic]
    concern: Mapped[Concern | None]
    text: Mapped[str]
    stated_at: Mapped[datetime]
    expires_at: Mapped[datetime]


@functools.lru_cache(maxsize=1024)
def _layout_of(components: str) -> Layout:
    """Cached, since judging and wording one send ask for it several times."""
    return Layout.of(json.loads(components))


class Template(Record):
    """A copy of one of Meta's templates, as of the last sync."""

    __tablename__ = "templates"
    __table_args__ = (UniqueConstraint("sender_id", "name", "language"),)

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    name: Mapped[str]
    language: Mapped[str]
    status: Mapped[str]
    category: Mapped[str | None]
    components: Mapped[str]
    """Meta's JSON."""
    quality: Mapped[str | None]
    stated_at: Mapped[datetime | None]
    """The time of the latest listing or event that it reflects."""
    submitted_at: Mapped[datetime | None]
    """Set from the portal's submission until Meta's first verdict."""
    rejection: Mapped[str | None]
    advice: Mapped[str | None]
    """On a rejection, in Meta's words. Only its webhook has it."""

    @property
    def status_label(self) -> str:
        return STATUSES.get(self.status) or _("Unavailable")

    @property
    def why_rejected(self) -> str | None:
        return REJECTIONS.get(self.rejection or "", NO_REASON) if self.status == "REJECTED" else None

    @property
    def is_own(self) -> bool:
        return self.name.startswith(OWN_PREFIX)

    @property
    def layout(self) -> Layout:
        return _layout_of(self.components)

    @property
    def is_marketing(self) -> bool:
        return self.category == "MARKETING"

    @property
    def is_usable(self) -> bool:
        return self.status == "APPROVED" and self.layout.is_supported


class Conversation(Owned):
    """When a phone last wrote to a sender, which opens Meta's window for free text."""

    __tablename__ = "conversations"
    __table_args__ = (
        UniqueConstraint("sender_id", "phone_key"),
        Index(None, "organization_id", "phone_key"),
        Index(None, "sender_id", "user_id", postgresql_where="user_id IS NOT NULL"),
    )

    sender_id: Mapped[int] = mapped_column(ForeignKey("senders.id"))
    phone_key: Mapped[str]
    user_id: Mapped[str | None]
    """Meta's id for the person, which may come in place of their phone."""
    last_heard_at: Mapped[datetime | None]
    last_asked_at: Mapped[datetime | None]
    """When it last wrote something that calls for an answer, which an opt-out does not."""
