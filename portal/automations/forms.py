from collections.abc import Mapping, Sequence
from datetime import time
from typing import Any

from wtforms import BooleanField, Field, FieldList, FormField, HiddenField, SelectField, TimeField
from wtforms.validators import InputRequired, NumberRange, Optional

from portal.automations import offsets
from portal.automations.hours import EVERY_DAY, SendingHours
from portal.automations.rules import MAX_STEPS, MINUTES_PER_DAY, AutomationDraft, StepDraft, TemplateUse, Trigger
from portal.core.i18n import _, lazy
from portal.core.text import one_line
from portal.providers.whatsapp import MAX_TEXT_LENGTH
from portal.senders.models import Sender
from portal.web.fields import CheckboxesField, Form, LineField, ParagraphField, WholeNumberField, choices, optional_id

UNITS = choices({1: lazy("minutes"), 60: lazy("hours"), MINUTES_PER_DAY: lazy("days")})
WEEKDAYS = [lazy("Mon"), lazy("Tue"), lazy("Wed"), lazy("Thu"), lazy("Fri"), lazy("Sat"), lazy("Sun")]
USUAL_HOUR = time(9)


class BlanksField(Field):
    """The inputs of a template's blanks, whose names depend on the template."""

    def process(self, formdata: Any, data: Any = None, extra_filters: Any = None) -> None:
        prefix = f"{self.name}-"
        typed = {
            one_line(name.removeprefix(prefix)): one_line(text)
            for name, text in (formdata or {}).items()
            if name.startswith(prefix)
        }
        self.data = typed if formdata else dict(data) if isinstance(data, Mapping) else {}


class StepForm(Form):
    """An order's trigger uses `amount` and `unit`; a date's uses `amount`, `direction` and `hour`."""

    step_id = HiddenField()
    amount = WholeNumberField(lazy("Wait"), [NumberRange(0, 10**7)], default=0)
    unit = SelectField(lazy("Unit"), choices=UNITS, coerce=int, default=1)
    direction = SelectField(
        lazy("Before or after"), choices=choices({-1: lazy("before"), 1: lazy("after")}), coerce=int, default=-1
    )
    hour = TimeField(lazy("At"), default=USUAL_HOUR)
    template = SelectField(lazy("Meta template"), default="", validate_choice=False)
    blanks = BlanksField()
    uses_ai = BooleanField(lazy("Let AI write it"))
    ai_instructions = ParagraphField(
        lazy("Instruction for the AI"),
        description=lazy("The AI gets the first name, the shop, and the variables that you name here."),
    )
    ai_parameter = SelectField(
        lazy("Blank that the AI fills"),
        description=lazy("What you typed for that blank is the fallback."),
        validate_choice=False,
    )
    text = ParagraphField(lazy("Text"), max_length=MAX_TEXT_LENGTH)
    lateness = WholeNumberField(lazy("Give up if late by (optional)"), [Optional(), NumberRange(1, 10**6)])
    lateness_unit = SelectField(lazy("Unit of lateness"), choices=UNITS, coerce=int, default=60)

    @staticmethod
    def values_of(step: StepDraft, trigger: Trigger) -> dict[str, Any]:
        values: dict[str, Any] = {"step_id": step.id, "text": step.text}
        values |= {"uses_ai": step.ai_instructions is not None, "ai_instructions": step.ai_instructions}
        if use := step.template:
            values |= {
                "template": f"{use.name} {use.language}",
                "blanks": use.parameters,
                "ai_parameter": use.ai_parameter,
            }
        if step.lateness_minutes:
            values["lateness"], values["lateness_unit"] = offsets.in_largest_unit(step.lateness_minutes)
        if trigger.counts_from_a_date:
            days, values["hour"] = offsets.as_day_and_hour(step.offset_minutes)
            return values | {"amount": abs(days), "direction": 1 if days > 0 else -1}
        values["amount"], values["unit"] = offsets.in_largest_unit(step.offset_minutes)
        return values

    def offer_templates(self, sender: Sender | None) -> None:
        templates = sender.templates if sender else []
        offered = {
            f"{each.name} {each.language}": each
            for each in templates
            if each.is_usable or f"{each.name} {each.language}" == self.template.data
        }
        labels = {key: f"{each.name} ({each.language})" for key, each in offered.items()}
        self.chosen = offered.get(self.template.data)
        # A step may name a template that its sender lacks. It keeps it, with its blanks, until told otherwise.
        name, language = self._template_key
        self.is_awaited = bool(name and not self.chosen)
        if self.is_awaited:
            labels[self.template.data] = (
                _("%(name)s (%(language)s), not synced yet", name=name, language=language)
                if sender and sender.uses_templates
                else _("%(name)s (%(language)s), kept for a Meta sender", name=name, language=language)
            )
        self.template.choices = choices({"": _("None: free text"), **labels})
        self.ai_parameter.choices = choices({key: key for key in self.blank_names if ":" not in key})

    @property
    def _template_key(self) -> tuple[str, str]:
        name, _space, language = one_line(self.template.data or "").rpartition(" ")
        return name, language

    @property
    def blank_names(self) -> list[str]:
        if self.is_awaited:
            return list(self.blanks.data)
        return self.chosen.layout.keys if self.chosen else []

    @property
    def template_use(self) -> TemplateUse | None:
        if self.chosen is None and not self.is_awaited:
            return None
        parameters = {key: self.blanks.data.get(key, "") for key in self.blank_names}
        return TemplateUse(*self._template_key, parameters, self.ai_parameter.data if self.uses_ai.data else None)

    def draft(self, trigger: Trigger) -> StepDraft:
        """Tolerates a half-filled form, because the preview follows every keystroke."""
        amount, step_id = self.amount.data or 0, str(self.step_id.data or "")
        if trigger.counts_from_a_date:
            days = amount if self.direction.data == 1 else -amount
            offset = days * MINUTES_PER_DAY + offsets.minute_of(self.hour.data or USUAL_HOUR)
        else:
            offset = amount * (self.unit.data or 1)
        lateness = self.lateness.data * (self.lateness_unit.data or 1) if self.lateness.data else None
        instructions = self.ai_instructions.text if self.uses_ai.data else None
        return StepDraft(
            offset,
            self.text.text,
            lateness,
            self.template_use,
            instructions,
            id=int(step_id[:18]) if step_id.isdecimal() else None,
        )


