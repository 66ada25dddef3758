"""Whether cells look like a column's, for a header that can mean several things."""

from collections.abc import Callable

from portal.imports.reading.dates import looks_like_date
from portal.imports.reading.fields import DATE_COLUMNS, Column
from portal.imports.reading.history import Shops
from portal.imports.reading.identity import AREA_CODE
from portal.imports.reading.money import read_amount
from portal.imports.reading.values import optional, passes, read_consent, read_email


def resemble(shops: Shops, column: Column, cells: list[str]) -> bool:
    """Whether most of the cells that say anything do. A phone column is any that is not all yes and no."""
    cells = list(filter(optional, cells))
    if column is Column.PHONE:
        return not cells or not all(passes(lambda cell: read_consent(cell) is not None, cell) for cell in cells)
    tests: dict[Column, Callable[[str], object]] = {
        **dict.fromkeys(DATE_COLUMNS, looks_like_date),
        Column.AREA_CODE: AREA_CODE.fullmatch,
        Column.EMAIL: read_email,
        Column.SHOP: shops.read,
        Column.TOTAL: read_amount,
        Column.PRODUCT: lambda cell: any(map(str.isalpha, cell)),
    }
    if not cells:
        return column is Column.EMAIL
    return sum(passes(tests[column], cell) for cell in cells) > len(cells) / 2
