"""What a step will look like, and what the editor should point out about it."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from portal.automations import ai, offsets, variables
from portal.automations.models import Automation, Step
from portal.automations.proposals import buttons_for
from portal.automations.reviews import State, review_of
from portal.automations.rules import AutomationDraft, StepDraft
from portal.automations.service import checked_step
from portal.automations.wording import (
    Wording,
    as_sent,
    asks_the_model,
    is_deliverable,
    needs_template,
    purpose_of,
    template_of,
    word,
)
from portal.core import clock
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.settings import settings
from portal.providers.llm import Unusable
from portal.senders.models import Sender


@dataclass(frozen=True)
class Preview:
    when: str
    wording: Wording
    warnings: list[str]
    note: str | None
    thanks: str | None = None
    """Set if the step asks for a score."""


def preview(
    draft: AutomationDraft, step: StepDraft, sender: Sender | None, shop: str, with_ai: bool = False
) -> Preview:
    """Previews a step with invented data. `with_ai` calls the model, so no transaction should be open."""
    warnings, stated = _warnings(draft, step, sender), draft.purpose or draft.trigger.purpose
    try:
        if step.text or step.template:
            step = checked_step(dataclasses.replace(step, conditions={}), draft.trigger, sender)
    except RefusedError as refusal:
        warnings.append(str(refusal))
    is_own = step.template is None and sender is not None and sender.provider.reviews_templates
    if is_own and step.versions and sender and review_of(step, stated, sender).state is not State.APPROVED:
        # It shows the wording that is to be approved, while the review says which one goes meanwhile.
        step, sender = dataclasses.replace(step, buttons=buttons_for(step, stated), ai_instructions=None), None
    values = variables.sample(draft.trigger, shop, clock.day_of(clock.now()))
    uses_ai = asks_the_model(step, sender)
    ai_text, note = None, _("The fallback text; the AI writes its own each time") if uses_ai else None
    if uses_ai and with_ai:
        written = ai.write(ai.Request.of(step, sender.agent if sender else None, values))
        if isinstance(written, Unusable):
            warnings.append(str(ai.SENTENCES[written]))
        else:
            ai_text, note = written, _("Written by AI")
    when = offsets.describe(draft.trigger, step.offset_minutes)
    thanks = step.score_thanks and variables.render(step.score_thanks, values)
    return Preview(when, word(step, sender, values, ai_text), list(dict.fromkeys(warnings)), note, thanks)


def template_warning(steps: Iterable[tuple[Automation, Step]], target: Sender) -> str | None:
    """Names those of the steps that the target could not deliver."""
    lacking = [
        _("“%(name)s”, message %(number)d", name=automation.name, number=automation.steps.index(step) + 1)
        for automation, step in steps
        if needs_template(step.as_draft(), target)
    ]
    if not lacking:
        return None
    return _(
        "Through %(name)s, these need an approved template first, or they will not be delivered: %(steps)s. "
        "Submit them in that number's go-live steps, or choose templates in each automation's editor.",
        name=target.name,
        steps="; ".join(lacking),
    )


def _warnings(draft: AutomationDraft, step: StepDraft, sender: Sender | None) -> list[str]:
    warnings = []
    if not draft.shop_hours and offsets.may_go_at_night(draft.trigger, step.offset_minutes, draft.hours):
        warnings.append(_("This message may go at night. Change its time, or set sending hours."))
    if sender and sender.provider.window and not (step.template or step.versions):
        warnings.append(
            _(
                "Meta delivers free text only within 24 hours of the customer's last message. Otherwise "
                "this one is stopped. Submit it for approval, so that it can start a conversation."
            )
        )
    template = template_of(step, sender)
    if template and template.layout.has_image and not as_sent(step, sender).picture:
        warnings.append(_("This template needs a picture. Its messages wait until you attach one."))
    elif sender and not is_deliverable(step, sender):
        warnings.append(_("Meta has not approved this template, or has changed it. Its messages wait."))
    if sender and not sender.uses_templates and step.template and step.ai_instructions:
        warnings.append(
            _(
                "This sender has no templates, so the AI has no blank to fill. Choose free text to have it "
                "write the message."
            )
        )
    if sender and step.ai_instructions and not as_sent(step, sender).ai_instructions:
        warnings.append(_("An approved text cannot change, so the fallback goes and the AI is not used."))
    stated = draft.purpose or draft.trigger.purpose
    if purpose_of(stated, step, sender) is not stated:
        warnings.append(_("Meta classes this template as marketing, so whoever refused offers does not get it."))
    if step.ai_instructions and not (settings().llm_base_url and settings().llm_model):
        warnings.append(str(ai.SENTENCES[Unusable.NO_MODEL]))
    return warnings
