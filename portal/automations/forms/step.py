"""The form of one step: its wait, its wording and its conditions."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from datetime import time
from decimal import Decimal
from typing import Any

from wtforms import BooleanField, Field, HiddenField, SelectField, TimeField
from wtforms.form import BaseForm
from wtforms.validators import Optional, StopValidation, ValidationError

from portal.automations import offsets
from portal.automations.forms.attachment_fields import FormWithAttachments
from portal.automations.forms.condition_fields import FormWithConditions, values_of_conditions
from portal.automations.rules import MAX_THANKS_LENGTH, MINUTES_PER_DAY, AutomationDraft, StepDraft, TemplateUse
from portal.automations.summary import conditions_in_words
from portal.core.i18n import _, lazy
from portal.core.text import one_line
from portal.providers.whatsapp import MAX_TEXT_LENGTH
from portal.senders.models import Sender, Template
from portal.triggers.base import Trigger
from portal.web.fields import LineField, ParagraphField, choices

UNITS = choices({1: lazy("minutes"), 60: lazy("hours"), MINUTES_PER_DAY: lazy("days")})
USUAL_HOUR = time(9)
_AMOUNT = re.compile(r"[0-9]{1,8}([.,][0-9]{1,2})?")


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


class AmountField(LineField):
    """A number with a decimal point or comma. Three decimals are refused, since 1.500 may be fifteen hundred."""

    @property
    def number(self) -> Decimal | None:
        return Decimal(self.text.replace(",", ".")) if _AMOUNT.fullmatch(self.text) else None

    def minutes(self, unit: int | None) -> Decimal:
        return (self.number or Decimal(0)) * (unit or 1)

    def pre_validate(self, form: BaseForm) -> None:
        if self.number is None and (self.text or not self.flags.optional):
            raise StopValidation(_("Type a number such as 2 or 1.5, with no thousands separator."))


class StepForm(FormWithConditions, FormWithAttachments):
    """An order's trigger uses `amount` and `unit`; a date's uses `amount`, `direction` and `hour`."""

    step_id = HiddenField()
    amount = AmountField(lazy("Wait"), default="0", render_kw={"inputmode": "decimal"})
    unit = SelectField(lazy("Unit"), choices=UNITS, coerce=int, default=1)
    direction = SelectField(
        lazy("Before or after"), choices=choices({-1: lazy("before"), 1: lazy("after")}), coerce=int, default=-1
    )
    hour = TimeField(lazy("At"), default=USUAL_HOUR)
    template = SelectField(lazy("Meta template"), default="", validate_choice=False)
    blanks = BlanksField()
    spare_blanks = BlanksField()
    """What was typed for another template, in case it is chosen again."""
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
    asks_score = BooleanField(
        lazy("It asks for a score from 0 to 10"),
        description=lazy("A number in reply within three days is recorded. Up to 6, it goes to the shop's call list."),
    )
    score_thanks = ParagraphField(
        lazy("Thanks for the score (optional)"),
        description=lazy("The shop's review link goes with it, whatever the score."),
        max_length=MAX_THANKS_LENGTH,
    )
    lateness = AmountField(lazy("Give up if late by (optional)"), [Optional()], render_kw={"inputmode": "decimal"})
    lateness_unit = SelectField(lazy("Unit of lateness"), choices=UNITS, coerce=int, default=60)

    @staticmethod
    def values_of(step: StepDraft, trigger: Trigger) -> dict[str, Any]:
        values: dict[str, Any] = {"step_id": step.id, "text": step.text}
        values |= {"uses_ai": step.ai_instructions is not None, "ai_instructions": step.ai_instructions}
        values |= {"asks_score": step.asks_score, "score_thanks": step.score_thanks}
        values |= values_of_conditions(step.conditions) | StepForm.values_of_attachments(step)
        if use := step.template:
            values |= {
                "template": _key(use),
                "blanks": use.parameters,
                "ai_parameter": use.ai_parameter,
            }
        if step.lateness_minutes:
            lateness, values["lateness_unit"] = offsets.in_largest_unit(step.lateness_minutes)
            values["lateness"] = str(lateness)
        if trigger.counts_from_a_date:
            days, values["hour"] = offsets.as_day_and_hour(step.offset_minutes)
            return values | {"amount": str(abs(days)), "direction": 1 if days > 0 else -1}
        amount, values["unit"] = offsets.in_largest_unit(step.offset_minutes)
        return values | {"amount": str(amount)}

    def set_up(
        self, start: AutomationDraft, sender: Sender | None, senders: Sequence[Sender], numbers: Sequence[Sender] = ()
    ) -> None:
        """Offers the templates of the sender, and of the other shops' `numbers` that go with it.

        A sender with none is offered the others', to prepare a move to them.
        """
        self.trigger = start.trigger
        uses_templates = sender is not None and sender.uses_templates
        theirs = (each for one in filter(None, (sender, *numbers)) for each in one.templates)
        own = {_key(each): each for each in sorted(theirs, key=lambda each: each.is_usable)}
        known = {_key(each): each for other in senders for each in other.templates} | own
        as_stored = next((step for step in start.steps if step.id and step.id == self.stored_id), None)
        stored, self._stored = as_stored.template if as_stored else None, as_stored
        key = one_line(self.template.data or "")
        keys = [key for key, each in (own if uses_templates else known).items() if each.is_usable and not each.is_own]
        # A step may name a template that its sender lacks. It keeps it, with its blanks, until told otherwise.
        keys += [each for each in (key, _key(stored) if stored else "") if " " in each]
        labels = {each: _label(each, is_own=each in own, uses_templates=uses_templates) for each in keys}
        self.template.choices = choices({"": _("None: the text below"), **labels})
        self.chosen, self.is_awaited = own.get(key), key in labels and key not in own

        typed = self.spare_blanks.data | self.blanks.data
        if self.is_awaited and stored and key == _key(stored):
            names = list(stored.parameters)
        else:
            names = known[key].layout.keys if key in known else self.blank_names if self.is_awaited else []
        self.blanks.data = {name: typed.get(name, "") for name in names}
        self.spare_blanks.data = {name: text for name, text in typed.items() if text and name not in names}
        if self.is_awaited and key in known and not self.text.text and all(self.blanks.data.values()):
            self.text.data = known[key].layout.text(dict.fromkeys(known[key].layout.keys, "") | self.blanks.data)
        self.ai_parameter.choices = choices({name: name for name in names if ":" not in name})

    def offer_templates(self, sender: Sender | None) -> None:
        """Offers this sender's templates alone."""
        self.set_up(AutomationDraft("", self.trigger, None, []), sender, [])

    @property
    def blank_names(self) -> list[str]:
        return list(self.blanks.data)

    @property
    def stored_id(self) -> int | None:
        typed = str(self.step_id.data or "")
        return int(typed[:18]) if typed.isdecimal() else None

    @property
    def template_use(self) -> TemplateUse | None:
        if self.chosen is None and not self.is_awaited:
            return None
        name, _space, language = one_line(self.template.data).rpartition(" ")
        return TemplateUse(name, language, self.blanks.data, self.ai_parameter.data if self.uses_ai.data else None)

    def validate_amount(self, field: AmountField) -> None:
        if self.trigger.counts_from_a_date and field.minutes(1) % 1:
            raise ValidationError(_("Count whole days, and set the time of day beside them."))
        if field.minutes(self.unit.data) % 1:
            raise ValidationError(_("It must come to a whole number of minutes."))

    def validate_lateness(self, field: AmountField) -> None:
        if (minutes := field.minutes(self.lateness_unit.data)) % 1 or not minutes:
            raise ValidationError(_("It must come to a whole number of minutes, and at least one."))

    def draft(self, trigger: Trigger | None = None) -> StepDraft:
        """Tolerates a half-filled form, because the preview follows every keystroke."""
        if (trigger or self.trigger).counts_from_a_date:
            days = int(self.amount.minutes(1)) * (1 if self.direction.data == 1 else -1)
            offset = days * MINUTES_PER_DAY + offsets.minute_of(self.hour.data or USUAL_HOUR)
        else:
            offset = int(self.amount.minutes(self.unit.data))
        lateness = int(self.lateness.minutes(self.lateness_unit.data)) or None
        instructions = self.ai_instructions.text if self.uses_ai.data else None
        typed = StepDraft(
            offset,
            self.text.text,
            lateness,
            self.template_use,
            instructions,
            self.stored_id,
            self.typed_conditions(),
            self.picture.data,
            () if self.chosen else self.typed_buttons(),
            score_thanks=self.score_thanks.text if self.asks_score.data else None,
        )
        return dataclasses.replace(typed, versions=self._stored.versions_after(typed)) if self._stored else typed

    def in_words(self) -> str:
        step, lines = self.draft(), []
        lines.append(offsets.describe(self.trigger, step.offset_minutes))
        if not self.chosen:
            lines.append(step.text.replace("\r\n", "\n"))
        if use := step.template:
            lines.append(f"{self.template.label.text}: {use.name} ({use.language})")
            lines += (f"{{{{{name}}}}}: {text}" for name, text in use.parameters.items())
        if step.picture:
            lines.append(f"{self.upload.label.text}: {step.picture[:8]}")
        lines += (f"[{each.label}] {'' if each.is_answer else each.value}".strip() for each in step.buttons)
        if step.ai_instructions is not None:
            lines.append(f"{self.ai_instructions.label.text}: {step.ai_instructions}")
        if use and use.ai_parameter:
            lines.append(f"{self.ai_parameter.label.text}: {use.ai_parameter}")
        if step.asks_score:
            lines.append(f"{self.asks_score.label.text}: {step.score_thanks or '—'}")
        if step.lateness_minutes:
            lines.append(_("Gives up if late by %(span)s", span=offsets.duration(step.lateness_minutes)))
        if asked := self.conditions_in_words():
            lines.append(_("Only if %(conditions)s", conditions=asked))
        return "\n".join(lines)

    def conditions_in_words(self) -> str:
        return conditions_in_words(self.typed_conditions(), self.trigger)


def _key(template: Template | TemplateUse) -> str:
    return f"{template.name} {template.language}"


def _label(key: str, *, is_own: bool, uses_templates: bool) -> str:
    name, _space, language = key.rpartition(" ")
    if is_own:
        return f"{name} ({language})"
    if uses_templates:
        return _("%(name)s (%(language)s), not synced yet", name=name, language=language)
    return _("%(name)s (%(language)s), kept for a Meta sender", name=name, language=language)
