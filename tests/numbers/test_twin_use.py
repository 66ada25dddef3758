"""The SQL that counts a number's people, against the same rules in Python."""

import random
from datetime import timedelta

import pytest

from portal.core.clock import now
from portal.core.phones import match_key
from portal.messages.models import Send
from portal.messages.states import MAY_HAVE_GONE, SendKind, SendState
from portal.numbers import use
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.queries import window_is_open
from portal.whatsapp_inbound.models import Reply
from tests.support.shop import PROVIDER_SETTINGS, Shop
from tests.support.thorough import first_of
from tests.whatsapp_inbound.hooks import batch, change, meta_message, post

PHONES = [
    *(f"+5541{ninth}{first}888000{last}" for ninth in ("", "9") for first in "3569" for last in "12"),
    *("+351912345670", "+3519912345670", "+14155550123"),
]


@pytest.mark.parametrize("seed", first_of(range(3)))
def test_the_count_and_who_needs_no_room_are_what_the_rules_say(new_shop, meta, clock, seed):
    shop, chance = new_shop(provider="meta"), random.Random(seed)
    other = Shop.sender("irmão", "meta", settings=PROVIDER_SETTINGS["meta"] | {"phone_number_id": "700201"})
    shop.provision(senders=[*shop.setup["senders"], other])
    numbers, counted, keys = shop.all(Sender), [], {match_key(each) for each in PHONES}
    for _ in range(80):
        clock.shift(timedelta(hours=chance.choice([0, 1, 2])))
        phone, sender = chance.choice(PHONES), chance.choice(numbers)
        if chance.random() < 0.25:
            post(shop, batch(change(messages=[meta_message() | {"from": phone[1:]}])))
        else:
            kind, state = chance.choice([SendKind.TEST] * 4 + [SendKind.REPLY]), chance.choice(list(SendState))
            times = {"due_at": now(), "started_at": now(), "reason": Reason.ACCEPTED}
            shop.db.add(
                Send(organization_id=shop.id, sender_id=sender.id, phone=phone, kind=kind, state=state, **times)
            )
            shop.db.commit()
            if state in MAY_HAVE_GONE and kind is SendKind.TEST and not window_is_open(shop.db, sender, phone, now()):
                counted.append((now(), match_key(phone)))
            clock.shift(1)  # A reply of the same instant would count as earlier.
        reached = {key for at, key in counted if at > now() - use.DAY}
        in_window = {key for key in keys if window_is_open(shop.db, sender, key, now())}
        assert use.people_reached(shop.db, numbers, now()) == len(reached)
        assert use.need_no_room(shop.db, sender, numbers, keys, now()) == reached | in_window
    assert counted and shop.all(Reply)
