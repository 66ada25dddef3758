"""A campaign that pauses itself."""

import pytest
from sqlalchemy import update

from portal.campaigns.models import Campaign
from portal.campaigns.rules import alarm_for
from portal.contacts.rules import Kind
from portal.core.clock import now
from portal.emails.models import EmailMessage
from portal.journeys.stops import hear_customer
from portal.messages.models import Send
from portal.notifications.models import Notification
from portal.numbers.rules import Quality
from portal.numbers.service import simulate_quality
from portal.senders.models import Sender
from tests.campaigns.helpers import later, people, run
from tests.support.shop import phone, work

pytestmark = pytest.mark.usefixtures("sweeping")


@pytest.mark.parametrize(
    ("tried", "opted_out", "failed", "alarm"),
    [
        (10, 4, 9, None),
        (200, 6, 50, None),
        (200, 7, 0, "opt_outs"),
        (200, 0, 51, "failures"),
        (10, 0, 10, "failures"),
    ],
)
def test_an_alarm_takes_a_share_and_a_least_number(tried, opted_out, failed, alarm):
    assert alarm_for(tried, opted_out, failed) == alarm


def opt_out(shop):
    for who in range(26, 31):
        hear_customer(shop.db, shop.id, phone(who), Kind.OFFERS_REFUSAL if who % 2 else Kind.REVOCATION, now())


def fail(shop):
    shop.db.execute(update(Send).values(state="failed", reason="refused"))
    shop.db.commit()


def turn_red(shop):
    simulate_quality(shop.db, shop.actor, shop.one(Sender), Quality.RED)


@pytest.mark.parametrize(("harm", "alarm"), [(opt_out, "opt_outs"), (fail, "failures"), (turn_red, "quality")])
def test_it_pauses_tells_once_and_goes_on_when_resumed(shop, clock, smtp, harm, alarm):
    people(shop, 30)
    path = f"/campaigns/{run(shop, per_day=10).id}"
    clock.shift(60)
    harm(shop)
    for _ in range(2):
        later(clock, days=1)
    assert shop.one(Campaign).alarm == alarm and len(shop.all(Send)) == 10
    assert shop.one(Notification, Notification.type == "campaign_paused").data["path"] == path
    assert len(shop.all(EmailMessage, EmailMessage.subject.contains("Volte"))) == 1

    tab = shop.admin.open(path, "resume")
    assert "pausou sozinha" in tab.words
    tab.submit()
    work()
    assert shop.one(Campaign).stage == "active" and len(shop.all(Send)) == 20


def test_a_number_that_recovers_and_falls_again_pauses_it_again(shop, clock):
    people(shop, 3)
    turn_red(shop)
    path = f"/campaigns/{run(shop, per_day=1).id}"
    assert shop.all(Send) == []
    shop.admin.open(path, "resume").submit()
    for quality in (Quality.RED, Quality.GREEN):
        simulate_quality(shop.db, shop.actor, shop.one(Sender), quality)
        later(clock, minutes=1)
        assert shop.one(Campaign).alarm is None
    turn_red(shop)
    later(clock, minutes=1)
    assert shop.one(Campaign).alarm == "quality"
