"""A sender that fails is given a rest, one message probes it, and administrators hear of it once."""

import pytest

from portal.core.clock import now
from portal.journeys import outcomes
from portal.messages.models import Send, SendAttempt
from portal.notifications.models import Notification
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.senders.models import Sender
from tests.journeys.helpers import SALE, automation, process, start_sends
from tests.support.browser import words
from tests.support.shop import work
from tests.whatsapp_inbound.hooks import THANKS, meta_status, post, thanks_by_template, update

pytestmark = pytest.mark.usefixtures("sweeping")

ACCEPTED = ("sent", "accepted")
BAD_GATEWAY = (502, b"<html>Bad gateway</html>")


def refusal(code):
    return 400, {"error": {"code": code}}


@pytest.fixture
def on_meta(new_shop, meta):
    shop = new_shop(thanks_by_template(), provider="meta")
    assert shop.admin
    return shop


def sell(shop, count, first=1):
    for who in range(first, first + count):
        shop.accept(who=who, order=str(who))


def work_for(clock, rounds, seconds):
    for _ in range(rounds):
        work()
        clock.shift(seconds)
    work()


def notices(shop, kind="sender_down"):
    return len(shop.all(Notification, Notification.type == kind))


def report(shop, status, code=None, attempt=-1):
    found = shop.all(SendAttempt)[attempt]
    post(shop, meta_status(found.token, status, code, found.provider_message_id))


def go_down(stand_in, reply):
    """Returns the function that brings it back."""
    answer = stand_in.answer
    stand_in.answer = lambda request: reply
    return lambda: setattr(stand_in, "answer", answer)


def test_a_gateway_that_fails_leaves_three_sends_in_doubt_and_the_rest_go_once_after_it(on_meta, meta, clock):
    mend = go_down(meta, BAD_GATEWAY)
    sell(on_meta, 12)
    work_for(clock, 12, 1800)
    assert [state for state, _ in on_meta.outcomes()].count("unknown") == len(meta.sent) == 3
    assert on_meta.one(Sender).fault is Fault.UNCLEAR_ANSWER

    mend()
    work_for(clock, 1, 1800)
    assert on_meta.outcomes().count(ACCEPTED) == 9
    assert len({each["to"] for each in meta.sent}) == len(meta.sent) == 12
    assert (on_meta.one(Sender).down_since, notices(on_meta)) == (None, 1)


def test_an_outage_longer_than_all_the_retries_loses_nothing(new_shop, evolution, clock, configure):
    shop = new_shop(automation(SALE, "{rb.order_number}"), provider="evolution")
    assert shop.admin
    configure(EVOLUTION_API_URL="http://127.0.0.1:9")
    sell(shop, 5)
    work_for(clock, 24, 1800)
    assert len(shop.pending()) == 5 and max(send.failures for send in shop.pending()) <= 1
    assert "Mensagens guardadas até que voltem: 5." in words(shop.admin.get("/"))

    configure(EVOLUTION_API_URL=evolution.url)
    work_for(clock, 1, 300)
    assert (sorted(evolution.texts), notices(shop)) == ([f"A-{n}" for n in range(1, 6)], 1)


def test_a_lone_message_outlasts_an_outage_with_growing_pauses_between_its_probes(on_meta, meta, clock):
    meta.script.extend([refusal(131016)] * 11)
    on_meta.send()
    pauses = []
    for _ in range(11):
        pauses.append(((on_meta.one(Sender).probe_at or on_meta.one(Send).next_try_at) - now()).total_seconds())
        clock.shift(pauses[-1] - 1)
        work()
        assert len(meta.sent) == len(pauses)
        work_for(clock, 1, 1)
    assert pauses == [5, 15, 5, 10, 20, 40, 80, 160, 300, 300, 300]
    assert (on_meta.outcomes(), on_meta.one(Send).failures) == ([ACCEPTED], 2)


def test_a_message_that_always_fails_does_not_keep_the_others_from_probing(on_meta, meta, clock):
    answer = meta.answer
    meta.answer = lambda request: refusal(131016) if request.body.get("to", "").endswith("1") else answer(request)
    on_meta.send()
    work_for(clock, 3, 15)
    assert on_meta.one(Sender).fault is Fault.UNAVAILABLE
    on_meta.accept(who=2, order="2")
    work_for(clock, 2, 30)
    assert on_meta.outcomes()[1] == ACCEPTED


def test_failures_that_are_not_in_a_row_open_nothing(on_meta, meta):
    for who in range(1, 10):
        meta.script.extend([BAD_GATEWAY] if who % 3 else [])
        on_meta.send(who=who, order=str(who))
    assert (on_meta.one(Sender).fault, len(meta.sent)) == (None, 9)


def test_a_rested_sender_starts_three_calls_and_two_more_for_each_that_is_accepted(on_meta):
    sell(on_meta, 24)
    process(on_meta)
    sizes = []
    for _ in range(3):
        sizes.append(len(calls := start_sends(on_meta)))
        assert start_sends(on_meta) == []
        for call in calls:
            outcomes.record(on_meta.db, call, Outcome(Result.ACCEPTED, call.message.attempt_id))
    assert sizes == [3, 6, 12]


