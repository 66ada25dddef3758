import uuid
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates
from sqlalchemy.orm.attributes import flag_modified, instance_state

from portal.contacts.rules import Kind, Source
from portal.core import clock, phones
from portal.core.database import Base, CreatedAt, Json, Owned
from portal.core.errors import NotFoundError
from portal.core.text import fold

# The key is plain words already, so it needs no parser. Its first 500 characters always fit a tsvector.
NAME_WORDS = """array_to_tsvector(string_to_array(rtrim("left"(name_key, 500)), ' '::text))"""
SHOP_WORDS = "shop_words(company_ids, name_key)"
"""Each of those words behind each of the contact's shops, so that one shop's search reads none of the others'."""
PHONE_END = """"right"(phone_key, 4)"""
TAG_KEYS = "tag_keys(tags)"
"""The tags as `fold` would give them. Only Latin letters are sure to lose their case, whatever the server's locale."""


def _checked_by_statement() -> Any:
    """An id with no foreign key, whose check of every row took a third of an import's time in the database.

    The trigger `check_references` checks each statement instead, and what the id refers to is never deleted.
    """
    return mapped_column()


class Observed:
    """For records that hear of their fields out of order."""

    observed: Mapped[Json]
    """For each field, when its value was observed and when that news was received, as Unix times."""

    def observe(self, values: Mapping[str, object], observed_at: datetime, received_at: datetime) -> None:
        """Takes each value that was observed later than the stored one, or on a tie received later.

        None erases nothing. The caller holds the organization's lock.
        """
        observed = dict(self.observed or {})
        stamp = [observed_at.timestamp(), received_at.timestamp()]
        for field, value in values.items():
            if value is not None and stamp >= observed.get(field, stamp):
                setattr(self, field, value)
                observed[field] = stamp
        if observed != self.observed:
            self.observed = observed
            self._write_whole_row()

    def overrule(self, values: Mapping[str, object], stamps: Mapping[str, list[float] | None]) -> None:
        """Sets values that a person gave, whatever was observed before. None empties a field, or forgets its stamp."""
        for field, value in values.items():
            setattr(self, field, value)
        self.observed = {field: stamp for field, stamp in {**self.observed, **stamps}.items() if stamp}
        if values:
            self._write_whole_row()

    def confirm(self, fields: Iterable[str], now: datetime) -> None:
        """Notes that a person saw these values, so that no undo takes them back. Each keeps its observed time."""
        self.overrule({}, {field: [self.observed.get(field, [0])[0], now.timestamp()] for field in fields})

    def _write_whole_row(self) -> None:
        """Marks every column as changed, since SQLAlchemy batches only updates that name the same columns."""
        state = instance_state(self)
        if state.persistent:
            for column in (state.dict.keys() & state.mapper.columns.keys()) - {"id"}:
                flag_modified(self, column)


def shop_field(company_id: str) -> str:
    """The key under which `Contact.observed` says when the contact was entered at that shop."""
    return f"shop {company_id}"


class Contact(Observed, Owned):
    __tablename__ = "contacts"
    __table_args__ = (
        Index(None, "organization_id", "id"),
        Index(None, "organization_id", "phone_key"),
        Index("contacts_without_sender", "organization_id", postgresql_where="sender_id IS NULL AND erased_at IS NULL"),
        Index(None, "company_ids", postgresql_using="gin", postgresql_where="company_ids IS NOT NULL"),
        Index(
            "contacts_shop_words_idx",
            text(SHOP_WORDS),
            postgresql_using="gin",
            postgresql_where="company_ids IS NOT NULL",
        ),
        Index("contacts_name_words_idx", text(NAME_WORDS), postgresql_using="gin"),
        Index("contacts_phone_end_idx", text(PHONE_END)),
        Index("contacts_tag_keys_idx", text(TAG_KEYS), postgresql_using="gin", postgresql_where="tags IS NOT NULL"),
    )

    organization_id: Mapped[int] = _checked_by_statement()
    name: Mapped[str]
    name_key: Mapped[str]
    phone: Mapped[str]
    phone_key: Mapped[str] = mapped_column(Text(collation="C"))
    email: Mapped[str | None]
    birth_date: Mapped[date | None]
    company_id: Mapped[str | None]
    """Its own shop: that of the latest order, or else where it was entered."""
    company_ids: Mapped[list[str] | None]
    """Every shop where it bought or was entered. It outlives erasure, as the shops' emptied orders do."""
    sender_id: Mapped[int | None] = _checked_by_statement()
    tags: Mapped[list[str] | None]
    former_names: Mapped[list[Json] | None] = mapped_column(JSONB(none_as_null=True))
    """The oldest first, each as its `name` and `until` when it stood. A merge adds what it became, as `then`."""
    created_at: Mapped[CreatedAt]
    erased_at: Mapped[datetime | None]
    """When it was erased, or merged into another. The row is then empty, and stays for what refers to it."""

    @property
    def renamings(self) -> list[tuple[Json, str]]:
        """Each former name, with the name that took its place."""
        former = self.former_names or []
        following = [*(each["name"] for each in former[1:]), self.name]
        return [(each, each.get("then", name)) for each, name in zip(former, following, strict=False)]

    def empty(self, now: datetime) -> None:
        self.name = self.phone = ""
        self.email = self.birth_date = self.company_id = self.sender_id = self.former_names = None
        self.tags, self.observed, self.erased_at = None, {}, now

    def require_present(self) -> None:
        if self.erased_at:
            raise NotFoundError

    def join_shop(self, company_id: str, stamp: list[float] | None = None) -> None:
        """Makes it a customer of that shop too. A stamp lets the import that gives it take this back."""
        if company_id not in (self.company_ids or ()):
            self.company_ids = [*(self.company_ids or ()), company_id]
        self.company_id = self.company_id or company_id
        if (self.observed or {}).get(field := shop_field(company_id)) != stamp:
            self.overrule({}, {field: stamp})

    def leave_shop(self, company_id: str) -> None:
        self.company_ids = [each for each in self.company_ids or () if each != company_id] or None
        if self.company_id == company_id:
            self.company_id = self.company_ids[-1] if self.company_ids else None
        self.overrule({}, {shop_field(company_id): None})

    @validates("name")
    def _follow_name(self, field: str, name: str) -> str:
        if self.id and self.name_key != fold(name) and self.name:
            self.former_names = [*(self.former_names or ()), {"name": self.name, "until": clock.now().isoformat()}]
        self.name_key = fold(name)
        return name

    @validates("phone")
    def _keep_phone_key(self, field: str, phone: str) -> str:
        self.phone_key = phones.match_key(phone)
        return phone


