from datetime import date

import pytest

from portal.automations.models import Automation
from portal.automations.rules import StepDraft
from portal.contacts.models import Contact
from portal.journeys import yearly
from portal.journeys.services import automations as automation_service
from tests.journeys.helpers import (
    BIRTHDAY,
    DAY,
    HOUR,
    REVOCATION,
    SALE,
    SENT,
    WAITING,
    activate,
    add_contact,
    automation,
    decisions,
    due,
    edit,
    standings,
    steps,
    work_at,
)
from tests.support.shop import phone, work


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(BIRTHDAY, "Parabéns, {primeiro_nome}", offset=9 * HOUR))


def born(shop, day, **fields):
    shop.send(changes={"customer.birth_date": day}, **fields)


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        ("1990-10-21", ["2026-10-21 09:00"]),
        ("1990-10-19", ["2027-10-19 09:00"]),
        ("1992-02-29", ["2027-02-28 09:00"]),
        ("1900-01-01", []),
        (None, []),
    ],
)
def test_only_the_next_birthday_is_scheduled(shop, day, expected):
    born(shop, day)
    assert (due(shop), shop.texts()) == (expected, [])


def test_birthdays_recur_for_ever_and_29_february_falls_back_to_the_28th(shop, clock):
    born(shop, "1992-02-29")
    for count, day in enumerate(["2027-02-28", "2028-02-29", "2029-02-28"], 1):
        assert due(shop) == [f"{day} 09:00"]
        work_at(clock, f"{day} 09:00")
        assert shop.texts() == ["Parabéns, Marina"] * count
        work_at(clock, f"{day[:4]}-03-01 00:00")


@pytest.mark.parametrize(
    ("back_at", "outcome"), [("2026-10-21 23:59", SENT), ("2026-10-22 00:00", ("expired", "day_ended"))]
)
def test_a_greeting_lapses_with_its_day_in_sao_paulo(shop, clock, back_at, outcome):
    born(shop, "1990-10-21")
    work_at(clock, back_at)
    work_at(clock, "2026-10-23 00:00")
    assert (shop.outcomes(), due(shop)) == ([outcome, WAITING], ["2027-10-21 09:00"])


def test_years_of_downtime_recover_no_old_birthday(shop, clock):
    born(shop, "1990-10-21")
    work_at(clock, "2029-11-01 12:00")
    assert (shop.texts(), due(shop)) == ([], ["2030-10-21 09:00"])


def test_steps_around_the_day_each_go_on_their_own(new_shop, clock):
    shop = new_shop(automation(BIRTHDAY, steps=steps(-7 * DAY, 0, 2 * DAY)))
    born(shop, "1990-10-22")
    for day in (22, 23, 24):
        work_at(clock, f"2026-10-{day} 08:00")
    assert shop.texts() == ["Passo 2", "Passo 3"]
    assert due(shop) == ["2027-10-15 00:00", "2027-10-22 00:00", "2027-10-24 00:00"]


def test_corrections_before_the_send_replace_it(shop):
    for day, expected in [("11-05", 2026), ("12-01", 2026), ("03-01", 2027), ("11-05", 2026)]:
        born(shop, f"1990-{day}")
        assert due(shop) == [f"{expected}-{day} 09:00"]


def test_a_correction_after_the_send_waits_for_next_year(shop, clock):
    born(shop, "1990-10-20")
    born(shop, "1990-11-05")
    work_at(clock, "2026-11-05 09:00")
    assert (shop.texts(), due(shop)) == (["Parabéns, Marina"], ["2027-11-05 09:00"])


def test_a_greeting_that_lapsed_on_a_wrong_date_goes_on_the_right_one(shop, clock):
    born(shop, "1990-10-21")
    work_at(clock, "2026-10-22 12:00")
    born(shop, "1990-11-05")
    assert due(shop) == ["2026-11-05 09:00"]


def test_replacing_the_step_on_the_day_does_not_greet_again(shop):
    born(shop, "1990-10-20")
    edit(shop, steps=[StepDraft(9 * HOUR, "Feliz aniversário")])
    work()
    assert shop.texts() == ["Parabéns, Marina"]


def test_revocation_stops_the_greeting_and_a_later_consent_schedules_it_again(shop, clock):
    born(shop, "1990-11-05")
    shop.accept(REVOCATION)
    assert shop.outcomes() == [("cancelled", "consent_revoked")]
    clock.shift(1)
    shop.send(order="101")
    assert due(shop) == ["2026-11-05 09:00"]


def test_activation_schedules_existing_contacts_in_batches(new_shop, monkeypatch):
    monkeypatch.setattr(yearly, "BATCH", 2)
    shop = new_shop(automation(BIRTHDAY, active=False), enabled=False)
    for day in range(19, 24):
        add_contact(shop, number=phone(day), birth_date=date(1990, 10, day))
    activate(shop)
    work()
    assert shop.texts() == ["Oi"]
    assert due(shop) == ["2026-10-21 00:00", "2026-10-22 00:00", "2026-10-23 00:00", "2027-10-19 00:00"]


def test_a_contact_without_consent_is_not_greeted_and_the_reason_is_kept_once(shop):
    fields = {"name": "Ana", "phone": phone(1), "birth_date": date(1990, 10, 20), "observed": {}}
    shop.db.add(Contact(organization_id=shop.id, **fields))
    for _ in range(2):
        activate(shop, False)
        activate(shop)
        work()
    assert (shop.outcomes(), decisions(shop)) == ([], ["no_consent"])


@pytest.mark.parametrize("change", ["deactivated", "archived"])
def test_a_contact_between_two_senders_is_scheduled_once_only_one_is_left(shop, change):
    shop.provision(senders=[shop.sender("outro")], automations=[automation(SALE, sender="outro")])
    add_contact(shop, birth_date=date(1990, 11, 5))
    work()
    assert due(shop) == []
    if change == "archived":
        automation_service.archive(shop.db, shop.actor, shop.all(Automation)[1])
    else:
        activate(shop, False, index=1)
    work()
    assert due(shop) == ["2026-11-05 09:00"]


def test_a_relative_s_greeting_returns_once_the_revocation_finds_its_owner(shop):
    add_contact(shop, "Marina Lopes")
    add_contact(shop, "Caio Lopes", birth_date=date(1990, 11, 5))
    shop.send(REVOCATION, customer={"phone": phone(1)})
    assert due(shop) == []
    shop.send()
    assert (standings(shop), due(shop)) == (["revoked", "granted"], ["2026-11-05 09:00"])
