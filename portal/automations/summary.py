"""Says in a few plain sentences what an automation will do."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

from portal.automations import offsets
from portal.automations.rules import AutomationDraft, StepDraft
from portal.conditions import rules as conditions
from portal.contacts.rules import Purpose
from portal.core.errors import RefusedError
from portal.core.i18n import _, ngettext
from portal.core.text import listed
from portal.triggers.base import Trigger


def summary_of(draft: AutomationDraft, shops: Mapping[str, str]) -> str:
    return " ".join(_sentences(draft, shops))


def conditions_in_words(given: conditions.Conditions, trigger: Trigger) -> str:
    """Leaves out one that is still being typed, and cannot be read yet."""
    readable: dict[str, object] = {}
    for code, value in given.items():
        with contextlib.suppress(RefusedError):
            readable |= conditions.checked({code: value}, trigger, on_step=True)
    return conditions.in_words(readable)


def _sentences(draft: AutomationDraft, shops: Mapping[str, str]) -> Iterator[str]:
    trigger, occasion = draft.trigger, str(draft.trigger.occasion)
    if names := [shops.get(each) or _("%(id)s (removed shop)", id=each) for each in draft.company_ids]:
        occasion = _("%(occasion)s, at %(shops)s", occasion=occasion, shops=listed(names, _("or")))
    if on_entry := conditions_in_words(draft.conditions, trigger):
        occasion = _("%(occasion)s, if %(conditions)s", occasion=occasion, conditions=on_entry)
    steps = sorted(draft.steps, key=lambda step: step.offset_minutes)
    if not steps:
        yield _("%(occasion)s, it sends nothing yet.", occasion=occasion)
    elif len(steps) == 1:
        yield _("%(occasion)s, it sends one message: %(when)s.", occasion=occasion, when=_when(trigger, steps[0]))
    else:
        times = {"first": _when(trigger, steps[0]), "last": _when(trigger, steps[-1])}
        yield _(
            "%(occasion)s, it sends up to %(count)d messages: the first %(first)s; the last %(last)s.",
            occasion=occasion,
            count=len(steps),
            **times,
        )
    numbers = defaultdict(list)
    for number, step in enumerate(draft.steps, 1):
        if asked := conditions_in_words(step.conditions, trigger):
            numbers[asked].append(str(number))
    for asked, which in numbers.items():
        values = {"numbers": listed(which, _("and")), "conditions": asked}
        yield ngettext(
            "Message %(numbers)s goes only if %(conditions)s.",
            "Messages %(numbers)s go only if %(conditions)s.",
            len(which),
            **values,
        )
    if draft.shop_sender:
        yield _("Each shop writes from its own number.")
    yield from (str(rule.effect) for rule in draft.stop_rules)
    if (draft.purpose or trigger.purpose) is Purpose.MARKETING:
        yield _("It is marketing, so whoever refused offers gets none of it.")
    if draft.holdout_percent:
        yield _("A draw leaves %(percent)d%% without it, for comparison.", percent=draft.holdout_percent)


def _when(trigger: Trigger, step: StepDraft) -> str:
    when = offsets.describe(trigger, step.offset_minutes)
    return when[0].lower() + when[1:]
