"""A step's final words: its text or its template, filled in. Previews and real sends both come from here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from portal.automations import variables
from portal.automations.rules import StepDraft
from portal.providers.whatsapp import MAX_TEXT_LENGTH
from portal.senders.models import Sender, Template


@dataclass(frozen=True)
class Wording:
    text: str
    template: dict[str, Any] | None = None
    """As Meta's API takes it."""


def template_of(step: StepDraft, sender: Sender | None) -> Template | None:
    return sender.template(step.template.name, step.template.language) if sender and step.template else None


def is_deliverable(step: StepDraft, sender: Sender) -> bool:
    """A template must be approved, and still have the blanks that the step fills. Off Meta it goes as plain text."""
    if step.template is None or not sender.uses_templates:
        return True
    template = template_of(step, sender)
    return template is not None and template.is_usable and set(template.layout.keys) == step.template.parameters.keys()


def needs_template(step: StepDraft, sender: Sender) -> bool:
    """Whether the step cannot start a conversation on this sender, for want of an approved template."""
    return sender.uses_templates and (step.template is None or not is_deliverable(step, sender))


def asks_the_model(step: StepDraft, sender: Sender | None) -> bool:
    """A blank's instruction cannot write a whole message, so without its template such a step reads as its text."""
    return bool(step.ai_instructions) and (step.template is None or template_of(step, sender) is not None)


def word(step: StepDraft, sender: Sender | None, values: Mapping[str, str], ai_text: str | None = None) -> Wording:
    """Without `ai_text`, an AI step reads as its fallback. The model's words are never searched for variables."""
    template = template_of(step, sender)
    if step.template is None or template is None:
        written = None if step.template else ai_text
        return Wording((written or variables.render(step.text, values))[:MAX_TEXT_LENGTH])
    filled = {key: variables.render(text, values) for key, text in step.template.parameters.items()}
    if ai_text and step.template.ai_parameter:
        filled[step.template.ai_parameter] = ai_text
    text, components = template.layout.fill(filled)
    return Wording(text, {"name": template.name, "language": {"code": template.language}, "components": components})
