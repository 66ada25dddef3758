import uuid
from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from portal.connections.rules import Case, ConnectionDraft
from portal.core.database import CreatedAt, Json, Owned
from portal.core.settings import settings


class SeenCase(Owned):
    """The first time that a case of homologation happened under an access version."""

    __tablename__ = "seen_cases"
    __table_args__ = (UniqueConstraint("organization_id", "access_version", "case"),)

    access_version: Mapped[int]
    case: Mapped[Case]
    seen_at: Mapped[datetime]


class Connection(Owned):
    __tablename__ = "connections"
    __table_args__ = (UniqueConstraint("organization_id"),)

    public_id: Mapped[uuid.UUID] = mapped_column(unique=True, default=uuid.uuid4)
    active: Mapped[bool]
    base_url: Mapped[str]
    sealed_token: Mapped[str | None]
    rb_aces_id: Mapped[str]
    companies: Mapped[Json]
    """The scope: each shop's `EMP_ID` with its name. `shops.service.follow_list` gives each a row."""
    technical_contact_name: Mapped[str]
    technical_contact_email: Mapped[str]
    access_version: Mapped[int] = mapped_column(default=1)
    """RB's ids mean something only within one version: another database reuses them for other people."""

    enabled: Mapped[bool] = mapped_column(default=False)
    sealed_secret: Mapped[str | None]
    sealed_previous_secret: Mapped[str | None]
    previous_secret_expires_at: Mapped[datetime | None]

    # Written by the `admit_event` database function.
    window_opened_at: Mapped[datetime | None]
    window_count: Mapped[int] = mapped_column(default=0)
    last_received_at: Mapped[datetime | None]
    last_event_type: Mapped[str | None]

    created_at: Mapped[CreatedAt]

    @property
    def configured(self) -> bool:
        return self.sealed_secret is not None

    @property
    def holds_sends(self) -> bool:
        """Whether sends must wait. A connection that was never set up is not paused: imported birthdays need no RB."""
        return not self.active or (self.configured and not self.enabled)

    @property
    def webhook_url(self) -> str:
        return f"{settings().public_url}/api/integrations/rb/v1/connections/{self.public_id}/events"

    @property
    def token_place(self) -> str:
        return f"connections/{self.public_id}/token"

    def as_draft(self) -> ConnectionDraft:
        return ConnectionDraft(
            self.rb_aces_id,
            self.companies,
            self.active,
            self.base_url,
            self.technical_contact_name,
            self.technical_contact_email,
        )

    def changes_access(self, draft: ConnectionDraft) -> bool:
        return self.rb_aces_id != draft.rb_aces_id or (self.changes_url(draft) and not draft.same_rb)

    def changes_url(self, draft: ConnectionDraft) -> bool:
        """Whether the draft replaces the base URL. Filling in an empty one does not."""
        return self.base_url.rstrip("/") not in ("", draft.base_url.rstrip("/"))

    def shops_removed_by(self, draft: ConnectionDraft) -> list[str]:
        return sorted(self.companies.keys() - draft.companies.keys())
