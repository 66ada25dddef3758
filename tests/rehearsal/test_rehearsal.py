import random
from collections import Counter
from datetime import date, timedelta
from datetime import time as hour

import pytest
from sqlalchemy import func, select, update

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.contacts.rules import Kind
from portal.core import clock as time
from portal.core.clock import Period
from portal.core.database import engine, lock_organization, new_session
from portal.journeys.models import Decision
from portal.messages.models import Send
from portal.rb_events.models import Event
from portal.reasons import Reason
from portal.rehearsal import history
from portal.rehearsal.replay import rehearse
from tests.journeys.helpers import (
    BIRTHDAY,
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    RELEASE,
    REVOCATION,
    SALE,
    _listening,
    add_contact,
    automation,
    customer_says,
    local,
    recipes,
    steps,
)
from tests.support.browser import words
from tests.support.shop import ago, phone, work
from tests.support.thorough import first_of

PERIOD = Period(date(2026, 10, 20), date(2026, 11, 20))
END = local("2026-12-15 00:00")
OFFSETS = {
    PRESCRIPTION: (-2 * DAY + 8 * HOUR, -2 * DAY + 9 * HOUR, DAY),
    BIRTHDAY: (8 * HOUR, 10 * HOUR, 2 * DAY + 10 * HOUR),
}


def run_engine_until(shop, clock, end):
    """Wakes the worker at each instant when something is due."""
    while (due := shop.db.scalar(select(func.min(Send.next_try_at)))) and due < end:
        clock.move_to(max(due, time.now()))
        work()
    clock.move_to(end)


def live_a_random_history(shop, clock, chance):
    for _ in range(40):
        run_engine_until(shop, clock, time.now() + timedelta(minutes=chance.randrange(10, 1000), seconds=7))
        who = chance.randrange(1, 10)
        kind = chance.choices([SALE, RELEASE, DELIVERY, CANCELLATION, REVOCATION, None], [4, 4, 6, 1, 2, 1])[0]
        if kind is None:
            customer_says(shop, chance.choice([Kind.REVOCATION, Kind.GRANT]), phone(who))
            continue
        order = chance.randrange(2)
        changes = {"occurred_at": ago(hours=chance.choice([0, 0, 1, 30])), "EMP_ID": "2" if who == 6 else "1"}
        if kind in (SALE, RELEASE, DELIVERY):
            expiry = chance.choice([None, "2026-10-24", "2026-10-28", "2026-11-04", "2026-11-16"])
            changes |= recipes(*[expiry] * chance.choice([0, 1, 1, 1, 2]), issued_at=f"2026-10-0{order + 1}")
            changes |= {"customer.birth_date": str(date(1980, 10, 26) + timedelta(days=2 * who - 1))}
        shop.send(kind, who=who, order=f"{who}{order}", changes=changes)
    run_engine_until(shop, clock, END)


@pytest.mark.parametrize("seed", first_of([1, 2]))
@pytest.mark.parametrize("trigger", [SALE, RELEASE, DELIVERY, PRESCRIPTION, BIRTHDAY])
def test_it_answers_as_the_engine_did(new_shop, clock, trigger, seed):
    journey = steps(*OFFSETS.get(trigger, (0, 5, 3 * DAY)))
    journey[0]["text"] = "Oi {primeiro_nome}, {loja}" + ("" if trigger == BIRTHDAY else " {rb.order_number}")
    journey[1]["lateness_minutes"] = 12 * HOUR
    # The second one gives the other shop's customers a sender, and sends nothing within the test.
    shop = new_shop(automation(trigger, steps=journey), automation(SALE, offset=300 * DAY), daily_message_cap=seed)
    rehearsed = shop.all(Automation)[0]
    rehearsed.company_ids, rehearsed.weekdays, rehearsed.skip_holidays = ["1"], list(range(6)), True
    rehearsed.opens_at, rehearsed.closes_at = hour(9), hour(18)
    rehearsed.stop_on_delivery, rehearsed.stop_on_new_prescription = trigger in (SALE, RELEASE), trigger == PRESCRIPTION
    shop.db.commit()
    live_a_random_history(shop, clock, random.Random(f"{trigger} {seed}"))

    outcomes = rehearse(shop.db, rehearsed, PERIOD).outcomes

    sends = [s for s in shop.all(Send) if s.run.automation is rehearsed and s.due_at < END]
    assert any(send.text for send in sends)
    assert Counter((o.contact.id, o.step_number, o.at, o.reason, o.text) for o in outcomes if o.step_number) == Counter(
        (
            s.contact_id,
            rehearsed.steps.index(s.step) + 1,
            s.happened_at,
            Reason.ACCEPTED if s.text else s.reason,
            s.text,
        )
        for s in sends
    )
    refused = shop.all(Decision, Decision.automation_id == rehearsed.id, Decision.reason != Reason.ENROLLED)
    left_out = Counter((o.contact.id, o.reason) for o in outcomes if not o.step_number)
    if trigger == BIRTHDAY:  # The engine notes each change of mind; a rehearsal, one answer for each birthday.
        came_later = {
            (c.id, Reason.NO_CONSENT)
            for c in shop.all(Contact)
            if c.created_at > local(f"2026-{c.birth_date:%m-%d} 23:59")
        }
        assert set(left_out) - came_later <= {(each.contact_id, each.reason) for each in refused}
    else:
        assert left_out == Counter((each.contact_id, each.reason) for each in refused)


