from collections.abc import Sequence
from typing import Any

from wtforms import BooleanField, FloatField, SelectField
from wtforms.validators import InputRequired, NumberRange, Optional, ValidationError

from portal.core.i18n import _, lazy
from portal.providers.base import Provider
from portal.senders.models import Agent, Sender
from portal.senders.rules import MAX_DAILY_LIMIT, MAX_GAP_SECONDS, SenderDraft
from portal.web.fields import Form, LineField, ParagraphField, SecretField, WholeNumberField, choices, optional_id


class SecondsField(FloatField):
    """Shows 20, not 20.0, and reads a decimal comma."""

    def process_formdata(self, valuelist: list[Any]) -> None:
        super().process_formdata([typed.replace(",", ".") for typed in valuelist])

    def _value(self) -> str:
        return str(self.raw_data[0]) if self.raw_data else f"{self.data or 0:g}"


class SenderForm(Form):
    name = LineField(lazy("Name"), [InputRequired()], description=lazy("For your team; customers do not see it."))
    agent_id = SelectField(
        lazy("Main agent"),
        coerce=optional_id,
        description=lazy("Messages go only while the sender has an active agent."),
    )
    gap_seconds = SecondsField(
        lazy("Seconds between messages"),
        [NumberRange(0, MAX_GAP_SECONDS)],
        description=lazy("At 0, messages go as fast as the provider allows."),
    )
    daily_limit = WholeNumberField(
        lazy("Most people in 24 hours (optional)"),
        [Optional(), NumberRange(1, MAX_DAILY_LIMIT)],
        description=lazy(
            "Marketing may use four fifths, and what does not fit waits. If Meta states a lower limit, that one holds."
        ),
    )
    active = BooleanField(lazy("Active"), default=True, description=lazy("While inactive, its messages wait."))

    def draft(self, provider: Provider) -> SenderDraft:
        typed = {setting.name: self[setting.name].text.strip() for setting in provider.settings if setting.name in self}
        settings = {name: value for name, value in typed.items() if value}
        return SenderDraft(
            self.name.text,
            provider,
            self.agent_id.data,
            self.gap_seconds.data or 0,
            self.active.data,
            settings,
            self.daily_limit.data,
        )


def sender_form(
    provider: Provider, sender: Sender | None, agents: Sequence[Agent], *, asks_settings: bool = True, **options: Any
) -> SenderForm:
    """A sender's form, with its provider's own settings. Secrets are write-only."""

    def refuse_operators_secret(form: Form, field: LineField) -> None:
        if provider.is_operators_secret(field.text.strip()):
            raise ValidationError(_("This key belongs to the whole server. Use one that is this number's alone."))

    required = [] if sender else [InputRequired()]
    hint = _("Stored encrypted and never shown. Leave it empty to keep the current one.") if sender else ""
    fields = {
        setting.name: SecretField(setting.label, [*required, refuse_operators_secret], description=hint)
        if setting.secret
        else LineField(setting.label, [*required, refuse_operators_secret])
        for setting in provider.settings
        if asks_settings
    }
    start = (
        sender.options
        if sender
        else {
            "gap_seconds": provider.usual_gap_seconds,
            "agent_id": agents[0].id if agents else None,
        }
    )
    form: SenderForm = type("ProviderForm", (SenderForm,), fields)(obj=sender, data=start, **options)
    form.agent_id.choices = choices({"": _("None yet"), **{agent.id: agent.name for agent in agents}})
    return form


class AgentForm(Form):
    name = LineField(lazy("Name"), [InputRequired()])
    instructions = ParagraphField(
        lazy("How it speaks (optional)"),
        description=lazy("Tone and manners, for messages written by AI. Example: Warm and brief; no slang."),
    )
    active = BooleanField(
        lazy("Active"), default=True, description=lazy("While inactive, the messages of its senders wait.")
    )


class MoveForm(Form):
    target_id = SelectField(lazy("Move to"), coerce=int)

    def __init__(self, senders: Sequence[Sender], leaving: int | None) -> None:
        super().__init__()
        self.target_id.choices = choices({sender.id: sender.name for sender in senders if sender.id != leaving})


class MoveEverythingForm(MoveForm):
    without_templates = BooleanField(lazy("Move even if those messages have no template"))


class DailyCapForm(Form):
    daily_message_cap = WholeNumberField(
        lazy("Most messages per contact a day (optional)"),
        [Optional(), NumberRange(1, 100)],
        description=lazy("Messages past the limit wait for the next day. Leave it empty for no limit."),
    )
    marketing_cap = WholeNumberField(
        lazy("Most marketing messages per phone in 30 days (optional)"),
        [Optional(), NumberRange(1, 100)],
        description=lazy("Marketing past the limit is skipped. Service messages do not count."),
    )
