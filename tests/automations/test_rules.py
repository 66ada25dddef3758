"""What an automation may say, when it may say it, and what keeps it from being saved."""

from datetime import time
from decimal import Decimal

import pytest

from portal.automations import service, variables
from portal.automations.hours import SendingHours
from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft, StepDraft
from portal.core.errors import NotFoundError, RefusedError
from portal.journeys.services import automations as automation_service
from portal.orders.variables import money
from portal.senders.models import Sender
from portal.triggers.registry import TRIGGERS
from tests.journeys.helpers import BIRTHDAY, DAY, SALE, activate, automation, edit, local


@pytest.mark.parametrize(
    ("trigger", "offset", "text", "field"),
    [
        (SALE, 0, "{apelido}", "text"),
        (SALE, 0, "{{nome}}", "text"),
        (SALE, 0, "{rb.recipe_expiry}", "text"),
        (BIRTHDAY, 0, "{rb.order_number}", "text"),
        (SALE, 0, " ", "text"),
        (SALE, -1, "Oi", "amount"),
        (BIRTHDAY, 181 * DAY, "Oi", "amount"),
    ],
)
def test_a_step_that_cannot_work_is_refused_on_saving(shop, trigger, offset, text, field):
    draft = AutomationDraft("Nova", TRIGGERS.named(trigger), None, [StepDraft(offset, text)])
    with pytest.raises(RefusedError) as refusal:
        automation_service.save_automation(shop.db, shop.actor, None, draft)
    assert (refusal.value.field, len(shop.all(Automation))) == (f"steps-0-{field}", 1)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": []},
        {"sender_id": None},
        {"trigger": TRIGGERS.named("venda_entregue")},
        {"company_ids": ["9"]},
        {"hours": SendingHours(weekdays=frozenset())},
        {"hours": SendingHours(time(18), time(9))},
        {"stop_on_new_prescription": True},
    ],
)
def test_a_refused_change_leaves_the_automation_as_it_was(shop, change):
    before = shop.one(Automation).as_draft()
    with pytest.raises(RefusedError):
        edit(shop, **change)
    assert shop.one(Automation).as_draft() == before


def test_another_organization_s_sender_cannot_be_used(shop, new_shop):
    with pytest.raises(NotFoundError):
        edit(shop, sender_id=new_shop().one(Sender).id)


def test_activation_needs_a_sender_with_an_active_agent(new_shop):
    shop = new_shop(automation(SALE, active=False))
    shop.provision(senders=[shop.sender("principal", agent={"name": "Aurora", "active": False})])
    with pytest.raises(RefusedError):
        activate(shop)
    assert (shop.one(Automation).active, shop.one(Automation).lacks) == (False, ["agent"])


def test_a_copy_is_inactive_and_has_its_own_name_and_steps(shop):
    original = shop.one(Automation)
    copy = service.duplicate(shop.db, shop.actor, original)
    assert (copy.name, copy.active, copy.steps[0].text) == (f"{original.name} (2)", False, original.steps[0].text)
    assert copy.steps[0].id != original.steps[0].id


@pytest.mark.parametrize(
    ("now", "opening"),
    [
        ("2026-10-20 08:59", "2026-10-20 09:00"),
        ("2026-10-20 17:59", "2026-10-20 17:59"),
        ("2026-10-20 18:00", "2026-10-21 09:00"),
        ("2026-10-24 10:00", "2026-10-26 09:00"),
        ("2026-11-20 10:00", "2026-11-23 09:00"),
        ("2026-12-31 22:00", "2027-01-04 09:00"),
        ("2027-03-26 10:00", "2027-03-29 09:00"),
    ],
)
def test_the_next_opening_skips_nights_weekends_and_national_holidays(now, opening):
    hours = SendingHours(time(9), time(18), frozenset(range(5)), skip_holidays=True)
    assert hours.next_opening(local(now)) == local(opening)


@pytest.mark.parametrize(("amount", "written"), [("0", "R$ 0,00"), ("1234567.5", "R$ 1.234.567,50")])
def test_money_reads_as_in_brazil(amount, written):
    assert money(Decimal(amount)) == written


@pytest.mark.parametrize(("name", "first"), [("Ana Luz", "Ana"), ("JOÃO LUZ", "João"), ("Luz, Ana Maria", "Ana")])
def test_the_first_name_is_found_as_erps_write_it(name, first):
    assert variables.first_name(name) == first


def test_a_value_is_never_read_as_a_template():
    assert variables.render("{nome} {loja}", {"nome": r"{loja} \1", "loja": "Sul"}) == r"{loja} \1 Sul"
