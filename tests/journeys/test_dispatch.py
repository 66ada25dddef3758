"""When a due send goes, waits or lapses, and what comes of the call."""

from datetime import timedelta

import pytest

from portal.automations import variables
from portal.automations.models import Automation
from portal.contacts.rules import Kind
from portal.journeys import outcomes
from portal.journeys.services import automations as automation_service
from portal.messages.models import Send
from portal.messages.states import SendKind, SendState
from portal.providers.evolution.transport import Evolution
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.reasons import Reason
from portal.senders.models import Sender
from tests.journeys.helpers import (
    CANCELLATION,
    DAY,
    REVOCATION,
    SALE,
    SENT,
    activate,
    automation,
    count_statements,
    customer_says,
    process,
    start_sends,
    steps,
    work_at,
)
from tests.support.browser import words
from tests.support.providers import HANG_UP
from tests.support.shop import START, ago, phone, work
from tests.whatsapp_inbound.hooks import thanks_by_template

pytestmark = pytest.mark.usefixtures("sweeping")

ACCEPTED = ("sent", "accepted")
OFFICE = {"opens_at": "09:00", "closes_at": "18:00", "weekdays": [0, 1, 2, 3, 4], "skip_holidays": True}


@pytest.fixture
def live(new_shop, evolution):
    return new_shop(automation(SALE, "{rb.order_number}"), provider="evolution")


def test_an_accepted_send_keeps_the_provider_s_id_and_goes_once(live, evolution, clock):
    live.send()
    work_at(clock, "2026-10-21 12:00")
    assert live.outcomes() == [ACCEPTED]
    assert evolution.accepted[live.one(Send).provider_message_id]["number"] == "5541999990001"
    assert evolution.texts == ["A-100"]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (HANG_UP, ("unknown", "maybe_sent")),
        ((502, b"Bad gateway"), ("unknown", "maybe_sent")),
        ((400, {"response": {"message": [{"exists": False}]}}), ("failed", "refused")),
    ],
)
def test_what_may_have_gone_or_was_refused_is_never_tried_again(live, evolution, clock, reply, outcome):
    evolution.script.append(reply)
    live.send()
    work_at(clock, "2026-10-21 12:00")
    assert (live.outcomes(), evolution.texts) == ([outcome], ["A-100"])


def test_an_adapter_that_raises_leaves_the_outcome_unknown(live, monkeypatch):
    monkeypatch.setattr(Evolution, "send", lambda *call: 1 / 0)
    live.send()
    assert live.outcomes() == [("unknown", "maybe_sent")]


def test_what_surely_did_not_go_is_retried_with_growing_waits_eight_times(new_shop, meta, clock):
    live = new_shop(thanks_by_template(), provider="meta")
    meta.script.extend([(400, {"error": {"code": 131056}})] * 8)
    live.send()
    waits = []
    while (pending := live.pending()) and len(waits) < 8:
        waits.append((pending[0].next_try_at - pending[0].started_at).total_seconds())
        clock.shift(waits[-1])
        work()
    assert waits == [5, 15, 45, 135, 405, 1215, 3600]
    assert live.outcomes() == [("failed", "gave_up")]


def test_a_sender_that_is_down_keeps_its_queue_until_it_is_back(live, evolution):
    def disconnect(request):
        evolution.state = "close"
        return 500, {"response": {"message": "Connection Closed"}}

    evolution.script.append(disconnect)
    live.send()
    live.send(order="101")
    assert words(live.admin.get("/messages/scheduled")).count("Aguardando: o remetente está fora do ar.") == 2
    evolution.state = "open"
    work()
    assert live.outcomes() == [ACCEPTED] * 2
    assert (len(evolution.accepted), live.one(Sender).down_since) == (2, None)


def test_a_dead_worker_s_send_becomes_unknown_after_five_minutes(shop, clock):
    shop.accept()
    process(shop)
    [call] = start_sends(shop)
    work_at(clock, "2026-10-20 12:04:59")
    assert shop.outcomes() == [("sending", "calling")]
    work_at(clock, "2026-10-20 12:05")
    outcomes.record(shop.db, call, Outcome(Result.NOT_SENT, fault=Fault.UNREACHABLE))
    work_at(clock, "2026-10-21 12:00")
    assert shop.outcomes() == [("unknown", "worker_lost")]


@pytest.mark.parametrize(
    ("meanwhile", "reason"),
    [
        (lambda shop: shop.accept(REVOCATION), "consent_revoked"),
        (lambda shop: shop.accept(CANCELLATION), "order_cancelled"),
        (lambda shop: customer_says(shop, Kind.REVOCATION), "opted_out"),
        (lambda shop: shop.provision(connection={"rb_aces_id": "71", "companies": {}}), "access_changed"),
        (lambda shop: automation_service.archive(shop.db, shop.actor, shop.one(Automation)), "automation_archived"),
    ],
)
def test_a_retry_passes_the_last_recheck_again(shop, clock, meanwhile, reason):
    shop.accept()
    process(shop)
    [call] = start_sends(shop)
    meanwhile(shop)
    outcomes.record(shop.db, call, Outcome(Result.NOT_SENT, fault=Fault.UNREACHABLE))
    work_at(clock, "2026-10-20 12:01")
    assert shop.outcomes() == [("cancelled", reason)]


def test_a_send_that_cannot_be_prepared_holds_up_no_other(shop, monkeypatch):
    render = variables.render
    monkeypatch.setattr(variables, "render", lambda text, values: render(text, values["nome"] != "Má" and values))
    shop.accept(changes={"customer.name": "Má"})
    shop.send(who=2, order="101")
    assert shop.outcomes() == [("scheduled", "internal_error"), SENT]


