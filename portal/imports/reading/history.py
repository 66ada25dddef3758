"""Reading what a row says of a customer's past: shop, code in RB, purchase, prescription and tags."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from portal.connections.rules import MAX_ID_LENGTH
from portal.contacts.rules import MAX_TAG_LENGTH, MAX_TAGS
from portal.core.i18n import _
from portal.core.text import entries_in, fold, one_line
from portal.imports.reading import dates
from portal.imports.reading.block import Block
from portal.imports.reading.fields import HISTORY_COLUMNS, Column
from portal.imports.reading.money import read_amount
from portal.imports.reading.values import (
    GOOGLE_SEPARATOR,
    CellError,
    Remembered,
    numeric,
    optional,
    shown,
    without_number_format,
)

MAX_PRODUCT_LENGTH = 500
SHOPS_LISTED = 12
_DATES = (Column.BOUGHT_ON, Column.ISSUED_ON, Column.EXPIRES_ON)
_GOOGLES_OWN_LABEL = re.compile(r"\* (my ?contacts|starred|friends|family|coworkers)", re.IGNORECASE)


class History(NamedTuple):
    """A blank is "". No value holds a tab or a line break."""

    company_id: str = ""
    customer_id: str = ""
    bought_on: str = ""
    total: str = ""
    product: str = ""
    issued_on: str = ""
    expires_on: str = ""
    tags: str = ""
    """Joined by ";"."""


class HistoryReader:
    def __init__(
        self, today: date, shops: Mapping[str, str], validity_months: int | None, month_first: Callable[[Column], bool]
    ) -> None:
        self._readers: dict[Column, Callable[[str], str | None]] = {
            Column.SHOP: Remembered(Shops(shops).read).__getitem__,
            Column.RB_CODE: read_customer_id,
            Column.TOTAL: Remembered(read_amount).__getitem__,
            Column.PRODUCT: Remembered(read_product).__getitem__,
            Column.TAGS: Remembered(read_tags).__getitem__,
            **{each: dates.reader_of(each, today, partial(month_first, each)) for each in _DATES},
        }
        self._expiries = Remembered(lambda day: dates.months_after(day, validity_months) if validity_months else "")

    def read(self, block: Block) -> Sequence[History | None]:
        if block.columns.keys().isdisjoint(HISTORY_COLUMNS):
            return [None] * len(block.rows)
        own = Block(block.rows, block.columns)
        rows: list[Any] = list(zip(*(own.column(each, self._readers[each]) for each in HISTORY_COLUMNS), strict=True))
        for place, faults in own.faults.items():  # Cells are compared only if each could be read.
            block.faults[place] += faults
            rows[place] = History()
        return block.read(self._joined, rows)

    def _joined(self, values: tuple[str, ...]) -> History | None:
        shop, code, bought_on, total, product, issued_on, expires_on, tags = values
        if not bought_on:
            if product or total not in ("", "0.00"):
                raise CellError(_("The purchase has no date. Type it, or empty the amount and the product."))
            total = ""  # Reports print a zero for whoever never bought.
        if issued_on:
            if not expires_on:
                expires_on = self._expiries[issued_on]
            elif expires_on < issued_on:
                raise CellError(_("The prescription expires before its own date. Correct one of the two."))
        values = shop, code, bought_on or "", total, product, issued_on or "", expires_on or "", tags
        return tuple.__new__(History, values) if any(values) else None  # Half the cost of History(...).


class Shops:
    """Finds a shop by its id, by its name, or by both, as in "01 - Centro"."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._ids: dict[str, list[str]] = defaultdict(list)
        for company_id, name in names.items():
            for key in set(map(_shop_key, (company_id, name, f"{company_id} {name}", f"{name} {company_id}"))) - {""}:
                self._ids[key].append(company_id)

    def read(self, cell: str) -> str:
        text = optional(cell)
        if not text or text in self._names:
            return text
        found = self._ids.get(_shop_key(without_number_format(numeric(text)) or text), [])
        if len(found) == 1:
            return found[0]
        if found:
            raise CellError(
                _(
                    "“%(value)s” could be more than one shop: %(shops)s. Type the shop's code.",
                    value=shown(text),
                    shops=self._listed(found),
                )
            )
        if not self._names:
            raise CellError(
                _("There is no shop “%(value)s”, nor any other yet. Add it, or empty the cell.", value=shown(text))
            )
        raise CellError(
            _(
                "“%(value)s” is not one of your shops. Type the code or the name of one: %(shops)s.",
                value=shown(text),
                shops=self._listed(list(self._names)),
            )
        )

    def _listed(self, ids: list[str]) -> str:
        listed = [f"{each} ({shown(one_line(self._names[each]))})" for each in ids[:SHOPS_LISTED]]
        return ", ".join(listed + ["…"] * (len(ids) > SHOPS_LISTED))


def _shop_key(text: str) -> str:
    return re.sub(r"\b0+(?=[0-9])", "", fold(text))


def read_customer_id(cell: str) -> str:
    """Leading zeros stay, because RB's ids are texts."""
    if not cell or (cell.isalnum() and cell.isascii() and cell != "NULL" and len(cell) <= MAX_ID_LENGTH):
        return cell
    text = numeric(cell).removeprefix("'")
    if (code := without_number_format(text)) is None:
        raise CellError(
            _("The spreadsheet turned the code into “%(value)s”. Format the column as text.", value=shown(text))
        )
    if len(code) > MAX_ID_LENGTH:
        raise CellError(_("The code has more than %(limit)s characters. Copy it from RB.", limit=MAX_ID_LENGTH))
    return code


def read_product(cell: str) -> str:
    product = optional(cell)
    if len(product) > MAX_PRODUCT_LENGTH:
        raise CellError(_("The product has more than %(limit)s characters. Shorten it.", limit=MAX_PRODUCT_LENGTH))
    return product


def read_tags(cell: str) -> str:
    typed = ";".join(map(optional, cell.replace(GOOGLE_SEPARATOR, ";").splitlines()))
    tags = [tag for tag in entries_in(typed) if fold(tag) and not _GOOGLES_OWN_LABEL.fullmatch(tag)]
    if len(tags) > MAX_TAGS:
        raise CellError(_("The row has more than %(limit)s tags. Remove some.", limit=MAX_TAGS))
    for tag in tags:
        if len(tag) > MAX_TAG_LENGTH:
            raise CellError(
                _(
                    "The tag “%(value)s” has more than %(limit)s characters. Shorten it, or separate tags with commas.",
                    value=shown(tag),
                    limit=MAX_TAG_LENGTH,
                )
            )
    return ";".join(tags)
