"""Submits steps to their providers' review, as templates."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations import reviews, variables
from portal.automations.models import Automation, Step
from portal.automations.proposals import LANGUAGE, Proposal, propose
from portal.automations.reviews import State
from portal.automations.rules import AutomationDraft, StepDraft
from portal.automations.service import require_reach
from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.services import senders as sender_service
from portal.journeys.services.manual import sample_shop
from portal.pictures.service import image_of
from portal.providers.base import Submitted
from portal.providers.events import TemplateEvent
from portal.providers.whatsapp import Fault, ProviderError, TemplateFlaw, TemplateRefusedError
from portal.reasons import FAULT_SENTENCES
from portal.senders import templates
from portal.senders.models import Sender, Template
from portal.senders.template_rules import GONE, REFUSED_ON_SENDING, UNDER_REVIEW, Layout
from portal.senders.template_words import FLAWS

SIMULATED_VERDICTS = {
    "approve": ("APPROVED", None, None),
    "marketing": ("APPROVED", "MARKETING", None),
    "reject": ("REJECTED", None, "INVALID_FORMAT"),
}


def proposal_for(
    session: Session, organization_id: int, draft: AutomationDraft, step: StepDraft, field: str = ""
) -> Proposal:
    """Raises RefusedError if the step breaks one of Meta's rules. The examples are invented."""
    examples = variables.sample(draft.trigger, sample_shop(session, organization_id), clock.day_of(clock.now()))
    return propose(step, draft.purpose or draft.trigger.purpose, draft.name, examples, field)


@use_case
def save_keeping_templates(
    session: Session, actor: Actor, automation: Automation | None, save: Callable[[], Automation]
) -> Automation:
    """Calls `save`, in which steps may leave picked templates for their own wording. Those go meanwhile."""
    lock_organization(session, actor.organization_id)
    stored = [(each, each.as_draft()) for each in (automation.steps if automation else ())]
    automation = save()
    for step, before in stored:
        if step.template is None:
            reviews.keep_picked_template(step, before)
    reviews.tidy_versions(session, automation)
    return automation


def unsubmitted(automation: Automation, senders: Iterable[Sender]) -> list[Step]:
    """The steps that some of these senders has not been asked to review as they read now."""
    return [step for step in automation.steps if _is_unsubmitted(step.as_draft(), automation.purpose, senders)]


def _is_unsubmitted(step: StepDraft, purpose: Purpose, senders: Iterable[Sender]) -> bool:
    found = reviews.reviews_of(step, purpose, senders)
    # A picked template is for Meta's numbers. A sandbox sends its text.
    return any(
        each.state is State.NOT_SUBMITTED and (each.sender.uses_templates or step.template is None) for each in found
    )


def submit(
    session: Session, actor: Actor, automation: Automation, steps: Sequence[Step], senders: Sequence[Sender]
) -> dict[Step, str | None]:
    """Submits the steps, once to each business account. Returns for each why it was refused, or None."""
    require_reach(actor, automation)
    if not (accounts := reviews.reviewers(senders)):
        raise RefusedError(_("Choose a Meta or sandbox sender first: the others have no templates to approve."))
    _begin(session, actor, automation)
    refusals: dict[Step, str | None] = dict.fromkeys(steps)
    for sender in accounts:
        with _as_refusal(sender):
            _sync(session, sender)
            for step in steps:
                try:
                    _submit_step(session, actor, automation, step, sender)
                except RefusedError as refusal:
                    refusals[step] = refusals[step] or str(refusal)
    return refusals


@use_case
def _begin(session: Session, actor: Actor, automation: Automation) -> None:
    """Runs the checks that wait for the lock, such as a form's version, before any call."""
    lock_organization(session, actor.organization_id)
    if automation.archived_at:
        raise RefusedError(_("An archived automation cannot change. Duplicate it instead."))


@contextlib.contextmanager
def _as_refusal(sender: Sender) -> Iterator[None]:
    try:
        yield
    except ProviderError as error:
        message = _("The submission through %(name)s did not finish. Submitting again is safe.", name=sender.name)
        raise RefusedError(f"{message} {FAULT_SENTENCES[error.fault]}") from None


def _sync(session: Session, sender: Sender) -> None:
    """Brings the copy up to date, which also finds a template whose creation got no answer."""
    try:
        if sender.uses_templates:
            sender_service.sync_templates(session, sender)
    except ProviderError as error:
        if error.fault is not Fault.UNCLEAR_ANSWER:  # Also said of an account whose templates were all deleted.
            raise


