"""Seeded trials of `gain_of`. `python -m tests.results.simulation` prints the table of docs/results.md."""

import functools
import itertools
import math
import random
from dataclasses import dataclass

from portal.results.gain import Group, Split, gain_of

TRIALS = 1000
SIZES = [(200, 200), (1800, 200), (1000, 1000), (9000, 1000), (5000, 5000), (20_000, 2000), (20_000, 20_000)]
RATES = (0.01, 0.03, 0.05)
LIFT = 1.5
POOL, STRETCH = 100_000, 100


@functools.cache
def _running_sums():
    """Of order values and their squares. The median order is R$ 600, and one in a hundred is above R$ 6,000."""
    draw = random.Random(0).lognormvariate
    values = [draw(math.log(600), 1) for _ in range(POOL)]
    values += values[:STRETCH]
    return [0, *itertools.accumulate(values)], [0, *itertools.accumulate(each * each for each in values)]


def mean_order():
    return _running_sums()[0][POOL] / POOL


def groups(chance, people, rate, price=1):
    """One group for each trial. It draws the number of buyers, and their orders as stretches of the pool."""
    sums, squares = _running_sums()
    odds = [people * math.log1p(-rate)]
    for buyers in range(min(people, int(2 * people * rate) + 30)):
        odds.append(odds[-1] + math.log((people - buyers) / (buyers + 1) * rate / (1 - rate)))
    for buyers in chance.choices(range(len(odds)), list(map(math.exp, odds)), k=TRIALS):
        revenue = squared = 0
        for done in range(0, buyers, STRETCH):
            first = chance.randrange(POOL)
            last = first + min(STRETCH, buyers - done)
            revenue, squared = revenue + sums[last] - sums[first], squared + squares[last] - squares[first]
        yield Group(people, buyers, buyers, revenue * price, squared * price**2)


@dataclass
class Outcome:
    """Counts of trials. All but the first are among those that gave an interval."""

    judged: int = 0
    claims: int = 0
    covers_buyers: int = 0
    covers_revenue: int = 0


def simulate(*phases, lift=1, price=1):
    """Each phase is the messaged people, the held-out people and the latter's rate. `price` scales messaged orders."""
    chance, outcome = random.Random(repr((phases, lift, price))), Outcome()
    true_buyers = sum(messaged * rate * (lift - 1) for messaged, _, rate in phases)
    true_revenue = sum(messaged * rate * (lift * price - 1) for messaged, _, rate in phases) * mean_order()
    drawn = [
        map(Split, itertools.repeat(0), groups(chance, messaged, rate * lift, price), groups(chance, held_out, rate))
        for messaged, held_out, rate in phases
    ]
    for gain in filter(None, map(gain_of, zip(*drawn, strict=True))):
        outcome.judged += 1
        outcome.claims += bool(gain.buyers.sign or gain.revenue.sign)
        outcome.covers_buyers += gain.buyers.low <= true_buyers <= gain.buyers.high
        outcome.covers_revenue += gain.revenue.low <= true_revenue <= gain.revenue.high
    return outcome


def table():
    yield "| Messaged | Held out | Rate | No effect: too few | False claims | Effect: too few | Covers buyers | Covers reais | Claims |"  # noqa: E501
    yield "|--:" * 9 + "|"
    for (messaged, held_out), rate in itertools.product(SIZES, RATES):
        idle, real = simulate((messaged, held_out, rate)), simulate((messaged, held_out, rate), lift=LIFT)
        shares = [1 - idle.judged / TRIALS, idle.claims / TRIALS, 1 - real.judged / TRIALS]
        shares += [each / real.judged if real.judged else None for each in (real.covers_buyers, real.covers_revenue)]
        cells = ["" if each is None else f"{each:.1%}" for each in (*shares, real.claims / TRIALS)]
        yield f"| {messaged:,} | {held_out:,} | {rate:.0%} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("\n".join(table()))
