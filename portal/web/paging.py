"""Paging by key instead of offset: page one thousand costs what page one does."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Generic, TypeVar

from flask import request
from sqlalchemy import BigInteger, Select, SQLColumnExpression, asc, desc, literal, tuple_
from sqlalchemy.orm import InstrumentedAttribute

from portal.core.database import Record
from portal.web.requests import db, read_id, this_page

R = TypeVar("R")
PAGE_SIZE = 50
_EPOCH, _MICROSECOND = datetime(1, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_LAST_SEEN = re.compile("([0-9]{1,17}|[12][0-9]{17})_([0-9]{1,18})")  # Up to the year 9507.
_LAST_DAY_SEEN = re.compile("([1-9][0-9]{0,5}|[12][0-9]{6}|3[0-5][0-9]{5})_([0-9]{1,18})")  # Up to the year 9857.


@dataclass(frozen=True)
class Page(Generic[R]):
    rows: Sequence[R]
    first_url: str | None
    next_url: str | None
    looks_ahead: bool = False

    def __iter__(self) -> Iterator[R]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def newest_first(query: Select[R], by: type[Record] | InstrumentedAttribute[int]) -> Page[R]:
    """One page of a query. `by` is a model, to page by its id, or another column that only grows."""
    key = by.id if isinstance(by, type) else by
    before = read_id(request.args.get("before", ""))
    if before is not None:
        query = query.where(key < before)
    return page_of(db().scalars(query.order_by(key.desc()).limit(PAGE_SIZE + 1)).all(), before, key.key)


def page_of(rows: Sequence[R], before: int | None, key: str = "id") -> Page[R]:
    """The page of rows that are already loaded, the newest first. One row more than fits means that another follows."""
    return Page(
        rows[:PAGE_SIZE],
        first_url=None if before is None else this_page(before=""),
        next_url=this_page(before=str(getattr(rows[PAGE_SIZE - 1], key))) if len(rows) > PAGE_SIZE else None,
    )


def by_time(
    query: Select[R], model: type[Record], instant: SQLColumnExpression[datetime | None], *, looks_ahead: bool = False
) -> Page[R]:
    """The latest first, or else the soonest. The address holds the last row's time too, since that may change."""
    key, last = tuple_(instant, model.id), _LAST_SEEN.fullmatch(request.args.get("past", ""))
    if last:
        seen = tuple_(literal(_EPOCH + int(last[1]) * _MICROSECOND), literal(int(last[2]), BigInteger))
        query = query.where(key > seen if looks_ahead else key < seen)
    return _keyed(query, instant, model.id, _microseconds, is_first=not last, looks_ahead=looks_ahead)


def by_day(
    query: Select[R],
    day: SQLColumnExpression[date | None],
    tie_breaker: SQLColumnExpression[int | None],
    *,
    looks_ahead: bool = False,
) -> Page[R]:
    """As `by_time`, for rows that are ordered by a date."""
    key, last = tuple_(day, tie_breaker), _LAST_DAY_SEEN.fullmatch(request.args.get("past", ""))
    if last:
        seen = tuple_(literal(date.fromordinal(int(last[1]))), literal(int(last[2]), BigInteger))
        query = query.where(key > seen if looks_ahead else key < seen)
    return _keyed(query, day, tie_breaker, date.toordinal, is_first=not last, looks_ahead=looks_ahead)


def _keyed(
    query: Select[R],
    first: SQLColumnExpression[Any],
    second: SQLColumnExpression[Any],
    as_number: Callable[[Any], int],
    *,
    is_first: bool,
    looks_ahead: bool,
) -> Page[R]:
    order = asc if looks_ahead else desc
    keyed = query.add_columns(first, second).order_by(order(first), order(second))
    rows, next_url = db().execute(keyed.limit(PAGE_SIZE + 1)).all(), None
    if len(rows) > PAGE_SIZE:
        _, its_first, its_second = rows[PAGE_SIZE - 1]
        next_url = this_page(past=f"{as_number(its_first)}_{its_second}")
    return Page([row[0] for row in rows[:PAGE_SIZE]], None if is_first else this_page(past=""), next_url, looks_ahead)


def _microseconds(instant: datetime) -> int:
    return (instant - _EPOCH) // _MICROSECOND