def answers(shop, index=0):
    outcomes = rehearse(shop.db, shop.all(Automation)[index], PERIOD).outcomes
    return [(f"{each.at.astimezone(time.SAO_PAULO):%d/%m %H:%M}", each.text or each.reason.value) for each in outcomes]


def page(shop, query=""):
    return shop.admin.get(f"/automations/{shop.all(Automation)[0].id}/rehearsal?{query}")


def test_before_any_activation_it_reads_waiting_events_and_neither_writes_nor_locks(new_shop, clock):
    shop = new_shop(automation(SALE, steps=steps(0, DAY), active=False))
    shop.send(SALE)
    clock.shift(timedelta(hours=1))
    shop.send(REVOCATION)
    rehearsed, statements = shop.one(Automation), []
    with (
        new_session() as rival,
        _listening(engine(), "before_cursor_execute", lambda *call: statements.append(call[2])),
    ):
        lock_organization(rival, shop.id)
        rehearse(shop.db, rehearsed, PERIOD)
        shop.db.commit()
    assert {statement.split()[0] for statement in statements} == {"SELECT"}
    assert answers(shop) == [("20/10 12:00", "Passo 1"), ("20/10 13:00", "consent_revoked")]
    assert "1 mensagem sairia 1 pessoa receberia" in words(page(shop))


def test_what_other_automations_sent_uses_up_the_cap(new_shop):
    shop = new_shop(automation(SALE), automation(SALE, "Depois", HOUR, active=False), daily_message_cap=1)
    shop.send(SALE)
    assert answers(shop, 1) == [("21/10 00:00", "Depois")]


def test_events_outside_the_period_enter_nobody(shop, clock):
    shop.send(SALE)
    clock.shift(timedelta(days=40))
    shop.send(SALE, order="200")
    assert answers(shop) == [("20/10 12:00", "Pedido A-100")]


def test_an_erased_event_is_skipped_and_counted(shop):
    shop.send(SALE)
    shop.db.execute(update(Event).values(body=b""))
    assert answers(shop) == []
    assert "podem ser o cliente: 1." in words(page(shop))


def test_coming_birthdays_are_paged_and_bounded(new_shop, monkeypatch):
    shop = new_shop(automation(BIRTHDAY, active=False, steps=steps(9 * HOUR, 10 * HOUR, 11 * HOUR)))
    for who in range(17):
        add_contact(shop, number=phone(who), birth_date=date(1990, 10, 25))
    assert "51 mensagens sairiam 17 pessoas" in words(page(shop))
    assert [words(page(shop, f"page={number}")).count("Sairia") for number in (1, 2, 9)] == [50, 1, 1]
    monkeypatch.setattr(history, "MAX_RECORDS", 16)
    assert "Escolha um mais curto" in words(page(shop))


@pytest.mark.parametrize(
    "query", ["first=2026-10-20&last=2026-10-19", "first=2020-01-01", "last=9999-12-31", "first=ontem", "last="]
)
def test_a_bad_period_is_explained(shop, query):
    reply = page(shop, query)
    assert "data-error-summary" in reply.text
    assert "sairiam" not in reply.text
