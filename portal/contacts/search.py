"""Finds contacts by what somebody types: the start of any words of a name, a phone, or a phone's last digits."""

import re
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import (
    ColumnElement,
    Select,
    SQLColumnExpression,
    Text,
    and_,
    cast,
    false,
    literal,
    literal_column,
    or_,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, TSQUERY
from sqlalchemy.orm import Session

from portal.contacts.models import NAME_WORDS, PHONE_END, SHOP_WORDS, Contact
from portal.core import phones
from portal.core.text import fold
from portal.visibility.limits import shops_on_show, whole_chain

Conditions = Sequence[ColumnElement[bool]]
_LAST_DIGITS = re.compile("[0-9]{4,15}")


def in_shops(company_ids: SQLColumnExpression[list[str] | None], shops: Collection[str]) -> ColumnElement[bool]:
    """Whether a contact's shops include one of these. With none, it always holds."""
    return company_ids.bool_op("&&")(literal(list(shops), ARRAY(Text))) if shops else true()


def found_by(typed: str) -> ColumnElement[bool]:
    """Holds for every contact that the text finds. `matching` is the quicker way to the first few."""
    words = _words_of_name(typed)
    by_name = [and_(_indexed(NAME_WORDS, _starts(_telling(words))), *_others(words))] if words else []
    return or_(false(), *_by_phone(typed), *by_name)


def matching(
    session: Session, organization_id: int, typed: str, most: int, before: int | None = None, where: Conditions = ()
) -> list[int]:
    """The ids of the newest contacts that the text finds, among those for which `where` holds."""
    theirs = [Contact.organization_id == organization_id, true() if before is None else Contact.id < before]
    found = set()
    if by_phone := _by_phone(typed):
        found.update(_newest(session, _all_indexed(*theirs, or_(*by_phone)), where, most))
    if words := _words_of_name(typed):
        found.update(_newest_named(session, words, theirs, where, most))
    return sorted(found, reverse=True)[:most]


def _by_phone(typed: str) -> Conditions:
    """A key has the ninth digit even where its phone lacks it, so the number ends alike in either spelling."""
    ways = []
    if phone := phones.normalize(typed):
        ways.append(Contact.phone_key == phones.match_key(phone))
    if _LAST_DIGITS.fullmatch(digits := fold(typed).replace(" ", "")):
        ways.append((literal_column(PHONE_END) == digits[-4:]) & Contact.phone_key.endswith(digits))
    return ways


def _words_of_name(typed: str) -> list[str]:
    return [] if phones.normalize(typed) else fold(typed).split()


def _telling(words: list[str]) -> list[str]:
    """The words to ask the index for. Few names hold a digit, while the "a" of "A-77" starts very many."""
    return [word for word in words if not word.isalpha()] or words


def _others(words: list[str]) -> Conditions:
    return _has_words(Contact.name_key, [word for word in words if word not in _telling(words)])


def _newest_named(session: Session, words: list[str], theirs: Conditions, where: Conditions, most: int) -> list[int]:
    shops, telling = shops_on_show(session), _telling(words)
    with whole_chain(session):  # The queries name the shops. Said twice, they draw PostgreSQL to the slower index.
        # PostgreSQL cannot tell a common prefix from a rare one. A common one fills up from the newest rows alone.
        if all(map(str.isalpha, words)):
            newest = select(Contact.id, Contact.name_key, Contact.company_ids).where(*theirs)
            window = newest.order_by(Contact.id.desc()).limit(100 * most).subquery()
            named = select(window.c.id).where(
                in_shops(window.c.company_ids, shops), *_has_words(window.c.name_key, words)
            )
            if len(ids := _newest(session, named, where, most)) == most:
                return ids
        of_shops = " | ".join(f"({_starts(telling, f'{shop} ')})" for shop in shops)
        indexed = _indexed(SHOP_WORDS, of_shops) if shops else _indexed(NAME_WORDS, _starts(telling))
        return _newest(session, _all_indexed(*theirs, *_others(words), indexed), where, most)


def _all_indexed(*conditions: ColumnElement[bool]) -> Select[int]:
    """Reads all the matches from an index, where PostgreSQL would look for them in order of id."""
    return select(select(Contact.id).where(*conditions).cte().prefix_with("MATERIALIZED").c.id)


def _newest(session: Session, ids: Select[int], where: Conditions, most: int) -> list[int]:
    """Sorts first, so that `where` is asked of no more contacts than it takes."""
    ordered = ids.order_by(ids.selected_columns.id.desc())
    if where:
        each = ordered.offset(0).subquery()
        holds = select(true()).where(Contact.id == each.c.id, *where).correlate(each).scalar_subquery()
        ordered = select(each.c.id).where(holds).order_by(each.c.id.desc())
    return list(session.scalars(ordered.limit(most)))


def _has_words(name_key: SQLColumnExpression[str], words: Iterable[str]) -> Conditions:
    return [(" " + name_key).contains(f" {word}") for word in words]


def _starts(words: Iterable[str], prefix: str = "") -> str:
    """A `tsquery` for entries that start with each word."""
    quoted = prefix.replace("\\", "\\\\").replace("'", "''")
    return " & ".join(f"'{quoted}{word[:200]}':*" for word in words)


def _indexed(index: str, query: str) -> ColumnElement[bool]:
    return literal_column(index).bool_op("@@")(cast(query, TSQUERY))
