"""CSV files for people to open in a spreadsheet, and to import again."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy.orm import Session

from portal.contacts import ledger
from portal.contacts.models import Contact
from portal.core.database import owned
from portal.imports.formulas import guard
from portal.imports.reading import CONTACT_COLUMNS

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


def export_contacts(session: Session, organization_id: int, for_excel: bool) -> Iterator[str]:
    return csv_chunks(itertools.chain([CONTACT_COLUMNS], _contact_rows(session, organization_id)), for_excel)


def template() -> str:
    """The file to fill in. It has no example row, which someone would forget to delete."""
    return "".join(csv_chunks([CONTACT_COLUMNS], for_excel=True))


def _contact_rows(session: Session, organization_id: int) -> Iterator[list[str]]:
    in_order = owned(Contact, organization_id).where(Contact.erased_at.is_(None)).order_by(Contact.id).limit(BATCH_SIZE)
    last_id = 0
    while contacts := session.scalars(in_order.where(Contact.id > last_id)).all():
        consents = ledger.consents_of(session, organization_id, contacts)
        for contact in contacts:
            consent = consents[contact.id]
            yield [
                contact.name,
                contact.phone,
                contact.birth_date.isoformat() if contact.birth_date else "",
                "S" if consent.stands else "N" if consent.is_refused else "",
                contact.email or "",
            ]
        last_id = contacts[-1].id