class Link(Owned):
    """Says which contact one of RB's customers is."""

    __tablename__ = "contact_links"
    __table_args__ = (UniqueConstraint("organization_id", "customer_id", "access_version"),)

    access_version: Mapped[int]
    customer_id: Mapped[str]
    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    import_id: Mapped[int | None]
    """Set if a spreadsheet said so."""

    contact: Mapped[Contact] = relationship()


class Note(Owned):
    """What staff wrote down about a contact."""

    __tablename__ = "contact_notes"

    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    company_id: Mapped[str | None]
    """The shop whose people see it. With none, only those of the whole chain do."""
    affiliation_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id"))
    text: Mapped[str]
    created_at: Mapped[CreatedAt]


class Merge(Owned):
    """Says that a contact was merged into another."""

    __tablename__ = "contact_merges"

    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    """The one that has its history now, after any later merge."""
    merged_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), unique=True)
    profiles: Mapped[list[Json]] = mapped_column(JSONB)
    """The `name`, `phone`, `email` and `birth_date` that each of the two had. An erasure empties it."""
    affiliation_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id"))
    created_at: Mapped[CreatedAt]


class ErasedIdentity(Owned):
    """Recognises an erased person in a late event: by RB's id, or by a keyed hash of a name with a phone."""

    __tablename__ = "erased_identities"
    __table_args__ = (Index(None, "organization_id", "erased_at"), Index(None, "organization_id", "customer_id"))

    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id"), index=True)
    access_version: Mapped[int | None]
    customer_id: Mapped[str | None]
    person_hash: Mapped[bytes | None]
    erased_at: Mapped[datetime]


class ConsentEntry(Owned):
    """One line of the ledger. It holds ids and codes only, and a trigger refuses any change to it.

    It is about a contact, one of RB's customers, a phone, or several of these at once.
    """

    __tablename__ = "consent_entries"
    __table_args__ = (
        Index(None, "contact_id"),
        Index("consent_entries_beyond_grants", "contact_id", postgresql_where="kind <> 'grant'"),
        Index(None, "phone_hash", postgresql_where="phone_hash IS NOT NULL"),
        Index(
            "consent_entries_refusing_offers",
            "organization_id",
            "id",
            postgresql_where="kind IN ('offers_refusal', 'offers_off')",
        ),
        # A revocation that met a pause is sent again by RB, and must count once.
        Index(
            "consent_entries_one_per_revocation",
            "organization_id",
            "customer_id",
            "access_version",
            "rb_event_id",
            "observed_at",
            unique=True,
            postgresql_where="customer_id IS NOT NULL",
        ),
    )

    organization_id: Mapped[int] = _checked_by_statement()
    kind: Mapped[Kind]
    source: Mapped[Source]
    observed_at: Mapped[datetime | None]
    written_at: Mapped[datetime | None]
    """On the customer's own word: its time by the provider's clock, which orders it among their other words."""
    contact_id: Mapped[int | None]
    """No foreign key: the ledger outlives a contact."""
    access_version: Mapped[int | None]
    customer_id: Mapped[str | None]
    phone_hash: Mapped[bytes | None]
    spared_ids: Mapped[list[int] | None]
    """On an erased person's refusal: the relatives who had the phone then, and whom it does not cover."""
    rb_event_id: Mapped[uuid.UUID | None]
    refers_to_id: Mapped[int | None]
    """The grant that this withdraws, or the unlinked revocation that this attaches to a contact."""
    affiliation_id: Mapped[int | None] = _checked_by_statement()
    company_ids: Mapped[list[str] | None]
    """Where it was recorded: a limited person's shops at the time, or an import's shop."""
    by_merge: Mapped[bool | None]
    """Set on what a merge concluded: a refusal that still holds, or a consent that was for the other phone."""
    created_at: Mapped[CreatedAt]

    note: Mapped["ConsentNote | None"] = relationship()


class ConsentNote(Base):
    """What staff typed about an entry. It is apart from the ledger so that it can be erased."""

    __tablename__ = "consent_notes"

    entry_id: Mapped[int] = mapped_column(ForeignKey("consent_entries.id"), primary_key=True)
    text: Mapped[str]
