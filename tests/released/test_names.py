"""What earlier releases offered to programs is still there."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path
from unittest import mock

from flask import url_for

from portal.automations.models import Automation
from portal.journeys import yearly
from portal.messages.models import Send
from portal.senders.models import Sender
from tests.journeys.helpers import SALE
from tests.support.shop import START

NAMES = [line.split() for line in Path(__file__).with_name("names.txt").read_text().splitlines()]
"""Each line is a module, then its public names. A function has its arguments, with `=` after an optional one."""


def arguments_of(function):
    return [
        each.name + "=" * (each.default is not each.empty) for each in inspect.signature(function).parameters.values()
    ]


def test_every_name_is_there_and_takes_the_arguments_that_it_took():
    broken = []
    for module, *names in NAMES:
        for name, is_function, listed in (each.removesuffix(")").partition("(") for each in names):
            found = getattr(importlib.import_module(module), name)
            old, new = (listed.split(",") if listed else [], arguments_of(found)) if is_function else ([], [])
            kept = len(new) >= len(old) and all(now in (was, f"{was}=") for was, now in zip(old, new, strict=False))
            if not (kept and all(each.endswith("=") for each in new[len(old) :])):
                broken.append(f"{module}:{name}")
    assert len(NAMES) > 150 and broken == []


def test_a_program_written_for_the_first_release_runs(shop, app):
    from portal.inbox import processing

    from portal.automations.rules import AutomationDraft, StepDraft, Trigger
    from portal.journeys import dispatch, editing, outcomes, rules
    from portal.journeys.models import Send as OldSend
    from portal.senders.rules import Provider

    draft = AutomationDraft("Entrega", Trigger("venda_entregue"), shop.first_sender_id, [StepDraft(0, "Entregue")])
    editing.set_active(shop.db, shop.actor, editing.save_automation(shop.db, shop.actor, None, draft), True)
    shop.accept("venda_entregue")
    processing.process_batch(shop.db, shop.id)
    [call] = dispatch.start_sends(shop.db, shop.id, shop.first_sender_id, 1)
    outcomes.make_call(shop.db, call)

    assert isinstance(call, dispatch.Call) and OldSend is Send and shop.texts() == ["Entregue"]
    assert [each.trigger for each in shop.all(Automation)] == [Trigger.SALE, Trigger["DELIVERY"]]
    assert shop.all(Automation)[0].trigger is Trigger(SALE) and isinstance(Trigger.SALE, Trigger) and len(Trigger) == 5
    assert shop.one(Sender).provider is Provider.SANDBOX and Provider.META.value == "meta"
    assert (Trigger.SALE.name, Provider.META.name) == ("SALE", "META")
    assert rules.judge(None, rules.Timing(START, is_birthday=True), START).state == "sending"
    with app.test_request_context():
        assert (url_for("overview.outcome"), url_for("journeys.send", send_id=1)) == ("/results", "/messages/1")


def test_the_editors_form_keeps_the_methods_of_the_first_release(app):
    from portal.automations.forms import UNITS, USUAL_HOUR, AmountField, AutomationForm, BlanksField
    from portal.automations.rules import AutomationDraft, StepDraft, Trigger

    with app.test_request_context():
        form = AutomationForm(AutomationDraft("Venda", Trigger.SALE, None, [StepDraft(0, "Um")]), [], {})
        form.replace_steps([StepDraft(90, "Dois"), StepDraft(120, "Três")])
        first, _second = form.step_forms
        first.offer_templates(None)

        assert (first.draft(Trigger.SALE), first.blank_names) == (StepDraft(90, "Dois"), [])
        assert (type(first.amount), type(first.blanks)) == (AmountField, BlanksField)
        assert (first.unit.choices, first.hour.default) == (UNITS, USUAL_HOUR)


def test_a_patch_of_a_released_name_reaches_its_home_and_is_undone():
    size = yearly.BATCH
    with mock.patch("portal.journeys.birthdays.BATCH", 2):
        assert yearly.BATCH == 2
    assert size == yearly.BATCH


def test_the_product_loads_no_released_module_and_a_program_may_import_all_of_one():
    program = """
import sys
import jobs.worker, portal.cli
assert not {"portal.released.wrappers", "portal.inbox", "portal.overview", "jobs.couriers"} & sys.modules.keys()
from jobs.couriers import *
from portal.journeys.situation import *
print(couriers.free_for(1), Situation.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "48 Facts\n"
