"""Says what a hold-out shows, in a shop owner's words."""

import math

from portal.core.i18n import _
from portal.results.gain import Gain, Interval
from portal.web.templating import number


def of_buyers(gain: Gain) -> str:
    if not gain.buyers.sign:
        low, high = _outwards(gain.buyers)
        return _(
            "It is too early to tell. The messages may have made anything from %(fewer)s fewer to %(more)s more "
            "people buy.",
            fewer=number(-low),
            more=number(high),
        )
    values = {name: number(size) for name, size in _sizes(gain.buyers).items()}
    if gain.buyers.sign > 0:
        return _("About %(about)s more people bought because of the messages (between %(low)s and %(high)s).", **values)
    return _("About %(about)s fewer people bought because of the messages (between %(low)s and %(high)s).", **values)


def of_revenue(gain: Gain) -> str:
    if gain.revenue is None:
        return _("Too few of the purchases have an amount to tell the gain in reais.")
    if not gain.revenue.sign:
        low, high = _outwards(gain.revenue)
        return _(
            "In reais it is too early to tell: anything from %(less)s less to %(more)s more in sales.",
            less=_reais(-low),
            more=_reais(high),
        )
    values = {name: _reais(size) for name, size in _sizes(gain.revenue).items()}
    if gain.revenue.sign > 0:
        return _("The messages brought about %(about)s more in sales (between %(low)s and %(high)s).", **values)
    return _("The messages led to about %(about)s less in sales (between %(low)s and %(high)s).", **values)


def _outwards(interval: Interval) -> tuple[int, int]:
    return math.floor(interval.low), math.ceil(interval.high)


def _sizes(interval: Interval) -> dict[str, int]:
    """Of an interval that excludes zero, and so must not read as starting from it."""
    low, about, high = sorted(max(1, round(abs(each))) for each in interval)
    return {"about": about, "low": low, "high": high}


def _reais(amount: int) -> str:
    return "R$\N{NO-BREAK SPACE}" + f"{amount:,}".replace(",", ".")
