import pytest

from portal.automations.models import Automation
from portal.journeys.models import Diagnostic
from portal.journeys.services import automations as automation_service
from portal.rb_events import status
from tests.journeys.helpers import (
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    RELEASE,
    SALE,
    SENT,
    WAITING,
    activate,
    automation,
    decisions,
    due,
    edit,
    events,
    recipes,
    steps,
    work_at,
)
from tests.support.shop import ago, work

REMINDER = {"text": "{rb.recipe_date} a {rb.recipe_expiry}", "offset": -30 * DAY + 9 * HOUR}
CORRECTED = ("cancelled", "expiry_corrected")


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(PRESCRIPTION, **REMINDER))


def open_diagnostics(shop):
    return len(shop.all(Diagnostic, Diagnostic.resolved_at.is_(None)))


def test_each_prescription_counts_from_its_expiry_once_delivered(shop, clock):
    two = recipes("2027-10-01", "2027-03-31")
    shop.send(SALE, changes=two)
    shop.send(RELEASE, changes=two)
    assert due(shop) == []
    shop.send(DELIVERY, changes=two)
    shop.send(DELIVERY, changes=two)
    assert due(shop) == ["2027-03-01 09:00", "2027-09-01 09:00"]
    work_at(clock, "2027-03-01 09:00")
    assert shop.texts() == ["01/10/2026 a 31/03/2027"]


def test_a_delivery_without_prescriptions_says_so(shop):
    shop.send(DELIVERY, changes=recipes())
    assert decisions(shop) == ["no_prescription"]


def test_a_corrected_expiry_replaces_the_pending_run(shop):
    shop.send(DELIVERY, occurred_at=ago(hours=3), changes=recipes("2027-10-01"))
    shop.send(DELIVERY, occurred_at=ago(hours=2), changes=recipes("2027-12-01"))
    assert (shop.outcomes(), due(shop)) == ([CORRECTED, WAITING], ["2027-11-01 09:00"])
    shop.send(DELIVERY, occurred_at=ago(hours=1), changes=recipes("2027-10-01"))
    assert (shop.outcomes(), due(shop)) == ([WAITING, CORRECTED], ["2027-09-01 09:00"])


def test_a_late_event_does_not_undo_a_correction(shop):
    shop.send(DELIVERY, changes=recipes("2027-12-01"))
    shop.send(DELIVERY, occurred_at=ago(days=1), changes=recipes("2027-10-01"))
    assert due(shop) == ["2027-11-01 09:00"]


def test_correcting_back_repeats_nothing_that_went(shop):
    for hours, expiry in [(3, "2026-11-01"), (2, "2027-12-01"), (1, "2026-11-01")]:
        shop.send(DELIVERY, occurred_at=ago(hours=hours), changes=recipes(expiry))
    assert shop.outcomes() == [SENT, CORRECTED]


def test_a_correction_reaches_an_inactive_automation(shop):
    shop.send(DELIVERY, occurred_at=ago(hours=1))
    activate(shop, False)
    shop.send(DELIVERY, changes=recipes("2027-12-01"))
    assert shop.outcomes() == [CORRECTED]


@pytest.mark.parametrize(("expiry", "outcome"), [("9999-12-31", WAITING), ("0001-01-01", SENT)])
def test_extreme_expiry_dates_stick_nowhere(shop, expiry, outcome):
    shop.send(DELIVERY, changes=recipes(expiry))
    assert shop.outcomes() == [outcome]


def test_a_missing_expiry_is_a_diagnostic_until_a_date_comes(shop):
    shop.send(DELIVERY, occurred_at=ago(hours=3), changes=recipes(None))
    shop.send(DELIVERY, occurred_at=ago(hours=2), changes=recipes(None))
    report = status.report(shop.db, shop.connection)
    assert (report.status, report.blocked_count, open_diagnostics(shop), due(shop)) == ("error", 0, 1, [])
    assert report.last_error.startswith("RB_RECIPE_EXPIRY_MISSING")

    shop.send(DELIVERY, occurred_at=ago(hours=1), changes=recipes("2027-10-01"))
    shop.send(DELIVERY, changes=recipes(None))
    assert (open_diagnostics(shop), due(shop)) == (0, ["2027-09-01 09:00"])
    assert status.report(shop.db, shop.connection).last_error is None


