"""Reading an amount, with either a decimal comma or a decimal point."""

import re
from decimal import Decimal

from portal.core.i18n import _
from portal.imports.reading.values import CellError, numeric, shown

_ORDINARY = re.compile(r"(?:R\$\s?)?([1-9][0-9]{0,2})(?:\.?([0-9]{3}))?,([0-9]{2})")
_CURRENCY = re.compile(r"^(R ?\$|BRL) ?| ?(R\$|BRL|reais)$", re.IGNORECASE)
_NEGATIVE = re.compile(r"(R\$ ?)?([-−–].*[0-9]|\(.*[0-9]\)|[0-9].*-)", re.IGNORECASE)
_READS_BOTH_WAYS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_AMOUNT = re.compile(
    r"(?P<whole>[0-9]+|[1-9][0-9]{0,2}(?P<group>[., '’])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?:(?!(?P=group))[.,](?P<fraction>[0-9]{1,20}))?"
)
_SCIENTIFIC = re.compile(r"[0-9][.,]([0-9]{1,20})E([+-]?[0-9]{1,2})", re.IGNORECASE)
_MAX_DIGITS = 9
"""A billion reais is no purchase of glasses, but it may be a phone or a tax number in the wrong column."""
_FLOAT_NOISE = Decimal("1e-7")


def read_amount(cell: str) -> str:
    """The amount as "1234.50", or "" for a blank."""
    if match := _ORDINARY.fullmatch(cell):
        return f"{match[1]}{match[2] or ''}.{match[3]}"
    text = numeric(cell)
    number = _CURRENCY.sub("", text, count=1)
    if number in ("", "-"):  # Excel's accounting format shows nothing as "R$ -".
        return ""
    if _NEGATIVE.fullmatch(text):
        raise CellError(
            _("The amount “%(value)s” is negative. A return is no purchase: empty its cells.", value=shown(text))
        )
    if (match := _SCIENTIFIC.fullmatch(number)) and len(match[1]) - int(match[2]) >= 2:  # No digit was lost.
        number = f"{Decimal(number.replace(',', '.')):.10f}"
    if _READS_BOTH_WAYS.fullmatch(number):
        if number == text or "," in number:
            raise CellError(
                _("“%(value)s” could be thousands or decimals. Type it with its cents, as in 1.234,00.", value=text)
            )
        number += ",00"  # Beside R$, a dot groups thousands.
    if not (match := _AMOUNT.fullmatch(number)) or len(whole := re.sub("[^0-9]", "", match["whole"])) > _MAX_DIGITS:
        raise CellError(
            _("“%(value)s” is not an amount in reais. Type it as 1.234,50, or leave it empty.", value=shown(text))
        )
    amount = Decimal(f"{whole}.{match['fraction'] or 0}")
    if abs(amount - round(amount, 2)) > _FLOAT_NOISE:
        raise CellError(_("The amount “%(value)s” has more than two decimals. Round it to cents.", value=shown(text)))
    return str(round(amount, 2))
