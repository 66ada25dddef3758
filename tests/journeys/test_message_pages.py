import dataclasses
import html
import re

import pytest

from portal.automations.models import Automation
from portal.messages.models import Send
from portal.reasons import Reason
from tests.journeys.helpers import BIRTHDAY, SALE, WAITING, edit, work_at
from tests.support.browser import words
from tests.support.providers import HANG_UP
from tests.support.shop import Shop, ago, work


@pytest.fixture
def unsure(new_shop, evolution):
    """A shop whose only message may or may not have gone."""
    shop = new_shop(Shop.automation("venda_convertida", "Oi"), provider="evolution")
    evolution.script.append(HANG_UP)
    shop.send()
    shop.path = f"/messages/{shop.one(Send).id}"
    return shop


def test_a_pending_message_shows_its_wording_and_can_be_cancelled(new_shop):
    shop = new_shop(Shop.automation("venda_convertida", "Oi, {primeiro_nome}", offset=60))
    shop.send()
    path = f"/messages/{shop.one(Send).id}"
    assert "Oi, Marina" in words(shop.admin.get(path))
    assert "Um administrador cancelou" in words(shop.admin.post(f"{path}/cancel", confirmed="yes"))
    assert path in shop.admin.get("/messages?state=cancelled").text
    assert path not in shop.admin.get("/messages?state=scheduled").text


def test_a_message_that_went_cannot_be_cancelled(shop):
    shop.send()
    assert "nada foi feito" in words(shop.admin.post(f"/messages/{shop.one(Send).id}/cancel", confirmed="yes"))
    assert shop.outcomes() == [("sent", "sandbox")]


@pytest.mark.parametrize(
    ("went", "outcome"), [("yes", ("sent", "settled_as_sent")), ("no", ("failed", "settled_as_not_sent"))]
)
def test_a_person_settles_an_unknown_without_sending(unsure, evolution, went, outcome):
    unsure.admin.post(f"{unsure.path}/settle", went=went)
    work()
    assert (unsure.outcomes(), evolution.texts) == ([outcome], ["Oi"])


def test_a_resend_warns_first_and_goes_once_however_often_it_is_clicked(unsure, evolution):
    assert "receberá duas vezes" in words(unsure.admin.get(f"{unsure.path}/resend"))
    for _ in range(2):
        unsure.admin.post(f"{unsure.path}/resend", confirmed="yes")
    work()
    assert (unsure.outcomes(), evolution.texts) == ([("unknown", "resent"), ("sent", "accepted")], ["Oi", "Oi"])


def test_a_resend_is_refused_after_a_revocation(unsure):
    unsure.send("consentimento_revogado")
    assert "O cliente revogou" in words(unsure.admin.post(f"{unsure.path}/resend", confirmed="yes"))
    assert len(unsure.outcomes()) == 1


def test_a_resend_waits_for_sending_hours_however_late_and_says_so(new_shop, evolution, clock):
    step = {"text": "Oi", "lateness_minutes": 60}
    shop = new_shop(Shop.automation(SALE, steps=[step], opens_at="09:00", closes_at="18:00"), provider="evolution")
    evolution.script.append(HANG_UP)
    shop.send()
    work_at(clock, "2026-10-20 19:00")
    resend = f"/messages/{shop.one(Send).id}/resend"
    assert "reabre em 21/10/2026 09:00" in words(shop.admin.get(resend))
    shop.admin.post(resend, confirmed="yes")
    work()
    assert shop.outcomes()[1] == ("scheduled", "outside_hours")
    work_at(clock, "2026-10-21 09:00")
    assert evolution.texts == ["Oi", "Oi"]


@pytest.mark.parametrize(("others", "outcome"), [(0, ("sent", "accepted")), (1, ("scheduled", "daily_cap"))])
def test_a_resend_takes_the_first_one_s_place_in_the_daily_cap(unsure, others, outcome):
    for order in range(others):
        unsure.send(order=f"2{order}")
    unsure.provision(organization=unsure.setup["organization"] | {"daily_message_cap": 1})
    assert "limite diário de 1" in words(unsure.admin.get(f"{unsure.path}/resend"))
    unsure.admin.post(f"{unsure.path}/resend", confirmed="yes")
    work()
    assert unsure.outcomes()[-1] == outcome


def test_a_resend_has_the_wording_that_the_step_has_by_then(unsure, evolution):
    admin = unsure.admin
    edit(unsure, steps=[dataclasses.replace(unsure.one(Automation).as_draft().steps[0], text="Olá")])
    admin.post(f"{unsure.path}/resend", confirmed="yes")
    work()
    assert evolution.texts == ["Oi", "Olá"]


def test_a_greeting_is_not_sent_again_after_its_day(new_shop, evolution, clock):
    shop = new_shop(Shop.automation(BIRTHDAY), provider="evolution")
    evolution.script.append(HANG_UP)
    shop.send(changes={"customer.birth_date": "1990-10-20"})
    work_at(clock, "2026-10-21 00:00")
    page = shop.admin.post(f"/messages/{shop.all(Send)[0].id}/resend", confirmed="yes")
    assert str(Reason.DAY_ENDED.sentence) in words(page)
    assert shop.outcomes() == [("unknown", "maybe_sent"), WAITING]


def orders_listed(shop, path):
    """Page by page."""
    text = shop.admin.get(path).text
    following = re.search(r'href="([^"]+)" rel="next"', text)
    return [re.findall(r"· A-(\w+)", text), *(orders_listed(shop, html.unescape(following[1])) if following else [])]


def test_long_lists_are_paged_without_gaps_among_equal_times(new_shop, clock):
    shop = new_shop(Shop.automation(SALE, offset=60))
    for order in (orders := [str(number) for number in range(55)]):
        shop.accept(order=order)
    work()
    assert orders_listed(shop, "/messages/scheduled") == [orders[:50], orders[50:]]
    work_at(clock, "2026-10-20 13:00")
    assert orders_listed(shop, "/messages?state=sent") == [orders[:4:-1], orders[4::-1]]


def test_the_past_is_listed_from_the_latest_and_the_future_from_the_soonest(new_shop, clock):
    shop = new_shop(Shop.automation(SALE, offset=240))
    for order, hours in {"at14": 2, "at16": 0, "at13": 3, "at15": 1}.items():
        shop.send(order=order, occurred_at=ago(hours=hours))
    work_at(clock, "2026-10-20 13:00")
    work_at(clock, "2026-10-20 14:00")
    assert orders_listed(shop, "/messages") == [["at14", "at13"]]
    assert orders_listed(shop, "/messages?since=2026-10-20") == [["at16", "at15", "at14", "at13"]]
    for path in ("/messages/scheduled", "/messages?state=scheduled", "/messages/today"):
        assert orders_listed(shop, path) == [["at15", "at16"]]


@pytest.mark.parametrize("past", ["x", "0_0", "299999999999999999_1", "999999999999999999_1", "1_" + "9" * 18])
def test_a_mistyped_page_address_is_no_error(shop, past):
    assert shop.admin.get(f"/messages?past={past}").status_code == 200
