"""Prescriptions that staff type, and what happens when RB reports them too."""

from datetime import date

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.contacts.rules import Kind, Profile, Source
from portal.core.errors import RefusedError
from portal.journeys.models import Diagnostic
from portal.journeys.services import automations as automation_service
from portal.journeys.services import contacts as contact_service
from portal.journeys.services import prescriptions
from portal.orders.models import Prescription
from tests.journeys.helpers import (
    CANCELLATION,
    DAY,
    DELIVERY,
    FIRST_PHONE,
    HOUR,
    PRESCRIPTION,
    SALE,
    SENT,
    WAITING,
    activate,
    add_contact,
    add_entry,
    automation,
    decisions,
    due,
    recipes,
    steps,
    work_at,
)

BEFORE, AFTER = -30 * DAY + 9 * HOUR, 15 * DAY + 9 * HOUR
ISSUED, EXPIRY = date(2026, 3, 31), date(2027, 3, 31)


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(PRESCRIPTION, steps=steps(BEFORE, AFTER), stop_on_new_prescription=True))


def add(shop, issued_on=ISSUED, expires_on=EXPIRY):
    contact = next(iter(shop.all(Contact)), None) or add_contact(shop)
    return prescriptions.add(shop.db, shop.actor, contact, issued_on, expires_on)


def test_a_typed_prescription_is_reminded_of(new_shop, clock):
    shop = new_shop(automation(PRESCRIPTION, "{primeiro_nome}: {rb.recipe_date} a {rb.recipe_expiry}", BEFORE))
    add(shop)
    work_at(clock, "2027-03-01 09:00")
    assert shop.texts() == ["Marina: 31/03/2026 a 31/03/2027"]


def test_only_the_steps_ahead_are_scheduled(shop):
    add(shop, None, date(2026, 10, 25))
    assert due(shop) == ["2026-11-09 09:00"]


def test_one_long_expired_says_why_nothing_goes(shop):
    add(shop, None, date(2025, 1, 1))
    assert (due(shop), decisions(shop)) == ([], ["already_past"])


def test_one_with_no_expiry_starts_nothing_and_asks_rb_for_nothing(shop):
    add(shop, ISSUED, None)
    assert (due(shop), shop.all(Diagnostic)) == ([], [])


def test_a_step_that_names_the_order_is_left_out_and_the_other_goes(new_shop):
    both = [{"offset_minutes": BEFORE, "text": "Pedido {rb.order_number}"}, {"offset_minutes": AFTER, "text": "Oi"}]
    shop = new_shop(automation(PRESCRIPTION, steps=both))
    add(shop)
    assert shop.outcomes() == [("cancelled", "value_missing"), WAITING]
    shop.send(DELIVERY, changes=recipes("2027-03-31"))
    assert shop.outcomes() == [WAITING, WAITING]


def test_it_does_not_enter_when_no_step_can_be_filled_in(new_shop):
    shop = new_shop(automation(PRESCRIPTION, "Receita de {rb.recipe_date}"))
    add(shop, None, EXPIRY)
    assert (shop.outcomes(), decisions(shop)) == ([], ["value_missing"])


def test_a_later_consent_brings_the_reminders(shop):
    contact = contact_service.save_contact(shop.db, shop.actor, None, Profile("Marina Lopes", FIRST_PHONE))
    add(shop)
    contact_service.set_tags(shop.db, shop.actor, contact, ["vip"])
    assert decisions(shop) == ["no_consent"]
    contact_service.record_consent(shop.db, shop.actor, contact, Kind.GRANT, "")
    assert (len(due(shop)), decisions(shop)) == (2, ["no_consent", "enrolled"])


def test_the_consent_of_a_later_sale_brings_them_too(shop):
    contact_service.save_contact(shop.db, shop.actor, None, Profile("Marina Lopes", FIRST_PHONE))
    add(shop)
    shop.send(SALE, changes=recipes())
    assert len(due(shop)) == 2


def test_a_new_consent_does_not_revive_what_a_revocation_stopped(shop, clock):
    contact_id = add(shop).contact_id
    for kind in (Kind.REVOCATION, Kind.GRANT):
        clock.shift(60)
        add_entry(shop, kind, Source.STAFF, contact_id=contact_id)
    assert shop.outcomes() == [("cancelled", "consent_revoked")] * 2


