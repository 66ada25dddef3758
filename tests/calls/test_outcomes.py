from datetime import timedelta

import pytest

from portal.calls.models import Call
from portal.contacts.models import Contact
from portal.merging.service import merge
from portal.messages.models import Send
from portal.orders.models import Order
from tests.conversations.helpers import colleague
from tests.journeys.helpers import RELEASE, SALE, add_contact, automation, standings
from tests.shops.helpers import write_to
from tests.support.browser import count_rows, words
from tests.support.shop import ago, phone


@pytest.fixture
def shop(new_shop):
    shop = new_shop(automation(RELEASE, offset=30 * 24 * 60))
    shop.send(RELEASE, occurred_at=ago(days=8))
    return shop


def record(shop, outcome, **more):
    return shop.admin.open(f"/calls/orders/{shop.one(Order).id}").submit(outcome=outcome, **more).words


def is_listed(shop, path="/calls"):
    return count_rows(shop.member("staff").get(path)) == 1


def undo(shop):
    return words(shop.admin.post(f"/calls/{shop.all(Call)[-1].id}/undo"))


@pytest.mark.parametrize(
    ("outcome", "days"),
    [("no_answer", 1), ("call_again", 3), ("will_come", 7), ("wrong_number", None), ("settled", None)],
)
def test_each_outcome_says_when_the_customer_is_on_the_list_again(shop, clock, outcome, days):
    record(shop, outcome, again_on="2026-10-23", note="Falei com a <i>filha</i>")
    timeline = words(shop.admin.get(f"/contacts/{shop.one(Contact).id}"))
    assert f"Ligação: {shop.one(Call).outcome.label}" in timeline and "Falei com a <i>filha</i>" in timeline
    clock.shift(timedelta(days=(days or 20) - 1))
    assert not is_listed(shop)
    assert ("fora da lista até" in timeline) is bool(days)
    clock.shift(timedelta(days=1))
    assert is_listed(shop) is bool(days)
    assert "fora da lista até" not in words(shop.member("staff").get("/calls/recorded"))
    assert ("Falei com a" in words(shop.member("staff").get("/calls"))) is bool(days)


@pytest.mark.parametrize("day", ["", "2026-10-20", "2028-01-01"])
def test_calling_again_needs_a_day_ahead_and_keeps_the_note(shop, day):
    page = record(shop, "call_again", again_on=day, note="Viajando")
    assert "Escolha um dia" in page and "Viajando" in page and shop.all(Call) == []


def test_one_click_records_once_a_second_tab_is_told_and_undo_puts_it_back(shop):
    mine, theirs = shop.admin.open("/calls"), colleague(shop, "Bia Reis").open("/calls")
    for _click in range(2):
        page = mine.submit(outcome="will_come")
    assert "Marina Lopes: Vem à loja" in page.words and "Já foi registrada" in theirs.submit(outcome="no_answer").words
    assert len(shop.all(Call)) == 1
    shop.admin.open("/calls", "/undo").submit()
    assert shop.all(Call) == [] and is_listed(shop)


def test_a_new_release_brings_the_order_back(shop, clock):
    record(shop, "settled")
    clock.shift(60)
    shop.send(RELEASE)
    assert is_listed(shop, "/calls?after=0")


def test_asking_to_stop_revokes_at_once_and_undoing_it_restores_the_consent(shop, clock):
    record(shop, "asked_to_stop")
    assert (standings(shop), shop.outcomes()) == (["revoked"], [("cancelled", "consent_revoked")])
    clock.shift(5)
    assert "voltou a valer" in undo(shop) and standings(shop) == ["granted"] and is_listed(shop)


@pytest.mark.parametrize(("before", "after"), [("Parar promoções", None), (None, "SAIR")])
def test_undoing_never_lifts_what_the_customer_refused(shop, clock, before, after):
    if before:
        write_to(shop, "principal", before)
    record(shop, "asked_to_stop")
    if after:
        write_to(shop, "principal", after)
    clock.shift(5)
    assert "continua valendo" in undo(shop) and standings(shop) != ["granted"]


def test_a_message_to_call_about_again_outlasts_its_thirty_days(new_shop, evolution, clock):
    shop = new_shop(automation(SALE), provider="evolution")
    evolution.script.append((400, {"response": {"message": [{"exists": False}]}}))
    shop.send()
    shop.admin.post(f"/calls/messages/{shop.one(Send).id}", outcome="call_again", again_on="2026-12-01")
    clock.move_to("2026-12-01T12:00:00Z")
    assert is_listed(shop, "/calls/messages")


def test_a_call_follows_a_merge(shop):
    record(shop, "no_answer")
    marina = shop.one(Contact)
    other = add_contact(shop, "Marina L.", phone(2))
    kept = merge(shop.db, shop.actor, other, marina, {"phone": other})
    assert shop.one(Call).contact_id == kept.id == other.id


def test_after_an_undo_no_earlier_call_is_offered_and_a_second_tab_is_told(shop):
    shop.send(RELEASE, who=2, order="2", occurred_at=ago(days=8))
    for _customer in range(2):
        shop.admin.open("/calls", "/calls/orders").submit(outcome="no_answer")
    first, second = (shop.admin.open("/calls", "/undo") for _tab in range(2))
    assert "Desfazer" not in first.submit().words and "já ter sido desfeito" in second.submit(status=404).words
    assert len(shop.all(Call)) == 1
