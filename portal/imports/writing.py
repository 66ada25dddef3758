"""CSV files for people to open in a spreadsheet, and to import again."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import ColumnElement
from sqlalchemy.orm import Session

from portal.contacts import ledger, many_consents
from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.contacts.rules import Consent
from portal.core.database import owned
from portal.imports.formulas import guard
from portal.imports.history.export import Histories
from portal.imports.reading import CONTACT_COLUMNS, HISTORY_COLUMNS

BATCH_SIZE = 2_000


def csv_chunks(rows: Iterable[Sequence[str]], for_excel: bool) -> Iterator[str]:
    """Writes rows as CSV. Brazilian Excel needs semicolons to see columns, and a byte order mark to see accents."""
    if for_excel:
        yield "\ufeff"
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, BATCH_SIZE)):
        chunk = io.StringIO()
        csv.writer(chunk, delimiter=";" if for_excel else ",").writerows(map(guard, row) for row in batch)
        yield chunk.getvalue()


def export_contacts(
    session: Session,
    organization_id: int,
    for_excel: bool,
    history: bool = False,
    where: Sequence[ColumnElement[bool]] = (),
) -> Iterator[str]:
    """The contacts that meet `where`. With `history`, each takes a row for each purchase."""

    def rows() -> Iterator[Sequence[str]]:
        yield CONTACT_COLUMNS + HISTORY_COLUMNS * history
        for contacts in _batches(session, organization_id, where):
            known_phones = ledger.consents_of_phones(session, organization_id, [each.phone_key for each in contacts])
            consents = many_consents.consents_of(session, organization_id, contacts, known_phones)
            pasts = Histories(session, organization_id, contacts, "," if for_excel else ".") if history else None
            for contact in contacts:
                cells = _cells(contact, consents[contact.id])
                yield from (cells + each for each in pasts.rows_of(contact)) if pasts else [cells]

    return csv_chunks(rows(), for_excel)


def template() -> str:
    """The file to fill in. It has no example row, which someone would forget to delete."""
    return "".join(csv_chunks([CONTACT_COLUMNS + HISTORY_COLUMNS], for_excel=True))


def _batches(
    session: Session, organization_id: int, where: Sequence[ColumnElement[bool]]
) -> Iterator[Sequence[Contact]]:
    in_order = owned(Contact, organization_id).where(PRESENT, *where).order_by(Contact.id).limit(BATCH_SIZE)
    last_id = 0
    while contacts := session.scalars(in_order.where(Contact.id > last_id)).all():
        yield contacts
        last_id = contacts[-1].id


def _cells(contact: Contact, consent: Consent) -> tuple[str, ...]:
    return (
        contact.name,
        contact.phone,
        contact.birth_date.isoformat() if contact.birth_date else "",
        "S" if consent.stands else "N" if consent.is_refused else "",
        contact.email or "",
    )
