"""The forms that edit and activate an automation."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flask import request
from wtforms import BooleanField, FieldList, FormField, RadioField, SelectField, TimeField
from wtforms.validators import InputRequired, NumberRange, Optional

from portal.automations.forms.condition_fields import FormWithConditions, values_of_conditions, with_conditions
from portal.automations.forms.step import StepForm
from portal.automations.hours import EVERY_DAY, SendingHours
from portal.automations.rules import MAX_HOLDOUT_PERCENT, MAX_STEPS, MINUTES_PER_DAY, AutomationDraft, StepDraft
from portal.automations.wording import sender_to_show
from portal.conditions import rules as conditions
from portal.conditions.base import Condition
from portal.contacts.rules import Purpose
from portal.core.i18n import _, lazy
from portal.core.text import one_line
from portal.senders.models import Sender
from portal.triggers.base import StopRule
from portal.web.fields import CheckboxesField, Form, LineField, WholeNumberField, choices, optional_id

SHOP_NUMBER = -1
"""Stands among the senders' ids for the shop's number."""
WEEKDAYS = [lazy("Mon"), lazy("Tue"), lazy("Wed"), lazy("Thu"), lazy("Fri"), lazy("Sat"), lazy("Sun")]


def _stored_values(start: AutomationDraft, posted: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """For each step of the form, what a field that was not posted falls back on: never another step's value."""
    by_id = {str(step.id): step for step in start.steps if step.id}
    for index in range(MAX_STEPS if posted else len(start.steps)):
        named = posted.get(f"steps-{index}-step_id")
        step = dict(enumerate(start.steps)).get(index) if named is None else by_id.get(named)
        yield StepForm.values_of(step, start.trigger) if step else {}


class HoldoutField(WholeNumberField):
    def __init__(self, **options: Any) -> None:
        about = lazy(
            "For marketing: a draw leaves this share without the messages. Comparing their purchases with the "
            "others' shows what the messages earned. It takes thousands of people."
        )
        checks = [Optional(), NumberRange(0, MAX_HOLDOUT_PERCENT)]
        super().__init__(lazy("Percentage held out"), checks, description=about, **options)


