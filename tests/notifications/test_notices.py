from datetime import UTC, date, datetime, timedelta

import pytest

from portal.accounts.models import Affiliation
from portal.dashboard.attention import working_days_between
from portal.emails.models import DeliveryAttempt
from portal.notifications.models import Notification, Occasion
from portal.rb_events.models import Event
from tests.support.browser import PASSWORD, words
from tests.support.shop import Shop, work

pytestmark = pytest.mark.usefixtures("sweeping")


def notices(shop, kind):
    work()
    return shop.all(Notification, Notification.type == kind)


@pytest.fixture
def blocking(new_shop, smtp):
    """A shop with an administrator and no automation, so that every sale blocks."""
    shop = new_shop()
    shop.address = shop.admin and shop.setup["users"][0]["email"]
    return shop


def test_a_hundred_blocked_events_are_one_notice_until_the_incident_ends(blocking, smtp):
    for order in range(100):
        blocking.accept(order=str(order))
    work()
    assert "100 até agora" in notices(blocking, "events_blocked")[0].data["text"]
    blocking.admin.call(f"{blocking.api}/retry")
    blocking.send(order="more")
    assert len(notices(blocking, "events_blocked")) == len(smtp.to(blocking.address)) == 1
    assert "Marina" not in smtp.to(blocking.address)[0].as_string()

    blocking.provision(automations=[Shop.automation("venda_entregue", companies=["1"])])
    blocking.admin.call(f"{blocking.api}/retry")
    work()
    work()
    blocking.send(who=2, EMP_ID="2")
    assert len(notices(blocking, "events_blocked")) == 2


def test_a_sender_that_stays_down_is_one_notice(new_shop, evolution, smtp):
    shop = new_shop(Shop.automation("venda_convertida"), provider="evolution")
    shop.member("administrator")
    evolution.answer = lambda request: (401, {})
    shop.send(order="1")
    shop.send(order="2")
    assert [each.data["title"] for each in notices(shop, "sender_down")] == ["O remetente principal está fora do ar"]


def test_a_rotation_is_told_in_each_readers_language_without_the_secret(blocking, smtp):
    blocking.admin.post("/language", language="en")
    blocking.member("staff")
    secret = blocking.rotate()
    [notice] = notices(blocking, "secret_rotated")
    [mail] = smtp.to(blocking.address)
    assert mail["Subject"] == "Ótica Aurora: The webhook's secret was replaced"
    assert secret not in mail.get_body(["plain"]).get_content() + str(notice.data)


def test_the_summary_comes_at_eight_only_when_something_needs_attention(blocking, smtp, clock):
    work()
    blocking.send()
    assert notices(blocking, "daily_summary") == []
    for hour, minute, count in [(10, 59, 0), (11, 0, 1), (20, 0, 1)]:
        clock.move_to(datetime(2026, 10, 21, hour, minute, tzinfo=UTC))
        assert len(notices(blocking, "daily_summary")) == count
    assert notices(blocking, "daily_summary")[0].data["text"] == "Eventos bloqueados: 1."
    assert len(smtp.to(blocking.address)) == 1  # The blocked events' own notice.


def test_two_working_days_without_events_reach_the_summary(shop, clock):
    shop.member("administrator")
    shop.send()
    clock.shift(timedelta(days=2))
    assert notices(shop, "daily_summary") == []
    clock.shift(timedelta(days=1))
    assert notices(shop, "daily_summary")[0].data["text"] == "Dias úteis sem eventos do RB: 2."
    assert working_days_between(date(2026, 10, 30), date(2026, 11, 4)) == 1  # A weekend, then a holiday.


def test_an_inbox_never_mixes_with_the_same_persons_other_affiliation(blocking):
    blocking.provision(users=[{"email": blocking.address, "name": "Ana", "role": "staff", "password": PASSWORD}])
    blocking.rotate()
    [notice], (administrator, staff) = notices(blocking, "secret_rotated"), blocking.all(Affiliation)
    visitor = blocking.admin
    visitor.post(f"/affiliations/{staff.id}/select")
    assert "foi trocado" not in words(visitor.get("/notifications"))
    visitor.post(f"/notifications/{notice.id}/open", status=404)
    visitor.post("/notifications/read")
    assert 'class="count">1<' in visitor.post(f"/affiliations/{administrator.id}/select").text
    opened = visitor.post(f"/notifications/{notice.id}/open")
    assert opened.request.path == "/connections/rb/journeys" and 'class="count">' not in opened.text


def test_hand_picked_people_are_told_once_and_the_outsider_only_by_mail(blocking, smtp, new_shop):
    blocking.provision(connection=blocking.setup["connection"] | {"technical_contact_email": "suporte@rb.example.com"})
    blocking.member("staff")
    stranger = new_shop()
    stranger.member("staff")
    event = blocking.send()
    path, staff = f"/events/{blocking.one(Event).id}/notify", blocking.all(Affiliation)[1]
    for ineligible in (stranger.one(Affiliation).id, "x@example.com"):
        assert "Confira" in words(blocking.admin.post(path, people=[ineligible]))
    for told in (2, 0):
        assert f"Pessoas avisadas: {told}" in words(blocking.admin.post(path, people=[staff.id, "technical_contact"]))

    assert [each.notifiable_id for each in notices(blocking, "event_problem")] == [staff.id]
    [mail] = smtp.to("suporte@rb.example.com")
    text = mail.get_body(["plain"]).get_content()
    assert event["event_id"] in text and "Marina" not in text and "http" not in text
    assert (
        blocking.one(Occasion, Occasion.reason.is_not(None)).reason
        == "technical_contact:RB_INSTANCE_UNDEFINED_OR_AMBIGUOUS"
    )
    attempt = blocking.one(DeliveryAttempt, DeliveryAttempt.recipient_email == "suporte@rb.example.com")
    assert attempt.requested_by_affiliation_id == blocking.all(Affiliation)[0].id
