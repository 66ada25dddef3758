"""Rows that a report or a paste leaves among the contacts: totals, page numbers, rules and units."""

import re

from portal.imports.reading.values import TOTALS, optional

_FOOTER = re.compile(
    rf"{TOTALS}|p[áa]g(ina|\.)?:? ?[0-9]+( ?(de|/) ?[0-9]+)?|[0-9.]+ (registro|cliente|contato|linha)\(?s?\)?( \w+)?\.?"
    r"|(emitido|gerado|impresso) em:? [0-9].*",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(r"[\W_]*|```\w*|[(\[]?(R\$|BRL|S/N|sim/não|dd/mm/(aa|yy){1,2})[)\]]?", re.IGNORECASE)


def is_decoration(cells: list[str], name: str | None, phone: str | None) -> bool:
    """Whether a row that could not be read was never meant as a person. `name` and `phone` are what it has of one."""
    if name and phone:
        return False
    first = next(filter(None, map(optional, cells)), "")
    if _FOOTER.fullmatch(first):
        return name in (None, first)
    return all(map(_NO_VALUE.fullmatch, map(optional, cells)))