def _submit_step(session: Session, actor: Actor, automation: Automation, step: Step, sender: Sender) -> None:
    draft = step.as_draft()
    if reviews.review_of(draft, automation.purpose, sender).state in (State.APPROVED, State.PENDING):
        return None
    proposal = proposal_for(session, actor.organization_id, automation.as_draft(), draft)
    if twin := _twin_of(proposal, sender):
        if twin.status == "REJECTED" and twin.is_own and not twin.name.startswith(proposal.name):
            _delete(session, sender, twin)
        else:
            return _record(session, actor, automation, step, sender, proposal, _reusable(twin, proposal).name)
    name = proposal.free_name({each.name for each in sender.templates})
    provider, values = sender.provider, sender.provider_settings()
    sample = image_of(session, actor.organization_id, draft.picture) if draft.picture else None
    session.commit()  # No transaction stays open during a network call.
    try:
        answer = provider.submit_template(values, proposal.definition(name), sample)
    except TemplateRefusedError as error:
        if error.flaw is TemplateFlaw.NAME_TAKEN:  # As when a colleague submitted it a moment ago.
            _sync(session, sender)
            if twin := _twin_of(proposal, sender):
                return _record(session, actor, automation, step, sender, proposal, _reusable(twin, proposal).name)
        raise RefusedError(f"{FLAWS[error.flaw]} (Meta {error.code})") from None
    return _record(session, actor, automation, step, sender, proposal, name, answer)


def submit_alone(session: Session, actor: Actor, sender: Sender, definition: Mapping[str, Any]) -> None:
    """Submits a template that no step stands for, unless the account has it already."""
    with _as_refusal(sender):
        _sync(session, sender)
        if sender.template(definition["name"], definition["language"]):
            return
        provider, values = sender.provider, sender.provider_settings()
        session.commit()  # No transaction stays open during a network call.
        try:
            answer = provider.submit_template(values, definition, None)
        except TemplateRefusedError as error:
            raise RefusedError(f"{FLAWS[error.flaw]} (Meta {error.code})") from None
    audit.record(session, actor, "sender.template_submitted", sender.id)
    templates.note_submission(session, sender, definition, answer)


def _twin_of(proposal: Proposal, sender: Sender) -> Template | None:
    """The account's template with the same body and footer, beside which Meta would reject another."""
    words = Layout.of(proposal.components).words
    twins = [
        each
        for each in sender.templates
        if each.language == LANGUAGE and each.status not in (GONE, REFUSED_ON_SENDING)
        if each.layout.words == words
    ]
    return min(twins, key=lambda each: each.status == "REJECTED", default=None)


def _reusable(twin: Template, proposal: Proposal) -> Template:
    if twin.layout != Layout.of(proposal.components):
        message = _(
            "Meta takes no two templates with the same text, and %(name)s has this one with other buttons, "
            "spacing or header. Change a word too.",
            name=twin.name,
        )
        raise RefusedError(message)
    if twin.status not in ("APPROVED", *UNDER_REVIEW):
        raise RefusedError(_("Meta has already rejected or stopped this very message. Change it first."))
    return twin


def _delete(session: Session, sender: Sender, rejected: Template) -> None:
    provider, values, name = sender.provider, sender.provider_settings(), rejected.name
    session.commit()
    provider.delete_template(values, name)
    templates.note_deletion(session, sender, name, LANGUAGE)


@use_case
def _record(
    session: Session,
    actor: Actor,
    automation: Automation,
    step: Step,
    sender: Sender,
    proposal: Proposal,
    name: str,
    answer: Submitted | None = None,
) -> None:
    """Gives the step its new version. Without an `answer`, the account had the template already."""
    lock_organization(session, actor.organization_id)
    if answer:
        templates.note_submission(session, sender, proposal.definition(name), answer)
    if (stored := step.as_draft()) == proposal.step:
        reviews.keep_picked_template(step, stored)
    if step.template is None:  # Else a template was picked for it meanwhile.
        step.keep_versions([proposal.version(name), *step.as_draft().versions])
    audit.record(session, actor, "automation.submitted", automation.id, step=step.id, sender=sender.id)
    sender_service.follow_templates(session, actor.organization_id)


@use_case
def simulate_review(session: Session, sender: Sender, name: str, verdict: str) -> None:
    """Plays Meta's reviewer for a sandbox."""
    lock_organization(session, sender.organization_id)
    template = sender.template(name, LANGUAGE)
    if not sender.is_sandbox or template is None or template.status not in UNDER_REVIEW:
        raise RefusedError(_("This template is not waiting for a simulated review."))
    status, category, rejection = SIMULATED_VERDICTS[verdict]
    event = TemplateEvent(name, LANGUAGE, status, category, rejection=rejection)
    for sandbox in templates.sharing_with(session, sender):
        sender_service.note_template_event(session, sandbox, event)
