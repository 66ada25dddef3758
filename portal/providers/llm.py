"""Any server that speaks OpenAI's chat completions."""

from enum import StrEnum

import httpx

from portal.core.settings import settings
from portal.providers import http

TIMEOUT = httpx.Timeout(30, connect=5)
MAX_TOKENS = 1500  # Reasoning models spend most of it before the first word.


class Unusable(StrEnum):
    """Why a step's fixed text went in place of the model's."""

    NO_MODEL = "no_model"
    MODEL_FAILED = "model_failed"
    REFUSED = "refused"
    CUT_OFF = "cut_off"
    EMPTY = "empty"
    TOO_LONG = "too_long"
    NOT_A_MESSAGE = "not_a_message"
    FOREIGN_LINK = "foreign_link"
    FOREIGN_PHONE = "foreign_phone"


def complete(instructions: str, data: str) -> str | Unusable:
    """Asks the model once, with no retry: a fixed text now is worth more than a better one late."""
    config = settings()
    if not (config.llm_base_url and config.llm_model):
        return Unusable.NO_MODEL
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
    body: dict[str, object] = {"model": config.llm_model, config.llm_length_field: MAX_TOKENS, "messages": messages}
    if httpx.URL(config.llm_base_url).host == "api.openai.com":
        body["store"] = False  # Other servers may refuse a field that they do not know.
    headers = {"Authorization": f"Bearer {config.llm_api_key.get_secret_value()}"} if config.llm_api_key else {}
    try:
        response = http.client().post(
            f"{config.llm_base_url}/chat/completions", json=body, headers=headers, timeout=TIMEOUT
        )
    except httpx.HTTPError:
        return Unusable.MODEL_FAILED
    match http.body_of(response) if response.is_success else None:
        case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
            return Unusable.REFUSED
        case {"choices": [{"finish_reason": "stop", "message": dict(message)}, *_]}:
            return content if isinstance(content := message.get("content"), str) else Unusable.EMPTY
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            return Unusable.REFUSED
        case {"choices": [{"finish_reason": str()}, *_]}:
            return Unusable.CUT_OFF
    return Unusable.MODEL_FAILED
