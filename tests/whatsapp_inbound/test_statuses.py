import itertools

import pytest
from sqlalchemy import select

from portal.core.database import lock_organization, new_session
from portal.costs.models import ChargeCount
from portal.journeys import outcomes
from portal.journeys.services import manual
from portal.messages.models import Send, SendAttempt
from portal.providers.whatsapp import Outcome, Result
from portal.senders.models import Conversation, Sender
from portal.whatsapp_inbound.models import EarlyReceipt
from tests.journeys.helpers import offers, process, race, start_sends
from tests.support.browser import words
from tests.support.providers import HANG_UP
from tests.support.shop import START, work
from tests.whatsapp_inbound.hooks import batch, change, meta_message, meta_status, post, update

pytestmark = pytest.mark.usefixtures("sweeping")


def report(shop, send, status, code=None):
    post(shop, meta_status(send.attempt_id, status, code, send.provider_message_id or "wamid.1"))


@pytest.mark.parametrize(
    ("statuses", "state"),
    [
        (("sent", "delivered", "read"), "read"),
        (("sent", "failed"), "failed"),
        (("failed", "delivered"), "delivered"),
        (("played", "delivered"), "read"),
    ],
)
def test_the_furthest_status_stands_in_any_order_and_repetition(on_meta, statuses, state):
    for number, order in enumerate(itertools.permutations(statuses)):
        on_meta.send(order=str(number + 1))
        send = on_meta.all(Send)[-1]
        for status in order * 2:
            report(on_meta, send, status, 131026 if status == "failed" else None)
        assert on_meta.all(Send)[-1].state == state, order


@pytest.mark.parametrize(
    ("status", "state"), [("PENDING", "sent"), ("DELIVERY_ACK", "delivered"), ("READ", "read"), ("ERROR", "failed")]
)
def test_evolutions_receipt_may_beat_its_reply_to_the_call(on_evolution, evolution, status, state):
    def hasty(request):
        post(on_evolution, update("A1", status))
        return 201, {"key": {"id": "A1"}}

    evolution.script.append(hasty)
    on_evolution.send()
    assert on_evolution.all(Send)[0].state == state
    assert on_evolution.all(EarlyReceipt) == []


@pytest.mark.parametrize("receipt_first", [True, False])
def test_a_receipt_and_an_outcome_that_commit_together_still_meet(on_evolution, receipt_first):
    on_evolution.accept()
    process(on_evolution)
    [call] = start_sends(on_evolution)
    url, client = on_evolution.one(Sender).webhook_url, on_evolution.app.test_client()
    headers = {"X-Hook-Secret": on_evolution.one(Sender).provider_settings()["webhook_secret"]}

    def record():
        with new_session() as session:
            outcomes.record(session, call, Outcome(Result.ACCEPTED, "A1"))

    def receive():
        client.post(url, json=update("A1", "READ"), headers=headers)

    race(*((receive, record) if receipt_first else (record, receive)))
    work()
    assert on_evolution.all(Send)[0].state == "read"


def test_metas_receipt_during_the_call_outlasts_a_lost_reply(on_meta, meta):
    def hasty(request):
        post(on_meta, meta_status(request.body["biz_opaque_callback_data"], "delivered"))
        return HANG_UP

    meta.script.append(hasty)
    on_meta.send()
    assert on_meta.outcomes() == [("delivered", "delivered")]


@pytest.fixture
def unknown(on_meta, meta):
    meta.script.append(HANG_UP)
    on_meta.send()
    return on_meta.one(Send, Send.state == "unknown")


def test_a_receipt_settles_an_unknown_and_cancels_its_resend(on_meta, meta, unknown):
    manual.resend(on_meta.db, on_meta.actor, unknown)
    report(on_meta, unknown, "sent")
    work()
    assert on_meta.outcomes() == [("sent", "accepted"), ("cancelled", "first_arrived")]
    assert len(meta.sent) == 1


def test_what_was_sent_again_is_not_also_retried(on_meta, meta, unknown, clock):
    manual.resend(on_meta.db, on_meta.actor, unknown)
    work()
    report(on_meta, unknown, "failed", 131000)
    clock.shift(3600)
    work()
    assert on_meta.outcomes() == [("failed", "resent"), ("sent", "accepted")]


def test_a_late_temporary_failure_is_retried_once_however_often_it_is_told(on_meta, meta, clock):
    on_meta.send()
    first = on_meta.one(Send)
    failure, stale = (meta_status(first.attempt_id, s, 131000, first.provider_message_id) for s in ("failed", "sent"))
    for _ in range(2):
        for body in (failure, stale, failure):
            post(on_meta, body)
        clock.shift(3600)
        work()
    assert (len(meta.sent), on_meta.one(Send).failures, on_meta.outcomes()) == (2, 1, [("sent", "accepted")])