def test_a_diagnostic_is_open_only_while_an_automation_needs_the_date(shop):
    for order in ("1", "dated", "cancelled"):
        shop.send(DELIVERY, order=order, occurred_at=ago(hours=1), changes=recipes(None))
    edit(shop, company_ids=["2"])
    assert open_diagnostics(shop) == 0
    edit(shop, company_ids=["1"])
    assert open_diagnostics(shop) == 3
    activate(shop, False)
    assert status.report(shop.db, shop.connection).status == "receiving"
    shop.send(DELIVERY, order="dated")
    shop.send(CANCELLATION, order="cancelled")
    activate(shop)
    assert shop.one(Diagnostic, Diagnostic.resolved_at.is_(None)).prescription.order.rb_id == "1"
    automation_service.archive(shop.db, shop.actor, shop.one(Automation))
    assert open_diagnostics(shop) == 0


def test_a_date_for_another_order_resolves_nothing(shop):
    shop.send(DELIVERY, changes=recipes(None))
    shop.send(DELIVERY, order="101")
    assert open_diagnostics(shop) == 1


def test_cancellation_resolves_the_diagnostic_and_stops_the_reminder(shop):
    shop.send(DELIVERY, changes=recipes(None, "2027-10-01"))
    shop.send(CANCELLATION)
    shop.send(DELIVERY, changes=recipes(None, None, None))
    assert (open_diagnostics(shop), shop.outcomes()) == (0, [("cancelled", "order_cancelled")])


@pytest.mark.parametrize("limit", [{"active": False}, {"companies": ["2"]}])
def test_no_diagnostic_unless_a_prescription_automation_applies(new_shop, limit):
    shop = new_shop(automation(SALE), automation(PRESCRIPTION, **limit))
    shop.send(DELIVERY, changes=recipes(None))
    assert (events(shop), open_diagnostics(shop)) == ([("processed", None)], 0)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_newer_prescription_stops_the_older_one_s_reminder(new_shop, direction):
    shop = new_shop(automation(PRESCRIPTION, stop_on_new_prescription=True))
    orders = [("100", recipes("2027-01-01", issued_at="2026-01-01")), ("101", recipes("2027-10-01", "2027-10-02"))]
    for order, changes in orders[::direction]:
        shop.send(DELIVERY, order=order, changes=changes)
    assert due(shop) == ["2027-10-01 00:00", "2027-10-02 00:00"]


def test_stored_prescriptions_enter_on_request_with_the_steps_still_ahead(new_shop, monkeypatch):
    monkeypatch.setattr(automation_service, "BATCH", 1)
    shop = new_shop(automation(PRESCRIPTION, steps=steps(-30 * DAY, 0), active=False), automation(SALE, offset=DAY))
    shop.send(DELIVERY, changes=recipes("2026-10-20", "2026-11-01", "2027-10-01", None))
    shop.send(RELEASE, order="undelivered")
    shop.send(DELIVERY, order="cancelled")
    shop.send(CANCELLATION, order="cancelled")
    activate(shop)
    work()
    reminder = shop.all(Automation)[0]
    assert (due(shop), automation_service.count_prescriptions_ahead(shop.db, reminder)) == ([], 2)

    assert automation_service.enrol_stored_prescriptions(shop.db, reminder) == 2
    shop.send(DELIVERY, changes=recipes(None, "2026-11-01") | {"order.recipes.0": ...})
    assert (shop.texts(), due(shop)) == ([], ["2026-11-01 00:00", "2027-09-01 00:00", "2027-10-01 00:00"])
    assert automation_service.count_prescriptions_ahead(shop.db, reminder) == 0
