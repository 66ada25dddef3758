"""An apostrophe keeps a cell as text in a spreadsheet. Export puts it on, and import takes it off."""

import re

# Formulas, and numbers so long that Excel would round them. Apostrophes that were already there get one more,
# so that taking one off always gives the original back.
_NEEDS_GUARD = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n]|[0-9]{12,}\Z)")


def guard(cell: str) -> str:
    return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell
