"""A number's limit of people in 24 hours."""

import random
from datetime import timedelta

import pytest

from portal.contacts.models import Contact
from portal.core.clock import now
from portal.core.database import new_session
from portal.going_live import service as going_live
from portal.journeys import dispatch, sender_limit
from portal.journeys.forecast import forecast_of
from portal.journeys.sender_limit import limit_of, marketing_share
from portal.journeys.services import manual
from portal.messages.models import Send
from portal.messages.states import SendKind
from portal.numbers import use
from portal.senders.models import Sender
from tests.journeys.helpers import DELIVERY, HOUR, SALE, SENT, automation, process, race, waits, work_at
from tests.support.browser import words
from tests.support.shop import PROVIDER_SETTINGS, Shop, phone, work
from tests.whatsapp_inbound.hooks import meta_status, post, thanks_by_template

NO_ROOM = ("scheduled", "sender_limit")
TROUBLE = "Mensagens de serviço aguardando o limite diário"
TIER = "whatsapp_business_manager_messaging_limit"


@pytest.fixture
def limited(new_shop):
    def build(limit, **options):
        shop = new_shop(automation(SALE, **options), automation(DELIVERY, "Oferta", purpose="marketing"))
        shop.provision(senders=[Shop.sender("principal", daily_limit=limit)])
        return shop

    return build


@pytest.fixture
def counts(monkeypatch):
    """One entry for each exact count."""
    made, count = [], use.people_reached
    monkeypatch.setattr(use, "people_reached", lambda *arguments: made.append(now()) or count(*arguments))
    return made


def write_to(shop, people, kind=SALE):
    """Returns what became of these messages."""
    before = len(shop.all(Send))
    for number, who in enumerate(people, before):
        shop.accept(kind, who=who, order=str(number))
    work()
    return shop.outcomes()[before:]


def she_writes(shop, who):
    contact = shop.one(Contact, Contact.phone == phone(who))
    shop.admin.post(f"/replies/simulate/{shop.first_sender_id}/{contact.id}", text="Oi")


def test_marketing_s_share_leaves_service_some_room_wherever_there_is_any():
    assert [marketing_share(limit) for limit in (1, 2, 3, 4, 5, 9, 250)] == [1, 1, 2, 3, 4, 7, 200]


def test_marketing_stops_at_four_fifths_and_only_waiting_service_is_a_trouble(limited, clock):
    shop = limited(5)
    assert write_to(shop, range(1, 7), DELIVERY) == [SENT] * 4 + [NO_ROOM] * 2
    assert TROUBLE not in words(shop.admin.get("/"))
    assert write_to(shop, [7, 8]) == [SENT, NO_ROOM]
    assert TROUBLE in words(shop.admin.get("/"))
    assert words(shop.admin.get("/messages/attention/sender_limit")).count("atingiu o limite de pessoas") == 1
    assert waits(shop) == ["sender_limit"] * 3
    assert {forecast_of(send, now(), is_paused=False).at for send in shop.pending()} == {None}
    page = words(shop.admin.get(f"/senders/{shop.first_sender_id}"))
    assert "5 de 5 pessoas" in page and "definido neste remetente" in page and "contagem chega a 4," in page
    work_at(clock, "2026-10-21 11:55")
    assert len(shop.pending()) == 3
    work_at(clock, "2026-10-21 12:00")
    assert shop.outcomes() == [SENT] * 8


def test_room_that_comes_back_goes_by_rank_whoever_began_to_wait_first(limited, clock):
    shop = limited(1)
    write_to(shop, [1])
    work_at(clock, "2026-10-21 11:56")
    write_to(shop, [2], DELIVERY)
    work_at(clock, "2026-10-21 11:59")
    write_to(shop, [3])
    work_at(clock, "2026-10-21 12:01")
    assert shop.outcomes() == [SENT, NO_ROOM, SENT]


def test_a_phone_that_is_counted_or_has_written_needs_no_room_and_nor_does_an_answer(limited):
    shop = limited(2)
    assert write_to(shop, [1, 1, 2, 3, 1]) == [SENT, SENT, SENT, NO_ROOM, SENT]
    assert write_to(shop, [2], DELIVERY) == [SENT]
    she_writes(shop, 3)
    assert write_to(shop, [3, 4]) == [SENT, NO_ROOM]
    answer = {"kind": SendKind.REPLY, "sender_id": shop.first_sender_id, "phone": phone(9), "text": "Sim"}
    manual.queue(shop.db, Send(organization_id=shop.id, **answer))
    shop.db.commit()
    work()
    assert shop.outcomes()[-1] == SENT


def test_a_waiting_message_lapses_at_its_own_limit(limited, clock):
    shop = limited(1, steps=[{"offset_minutes": 0, "text": "Oi", "lateness_minutes": 2}])
    write_to(shop, [1, 2])
    work_at(clock, "2026-10-20 12:02")
    assert shop.outcomes() == [SENT, ("expired", "too_late")]


