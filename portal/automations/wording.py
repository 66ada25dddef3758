"""A step's final words: its text or its template, filled in. Previews and real sends both come from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from portal.automations import variables
from portal.automations.rules import StepDraft
from portal.contacts.rules import Purpose
from portal.providers.whatsapp import MAX_TEXT_LENGTH
from portal.senders.models import Sender, Template


@dataclass(frozen=True)
class Wording:
    text: str
    template: dict[str, Any] | None = None
    """As Meta's API takes it."""


def template_of(step: StepDraft, sender: Sender | None) -> Template | None:
    return sender.template(step.template.name, step.template.language) if sender and step.template else None


def sender_to_show(step: StepDraft, senders: Sequence[Sender]) -> Sender | None:
    """Of several shops' numbers, the one to check and preview a step on: if any has its template, that one."""

    def fitness(sender: Sender) -> tuple[bool, ...]:
        return sender.uses_templates, is_deliverable(step, sender), template_of(step, sender) is not None

    return max(senders, key=fitness, default=None)


def purpose_of(stated: Purpose, step: StepDraft, sender: Sender | None) -> Purpose:
    """A step's purpose: its automation's, unless its template is in the marketing category."""
    template = template_of(step, sender)
    return Purpose.MARKETING if template and template.is_marketing else stated


def is_deliverable(step: StepDraft, sender: Sender) -> bool:
    """Whether its template is approved and has the blanks that it fills. Without templates it goes as plain text."""
    if step.template is None or not sender.uses_templates:
        return True
    template = template_of(step, sender)
    return template is not None and template.is_usable and set(template.layout.keys) == step.template.parameters.keys()


def needs_template(step: StepDraft, sender: Sender) -> bool:
    """Whether the step cannot start a conversation on this sender, for want of an approved template."""
    return sender.uses_templates and (step.template is None or not is_deliverable(step, sender))


def asks_the_model(step: StepDraft, sender: Sender | None) -> bool:
    """Whether a model writes for this step. One that fills a blank does not, on a sender without that template."""
    return bool(step.ai_instructions) and (step.template is None or template_of(step, sender) is not None)


def word(step: StepDraft, sender: Sender | None, values: Mapping[str, str], ai_text: str | None = None) -> Wording:
    """Fills in a step. Without `ai_text` an AI step reads as its fallback; with it, no variable in it is replaced."""
    template = template_of(step, sender)
    if step.template is None or template is None:
        written = None if step.template else ai_text
        return Wording((written or variables.render(step.text, values))[:MAX_TEXT_LENGTH])
    filled = {key: variables.render(text, values) for key, text in step.template.parameters.items()}
    if ai_text and step.template.ai_parameter:
        filled[step.template.ai_parameter] = ai_text
    text, components = template.layout.fill(filled)
    return Wording(text, {"name": template.name, "language": {"code": template.language}, "components": components})
