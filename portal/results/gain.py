"""Compares the people who were to get an automation's messages with those who were held out.

Both intervals are Newcombe's hybrid score interval (Statistics in Medicine 17, 1998, 873-890): a Wilson interval for
each group, whose distances from the estimate are squared and added. docs/results.md has the measured coverage.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

Z = NormalDist().inv_cdf(0.975)
FEWEST_PEOPLE = 100
"""In each group."""
FEWEST_BUYERS = 5
"""That the smaller group would have at the rate of both. Its own count would favour the draws that went one way."""


class Group(NamedTuple):
    """A phone is one person here, since relatives share a draw."""

    people: int = 0
    buyers: int = 0
    payers: int = 0
    """The buyers with a known amount."""
    revenue: float = 0
    squares: float = 0
    """The sum of the square of what each spent."""


class Split(NamedTuple):
    """The two groups that were drawn under one percentage."""

    percent: int
    messaged: Group
    held_out: Group

    @property
    def smaller(self) -> int:
        return min(self.messaged.people, self.held_out.people)

    @property
    def is_comparable(self) -> bool:
        return self.smaller >= FEWEST_PEOPLE


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 for a gain, -1 for a loss, and 0 while it includes zero."""
        return (self.low > 0) - (self.high < 0)

    def reaching_zero(self) -> "Interval":
        return Interval(self.estimate, min(self.low, 0), max(self.high, 0))


@dataclass(frozen=True)
class Gain:
    """What the messaged group did beyond what it would have done at the held-out group's rate."""

    people: int
    buyers: Interval
    revenue: Interval | None
    """Absent while too few purchases have an amount."""


def gain_of(splits: Iterable[Split]) -> Gain | None:
    """None while there are too few people or buyers for the intervals to hold.

    Each split is compared within itself: pooled, a larger hold-out in a slow month would pass for a gain.
    """
    compared = [each for each in splits if each.is_comparable]
    if not _has_enough(compared, lambda group: group.buyers):
        return None
    people, buyers = sum(each.messaged.people for each in compared), _difference(compared, _rate)
    if not _has_enough(compared, lambda group: group.payers):
        return Gain(people, buyers, None)
    groups = [group for each in compared for group in (each.messaged, each.held_out)]
    unit = sum(each.squares for each in groups) / sum(each.revenue for each in groups)
    revenue = _difference(compared, lambda group: _spending(group, unit))
    # Two chances to leave zero would make more than 5% of claims false, so revenue speaks only after the buyers do.
    return Gain(people, buyers, revenue if buyers.sign else revenue.reaching_zero())


def _has_enough(splits: Sequence[Split], count: Callable[[Group], int]) -> bool:
    expected = (
        each.smaller * (count(each.messaged) + count(each.held_out)) / (each.messaged.people + each.held_out.people)
        for each in splits
    )
    return sum(expected) >= FEWEST_BUYERS


def _difference(splits: Sequence[Split], mean_of: Callable[[Group], Interval]) -> Interval:
    """The sum over the splits of the difference for one person, times the people who were messaged."""
    estimate = below = above = 0.0
    for each in splits:
        ours, theirs, people = mean_of(each.messaged), mean_of(each.held_out), each.messaged.people
        estimate += people * (ours.estimate - theirs.estimate)
        below += (people * math.hypot(ours.estimate - ours.low, theirs.high - theirs.estimate)) ** 2
        above += (people * math.hypot(ours.high - ours.estimate, theirs.estimate - theirs.low)) ** 2
    return Interval(estimate, estimate - math.sqrt(below), estimate + math.sqrt(above))


def _rate(group: Group) -> Interval:
    return _wilson(group.buyers / group.people, group.people)


def _spending(group: Group, common_unit: float) -> Interval:
    """Revenue for one person. Counted in units of `squares / revenue`, it has the variance of a proportion.

    A small group has often missed the rare large orders, so its unit is never less than that of all groups together.
    """
    unit = max(common_unit, group.squares / group.revenue if group.revenue else 0)
    return Interval(*(unit * each for each in _wilson(min(group.revenue / unit / group.people, 1), group.people)))


def _wilson(share: float, people: int) -> Interval:
    pull = Z * Z / people
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull * pull / 4)
    return Interval(share, (centre - reach) / (1 + pull), (centre + reach) / (1 + pull))