def test_once_a_number_and_its_customer_are_known_their_receipts_wait_for_no_lock(on_meta):
    on_meta.send()
    token, known = on_meta.one(Send).attempt_id, {"recipient_user_id": "BR.1"}
    post(on_meta, meta_status(token, "sent", **known))
    with new_session() as dispatcher:
        lock_organization(dispatcher, on_meta.id)
        for status in ("read", "delivered"):
            post(on_meta, meta_status(token, status, pricing={"category": "utility", "type": "regular"}, **known))
    send = on_meta.one(Send)
    assert (send.state, send.delivered_at, send.read_at) == ("read", START, START)
    assert on_meta.db.execute(select(ChargeCount.category, ChargeCount.messages)).all() == [("utility", 1)]


def test_a_later_receipt_still_teaches_a_user_id_and_ends_a_run_of_failures(on_meta):
    for order in "12":
        on_meta.send(order=order)
    good, bad = on_meta.all(Send)
    report(on_meta, bad, "failed", 131000)
    assert on_meta.one(Sender).failed_receipts == 1
    report(on_meta, good, "delivered")
    assert on_meta.one(Sender).failed_receipts == 0
    post(on_meta, meta_status(good.attempt_id, "read", recipient_user_id="BR.1"))
    assert on_meta.one(Conversation).user_id == "BR.1"


def test_a_late_failure_shows_its_reason(on_meta):
    on_meta.send()
    report(on_meta, send := on_meta.one(Send), "failed", 131026)
    page = words(on_meta.admin.get(f"/messages/{send.id}"))
    assert "Meta 131026" in page and on_meta.one(Send).fault == "not_on_whatsapp"


def test_a_failure_because_marketing_was_stopped_refuses_offers(on_meta):
    on_meta.send()
    report(on_meta, on_meta.one(Send), "failed", 131050)
    assert (offers(on_meta), on_meta.outcomes()) == (["refused"], [("failed", "refused")])


def test_another_organizations_attempt_is_out_of_reach(on_meta, new_shop):
    on_meta.send()
    report(new_shop(provider="meta"), on_meta.one(Send), "read")
    assert on_meta.outcomes() == [("sent", "accepted")]


def test_a_receipt_of_nobodys_message_is_dropped_after_an_hour(on_evolution, clock):
    for _ in range(2):
        post(on_evolution, update("FROM-THE-PHONE", "READ"))
    work()
    assert len(on_evolution.all(EarlyReceipt)) == 1
    clock.shift(3601)
    work()
    assert on_evolution.all(EarlyReceipt) == []


def fail_twice(shop, clock):
    """Returns the two attempts. A third is scheduled."""
    shop.send()
    for _ in range(2):
        work()
        report(shop, shop.one(Send), "failed", 131016)
        clock.shift(60)
    return shop.all(SendAttempt)


def test_a_receipt_for_any_attempt_ends_the_retries_and_every_attempt_is_shown(on_meta, meta, clock):
    first, _second = fail_twice(on_meta, clock)
    post(on_meta, meta_status(first.token, "read", message_id=first.provider_message_id))
    work()
    assert (on_meta.outcomes(), len(meta.sent)) == ([("read", "read")], 2)
    page = words(on_meta.admin.get(f"/messages/{first.send_id}"))
    assert "12:00 Lida 20/10/2026 12:01 Falhou O provedor está temporariamente indisponível. Meta 131016" in page


def test_a_later_attempt_s_failure_does_not_undo_an_earlier_one_s_arrival(on_meta, meta, clock):
    on_meta.send()
    report(on_meta, on_meta.one(Send), "failed", 131016)
    clock.shift(60)
    [call] = start_sends(on_meta)
    first, second = on_meta.all(SendAttempt)
    post(on_meta, meta_status(first.token, "delivered", message_id=first.provider_message_id))
    outcomes.make_call(on_meta.db, call)
    post(on_meta, meta_status(second.token, "failed", 131016, "wamid.2"))
    clock.shift(3600)
    work()
    assert (on_meta.outcomes(), len(meta.sent)) == ([("delivered", "delivered")], 2)
    assert [each.state for each in on_meta.all(SendAttempt)] == ["delivered", "failed"]


@pytest.mark.parametrize("failure_first", [True, False])
@pytest.mark.parametrize(("seconds_after", "standing"), [(-1, "allowed"), (0, "refused"), (1, "refused")])
def test_a_refusal_in_a_receipt_and_voltar_count_in_the_order_written(
    on_meta, clock, failure_first, seconds_after, standing
):
    on_meta.send()
    clock.shift(600)
    send, written = on_meta.one(Send), int(START.timestamp()) + 100
    failure = meta_status(
        send.attempt_id, "failed", 131050, send.provider_message_id, timestamp=written + seconds_after
    )
    voltar = batch(change(messages=[meta_message("VOLTAR", timestamp=written)]))
    for body in (failure, voltar) if failure_first else (voltar, failure):
        post(on_meta, body)
    assert offers(on_meta) == [standing]