class AutomationForm(FormWithConditions):
    name = LineField(lazy("Name"), [InputRequired()])
    sender_id = SelectField(lazy("Sender"), coerce=optional_id)
    purpose = SelectField(
        lazy("Purpose"),
        choices=choices({each: each.label for each in Purpose}),
        coerce=Purpose,
        description=lazy("Whoever refused offers still gets service, which is about their own order."),
    )
    steps = FieldList(FormField(StepForm), max_entries=MAX_STEPS)
    company_ids = CheckboxesField(lazy("Only these shops"), description=lazy("With none ticked, it serves every shop."))
    shop_hours = BooleanField(
        lazy("The shop's hours"),
        description=lazy("Each shop's opening hours and closed days. A shop with no hours uses those below."),
    )
    opens_at = TimeField(lazy("Send from"), [Optional()])
    closes_at = TimeField(lazy("Send until"), [Optional()])
    weekdays = CheckboxesField(lazy("Days of the week"), choices=choices(dict(enumerate(WEEKDAYS))), coerce=int)
    skip_holidays = BooleanField(lazy("Skip national holidays"))
    stop_on_delivery = BooleanField(StopRule.DELIVERY.label)
    stop_on_new_prescription = BooleanField(StopRule.NEW_PRESCRIPTION.label)
    skip_repeats = BooleanField(
        lazy("Skip repeats"), description=lazy("A contact gets a message's identical text at most once in 20 hours.")
    )
    latest_step_only = BooleanField(
        lazy("Send only the latest"),
        description=lazy("When several messages are overdue together, only the last goes."),
    )
    holdout_percent = HoldoutField()
    test_phone = LineField(
        lazy("Phone for tests"),
        description=lazy("A test uses invented data and goes at once."),
        render_kw={"type": "tel"},
    )
    move_contacts = RadioField(
        lazy("What becomes of these contacts?"),
        [Optional()],
        choices=choices({"yes": lazy("Move them to the new sender"), "no": lazy("Leave them where they are")}),
    )

    def __init__(
        self,
        start: AutomationDraft,
        senders: Sequence[Sender],
        shops: Mapping[str, str],
        numbers: Mapping[str, Sender] | None = None,
        **options: Any,
    ) -> None:
        """`numbers` has the sender of each open shop that has one."""
        steps = list(_stored_values(start, options.get("formdata", request.form) or {}))
        values = vars(start) | vars(start.hours) | values_of_conditions(start.conditions)
        values["sender_id"] = SHOP_NUMBER if start.shop_sender else start.sender_id
        super().__init__(data=values | {"steps": steps, "purpose": start.purpose or start.trigger.purpose}, **options)
        self.trigger, self._start, self._senders = start.trigger, start, senders
        of_shop = {SHOP_NUMBER: _("The shop's number")} if len(shops) > 1 or numbers or start.shop_sender else {}
        self.sender_id.choices = choices(
            {"": _("None yet"), **of_shop, **{sender.id: sender.name for sender in senders}}
        )
        # A removed shop stays ticked: without it, the automation might come to serve every shop.
        ticked = [*start.company_ids, *map(one_line, self.company_ids.data or ())]
        removed = {each: _("%(id)s (removed shop)", id=each) for each in ticked if each not in shops}
        self.company_ids.choices = choices({**shops, **removed})
        self.senders = [sender for sender in senders if sender.id == self.sender_id.data]
        if self.sender_id.data == SHOP_NUMBER:
            served = self.company_ids.data or shops
            self.senders = list(dict.fromkeys(each for shop, each in (numbers or {}).items() if shop in served))
        self.sender = sender_to_show(StepDraft(0, ""), self.senders)
        self._set_up(self.step_forms)

    def _set_up(self, steps: Sequence[StepForm]) -> None:
        for step in steps:
            step.set_up(self._start, self.sender, self._senders, self.senders)

    @property
    def step_forms(self) -> list[StepForm]:
        return [entry.form for entry in self.steps]

    def draft(self) -> AutomationDraft:
        weekdays = frozenset(self.weekdays.data or ()) & EVERY_DAY
        return AutomationDraft(
            self.name.text,
            self.trigger,
            None if self.sender_id.data == SHOP_NUMBER else self.sender_id.data,
            [step.draft() for step in self.step_forms],
            self.company_ids.data or [],
            SendingHours(self.opens_at.data, self.closes_at.data, weekdays, self.skip_holidays.data),
            self.stop_on_delivery.data,
            self.stop_on_new_prescription.data,
            self.purpose.data,
            self.typed_conditions(),
            self.skip_repeats.data,
            self.latest_step_only.data,
            self.sender_id.data == SHOP_NUMBER,
            self.shop_hours.data,
            self.holdout_percent.data or 0,
        )

    def add_step(self) -> None:
        if len(steps := self.draft().steps) < MAX_STEPS:
            new = StepDraft(
                steps[-1].offset_minutes + MINUTES_PER_DAY if steps else 0,
                "",
                steps[-1].lateness_minutes if steps else None,
            )
            self.steps.append_entry(StepForm.values_of(new, self.trigger))
            self._set_up(self.step_forms[-1:])

    def replace_steps(self, steps: Sequence[StepDraft]) -> None:
        self.steps.last_index = -1
        self.steps.process(None, [StepForm.values_of(step, self.trigger) for step in steps[:MAX_STEPS]])
        self._set_up(self.step_forms)

    def remove_step(self, index: int) -> None:
        if index < len(self.steps):
            self.steps.pop_entry(index)

    def summary(self) -> dict[str, tuple[str, str]]:
        fields = super().summary()
        del fields["test_phone"], fields["move_contacts"]
        return fields | {
            f"step {step.stored_id or -number}": (_("Message"), step.in_words())
            for number, step in enumerate(self.step_forms, 1)
        }


def automation_form(
    start: AutomationDraft, senders: Sequence[Sender], shops: Mapping[str, str], **options: Any
) -> AutomationForm:
    """The editor's form, with a field for each condition that its trigger allows, also on each step."""
    on_entry, on_steps = (tuple(conditions.offered(start.trigger, on_step=each)) for each in (False, True))
    return _form_class(on_entry, on_steps)(start, senders, shops, **options)


@functools.cache
def _form_class(on_entry: tuple[Condition, ...], on_steps: tuple[Condition, ...]) -> type[AutomationForm]:
    steps = FieldList(FormField(with_conditions(StepForm, on_steps)), max_entries=MAX_STEPS)
    return type("AutomationForm", (with_conditions(AutomationForm, on_entry),), {"steps": steps})


class ActivationForm(Form):
    enrol_stored = BooleanField(lazy("Include these stored prescriptions"), default=True)
