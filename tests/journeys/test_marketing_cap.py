"""At most so many marketing messages to a phone in 30 days."""

from datetime import timedelta

from portal.accounts.models import Organization
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core import clock as time
from portal.core.clock import Period
from portal.journeys.marketing_cap import count_offers, has_reached_cap
from portal.messages.models import Send
from portal.messages.states import SendKind, SendState
from portal.reasons import Reason
from portal.rehearsal.replay import rehearse
from tests.journeys.helpers import DAY, DELIVERY, RELEASE, SALE, SENT, automation, steps
from tests.support.shop import phone, work

CAPPED = ("cancelled", "marketing_cap")
RELATIVE = {"customer.phone": "+554199990001", "customer.name": "Rui Lopes"}


def offer(trigger=SALE, **options):
    return automation(trigger, purpose="marketing", **options)


def capped(shop):
    return [each.name for each in shop.all(Contact, has_reached_cap(shop.db, shop.id))]


def test_one_over_the_cap_is_skipped_and_the_run_goes_on_after_30_days(new_shop, clock):
    shop = new_shop(offer(steps=steps(0, 29 * DAY, 30 * DAY)), marketing_cap=1)
    shop.send()
    for days in (29, 1):
        clock.shift(timedelta(days=days))
        work()
    assert shop.outcomes() == [SENT, CAPPED, SENT]


def test_relatives_share_the_count_within_one_batch_and_service_is_free(new_shop, clock):
    shop = new_shop(offer(), automation(RELEASE), marketing_cap=2)
    shop.send(RELEASE)
    shop.accept(order="1")
    shop.accept(who=2, order="2", changes=RELATIVE)
    shop.accept(order="3")
    shop.send(who=3, order="4", changes={"customer.name": "Ana Paz"})
    shop.send(RELEASE, order="5")
    assert shop.outcomes() == [SENT, SENT, SENT, CAPPED, SENT, SENT]
    assert capped(shop) == ["Marina Lopes", "Rui Lopes"]
    clock.shift(timedelta(days=30))
    assert capped(shop) == []


def test_only_a_journey_s_message_that_may_have_gone_counts(new_shop):
    shop = new_shop(offer(), marketing_cap=1)
    shop.send()
    for changes, counts in (
        ({"state": SendState.FAILED}, False),
        ({"state": SendState.CANCELLED, "reason": Reason.HELD_OUT}, False),
        ({"state": SendState.UNKNOWN, "reason": Reason.RESENT}, False),
        ({"state": SendState.UNKNOWN, "reason": Reason.MAYBE_SENT}, True),
        ({"kind": SendKind.TEST, "run_id": None}, False),
    ):
        send = shop.one(Send)
        for name, value in changes.items():
            setattr(send, name, value)
        assert (count_offers(shop.db, shop.id, [phone(1)], time.now()).total(), len(capped(shop))) == (counts, counts)


def test_the_cap_is_set_beside_the_daily_one_and_a_file_that_does_not_name_it_keeps_it(new_shop):
    shop = new_shop(offer())
    shop.send(order="1")
    assert capped(shop) == []
    shop.admin.post("/senders/limit", marketing_cap="1")
    shop.provision()
    shop.send(order="2")
    shop.admin.post("/senders/limit", marketing_cap="")
    shop.send(order="3")
    assert (shop.outcomes(), shop.db.get_one(Organization, shop.id).marketing_cap) == ([SENT, CAPPED, SENT], None)


def test_a_rehearsal_counts_its_own_messages_and_what_others_really_sent_to_the_phone(new_shop, clock):
    shop = new_shop(offer(DELIVERY), offer(steps=steps(0, DAY, 31 * DAY), active=False), marketing_cap=2)
    shop.send(DELIVERY, who=2, order="2", changes=RELATIVE)
    clock.shift(60)
    shop.send()
    today = time.day_of(time.now())
    outcomes = rehearse(shop.db, shop.all(Automation)[1], Period(today, today)).outcomes
    assert [each.reason.value for each in outcomes] == ["accepted", "marketing_cap", "accepted"]
