"""Recognises a message that the customer has already had: in this run before an edit, or in another run."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping

from portal.automations import variables
from portal.automations.models import Step
from portal.automations.rules import StepDraft
from portal.automations.wording import asks_the_model, word
from portal.core.phones import match_key
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE
from portal.senders.models import Sender

Words = str | tuple[str, str]
"""A message's text; or, if a model writes it, its fallback and its instructions."""


def would_repeat(
    send: Send, run: Run, others: Iterable[Send], sender: Sender, values: Mapping[str, str], *, by_ai: bool
) -> bool:
    """Whether the run has had the send's wording as often as that wording stands among the automation's steps.

    The text counts too: a send from before wordings had keys has nothing else, and two wordings may read the same.
    """
    earlier = [
        each
        for each in others
        if each.run_id == run.id and each.step_id != send.step_id and each.state in MAY_HAVE_GONE
    ]
    if send.step is None or not earlier:
        return False

    def text_of(step: StepDraft) -> str:
        return word(step, sender, values).text

    key = send.step.as_sent(sender).wording_key(by_ai=by_ai)
    text = None if by_ai else text_of(send.step.as_draft())
    # By step, so that a resend counts as the message that it repeats.
    received = {each.step_id for each in earlier if key in _keys_of(each) or (text and each.said(text))}
    # As they are written: an earlier version that still goes does not stand among them a second time.
    steps = (dataclasses.replace(step.as_draft(), versions=()) for step in run.automation.steps)
    standing = sum(key in step.wording_keys or text_of(step) == text for step in steps)
    return len(received) >= max(standing, bool(send.step.versions)) > 0


def _keys_of(gone: Send) -> Collection[str | None]:
    """The wordings that a send counts as. A fallback also counts as the instruction that it replaced."""
    keys = gone.step.as_draft().wording_keys if gone.step and gone.ai_unusable else set()
    return keys if gone.wording_key in keys else {gone.wording_key}


def words_of(step: Step, sender: Sender, values: Mapping[str, str]) -> Words:
    """What makes a step's messages identical. A model words each anew, so for it that is what it would be given."""
    draft = step.as_sent(sender)
    text = word(draft, sender, values).text
    return (text, variables.render(draft.ai_instructions or "", values)) if asks_the_model(draft, sender) else text


def twin_of(
    run: Run,
    step: Step,
    others: Iterable[Send],
    sender: Sender,
    values_of: Callable[[Run], Mapping[str, str]],
    merged_phone_keys: Collection[str] = (),
) -> Send | None:
    """The latest send in which another run gave this step's identical words to a phone of the contact's."""
    words = words_of(step, sender, values_of(run))

    def is_identical(other: Send, its: Run) -> bool:
        return words == (other.text if isinstance(words, str) else words_of(step, sender, values_of(its)))

    twins = (
        other
        for other in others
        if other.step_id == step.id and other.state in MAY_HAVE_GONE and other.run and other.run is not run
        if match_key(other.phone or "") in (run.contact.phone_key, *merged_phone_keys)
        and is_identical(other, other.run)
    )
    return max(twins, key=lambda twin: twin.happened_at, default=None)
