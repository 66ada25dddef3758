import threading

from jobs import tasks
from jobs.send_pool import CALLS_PER_SENDER, send_pool
from portal.journeys import dispatch, pacing
from tests.journeys.helpers import SALE, process
from tests.support.shop import Shop


def test_a_provider_that_hangs_delays_no_other_sender(new_shop, evolution, monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_CALLS", 1000)  # As if it had been answering until now.
    slow, quick = (new_shop(Shop.automation(SALE, name), provider="evolution") for name in ("lenta", "rápida"))
    release, arrived = threading.Event(), threading.Event()
    answer = evolution.answer

    def hang_on_the_slow_one(request):
        {"lenta": release.wait, "rápida": arrived.set}.get(request.body.get("text"), lambda: None)()
        return answer(request)

    evolution.answer = hang_on_the_slow_one
    for order in range(CALLS_PER_SENDER + 5):
        slow.accept(order=str(order))
    process(slow)
    try:
        tasks.dispatch_sends()
        quick.accept()
        process(quick)
        tasks.dispatch_sends()
        assert arrived.wait(60)
        assert len(slow.pending()) == 5
    finally:
        release.set()
        send_pool.wait_until_idle()


def test_senders_keep_their_order_and_one_that_missed_its_turn_goes_first(new_shop, monkeypatch):
    for shop in [new_shop(Shop.automation(SALE, "Obrigada")) for _ in range(3)]:
        shop.accept()
        process(shop)

    def one_round(full=None):
        served = []
        monkeypatch.setattr(dispatch, "start_sends", lambda _, __, sender_id, *room: served.append(sender_id) or [])
        monkeypatch.setattr(send_pool, "free_for", lambda sender_id: int(sender_id != full))
        tasks.dispatch_sends()
        return served

    first, second, third = one_round()
    assert one_round(full=third) == [first, second]
    assert one_round() == [third, first, second]