def test_no_probe_starts_after_a_revocation(on_meta, meta, clock):
    meta.script.extend([refusal(131016)] * 3)
    sell(on_meta, 3)
    work()
    for who in (1, 2, 3):
        on_meta.accept("consentimento_revogado", who=who)
    work_for(clock, 2, 300)
    assert (on_meta.outcomes(), len(meta.sent)) == ([("cancelled", "consent_revoked")] * 3, 3)
    assert on_meta.one(Sender).fault is None, "with nothing left to probe it, the provider's word brings it back"


def test_error_receipts_in_a_row_stop_the_sender_until_a_good_one(new_shop, evolution, clock):
    shop = new_shop(automation(SALE, "{rb.order_number}"), provider="evolution")
    assert shop.admin
    for who in (1, 2, 3):
        shop.send(who=who, order=str(who))
        post(shop, update(list(evolution.accepted)[-1], "ERROR"))
    sell(shop, 5, first=4)
    work_for(clock, 1, 59)
    assert (len(evolution.texts), shop.one(Sender).fault) == (3, Fault.FAILING_RECEIPTS)

    work_for(clock, 2, 30)
    assert len(evolution.texts) == 4, "one probes, and its 201 ends nothing"
    post(shop, update(list(evolution.accepted)[-1], "SERVER_ACK"))
    work()
    post(shop, update(list(evolution.accepted)[-1], "DELIVERY_ACK"))
    assert (len(evolution.texts), shop.one(Sender).down_since, notices(shop)) == (8, None, 1)


def test_a_fault_that_came_by_receipt_is_one_incident_until_a_new_message_gets_through(on_meta, meta, clock):
    on_meta.send(who=9, order="9")
    clock.shift(1)
    on_meta.send()
    clock.shift(1)
    for calls in range(3, 9):
        report(on_meta, "failed", 131042)
        report(on_meta, "read", attempt=0)
        work_for(clock, 1, 3600)
        assert (len(meta.sent), on_meta.one(Sender).fault) == (calls, Fault.ACCOUNT_INCOMPLETE)
    report(on_meta, "delivered")
    assert (on_meta.one(Sender).down_since, notices(on_meta), on_meta.all(Send)[1].failures) == (None, 1, 0)


def test_a_sent_receipt_that_a_failure_follows_neither_ends_the_incident_nor_shortens_the_pause(on_meta, meta, clock):
    on_meta.send()
    pauses = []
    for _ in range(4):
        report(on_meta, "sent")
        report(on_meta, "failed", 131042)
        pauses.append((on_meta.one(Sender).probe_at - now()).total_seconds())
        work_for(clock, 1, pauses[-1])
    assert (pauses, notices(on_meta)) == ([60, 120, 240, 480], 1)


def test_one_message_whose_receipts_keep_failing_gives_up_and_stops_no_sender(on_meta, meta, clock):
    on_meta.send()
    for _ in range(8):
        report(on_meta, "failed", 131000)
        work_for(clock, 1, 3600)
    assert (on_meta.outcomes(), len(meta.sent), notices(on_meta)) == ([("failed", "gave_up")], 8, 0)


def test_a_refused_country_fails_that_message_alone(on_meta, meta):
    for who in (1, 2, 3, 4):
        meta.script.extend([refusal(130497)] * (who < 4))
        on_meta.send(who=who, order=str(who))
    assert on_meta.outcomes() == [("failed", "refused")] * 3 + [ACCEPTED]


@pytest.mark.parametrize(
    "reply", [*map(refusal, (131064, 131037, 33)), (400, {"error": {"code": 100, "error_subcode": 33}})]
)
def test_an_account_s_fault_keeps_the_queue_and_is_told(on_meta, meta, reply):
    meta.script.extend([reply] * 3)
    meta.health = "BLOCKED"
    sell(on_meta, 6)
    work()
    work()
    assert (len(on_meta.pending()), len(meta.sent), notices(on_meta)) == (6, 3, 1)


def test_a_template_against_policy_holds_its_messages(on_meta, meta):
    meta.script.append(refusal(132007))
    on_meta.send()
    on_meta.accept(who=2, order="2")
    process(on_meta)
    assert (start_sends(on_meta), len(on_meta.pending())) == ([], 2)


def test_marketing_that_meta_switched_off_waits_while_service_goes(new_shop, meta, clock):
    offer = automation("venda_entregue", steps=[{"offset_minutes": 0, "template": THANKS}], purpose="marketing")
    shop = new_shop(thanks_by_template(), offer, provider="meta")
    assert shop.admin
    meta.script.append(refusal(131063))
    shop.send("venda_entregue")
    shop.send("venda_entregue", who=2, order="2")
    shop.send(who=3, order="3")
    assert [state for state, _ in shop.outcomes()] == ["scheduled", "scheduled", "sent"]
    assert "Marketing retido pela Meta 2" in words(shop.admin.get("/"))
    work_for(clock, 1, 1800)
    assert (shop.outcomes(), notices(shop, "marketing_off")) == ([ACCEPTED] * 3, 1)


def test_a_message_that_meta_holds_for_assessment_says_so_until_a_receipt(on_meta, meta):
    meta.script.append((200, {"messages": [{"id": "wamid.1", "message_status": "held_for_quality_assessment"}]}))
    on_meta.send()
    assert "retendo a mensagem" in words(on_meta.admin.get("/messages"))
    post(on_meta, meta_status(on_meta.one(Send).attempt_id, "sent"))
    assert (on_meta.outcomes(), len(meta.sent)) == ([ACCEPTED], 1)
