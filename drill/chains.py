"""The drill's organizations: their shops, numbers and automations, as provisioning files."""

import functools
import re
import secrets
from typing import Any

from drill.evidence import Key

META, EVOLUTION = "meta", "evolution"
CHAINS = {
    "aurora": {"aurora-1": META, "aurora-2": META, "aurora-3": EVOLUTION},
    "boreal": {"boreal-1": EVOLUTION, "boreal-2": META},
    "cristal": {"cristal-1": META, "cristal-2": EVOLUTION},
}
"""Each has a number for each shop. Their shops, customers and orders share ids and phones, so a leak would show."""
PROVIDER_OF = {number: provider for numbers in CHAINS.values() for number, provider in numbers.items()}
ACES_ID = "70"
SALE, RELEASE, DELIVERY = "venda_convertida", "mercadoria_liberada", "venda_entregue"
LENSES, PRESCRIPTION, BIRTHDAY = "lentes", "receita_vencida", "aniversario"
AUTOMATIONS = (SALE, RELEASE, DELIVERY, LENSES, PRESCRIPTION, BIRTHDAY)
LARGE_TOTAL, LENS, UNWANTED_TAG = 500, "lente de contato", "devedor"
HOLDOUT_PERCENT, FIRST_PER_DAY = 30, 20
TEMPLATE, TEMPLATE_BODY = "aviso", "Aviso: {{1}}."
_TEXT = re.compile(r"Aviso: (\w+) (\w+)\+(\d+) (.+?)(?: v(\d+))?\.")
_ORDER, _NAME = "{rb.order_number}", "{nome}"


@functools.cache
def secret(*of: str) -> str:
    return secrets.token_hex()


def shops_of(chain: str) -> list[str]:
    return [str(place) for place in range(1, len(CHAINS[chain]) + 1)]


def numbers_of(chain: str, edition: int) -> dict[str, str]:
    """By shop. Each edit gives every shop its neighbour's number."""
    numbers = list(CHAINS[chain])
    return {shop: numbers[(place + edition) % len(numbers)] for place, shop in enumerate(shops_of(chain))}


def removed_steps(edition: int) -> list[tuple[str, int]]:
    return [(RELEASE, 1)] if edition else []


def read_text(text: str) -> tuple[Key, int | None]:
    """The message that a text names, and the edition of its wording. Any other text gets a key of no organization."""
    if found := _TEXT.fullmatch(text):
        return Key(found[1], found[2], int(found[3]), found[4]), int(found[5]) if found[5] else None
    return Key("", "", 0, text), None


def administrator_of(chain: str) -> dict[str, str]:
    return {"email": f"{chain}@example.com", "password": secret(chain, "password")}


def setup(chain: str, edition: int) -> dict[str, Any]:
    """The whole organization. Each edition rewords every step."""

    def automation(name: str, subject: str, steps: dict[int, dict[str, Any]], **options: Any) -> dict[str, Any]:
        kept = [
            _step(Key(chain, name, minutes, f"{subject} v{edition}"), conditions)
            for minutes, conditions in steps.items()
            if (name, minutes) not in removed_steps(edition)
        ]
        return {"name": name, "trigger": name, "shop_sender": True, "active": True, "steps": kept, **options}

    shops = {shop: {"name": f"Loja {shop}", "sender": number} for shop, number in numbers_of(chain, edition).items()}
    return {
        "organization": {"slug": chain, "name": chain},
        "connection": {"rb_aces_id": ACES_ID, "companies": shops},
        "users": [{"name": "Ana", "role": "administrator", **administrator_of(chain)}],
        "senders": [_sender(number) for number in CHAINS[chain]],
        "automations": [
            automation(SALE, _ORDER, {0: {}, 1: {"total_at_least": str(LARGE_TOTAL)}}),
            automation(RELEASE, _ORDER, {0: {}, 1: {}}),
            automation(DELIVERY, _ORDER, {0: {}}),
            automation(LENSES, _ORDER, {0: {}}, trigger=DELIVERY, conditions={"items_contain": [LENS]}),
            automation(PRESCRIPTION, _NAME, {0: {}}),
            automation(BIRTHDAY, _NAME, {0: {}}),
        ],
    }


def campaign(chain: str, name: str) -> dict[str, Any]:
    """A draft, to those who are tagged with its name."""
    draft = {
        "name": name,
        "trigger": "campanha",
        "shop_sender": True,
        "audience": {"tags_any": [name]},
        "conditions": {"tags_none": [UNWANTED_TAG]},
        "holdout_percent": HOLDOUT_PERCENT,
        "per_day": FIRST_PER_DAY,
        "steps": [_step(Key(chain, name, 0, _NAME), {})],
    }
    return {"organization": {"slug": chain, "name": chain}, "automations": [draft]}


def _step(key: Key, conditions: dict[str, Any]) -> dict[str, Any]:
    template = {"name": TEMPLATE, "parameters": [str(key)]}
    return {"offset_minutes": key.minutes, "template": template, "conditions": conditions}


def _sender(number: str) -> dict[str, Any]:
    token, hook = secret(number, "token"), secret(number, "hook")
    meta = {"phone_number_id": number, "waba_id": number, "access_token": token, "app_secret": hook}
    settings = {
        META: meta | {"verify_token": secret(number, "verify")},
        EVOLUTION: {"instance": number, "api_key": token, "webhook_secret": hook},
    }
    provider = PROVIDER_OF[number]
    return {"name": number, "provider": provider, "settings": settings[provider], "agent": {"name": number}}
