"""The `{variables}` of a step. Customers read Brazilian Portuguese, whatever the portal's language."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal

from portal.automations.rules import Trigger
from portal.contacts.rules import first_name
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy

MAX_ITEMS_LENGTH = 1000
_VARIABLE = re.compile(r"\{([^{}\n]{1,60})\}")

_PERSON = {
    "primeiro_nome": lazy("First name"),
    "nome": lazy("Full name"),
    "loja": lazy("Shop"),
}
_ORDER = {
    "rb.order_number": lazy("Order number"),
    "rb.order_total": lazy("Order total"),
    "rb.order_issued_at": lazy("Order date"),
    "rb.items": lazy("Items"),
    "rb.event_type": lazy("Event type"),
    "rb.company_id": lazy("Shop code"),
}
_PRESCRIPTION = {
    "rb.recipe_date": lazy("Prescription date"),
    "rb.recipe_expiry": lazy("Prescription expiry"),
}
LABELS = _PERSON | _ORDER | _PRESCRIPTION


def supplied_by(trigger: Trigger) -> dict[str, str]:
    """An order may hold no prescription or several, so only a prescription's own run can name one."""
    return {Trigger.BIRTHDAY: _PERSON, Trigger.PRESCRIPTION: LABELS}.get(trigger, _PERSON | _ORDER)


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


def money(amount: Decimal) -> str:
    return "R$ " + f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


def _day(day: date) -> str:
    return f"{day:%d/%m}/{day.year:04}"


def of_person(name: str, shop: str) -> dict[str, str]:
    return {"nome": name, "primeiro_nome": first_name(name), "loja": shop}


def of_order(
    event_type: str, company_id: str, number: str, total: Decimal, issued_on: date, items: Sequence[str]
) -> dict[str, str]:
    listed = ", ".join(items)
    if len(listed) > MAX_ITEMS_LENGTH:
        listed = textwrap.shorten(listed[: 2 * MAX_ITEMS_LENGTH], MAX_ITEMS_LENGTH, placeholder="…")
    return {
        "rb.order_number": number,
        "rb.order_total": money(total),
        "rb.order_issued_at": _day(issued_on),
        "rb.items": listed,
        "rb.event_type": event_type,
        "rb.company_id": company_id,
    }


def of_prescription(issued_on: date, expires_on: date) -> dict[str, str]:
    return {"rb.recipe_date": _day(issued_on), "rb.recipe_expiry": _day(expires_on)}


def sample(trigger: Trigger, shop: str, today: date) -> dict[str, str]:
    """Invented values for previews and test sends."""
    event_type = Trigger.DELIVERY if trigger is Trigger.PRESCRIPTION else trigger
    values = of_person("Marina Lopes", shop)
    values |= of_order(event_type, "1", "A-1024", Decimal("1234.50"), today, ["Armação", "Lentes multifocais"])
    values |= of_prescription(date.fromordinal(today.toordinal() - 335), date.fromordinal(today.toordinal() + 30))
    return {name: str(values[name]) for name in supplied_by(trigger)}