def test_raising_or_clearing_the_limit_releases_what_waited(limited):
    shop = limited(1)
    write_to(shop, range(1, 5))
    for typed, waiting in (("0", 3), ("2", 2), ("", 0)):
        sender = shop.one(Sender)
        fields = {"name": sender.name, "agent_id": sender.agent_id, "gap_seconds": "0", "active": "y"}
        shop.admin.post(f"/senders/{sender.id}/edit", daily_limit=typed, **fields)
        work()
        assert len(shop.pending()) == waiting


def test_what_went_while_there_was_no_limit_counts_once_there_is_one_again(limited):
    shop = limited(3)
    write_to(shop, [1])
    shop.provision(senders=[Shop.sender("principal", daily_limit=None)])
    write_to(shop, [2, 3])
    shop.provision(senders=[Shop.sender("principal", daily_limit=3)])
    assert write_to(shop, [4]) == [NO_ROOM]


def test_a_change_that_does_not_name_the_limit_keeps_it(limited):
    shop = limited(7)
    shop.provision(senders=[Shop.sender("principal")])
    going_live.change_number(shop.db, shop.actor, shop.one(Sender), "outro", {})
    assert shop.one(Sender).daily_limit == 7


def test_a_sandbox_s_tier_limits_nothing(shop):
    assert limit_of(shop.db, shop.one(Sender)) is None
    assert "não retém nenhuma mensagem" in words(shop.admin.get(f"/senders/{shop.first_sender_id}"))


def test_metas_tier_holds_until_it_rises_or_a_message_fails(new_shop, meta, clock):
    shop = new_shop(thanks_by_template(), provider="meta")

    def reports(tier):
        meta.number[TIER] = tier
        shop.admin.post(f"/senders/{shop.first_sender_id}/test")
        work()
        return limit_of(shop.db, shop.one(Sender)), len(shop.pending())

    assert reports("TIER_2") == (2, 0)
    assert write_to(shop, range(1, 7)).count(NO_ROOM) == 4
    post(shop, meta_status(shop.all(Send)[0].attempt_id, "failed", 131026))
    work_at(clock, "2026-10-20 12:05")
    assert len(shop.pending()) == 3
    assert reports("TIER_3") == (3, 2)
    shop.provision(senders=[Shop.sender("principal", "meta", daily_limit=4)])
    assert reports("TIER_UNLIMITED") == (4, 1)


@pytest.fixture
def two_numbers(new_shop, meta):
    """Of one account, each with two messages due. Only the first has a limit, of three."""
    shop = new_shop(thanks_by_template(), provider="meta")
    meta.number[TIER] = "TIER_UNLIMITED"
    other = Shop.sender("irmão", "meta", settings=PROVIDER_SETTINGS["meta"] | {"phone_number_id": "700201"})
    shop.provision(senders=[Shop.sender("principal", "meta", daily_limit=3), other])
    for who in range(4):
        shop.accept(who=who, order=str(who))
    process(shop)
    second = shop.all(Sender)[1].id
    for send in shop.all(Send)[2:]:
        send.sender_id = second
    shop.db.commit()
    return shop


def starting(shop, position, most=32):
    sender_id = shop.all(Sender)[position].id

    def start():
        with new_session() as session:
            return len(dispatch.start_sends(session, shop.id, sender_id, most))

    return start


def test_a_number_with_no_limit_uses_up_that_of_its_account_s_other(two_numbers, clock):
    assert [starting(two_numbers, 0, 1)(), starting(two_numbers, 1)(), starting(two_numbers, 0)()] == [1, 2, 0]


def test_two_workers_together_never_pass_the_limit(two_numbers):
    two_numbers.all(Sender)[1].daily_limit = 3
    assert race(starting(two_numbers, 0), starting(two_numbers, 1)) == (2, 1, True)


def test_many_people_are_counted_only_when_the_bound_is_full_and_once_a_minute(limited, counts, clock, monkeypatch):
    monkeypatch.setattr(sender_limit, "QUICK_TO_COUNT", 0)
    shop = limited(4)
    assert [write_to(shop, [who]) for who in (1, 1, 2, 3)] == [[SENT]] * 4
    assert (write_to(shop, [4]), write_to(shop, [1]), len(counts)) == ([NO_ROOM], [SENT], 1)
    clock.shift(60)
    assert (write_to(shop, [5, 6, 7]), write_to(shop, [8]), len(counts)) == ([SENT, NO_ROOM, NO_ROOM], [NO_ROOM], 2)


@pytest.mark.parametrize("quick", [0, 1000])
def test_no_order_of_messages_passes_the_limit(limited, clock, monkeypatch, quick):
    monkeypatch.setattr(sender_limit, "QUICK_TO_COUNT", quick)
    shop, chance, reached = limited(5), random.Random(quick), []
    for _ in range(25):
        write_to(shop, people := chance.choices(range(1, 15), k=2), chance.choice([SALE, DELIVERY]))
        if chance.random() < 0.2:
            she_writes(shop, people[0])
        reached.append(use.people_reached(shop.db, shop.all(Sender), now()))
        clock.shift(timedelta(minutes=chance.choice([0, 1, 8 * HOUR])))
    assert max(reached) == 5
