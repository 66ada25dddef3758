from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from portal.core.database import Base, CreatedAt, Json, Owned
from portal.core.i18n import _
from portal.imports.reading import HISTORY_COLUMNS, Column
from portal.imports.rules import Destination, State


def _import_key() -> Mapped[int]:
    return mapped_column(ForeignKey("imports.id", ondelete="CASCADE"), primary_key=True)


class Import(Owned):
    __tablename__ = "imports"
    __table_args__ = (
        Index(None, "organization_id", "id"),
        Index(None, "due_at", postgresql_where="due_at IS NOT NULL"),
    )

    affiliation_id: Mapped[int | None] = mapped_column(ForeignKey("affiliations.id"))
    sender_id: Mapped[int | None] = mapped_column(ForeignKey("senders.id"))
    company_id: Mapped[str | None]
    """The shop where its contacts are entered."""
    limited_to: Mapped[list[str] | None]
    """The uploader's shops, if they were limited. Its rows change no contact that only other shops have."""
    filename: Mapped[str]
    file_hash: Mapped[bytes]
    consented_again: Mapped[bool]
    validity_months: Mapped[int | None]
    """What the uploader stated for prescriptions that have a date and no expiry."""
    language: Mapped[str]

    state: Mapped[State]
    due_at: Mapped[datetime | None]
    """Set while a worker has something to do."""
    readings: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]
    headers: Mapped[list[str]] = mapped_column(default=list)
    columns: Mapped[Json | None]
    columns_chosen_at: Mapped[datetime | None]
    """When a person chose them, for this file or for an earlier one with the same header."""
    batches: Mapped[int] = mapped_column(default=0)
    batches_done: Mapped[int] = mapped_column(default=0)
    counts: Mapped[Json] = mapped_column(default=dict)
    """The check's forecast; from the confirmation on, what was really done."""
    samples: Mapped[Json | None]

    created_at: Mapped[CreatedAt]
    applied_at: Mapped[datetime | None]
    undone_at: Mapped[datetime | None]
    forgotten_at: Mapped[datetime | None]
    """When its refused rows and overwritten values were deleted, which ends the chance to undo."""

    @property
    def can_be_undone(self) -> bool:
        """Whether it can be undone, or undone once more for what stayed because a later import had listed it."""
        has_leftovers = self.state is State.UNDONE and self.count("left_listed") > 0
        return (self.state is State.APPLIED or has_leftovers) and not self.forgotten_at

    def count(self, *names: str) -> int:
        return sum(self.counts.get(name, 0) for name in names)

    @property
    def left_untouched(self) -> int:
        """The rest of the contacts that it wrote to, once undone: those that it only revoked, or erased since."""
        counted = self.count("removed", "restored", "left_changed", "left_messaged", "left_listed")
        return self.count("created", "updated") - counted

    @property
    def company_ids(self) -> list[str] | None:
        """Its shop, as contacts and the ledger list it."""
        return [self.company_id] if self.company_id else None

    @property
    def layout(self) -> dict[Column, int]:
        return {Column(name): index for name, index in (self.columns or {}).items()}

    def header_of(self, index: int) -> str:
        return "".join(self.headers[index : index + 1]) or _("Column %(number)d", number=index + 1)

    def cells_under(self, index: int) -> list[str]:
        """The first few of that column, until the import is confirmed."""
        return [cell for cells in (self.samples or {}).get("cells", [])[index : index + 1] for cell in cells]

    @property
    def has_history(self) -> bool:
        return any(column in (self.columns or {}) for column in HISTORY_COLUMNS)

    @property
    def destination(self) -> Destination:
        return Destination(self.company_id, self.limited_to)

    @property
    def renewed_at(self) -> datetime | None:
        """When a renewed consent dates from: the upload, so a revocation made while the file waited outranks it."""
        return self.created_at if self.consented_again else None

    @property
    def stamp(self) -> list[float]:
        """Marks the fields that this import wrote, so that undoing can tell which have changed since."""
        assert self.applied_at is not None
        return [self.applied_at.timestamp()] * 2


class FilePart(Base):
    """The uploaded file, in pieces, until the import is confirmed or dropped."""

    __tablename__ = "import_file_parts"

    import_id: Mapped[int] = _import_key()
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Batch(Base):
    """Every row of some phones. It is applied in one transaction, so a killed worker doubles and drops nothing."""

    __tablename__ = "import_batches"
    __table_args__ = (Index(None, "listed_ids", postgresql_using="gin", postgresql_with={"fastupdate": "off"}),)

    import_id: Mapped[int] = _import_key()
    number: Mapped[int] = mapped_column(primary_key=True)
    rows: Mapped[bytes | None]
    """Gone once applied."""
    created_ids: Mapped[list[int]] = mapped_column(default=list)
    updated_ids: Mapped[list[int]] = mapped_column(default=list)
    grant_ids: Mapped[list[int]] = mapped_column(default=list)
    listed_ids: Mapped[list[int] | None]
    """The contacts that its rows matched, changed or not. Undoing an earlier import spares them."""
    stated: Mapped[Json | None]
    """Which of those had a birth date, an e-mail or an `S` in the file."""
    applied_at: Mapped[datetime | None]


class RefusedRow(Base):
    __tablename__ = "import_refused_rows"
    __table_args__ = (
        Index(None, "import_id", "batch_number", postgresql_where="batch_number IS NOT NULL"),
        Index("import_refused_rows_to_index", "import_id", postgresql_where="search_keys IS NULL"),
        Index(
            None,
            "search_keys",
            postgresql_using="gin",
            postgresql_with={"fastupdate": "off"},
            postgresql_where="search_keys IS NOT NULL",
        ),
    )

    import_id: Mapped[int] = _import_key()
    line: Mapped[int] = mapped_column(primary_key=True)
    message: Mapped[str]
    cells: Mapped[list[str]]
    is_forecast: Mapped[bool]
    """It depends on the contacts as they were at the check, and is judged again when applied."""
    name_key: Mapped[str | None]
    phone_key: Mapped[str | None]
    """With `name_key`, as far as each could be read: they recognise the row when it comes back mended."""
    batch_number: Mapped[int | None]
    """Of a row refused while its batch was applied. By it an erasure finds those that are newer than its search."""
    search_keys: Mapped[list[int] | None]
    """See `privacy.search_keys`."""


class Overwritten(Base):
    """The values that an import replaced in one contact."""

    __tablename__ = "import_overwritten"

    import_id: Mapped[int] = _import_key()
    contact_id: Mapped[int] = mapped_column(ForeignKey("contacts.id", ondelete="CASCADE"), primary_key=True, index=True)
    fields: Mapped[Json]
    """For each field, its value and when that was observed."""
