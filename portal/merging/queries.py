"""Finds likely duplicates, a bounded stretch of the contacts at a time.

Contacts have no index for this, which would slow every import. A page takes a stretch of ids, scans the table
for the others with their phone, e-mail, or name and birth date, and has `rules.likenesses` judge those few.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Text, func, literal, select, text, true, tuple_
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE
from portal.core.actor import Actor
from portal.core.database import among
from portal.merging.models import DistinctPair
from portal.merging.rules import PARTICLES, Likeness, Person, likenesses

STRETCH = 25_000
MOST_SHARERS = 12
"""A phone or an e-mail that more contacts share is the shop's own or made up, and says nothing of who they are."""
_JUDGED_AT_ONCE = 1000
_NAME_KEY = Contact.name_key.collate("C")


class _Key(NamedTuple):
    """What two contacts must share to be compared."""

    having: ColumnElement[bool]
    cheap: Sequence[ColumnElement[Any]]
    """Worked out for every contact."""
    costly: Sequence[ColumnElement[Any]] = ()
    """Only for those that share the cheap part with one of the stretch."""


_KEYS = (
    _Key(true(), [Contact.phone_key.expression]),
    _Key(Contact.email.is_not(None), [func.lower(Contact.email.collate("C"))]),
    _Key(
        Contact.birth_date > PLACEHOLDER_BIRTH_DATE,
        [Contact.birth_date.expression, func.left(_NAME_KEY, 3), func.right(_NAME_KEY, 3)],
        [func.regexp_replace(_NAME_KEY, f" ({'|'.join(sorted(PARTICLES))}) ", " ", "g")],
    ),
)


@dataclass(frozen=True)
class Pair:
    newer: Person
    older: Person
    likenesses: Sequence[Likeness]


@dataclass(frozen=True)
class Found:
    pairs: Sequence[Pair]
    next_before: int | None
    """Where the search goes on, unless it reached the oldest contact."""


def within_reach(actor: Actor) -> ColumnElement[bool]:
    """Holds for the contacts whose shops are all the actor's."""
    shops = literal(list(actor.company_ids), ARRAY(Text))
    return Contact.company_ids.bool_op("<@")(shops) if actor.company_ids else true()


def likely_duplicates(session: Session, actor: Actor, most: int, before: int | None = None) -> Found:
    """The pairs whose newer contact is in the stretch. It stops after the contact that brings them to `most`."""
    ours = select(Contact.id).where(Contact.organization_id == actor.organization_id, PRESENT, within_reach(actor))
    ours = ours if before is None else ours.where(Contact.id < before)
    edge = session.scalars(ours.order_by(Contact.id.desc()).offset(STRETCH - 1).limit(2)).all()
    first_id = edge[0] if len(edge) == 2 else None
    pairs: list[Pair] = []
    for pair in _judged(session, _candidates(session, ours, first_id or 0)):
        if len(pairs) >= most and pair.newer != pairs[-1].newer:
            return Found(pairs, pairs[-1].newer.id)
        pairs.append(pair)
    return Found(pairs, first_id)


def _candidates(session: Session, ours: Select[int], first_id: int) -> list[tuple[int, int]]:
    """Each as its newer id and its older one, the newest first."""
    found = set[tuple[int, int]]()
    # Just after an import PostgreSQL may think that the contacts are few, and compare each with every other.
    session.execute(text("SET LOCAL enable_nestloop = off"))
    for key in _KEYS:
        holders = ours.where(key.having)
        in_stretch = holders.where(Contact.id >= first_id).with_only_columns(*key.cheap).correlate(None)
        alike = holders.where(tuple_(*key.cheap).in_(in_stretch)).with_only_columns(func.array_agg(Contact.id))
        groups = alike.group_by(*key.cheap, *key.costly).having(func.count().between(2, MOST_SHARERS))
        for ids in session.scalars(groups):
            found.update(pair for pair in itertools.combinations(sorted(ids, reverse=True), 2) if pair[0] >= first_id)
    session.execute(text("SET LOCAL enable_nestloop = DEFAULT"))
    return sorted(found, reverse=True)


def _judged(session: Session, candidates: Sequence[tuple[int, int]]) -> Iterator[Pair]:
    for start in range(0, len(candidates), _JUDGED_AT_ONCE):
        batch = candidates[start : start + _JUDGED_AT_ONCE]
        ids = set(itertools.chain(*batch))
        rows = select(*(getattr(Contact, field) for field in Person._fields)).where(among(Contact.id, ids), PRESENT)
        people = {row.id: Person(*row) for row in session.execute(rows)}
        dismissed = select(DistinctPair.newer_id, DistinctPair.older_id).where(among(DistinctPair.newer_id, ids))
        distinct = {(newer_id, older_id) for newer_id, older_id in session.execute(dismissed)}
        for pair in batch:
            newer, older = map(people.get, pair)
            if newer and older and pair not in distinct and (why := likenesses(newer, older)):
                yield Pair(newer, older, why)
