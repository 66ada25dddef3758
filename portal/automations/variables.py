"""The `{variables}` of a step. Customers read Brazilian Portuguese, whatever the portal's language."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date

from portal.contacts.names import for_greeting
from portal.contacts.rules import first_name
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.reasons import Reason
from portal.shops.models import Shop
from portal.triggers.base import Trigger
from portal.triggers.registry import TRIGGERS

_VARIABLE = re.compile(r"\{([^{}\n]{1,60})\}")

_PERSON = {
    "primeiro_nome": lazy("First name"),
    "nome": lazy("Full name"),
    "loja": lazy("Shop"),
}
_SHOP = {
    "endereco": lazy("Address"),
    "horario": lazy("Opening hours"),
    "link_avaliacao": lazy("Review link"),
}
_IF_MISSING = {
    "endereco": Reason.SHOP_LACKS_ADDRESS,
    "horario": Reason.SHOP_LACKS_HOURS,
    "link_avaliacao": Reason.SHOP_LACKS_REVIEW_URL,
}
_SAMPLE_SHOP = {
    "endereco": "Rua das Flores, 100",
    "horario": "segunda a sexta, das 9h às 18h",
    "link_avaliacao": "https://example.com/avalie",
}


def supplied_by(trigger: Trigger) -> dict[str, str]:
    """The trigger's variables, the person's and the shop's, each with its label."""
    return {**_PERSON, **trigger.variables, **_SHOP}


def is_variable(name: str) -> bool:
    return any(name in supplied_by(trigger) for trigger in TRIGGERS)


def names_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def _require_single_braces(text: str, field: str) -> None:
    if re.search(r"\{\{.*\}\}", text):
        raise RefusedError(_("Variables take single braces, as in {nome}."), field=field)


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"{{{name}}}" for name in names)


def check_among(text: str, allowed: Collection[str], field: str) -> None:
    """For a text that has no trigger."""
    _require_single_braces(text, field)
    if unknown := [name for name in names_in(text) if name not in allowed]:
        message = _("%(name)s cannot be used here. Use %(names)s.", name=listed(unknown[:1]), names=listed(allowed))
        raise RefusedError(message, field=field)


def check(text: str, trigger: Trigger, field: str) -> None:
    _require_single_braces(text, field)
    for name in names_in(text):
        if not is_variable(name):
            raise RefusedError(_("There is no variable {%(name)s}.", name=name), field=field)
        if name not in supplied_by(trigger):
            message = _("The trigger “%(trigger)s” cannot supply {%(name)s}.", trigger=trigger.label, name=name)
            raise RefusedError(message, field=field)


def render(text: str, values: Mapping[str, str]) -> str:
    """Fills in the variables in one pass, so braces inside a value stay text."""
    return replace(text, lambda name: values.get(name, f"{{{name}}}"))


def replace(text: str, by: Callable[[str], str]) -> str:
    """Puts in each variable's place what `by` makes of its name."""
    return _VARIABLE.sub(lambda match: by(match[1]), text)


def of_person(name: str, shop: str) -> dict[str, str]:
    return {"nome": for_greeting(name), "primeiro_nome": first_name(name), "loja": shop}


def of_shop(shop: Shop | None) -> dict[str, str]:
    """Those of the shop's variables that it has a value for."""
    values = (shop.address, shop.hours_in_words, shop.review_url) if shop else ()
    return {name: value for name, value in zip(_SHOP, values, strict=False) if value}


def missing_at(shop: Shop | None, texts: Iterable[str]) -> list[Reason]:
    """Why these texts cannot be filled in for that shop yet."""
    if not (needed := {name for text in texts for name in names_in(text)} & _SHOP.keys()):
        return []
    known = of_shop(shop)
    return [_IF_MISSING[name] for name in _SHOP if name in needed - known.keys()] if shop else [Reason.NO_SHOP]


def missing_from(data: Mapping[str, str], texts: Iterable[str]) -> set[str]:
    """The trigger's variables that these texts name and a run's data lacks."""
    return {name for text in texts for name in names_in(text)} - {*data, *_PERSON, *_SHOP}


def sample(trigger: Trigger, shop: str, today: date) -> dict[str, str]:
    """Invented values for previews and test sends."""
    return {**of_person("Marina Lopes", shop), **trigger.sample(today), **_SAMPLE_SHOP}
