"""The `{variables}` of a step. Customers read Brazilian Portuguese, whatever the portal's language."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from portal.automations.rules import Trigger
from portal.contacts.rules import first_name
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.orders.variables import ORDER_LABELS, PRESCRIPTION_LABELS, of_order, of_prescription

_VARIABLE = re.compile(r"\{([^{}\n]{1,60})\}")

_PERSON = {
    "primeiro_nome": lazy("First name"),
    "nome": lazy("Full name"),
    "loja": lazy("Shop"),
}
LABELS = _PERSON | ORDER_LABELS | PRESCRIPTION_LABELS


def supplied_by(trigger: Trigger) -> dict[str, str]:
    """An order may hold no prescription or several, so only a prescription's own run can name one."""
    return {Trigger.BIRTHDAY: _PERSON, Trigger.PRESCRIPTION: LABELS}.get(trigger, _PERSON | ORDER_LABELS)


def names_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def check(text: str, trigger: Trigger, field: str) -> None:
    if re.search(r"\{\{.*\}\}", text):
        raise RefusedError(_("Variables take single braces, as in {nome}."), field=field)
    for name in names_in(text):
        if name not in LABELS:
            raise RefusedError(_("There is no variable {%(name)s}.", name=name), field=field)
        if name not in supplied_by(trigger):
            message = _("The trigger “%(trigger)s” cannot supply {%(name)s}.", trigger=trigger.label, name=name)
            raise RefusedError(message, field=field)


def render(text: str, values: Mapping[str, str]) -> str:
    """One pass, so braces inside a value stay text."""
    return _VARIABLE.sub(lambda match: values.get(match[1], match[0]), text)


def of_person(name: str, shop: str) -> dict[str, str]:
    return {"nome": name, "primeiro_nome": first_name(name), "loja": shop}


def sample(trigger: Trigger, shop: str, today: date) -> dict[str, str]:
    """Invented values for previews and test sends."""
    event_type = Trigger.DELIVERY if trigger is Trigger.PRESCRIPTION else trigger
    values = of_person("Marina Lopes", shop)
    values |= of_order(event_type, "1", "A-1024", Decimal("1234.50"), today, ["Armação", "Lentes multifocais"])
    values |= of_prescription(date.fromordinal(today.toordinal() - 335), date.fromordinal(today.toordinal() + 30))
    return {name: str(values[name]) for name in supplied_by(trigger)}