@pytest.mark.parametrize(
    ("switch", "reason"),
    [
        (activate, "automation_inactive"),
        (lambda shop, on: shop.provision(senders=[shop.sender("principal", active=on)]), "sender_inactive"),
        (
            lambda shop, on: shop.provision(
                senders=[shop.sender("principal", agent={"name": "Aurora", "active": on})], automations=[]
            ),
            "agent_inactive",
        ),
    ],
)
def test_anything_inactive_makes_sends_wait_visibly(new_shop, clock, switch, reason):
    shop = new_shop(automation(SALE, offset=5))
    shop.send()
    switch(shop, False)
    work_at(clock, "2026-10-20 12:05")
    assert shop.outcomes() == [("scheduled", reason)]
    switch(shop, True)
    work()
    assert shop.outcomes() == [SENT]


def test_a_send_waits_for_the_next_opening_past_weekend_and_holiday(new_shop, clock):
    shop = new_shop(automation(SALE, **OFFICE))
    work_at(clock, "2026-10-30 18:00")
    shop.send()
    work_at(clock, "2026-11-03 08:59")
    assert shop.outcomes() == [("scheduled", "outside_hours")]
    work_at(clock, "2026-11-03 09:00")
    assert shop.outcomes() == [SENT]


@pytest.mark.parametrize(("minutes", "outcome"), [(59, SENT), (61, ("expired", "too_late"))])
def test_an_overdue_step_goes_only_within_its_lateness_limit(new_shop, minutes, outcome):
    shop = new_shop(automation(SALE, steps=[{"text": "Oi", "lateness_minutes": 60}]))
    shop.send(occurred_at=ago(minutes=minutes))
    assert shop.outcomes() == [outcome]


def test_a_waiting_send_lapses_at_its_limit(new_shop, clock):
    shop = new_shop(automation(SALE, steps=[{"text": "Oi", "lateness_minutes": 60}], opens_at="15:00"))
    shop.send()
    work_at(clock, "2026-10-20 13:00")
    assert shop.outcomes() == [("expired", "too_late")]


def test_the_daily_cap_defers_a_contact_s_surplus_to_the_next_day(new_shop, clock):
    shop = new_shop(automation(SALE), daily_message_cap=2)
    shop.send(order="1")
    for who, order in [(1, "2"), (1, "3"), (2, "4")]:
        shop.accept(who=who, order=order)
    work_at(clock, "2026-10-20 23:59")
    assert shop.outcomes() == [SENT, SENT, ("scheduled", "daily_cap"), SENT]
    work_at(clock, "2026-10-21 00:00")
    assert shop.outcomes() == [SENT] * 4


def test_overdue_steps_go_in_order_even_when_the_first_is_retried(new_shop, clock):
    shop = new_shop(automation(SALE, steps=steps(0, 1)))
    shop.accept(occurred_at=ago(hours=1))
    process(shop)
    for outcome in (Outcome(Result.NOT_SENT, fault=Fault.UNAVAILABLE), Outcome(Result.ACCEPTED)):
        [call] = start_sends(shop)
        assert (call.message.text, shop.outcomes()[1]) == ("Passo 1", ("scheduled", "previous_step"))
        outcomes.record(shop.db, call, outcome)
        clock.shift(1)
        if outcome.fault:
            assert start_sends(shop) == []
        clock.shift(4)
    assert [call.message.text for call in start_sends(shop)] == ["Passo 2"]


def test_the_gap_spaces_a_sender_s_messages(shop, clock):
    shop.provision(senders=[shop.sender("principal", gap_seconds=30)])
    for who in (1, 2, 3):
        shop.accept(who=who, order=str(who))
    for _ in range(7):
        work()
        clock.shift(10)
    assert sorted(send.started_at - START for send in shop.all(Send)) == [timedelta(seconds=s) for s in (0, 30, 60)]


def test_without_a_gap_calls_start_together_in_a_fixed_number_of_statements(new_shop):
    counts = []
    for size in (2, 12):
        shop = new_shop(automation(SALE, steps=steps(0, DAY)), daily_message_cap=5)
        for who in range(size):
            shop.accept(who=who, order=str(who))
        process(shop)
        counts.append(count_statements(lambda shop=shop: start_sends(shop)))
        assert shop.outcomes().count(("sending", "calling")) == size
    assert counts[0] == counts[1]


@pytest.mark.parametrize(("who", "outcome"), [(1, ("cancelled", "opted_out")), (2, SENT)])
def test_a_test_send_respects_an_opt_out(shop, who, outcome):
    customer_says(shop, Kind.REVOCATION, phone(1))
    send = Send(organization_id=shop.id, kind=SendKind.TEST, sender=shop.one(Sender), phone=phone(who), text="Teste")
    send.schedule(START)
    shop.db.add(send)
    shop.db.commit()
    work()
    assert shop.outcomes() == [outcome]


def test_every_state_reason_and_fault_has_its_own_words():
    sentences = [str(reason.sentence) for reason in Reason] + [str(state.label) for state in SendState]
    sentences += [Send(reason=Reason.REFUSED, fault=fault).explanation for fault in Fault]
    assert len(set(sentences)) == len(Reason) + len(SendState) + len(Fault)


def test_a_worker_that_outlived_its_lease_leaves_only_the_message_id(shop, clock):
    shop.accept()
    process(shop)
    [call] = start_sends(shop)
    work_at(clock, "2026-10-20 12:05")
    outcomes.record(shop.db, call, Outcome(Result.ACCEPTED, "late-id"))
    assert (shop.outcomes(), shop.one(Send).provider_message_id) == ([("unknown", "worker_lost")], "late-id")
