"""The `{variables}` of a step. Customers read Brazilian Portuguese, whatever the portal's language."""

import re
from collections.abc import Mapping
from datetime import date

from portal.contacts.rules import first_name
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.triggers.base import Trigger
from portal.triggers.registry import TRIGGERS

_VARIABLE = re.compile(r"\{([^{}\n]{1,60})\}")

_PERSON = {
    "primeiro_nome": lazy("First name"),
    "nome": lazy("Full name"),
    "loja": lazy("Shop"),
}


def supplied_by(trigger: Trigger) -> dict[str, str]:
    """The trigger's variables and the person's, each with its label."""
    return {**_PERSON, **trigger.variables}


def is_variable(name: str) -> bool:
    return any(name in supplied_by(trigger) for trigger in TRIGGERS)


def names_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def check(text: str, trigger: Trigger, field: str) -> None:
    if re.search(r"\{\{.*\}\}", text):
        raise RefusedError(_("Variables take single braces, as in {nome}."), field=field)
    for name in names_in(text):
        if not is_variable(name):
            raise RefusedError(_("There is no variable {%(name)s}.", name=name), field=field)
        if name not in supplied_by(trigger):
            message = _("The trigger “%(trigger)s” cannot supply {%(name)s}.", trigger=trigger.label, name=name)
            raise RefusedError(message, field=field)


def render(text: str, values: Mapping[str, str]) -> str:
    """Fills in the variables in one pass, so braces inside a value stay text."""
    return _VARIABLE.sub(lambda match: values.get(match[1], match[0]), text)


def of_person(name: str, shop: str) -> dict[str, str]:
    return {"nome": name, "primeiro_nome": first_name(name), "loja": shop}


def sample(trigger: Trigger, shop: str, today: date) -> dict[str, str]:
    """Invented values for previews and test sends."""
    return {**of_person("Marina Lopes", shop), **trigger.sample(today)}
