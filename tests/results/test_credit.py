"""Which message an order counts for, and what the other figures count."""

from dataclasses import astuple
from decimal import Decimal

import pytest

from portal.core import clock
from portal.costs.models import Charge, PriceList
from portal.results.rules import Cost
from tests.results.helpers import History, at
from tests.support.browser import words


def credited(past, **question):
    names = {each.id: each.name for each in (past.offer, past.other, past.service)}
    found = past.report(**question).by_automation
    return {names[key]: each.credited.revenue for key, each in found.items() if each.credited.orders}


def test_an_order_counts_once_for_the_last_marketing_message_that_went(past):
    ana = past.person()
    past.message(past.offer, ana, -20)
    past.order(ana, -18, 1)
    past.message(past.other, ana, -15)
    past.message(past.other, ana, -15)
    past.message(past.offer, ana, -14, "failed")
    past.message(past.offer, ana, -14, percent=10, held_out=True)
    past.message(past.service, ana, -13)
    past.message(past.service, ana, -12)
    past.order(ana, -10, 20)
    past.message(past.offer, ana, -5)
    assert credited(past) == {"Oferta": 1, "Outra": 20}
    report = past.report()
    assert (report.credited.orders, report.credited.revenue) == (2, 21)
    assert astuple(report.by_automation[past.service.id].after_service) == (1, 1, 20)


def test_no_filter_moves_an_order_to_an_earlier_message(past):
    ana = past.person()
    past.message(past.offer, ana, -25)
    past.message(past.other, ana, -10, company_id="2")
    past.order(ana, -5)
    for narrower in ({"span": "2026-09"}, {"company_id": "1"}, {"automation_id": past.offer.id}):
        assert past.report(**narrower).by_automation.keys() == {past.offer.id}
        assert credited(past, **narrower) == {}


def test_late_cancelled_and_own_orders_do_not_count(past):
    ana, bia = past.person(), past.person()
    past.message(past.offer, ana, -40)
    past.order(ana, -41, 1)
    past.order(ana, -30, 2, cancelled_at=at(-29))
    past.order(ana, -10, 4)
    past.order(ana, -9.99, 8)
    past.message(past.offer, bia, -20)
    past.message(past.other, bia, -10, order=past.order(bia, -9, 16))
    assert credited(past) == {"Oferta": 4 + 16}


def test_a_purchase_known_only_by_its_day_counts_from_the_day_after_the_message(past):
    past.message(past.offer, ana := past.person(), -40)
    for days, total in [(-40, 1), (-39, 2), (-10, 4), (-9, 8)]:
        past.order(ana, days, total, converted_at=clock.at(clock.day_of(at(days))))
        past.order(ana, days, 100 * total, converted_at=None)  # RB reported only its delivery.
    assert credited(past) == {"Oferta": 606}


@pytest.mark.parametrize(
    "whose, purpose, counts",
    [("offer", None, True), ("service", None, False), ("service", "marketing", True), ("offer", "service", False)],
)
def test_a_send_s_own_purpose_stands_before_its_automation_s(past, whose, purpose, counts):
    past.message(getattr(past, whose), ana := past.person(), -5, purpose=purpose)
    past.order(ana, -1)
    assert bool(credited(past)) is counts


def test_a_changed_number_or_a_preference_is_no_reply(past):
    for content in ("number_changed", "marketing_stopped", "marketing_resumed", "text", "audio"):
        past.message(past.offer, person := past.person(), -5)
        past.reply(person, -4, content)
    assert past.report().by_automation[past.offer.id].replied == 2


def test_cost_prices_each_receipt_as_of_its_day_and_says_what_it_leaves_out(new_shop, meta):
    past = History(new_shop, provider="meta")
    past.add(PriceList, starts_on=clock.day_of(at(-5)), amounts={"marketing": "1.00"})
    sends = [past.message(past.offer, past.person(), -25) for _ in range(6)]
    past.message(past.other, past.person(), -3, "sent")
    past.db.flush()
    for send, (days, is_charged) in zip(
        sends, [(-10, True), (-2, True), (-2, False), (-25, True), (None, True)], strict=False
    ):
        its = {"attempt_id": send.id, "send_id": send.id, "sender_id": past.sender_id, "certainty": 2}
        past.add(Charge, **its, day=days and clock.day_of(at(days)), category="marketing", is_charged=is_charged)
    assert past.report().costs == {past.offer.id: Cost(Decimal("1.32"), None, 1, 2), past.other.id: Cost(unreported=1)}
    page = words(past.get(f"/results/{past.offer.id}"))
    assert "Custo das mensagens R$ 1,32" in page and "2 mensagens não têm recibo" in page
    assert "Custo desconhecido" in words(past.get(f"/results/{past.other.id}"))


def test_a_sandbox_s_cost_is_simulated_and_only_for_those_who_see_prices(past):
    for state in ("sent", "read", "failed"):
        past.message(past.offer, past.person(), -3, state)
    path, staff = f"/results/{past.offer.id}", past.shop.member("staff")
    assert "R$ 0,64 Simulação" in words(past.get(path)) and ";0,64;" in past.get("/results/export.csv").text
    assert "Custo" not in words(past.get(path, staff)) and "custo" not in past.get("/results/export.csv", staff).text
