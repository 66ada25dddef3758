"""Cuts a batch that would hold the organization's lock too long. Its pieces are batches like any other.

Work is counted in contacts updated, of about 0.3 ms each. A row written in SQL costs a fifteenth of that.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import TypeVar

from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.core.phones import match_key
from portal.imports.models import Batch, Import
from portal.imports.queries import grants_of, id_array
from portal.imports.reading import Column
from portal.journeys import reminders

T = TypeVar("T")
MAX_WORK = 600
IN_SQL = 0.07
"""The work of a new contact, or of a copy of what takes the engine one unit."""
HISTORY_ROW = 1.5
"""A purchase or a prescription, in new contacts."""
_AIM = 0.8
"""Pieces are uneven, and one just over the limit would be cut again."""


def yearly_work(automations: Iterable[Automation]) -> float:
    """The work of planning one contact's yearly runs."""
    return sum((3 + len(each.steps)) / 2.5 for each in automations if each.trigger.is_yearly)


def reminder_work(automations: Iterable[Automation]) -> float:
    """The work of entering one prescription."""
    return sum((3 + len(each.steps)) / 2.5 for each in reminders.following(automations))


def rows_that_fit(automations: Sequence[Automation], columns: Container[Column]) -> int:
    """How many new contacts a batch can have and not be cut, since cutting it means planning it twice."""
    has_purchase = Column.BOUGHT_ON in columns
    has_prescription = Column.ISSUED_ON in columns or Column.EXPIRES_ON in columns
    entering = yearly_work(automations) * (Column.BIRTH_DATE in columns) + reminder_work(automations) * has_prescription
    return math.ceil(_AIM * MAX_WORK / (IN_SQL * (1 + entering + HISTORY_ROW * (has_purchase + has_prescription))))


def cut_rows(session: Session, upload: Import, batch: Batch, work: float) -> bool:
    """Cuts a batch that waits to be applied, keeping each phone's rows together. Returns whether it did."""
    if work <= MAX_WORK:
        return False
    by_phone = defaultdict(list)
    for row in (batch.rows or b"").splitlines():
        by_phone[match_key(row.split(b"\t")[2].decode())].append(row)
    shares = _shares(list(by_phone.values()), work)
    for piece, families in zip(_pieces(session, upload, batch, len(shares)), shares, strict=True):
        piece.rows = b"\n".join(row for family in families for row in family)
    return len(shares) > 1


def cut_contacts(session: Session, upload: Import, batch: Batch, work: float) -> bool:
    """Cuts a batch that waits to be undone. Returns whether it did."""
    if work <= MAX_WORK:
        return False
    created, updated, grants = set(batch.created_ids), set(batch.updated_ids), grants_of(session, batch)
    shares = _shares(sorted(created | updated), work)
    for piece, ids in zip(_pieces(session, upload, batch, len(shares)), shares, strict=True):
        piece.created_ids = id_array(created.intersection(ids))
        piece.updated_ids = id_array(updated.intersection(ids))
        piece.grant_ids = id_array(grants[each] for each in ids if each in grants)
    return len(shares) > 1


def _shares(items: Sequence[T], work: float) -> list[Sequence[T]]:
    size = math.ceil(len(items) / math.ceil(work / (_AIM * MAX_WORK)))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _pieces(session: Session, upload: Import, batch: Batch, count: int) -> list[Batch]:
    """The batch itself, and new ones after the import's last."""
    numbers = range(upload.batches, upload.batches + count - 1)
    added = [Batch(import_id=upload.id, number=number, applied_at=batch.applied_at) for number in numbers]
    session.add_all(added)
    upload.batches += len(added)
    return [batch, *added]
