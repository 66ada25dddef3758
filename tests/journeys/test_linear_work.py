"""One customer's prescriptions cost work in proportion to their number.

Work is counted in calls of the product's own code. The libraries' vary with their caches.
"""

import cProfile
import json
from datetime import date, timedelta

import pytest
from sqlalchemy import event

import portal
from portal.automations.models import Automation
from portal.core.clock import Period
from portal.core.database import engine, new_session
from portal.core.errors import RefusedError
from portal.journeys import diagnostics, dispatch, outcomes
from portal.messages.models import Run, Send
from portal.rb_events import processing
from portal.rehearsal import replay
from tests.support.shop import START, Shop

PRODUCT = portal.__path__[0]
TODAY = Period(START.date(), START.date())
CONDITIONS = {"items_lack": ["solar"]}


def order_of(count, first_expiry=date(2027, 1, 1), items=None):
    expiries = (first_expiry and str(first_expiry + timedelta(days=number % 1000)) for number in range(count))
    recipes = [{"id": number + 1, "issued_at": "2020-01-01", "expires_at": day} for number, day in enumerate(expiries)]
    listed = [{"description": f"Lente {number}"} for number in range(count if items is None else items)]
    return {"order.recipes": recipes, "order.items": listed}


def reminder(**options):
    steps = [{"text": "Vence em {rb.recipe_expiry}", "conditions": CONDITIONS}]
    return Shop.automation("receita_vencida", steps=steps, stop_on_new_prescription=True, **options)


def calls(action):
    with cProfile.Profile() as profile, new_session() as session:
        action(session)
    ours = (each for each in profile.getstats() if getattr(each.code, "co_filename", "").startswith(PRODUCT))
    return sum(each.callcount for each in ours)


def process(shop, changes, **fields):
    shop.accept("venda_entregue", changes=changes, **fields)
    return calls(lambda session: processing.process_batch(session, shop.id))


def rehearse(shop):
    automation_id = shop.one(Automation).id
    return calls(lambda session: replay.rehearse(session, session.get_one(Automation, automation_id), TODAY))


def assert_linear(work_of):
    """Each step of the same size must add about the same work."""
    _warming_up, small, middle, large = map(work_of, (5, 40, 80, 120))
    ratios = {name: (large[name] - middle[name]) / max(middle[name] - small[name], 400) for name in small}
    assert max(ratios.values()) < 1.1, str(ratios)


@pytest.mark.parametrize("first_expiry", [date(2027, 1, 1), None])
def test_an_event_full_of_prescriptions_and_items_and_all_that_follows_it(new_shop, first_expiry):
    def work_of(count):
        shop, changes = new_shop(reminder(conditions=CONDITIONS)), order_of(count, first_expiry)
        return {
            "first": process(shop, changes),
            "again": process(shop, changes),
            "review": calls(lambda session: diagnostics.review(session, shop.id)),
            "rehearsal": rehearse(shop),
            "revocation": calls(lambda _session: shop.accept("consentimento_revogado")),
            "cancellation": calls(lambda _session: shop.accept("pedido_cancelado")),
        }

    assert_linear(work_of)


@pytest.mark.parametrize("cap", [None, 2])
def test_dispatching_one_contacts_due_sends(new_shop, cap, monkeypatch):
    monkeypatch.setattr(dispatch, "SWEEP_SIZE", 20)  # So that each step adds as many batches.

    def drain(session, shop):
        while session.execute(dispatch.senders_with_work(START)).first():
            for call in dispatch.start_sends(session, shop.id, shop.first_sender_id, 20):
                outcomes.make_call(session, call)

    def work_of(count):
        shop = new_shop(reminder(skip_repeats=True), daily_message_cap=cap)
        process(shop, order_of(count, date(2021, 1, 1), items=1))
        work = {} if cap else {"rehearsal": rehearse(shop)}
        work["dispatch"] = calls(lambda session: drain(session, shop))
        assert len(shop.texts()) == (cap or count)
        return work

    assert_linear(work_of)


def test_a_rehearsal_that_the_cap_would_drag_out_is_refused(new_shop, monkeypatch):
    shop = new_shop(reminder(), daily_message_cap=1)
    process(shop, order_of(20, date(2021, 1, 1)))
    monkeypatch.setattr(replay, "MAX_CAPPED", 100)
    with pytest.raises(RefusedError, match="grande demais"):
        rehearse(shop)


def test_an_orders_items_are_not_read_again_with_each_of_its_sends(new_shop):
    shop, statements = new_shop(reminder()), []
    process(shop, order_of(3, date(2021, 1, 1)))

    def note(_connection, _cursor, statement, *_rest):
        statements.append(statement)

    event.listen(engine(), "before_cursor_execute", note)
    try:
        dispatch.start_sends(shop.db, shop.id, shop.first_sender_id, 2)
        shop.accept("consentimento_revogado")
    finally:
        event.remove(engine(), "before_cursor_execute", note)
    [reading] = [each for each in statements if ".items" in each]
    assert "sends" not in reading


def test_an_event_of_one_mebibyte_is_enrolled(new_shop):
    shop = new_shop(reminder(conditions=CONDITIONS))
    sent = shop.accept("venda_entregue", changes=order_of(3000, items=26_000))
    assert 1_000_000 < len(json.dumps(sent)) <= 2**20
    processing.process_batch(shop.db, shop.id)
    assert shop.db.query(Run).count() == shop.db.query(Send).count() == 3000
