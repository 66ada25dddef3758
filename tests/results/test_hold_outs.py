"""Who is in each group, and what the page says of them."""

import re

import pytest

from portal.core import clock
from portal.results.gain import Group, Split
from tests.results.helpers import at
from tests.support.browser import words


def trial(past, **question):
    return past.report(automation_id=past.offer.id, **question).trials[past.offer.id]


def test_everybody_drawn_counts_whatever_became_of_the_message_or_followed_it(past):
    for state, total in [("read", 10), ("failed", 20), ("expired", None)]:
        past.message(past.offer, person := past.person(), -200, state, percent=10)
        past.message(past.other, person, -199)
        past.order(person, -190, total)
    past.message(past.offer, held := past.person(), -200, percent=10, held_out=True, order=past.order(held, -199))
    past.order(held, -169)
    past.order(held, -190, cancelled_at=at(-189))
    past.message(past.offer, undrawn := past.person(), -200)
    past.order(undrawn, -190)
    assert trial(past).splits == [Split(10, Group(3, 3, 2, 30, 500), Group(1))]


def test_a_phone_counts_once_from_its_first_draw_with_all_that_its_relatives_bought(past):
    mother = past.person()
    son, aunt = past.person(number=mother.phone), past.person(number=mother.phone)
    past.message(past.offer, mother, -100, percent=10)
    past.message(past.offer, son, -95, percent=10)
    past.message(past.offer, mother, -50, percent=50, held_out=True)
    for person, days, total in [(mother, -99, 1), (son, -90, 2), (aunt, -80, 4), (mother, -45, 8)]:
        past.order(person, days, total)
    assert trial(past).splits == [Split(10, Group(1, 1, 1, 7, 49), Group())]


def test_erased_people_stay_apart(past):
    for _ in range(2):
        past.message(past.offer, person := past.person(), -100, percent=10)
        person.empty(clock.now())
    assert trial(past).splits[0].messaged.people == 2


def test_each_percentage_and_shop_has_groups_of_its_own(past):
    for percent, shop in [(10, "1"), (30, "1"), (30, "2")]:
        past.message(past.offer, past.person(shop=shop), -100, percent=percent, held_out=True)
    assert [(each.percent, each.held_out.people) for each in trial(past).splits] == [(10, 1), (30, 2)]
    assert [(each.percent, each.held_out.people) for each in trial(past, company_id="2").splits] == [(30, 1)]


def test_people_wait_until_their_days_have_passed(past):
    past.trial(past.offer, (3, 2), (2, 0), days=-10)
    assert (trial(past).waiting, trial(past).splits, trial(past, days=10).waiting) == (5, [], 0)
    page = words(past.get(f"/results/{past.offer.id}"))
    assert "Ainda é cedo" in page and "5 pessoas ainda estão no prazo para comprar . Até 09/11/2026" in page


@pytest.mark.parametrize(
    "messaged, held_out, said, badge",
    [
        (30, 5, r"Cerca de 25 pessoas a mais .*\(entre 15 e 35\).* R\$ 12.500 a mais em vendas", "Ganho medido"),
        (5, 30, r"Cerca de 25 pessoas a menos .*\(entre 15 e 35\).* R\$ 12.500 a menos em vendas", "Perda medida"),
        (12, 9, r"Ainda é cedo .* de 6 a menos até 12 a mais .* Em reais, ainda é cedo", "Cedo para dizer"),
        (8, 0, r"Ainda é cedo para dizer. Os grupos têm poucas", "Cedo para dizer"),
    ],
)
def test_the_page_says_the_gain_or_that_it_is_too_early(past, messaged, held_out, said, badge):
    past.trial(past.offer, (100, messaged), (100, held_out))
    assert re.search(said, words(past.get(f"/results/{past.offer.id}")))
    assert badge in words(past.get("/results?days=90"))


def test_with_no_hold_out_the_page_says_only_what_followed(past):
    past.message(past.offer, ana := past.person(), -5)
    past.order(ana, -1)
    page = words(past.get(f"/results/{past.offer.id}"))
    assert "R$ 100,00 1 pedido" in page and "não foi necessariamente causada" in page
    assert not re.search("renderam|por causa|cedo", page)


@pytest.mark.parametrize(("days_ago", "is_shown"), [(100, True), (200, False)])
def test_the_list_keeps_a_verdict_after_its_messages_have_left_the_period(past, days_ago, is_shown):
    past.trial(past.offer, (3, 2), (2, 0), days=-days_ago)
    assert (past.offer.id in past.report(span="30").trials) is is_shown