class AutomationForm(Form):
    name = LineField(lazy("Name"), [InputRequired()])
    sender_id = SelectField(lazy("Sender"), coerce=optional_id)
    steps = FieldList(FormField(StepForm), max_entries=MAX_STEPS)
    company_ids = CheckboxesField(lazy("Only these shops"), description=lazy("With none ticked, it serves every shop."))
    opens_at = TimeField(lazy("Send from"), [Optional()])
    closes_at = TimeField(lazy("Send until"), [Optional()])
    weekdays = CheckboxesField(lazy("Days of the week"), choices=choices(dict(enumerate(WEEKDAYS))), coerce=int)
    skip_holidays = BooleanField(lazy("Skip national holidays"))
    stop_on_delivery = BooleanField(lazy("Stop when the order is delivered"))
    stop_on_new_prescription = BooleanField(lazy("Stop when a newer prescription arrives"))
    test_phone = LineField(
        lazy("Phone for tests"),
        description=lazy("A test uses invented data and goes at once."),
        render_kw={"type": "tel"},
    )

    def __init__(self, start: AutomationDraft, senders: Sequence[Sender], shops: Mapping[str, str]) -> None:
        steps = [StepForm.values_of(step, start.trigger) for step in start.steps]
        super().__init__(data=vars(start) | vars(start.hours) | {"steps": steps})
        self.trigger = start.trigger
        self.sender_id.choices = choices({"": _("None yet"), **{sender.id: sender.name for sender in senders}})
        self.company_ids.choices = choices(shops)
        self.sender = next((sender for sender in senders if sender.id == self.sender_id.data), None)
        self._offer_templates()

    def _offer_templates(self) -> None:
        for step in self.step_forms:
            step.offer_templates(self.sender)

    @property
    def step_forms(self) -> list[StepForm]:
        return [entry.form for entry in self.steps]

    def draft(self) -> AutomationDraft:
        weekdays = frozenset(self.weekdays.data or ()) & EVERY_DAY
        return AutomationDraft(
            self.name.text,
            self.trigger,
            self.sender_id.data,
            [step.draft(self.trigger) for step in self.step_forms],
            self.company_ids.data or [],
            SendingHours(self.opens_at.data, self.closes_at.data, weekdays, self.skip_holidays.data),
            self.stop_on_delivery.data,
            self.stop_on_new_prescription.data,
        )

    def replace_steps(self, steps: Sequence[StepDraft]) -> None:
        """Numbers them afresh, so that a refusal's field names still match."""
        self.steps.last_index = -1
        self.steps.process(None, [StepForm.values_of(step, self.trigger) for step in steps[:MAX_STEPS]])
        self._offer_templates()


class ActivationForm(Form):
    enrol_stored = BooleanField(lazy("Include these stored prescriptions"), default=True)
