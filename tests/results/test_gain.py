"""The intervals, and the simulation behind the table of docs/results.md."""

import itertools
from pathlib import Path

import pytest

from portal.results.gain import Group, Split, gain_of
from tests.results.simulation import LIFT, RATES, SIZES, TRIALS, simulate, table

CASES = [(*sizes, rate) for sizes, rate in itertools.product(SIZES, RATES)]
NOISE = 3 * (0.05 * 0.95 / TRIALS) ** 0.5
"""Three standard errors of a share near 5%."""


def group(people, buyers, each=100):
    return Group(people, buyers, buyers if each else 0, buyers * each, buyers * each**2)


def test_each_end_is_where_the_two_score_tests_put_it():
    """With no buyer among the held out, the upper end is Wilson's alone, which solves the score equation."""
    gain = gain_of([Split(50, group(400, 30), group(400, 0))])
    high = gain.buyers.high / 400
    assert gain.buyers.estimate == 30
    assert (high - 30 / 400) / (high * (1 - high) / 400) ** 0.5 == pytest.approx(1.959964)
    assert gain.revenue == pytest.approx([100 * each for each in gain.buyers])


def test_with_no_effect_at_most_about_one_trial_in_twenty_claims_one():
    outcomes = [simulate(case) for case in CASES]
    assert max(each.claims for each in outcomes) / TRIALS <= 0.05 + NOISE
    assert 0.04 <= sum(each.claims for each in outcomes) / sum(each.judged for each in outcomes) <= 0.055


def test_the_intervals_cover_a_known_effect():
    outcomes = [each for case in CASES if (each := simulate(case, lift=LIFT)).judged > TRIALS / 2]
    assert len(outcomes) == len(CASES) - 2
    for each in outcomes:
        assert each.covers_buyers / each.judged == pytest.approx(0.95, abs=NOISE)
        assert 0.95 - NOISE <= each.covers_revenue / each.judged <= 0.985


@pytest.mark.parametrize("price", [0.5, 2])
def test_they_cover_it_when_messages_change_what_buyers_spend(price):
    outcome = simulate((9000, 1000, 0.03), lift=LIFT, price=price)
    assert min(outcome.covers_buyers, outcome.covers_revenue) / TRIALS >= 0.95 - NOISE


def test_a_larger_hold_out_in_a_slow_month_is_no_gain():
    assert simulate((9000, 1000, 0.05), (5000, 5000, 0.01)).claims / TRIALS <= 0.05 + NOISE
    assert simulate((14_000, 6000, 100 / 6000), lift=500 / 14_000 / (100 / 6000)).claims == TRIALS  # The same, pooled.


@pytest.mark.parametrize(
    "messaged, held_out", [(group(99, 60), group(5000, 1)), (group(200, 9), group(200, 0)), (group(500, 50), Group())]
)
def test_too_few_people_or_buyers_give_no_interval(messaged, held_out):
    assert gain_of([Split(10, messaged, held_out)]) is None


def test_revenue_claims_nothing_until_the_buyers_do():
    gain = gain_of([Split(50, group(5000, 200, 900), group(5000, 200, 100))])
    assert (gain.buyers.sign, gain.revenue.sign, gain.revenue.estimate) == (0, 0, pytest.approx(160_000))


def test_purchases_with_no_amount_give_a_gain_in_buyers_alone():
    gain = gain_of([Split(50, group(1000, 90, 0), group(1000, 30, 0))])
    assert (gain.buyers.sign, gain.revenue) == (1, None)


def test_the_manual_has_the_table_that_the_simulation_prints():
    assert "\n".join(table()) in (Path(__file__).parents[2] / "docs/results.md").read_text()