def test_a_correction_replaces_the_reminders(shop):
    prescriptions.correct(shop.db, shop.actor, add(shop), ISSUED, date(2027, 5, 31))
    assert shop.outcomes() == [("cancelled", "expiry_corrected")] * 2 + [WAITING] * 2
    assert due(shop)[0] == "2027-05-01 09:00"


def test_staff_can_give_the_expiry_that_rb_left_out(shop):
    shop.send(DELIVERY, changes=recipes(None))
    prescriptions.correct(shop.db, shop.actor, shop.one(Prescription), date(2026, 10, 1), EXPIRY)
    assert len(due(shop)) == 2
    assert shop.one(Diagnostic).resolved_at


def test_removing_a_newer_one_brings_back_the_older_ones_reminders(shop):
    shop.send(DELIVERY, changes=recipes("2027-01-31", issued_at="2026-01-31"))
    newer = add(shop)
    assert shop.outcomes() == [("cancelled", "newer_prescription")] * 2 + [WAITING] * 2
    prescriptions.remove(shop.db, shop.actor, newer)
    assert shop.outcomes() == [WAITING] * 2 + [("cancelled", "prescription_removed")] * 2


def test_rbs_new_prescription_stops_one_that_has_only_an_expiry(shop):
    add(shop, None, EXPIRY)
    shop.send(SALE, changes=recipes("2027-10-01"))
    assert shop.outcomes() == [("cancelled", "newer_prescription")] * 2


@pytest.mark.parametrize("kinds", [[DELIVERY], [SALE], [SALE, DELIVERY, DELIVERY]])
@pytest.mark.parametrize("reported", [recipes("2027-03-31"), recipes(None, issued_at="2026-03-31")])
def test_one_that_rb_reports_later_is_reminded_of_once(shop, clock, kinds, reported):
    add(shop)
    work_at(clock, "2027-03-01 09:00")
    for kind in kinds:
        shop.send(kind, changes=reported)
    assert (shop.one(Prescription).rb_id, shop.one(Prescription).expires_on) == ("rx-1", EXPIRY)
    assert shop.outcomes() == [SENT, WAITING]
    shop.send(CANCELLATION)
    assert shop.outcomes() == [SENT, ("cancelled", "order_cancelled")]


@pytest.mark.parametrize("kind", [SALE, DELIVERY])
def test_rbs_expiry_for_the_same_day_corrects_the_typed_one(shop, kind):
    add(shop)
    shop.send(kind, changes=recipes("2027-05-31", issued_at="2026-03-31"))
    assert shop.one(Prescription).expires_on == date(2027, 5, 31)
    assert due(shop) == ["2027-05-01 09:00", "2027-06-15 09:00"]


def test_activation_offers_them_and_an_edit_of_the_contact_does_not_enrol_them(new_shop):
    shop = new_shop(automation(PRESCRIPTION, offset=BEFORE, active=False))
    add(shop)
    activate(shop)
    contact_service.set_tags(shop.db, shop.actor, shop.one(Contact), ["vip"])
    assert (due(shop), automation_service.count_prescriptions_ahead(shop.db, shop.one(Automation))) == ([], 1)
    assert automation_service.enrol_stored_prescriptions(shop.db, shop.one(Automation)) == 1
    assert due(shop) == ["2027-03-01 09:00"]


@pytest.mark.parametrize(
    ("issued_on", "expires_on", "field"),
    [
        (None, None, "expires_on"),
        (date(2026, 10, 21), None, "issued_on"),
        (ISSUED, date(2026, 3, 30), "expires_on"),
        (None, date(2207, 1, 1), "expires_on"),
        (None, EXPIRY, "expires_on"),
    ],
)
def test_impossible_and_repeated_dates_are_refused(shop, issued_on, expires_on, field):
    add(shop)
    with pytest.raises(RefusedError) as refusal:
        add(shop, issued_on, expires_on)
    assert (refusal.value.field, len(shop.all(Prescription))) == (field, 1)


def test_one_of_rbs_cannot_be_removed(shop):
    shop.send(DELIVERY)
    with pytest.raises(RefusedError):
        prescriptions.remove(shop.db, shop.actor, shop.one(Prescription))
