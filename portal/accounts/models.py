from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKey, Index, Select, select, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.rules import Role, TokenKind
from portal.core.actor import Actor
from portal.core.database import CreatedAt, Record
from portal.core.i18n import DEFAULT_LANGUAGE, _


class Organization(Record):
    __tablename__ = "organizations"

    slug: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    daily_message_cap: Mapped[int | None]
    marketing_cap: Mapped[int | None]
    """How many marketing messages a phone may get in 30 days."""
    out_of_hours_answer: Mapped[str | None]
    """What a customer is told who writes while their shop is closed."""
    sealed_phone_key: Mapped[str]
    """Keys the hashes by which a phone is recognised where the number itself may not be kept."""
    restored_at: Mapped[datetime | None]
    """When its data last came back from a backup, which does not know what was sent after it.

    One that is made after a restore takes that restore's time, since it may be one that the backup lacked.
    """
    steps_unconfirmed: Mapped[bool] = mapped_column(server_default="false")
    """Whether nobody has yet said if a step was brought forward between that backup and its restore."""
    created_at: Mapped[CreatedAt]

    @property
    def phone_key_place(self) -> str:
        return f"organizations/{self.id}/phone_key"


class Restore(Record):
    """A return of the whole installation to a backup."""

    __tablename__ = "restores"

    restored_at: Mapped[datetime]
    backed_up_at: Mapped[datetime | None]
    """Unknown if it was restored by other means than `jornadas restore`."""

    @classmethod
    def newest_first(cls) -> Select["Restore"]:
        return select(cls).order_by(cls.restored_at.desc())


class User(Record):
    __tablename__ = "users"
    __table_args__ = (CheckConstraint("email = lower(email)", name="email_is_lower_case"),)

    email: Mapped[str | None] = mapped_column(unique=True)
    """Absent once the account is deleted: the row stays, anonymous, for history to refer to."""
    name: Mapped[str]
    password_hash: Mapped[str | None]
    language: Mapped[str] = mapped_column(default=DEFAULT_LANGUAGE)
    last_affiliation_id: Mapped[int | None]
    sealed_totp_secret: Mapped[str | None]
    totp_last_step: Mapped[int | None]
    """The half minute of the last code accepted. No code up to it is accepted again."""
    recovery_code_hashes: Mapped[list[str]] = mapped_column(default=list, server_default="{}")
    created_at: Mapped[CreatedAt]
    deleted_at: Mapped[datetime | None]

    @property
    def has_second_factor(self) -> bool:
        return self.sealed_totp_secret is not None

    @property
    def totp_place(self) -> str:
        return f"users/{self.id}/totp_secret"


class Affiliation(Record):
    """One role of one user."""

    __tablename__ = "affiliations"
    __table_args__ = (
        CheckConstraint("(role = 'system_administrator') = (organization_id IS NULL)", name="role_fits_scope"),
        Index(
            "affiliations_one_per_role",
            "user_id",
            text("coalesce(organization_id, 0)"),
            "role",
            unique=True,
            postgresql_where="deleted_at IS NULL",
        ),
    )

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    organization_id: Mapped[int | None] = mapped_column(ForeignKey("organizations.id"), index=True)
    role: Mapped[Role]
    company_ids: Mapped[list[str]] = mapped_column(default=list, server_default="{}")
    """The shops that it is limited to. Empty means the whole chain."""
    email: Mapped[str | None]
    """Where this role's notices go, if not to the account's address."""
    active: Mapped[bool] = mapped_column(default=True)
    invited_as: Mapped[str | None]
    """The name that the invitation gave the person."""
    created_at: Mapped[CreatedAt]
    entered_at: Mapped[datetime | None]
    """When the person first used it. Until then its address may be mistyped, or a stranger's."""
    deleted_at: Mapped[datetime | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    organization: Mapped[Organization | None] = relationship(lazy="joined")

    @property
    def actor(self) -> Actor:
        return Actor(self.organization_id, self.id, tuple(self.company_ids))

    @property
    def label(self) -> str:
        return f"{self.role.label} · {self.organization.name}" if self.organization else str(self.role.label)

    @property
    def name(self) -> str:
        """What the organization knows the person as. It learns the account's name only once they have entered."""
        is_known = self.entered_at or self.organization_id is None
        return (self.user.name if is_known else self.invited_as or self.user.email) or _("Deleted account")

    @property
    def full_label(self) -> str:
        return f"{self.name} · {self.label}"


class SignIn(Record):
    """A browser's session. It is a row so that signing out ends it for every copy of the cookie."""

    __tablename__ = "sign_ins"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    token_hash: Mapped[bytes] = mapped_column(unique=True)
    expires_at: Mapped[datetime]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class SignInFailure(Record):
    __tablename__ = "sign_in_failures"

    account_hash: Mapped[bytes] = mapped_column(index=True)
    """A keyed hash, because people type passwords into the e-mail field."""
    address: Mapped[str] = mapped_column(index=True)
    created_at: Mapped[CreatedAt]


class AccountToken(Record):
    """A link sent by e-mail, or a sign-in that waits for its second factor. Using it deletes it."""

    __tablename__ = "account_tokens"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    kind: Mapped[TokenKind]
    token_hash: Mapped[bytes] = mapped_column(unique=True)
    new_email: Mapped[str | None]
    expires_at: Mapped[datetime]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
