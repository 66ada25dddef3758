"""The templates with which staff can write outside Meta's window."""

from collections.abc import Mapping

from portal.automations.proposals import BLANKS, LANGUAGE
from portal.senders.models import Sender, Template
from portal.senders.template_rules import OWN_PREFIX

NAME = f"{OWN_PREFIX}retomar_conversa"
TEXT = "Olá! Aqui é da {{loja}}. Queremos continuar o seu atendimento por aqui. Podemos falar agora?"
DEFINITION = {
    "name": NAME,
    "language": LANGUAGE,
    "category": "UTILITY",
    "parameter_format": "NAMED",
    "components": [
        {
            "type": "BODY",
            "text": TEXT,
            "example": {"body_text_named_params": [{"param_name": "loja", "example": "Ótica Aurora"}]},
        },
        {"type": "BUTTONS", "buttons": [{"type": "QUICK_REPLY", "text": "Podemos, sim"}]},
    ],
}
"""The portal's own. A tap on its button opens the window."""


def ready_made(sender: Sender) -> Template | None:
    return sender.template(NAME, LANGUAGE)


def offered(sender: Sender) -> dict[str, Template]:
    """By `key_of`, the portal's own first and marketing last. Those derived from steps belong to their journeys."""
    usable = (each for each in sender.templates if each.is_usable and not each.layout.has_image)
    fitting = (each for each in usable if each.name == NAME or not each.is_own)
    return {key_of(each): each for each in sorted(fitting, key=lambda each: (each.name != NAME, each.is_marketing))}


def key_of(template: Template) -> str:
    return f"{template.name} {template.language}"


def proposed_blanks(template: Template, values: Mapping[str, str]) -> dict[str, str]:
    """Fills in the blanks that are named as the portal names its variables."""
    known = {blank: values.get(variable, "") for variable, blank in BLANKS.items()}
    return {key: known.get(key, "") for key in template.layout.keys}
