"""Reads a file and says what importing it would do, before anything changes."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy.orm import Session

from portal.core.i18n import _
from portal.imports.batching import batches_of
from portal.imports.plan import Match, Plan, plan_batch
from portal.imports.reading import CONTACT_COLUMNS, Column, RowError, Table
from portal.imports.rules import NO_SHOP, Destination, Person

SAMPLES = {"new": 8, "updates": 8, "stay_revoked": 200}
"""Staff may want to ask each of those who stay revoked."""


class Survey:
    """Stores nothing itself: the caller decides what becomes of the batches and the refused rows."""

    def __init__(
        self,
        session: Session,
        organization_id: int,
        table: Table,
        renewed_at: datetime | None,
        refuse: Callable[[RowError, bool], None],
        destination: Destination = NO_SHOP,
    ) -> None:
        """`refuse` also learns whether the refusal depends on the contacts as they are now."""
        self._session, self._organization_id, self._renewed_at = session, organization_id, renewed_at
        self._table, self._refuse, self._destination = table, refuse, destination
        self.counts: Counter[str] = Counter()
        self.listed_ids: list[int] = []
        """The contacts that the latest batch's rows match."""
        self.samples: dict[str, list[Any]] = {kind: [] for kind in SAMPLES}

    def batches(self) -> Iterator[str]:
        for batch in batches_of(self._session, self._table, self._refuse_unreadable):
            plan = plan_batch(self._session, self._organization_id, batch, self._renewed_at, self._destination)
            self.counts.update(plan.counts)
            for error in ambiguity_errors(plan, self._table.columns, len(self._table.headers)):
                self._refuse(error, True)
            self._sample(plan)
            self.listed_ids = [match.contact.id for match in plan.updates + plan.unchanged]
            yield batch

    def _refuse_unreadable(self, error: RowError) -> None:
        self.counts.update(errors=1, unreadable=1)
        self._refuse(error, False)

    def _sample(self, plan: Plan) -> None:
        """Keeps the file's first few of each kind, whichever batch they fell in."""
        as_new = plan.new + [each.person for each in plan.updates if each.is_hidden]
        new = heapq.nsmallest(SAMPLES["new"], as_new, key=attrgetter("line"))
        known = (each for each in plan.updates if not each.is_hidden)
        updates = heapq.nsmallest(SAMPLES["updates"], known, key=attrgetter("person.line"))
        found = {
            "new": [_describe(person, entry=plan.entries.get(person.line)) for person in new],
            "updates": [
                _describe(
                    each.person,
                    entry=plan.entries.get(each.person.line),
                    standing=each.standing,
                    changes=_changes(each),
                    joins_shop=each.joins_shop,
                )
                for each in updates
            ],
            "stay_revoked": [_describe(person) for person in plan.stay_revoked],
        }
        for kind, samples in found.items():
            self.samples[kind] = heapq.nsmallest(SAMPLES[kind], self.samples[kind] + samples, key=itemgetter("line"))


def _describe(person: Person, **more: object) -> dict[str, Any]:
    return {
        "line": person.line,
        "name": person.name,
        "phone": person.phone,
        "birth_date": person.birth_date,
        **more,
    }


def _changes(match: Match) -> list[list[str]]:
    return [[name, getattr(match.contact, name) or "", value] for name, value in match.values.items()]


def ambiguity_errors(plan: Plan, columns: Mapping[Column, int], width: int) -> Iterator[RowError]:
    message = _(
        "Several contacts have this phone, and the name does not single one out. Write the name "
        "exactly as it is in the portal, or edit the contact there."
    )
    for person in plan.ambiguous:
        consent = {True: "S", False: "N", None: ""}[person.consent]
        own = (person.name, person.phone, person.birth_date, consent, person.email)
        values = dict(zip(CONTACT_COLUMNS, own, strict=True))
        cells = [""] * width
        for column, index in columns.items():
            cells[index] = values.get(column, "")
        for line in (person.line, *person.later_lines):
            yield RowError(line, message, cells)
