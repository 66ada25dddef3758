"""Reads, lists and words a set of conditions, which is stored as a JSON object of values by code."""

from collections.abc import Mapping
from typing import Any

from portal.conditions.base import Condition
from portal.conditions.registry import CONDITIONS
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import listed
from portal.triggers.base import Trigger

Conditions = Mapping[str, Any]


def offered(trigger: Trigger, *, on_step: bool) -> list[Condition]:
    return [
        each
        for each in CONDITIONS
        if (on_step or not each.on_steps_only) and (trigger.has_order or not each.needs_order)
    ]


def field_of(condition: Condition) -> str:
    return f"if_{condition}"


def given(conditions: Conditions | None) -> list[tuple[Condition, Any]]:
    """The conditions that are set, each with its value, in the registry's order."""
    return [(each, conditions[each]) for each in CONDITIONS if each in conditions] if conditions else []


def checked(conditions: Conditions, trigger: Trigger, *, on_step: bool, prefix: str = "") -> dict[str, Any]:
    """The conditions as they are to be stored. `prefix` starts the names of their fields in the editor."""
    if unknown := conditions.keys() - set(CONDITIONS):
        raise RefusedError(_("There is no condition called %(name)s.", name=min(unknown)))
    values = {}
    for condition, value in given(conditions):
        try:
            value = None if value is None else condition.kind.read(value)
        except ValueError as error:
            raise RefusedError(f"{error} ({condition})", field=prefix + field_of(condition)) from None
        if value is None:
            continue
        if condition.on_steps_only and not on_step:
            raise RefusedError(_("The condition %(name)s applies only to a message.", name=condition))
        if condition not in offered(trigger, on_step=on_step):
            raise RefusedError(_("The condition %(name)s needs an order, and this trigger has none.", name=condition))
        values[condition.code] = value
    return values


def in_words(conditions: Conditions | None) -> str:
    """The conditions' clauses, to follow "if" in a sentence."""
    return listed([condition.clause(value) for condition, value in given(conditions)], _("and"))


def explained(sentence: str, unmet: Conditions | None) -> str:
    """A reason's sentence, followed by that of the condition which did not hold."""
    return " ".join([str(sentence), *(condition.reason(value) for condition, value in given(unmet))])
