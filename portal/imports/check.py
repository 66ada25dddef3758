"""Reads a file and says what importing it would do, before anything changes."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy.orm import Session

from portal.automations.queries import automations_of
from portal.imports import cutting
from portal.imports.batching import follow_links, stage, staged_batches, take_out_repeated_codes
from portal.imports.plan import Match, Plan, plan_batch
from portal.imports.reading import CONTACT_COLUMNS, HISTORY_COLUMNS, Column, History, RowError, Table
from portal.imports.rules import NO_SHOP, Destination, Person, Refusal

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
        self.stated: dict[str, list[int]] | None = None
        """What the latest batch says of them, as long as the file has changed nothing."""
        self.samples: dict[str, list[Any]] = {kind: [] for kind in SAMPLES}

    def batches(self) -> Iterator[str]:
        stage(self._session, self._table, self._refuse_unreadable)
        self.counts.update(self._table.notes)
        if Column.RB_CODE in self._table.columns:
            self._compare_codes()
        size = cutting.rows_that_fit(automations_of(self._session, self._organization_id), self._table.columns)
        for batch in staged_batches(self._session, size):
            plan = plan_batch(self._session, self._organization_id, batch, self._renewed_at, self._destination)
            self.counts.update(plan.counts)
            for error in ambiguity_errors(plan, self._table.columns, len(self._table.headers)):
                self._refuse(error, True)
            self._sample(plan)
            self.listed_ids = [match.contact.id for match in plan.updates + plan.unchanged]
            self.stated = None if self.counts["created"] or self.counts["updated"] else plan.stated(self._destination)
            yield batch

    def _compare_codes(self) -> None:
        self.counts["other_phone"] = follow_links(self._session, self._organization_id, self._destination.limited_to)
        for row in take_out_repeated_codes(self._session):
            for error in _errors(row, Refusal.CODE_REPEATED, self._table.columns, len(self._table.headers)):
                self._refuse_unreadable(error)

    def _refuse_unreadable(self, error: RowError) -> None:
        self.counts.update(errors=1, unreadable=1)
        self._refuse(error, False)

    def _sample(self, plan: Plan) -> None:
        """Keeps the file's first few of each kind, whichever batch they fell in."""
        shops_new_to = self._destination.shops_new_to
        as_new = plan.new + [each.person for each in plan.updates if each.is_hidden]
        new = heapq.nsmallest(SAMPLES["new"], as_new, key=attrgetter("line"))
        known = (each for each in plan.updates if not each.is_hidden)
        updates = heapq.nsmallest(SAMPLES["updates"], known, key=attrgetter("person.line"))
        found = {
            "new": [_describe(person, entry=plan.entries.get(person.line), **_history(plan, person)) for person in new],
            "updates": [
                _describe(
                    each.person,
                    entry=plan.entries.get(each.person.line),
                    standing=each.standing,
                    changes=_changes(each),
                    joins_shop=each.joins_shop,
                    shops=shops_new_to(each.contact, each.person),
                    **_history(plan, each.person),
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


def _history(plan: Plan, person: Person) -> dict[str, object]:
    if (news := plan.news.get(person.line)) is None:
        return {}
    return {
        "code": news.code,
        "purchases": len(news.purchases),
        "prescriptions": len(news.prescriptions) + len(news.expiries),
    }


def _changes(match: Match) -> list[list[str]]:
    return [[name, getattr(match.contact, name) or "", value] for name, value in match.values.items()]


def ambiguity_errors(plan: Plan, columns: Mapping[Column, int], width: int) -> Iterator[RowError]:
    """The rows that the plan refuses, for whatever cause."""
    for person, refusal in plan.refusals:
        yield from _errors(person, refusal, columns, width)


def _errors(person: Person, refusal: Refusal, columns: Mapping[Column, int], width: int) -> Iterator[RowError]:
    """Writes the person's rows out again, since a batch does not keep the file's cells."""
    consent = {True: "S", False: "N", None: ""}[person.consent]
    own = (person.name, person.phone, person.birth_date, consent, person.email)
    for line in (person.line, *person.later_lines):
        history = (person.histories or {}).get(line, History())
        values = dict(zip(CONTACT_COLUMNS + HISTORY_COLUMNS, own + history, strict=True))
        cells = [""] * width
        for column, index in columns.items():
            cells[index] = values.get(column, "")
        yield RowError(line, str(refusal.sentence), cells)
