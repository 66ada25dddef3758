"""Any server that speaks OpenAI's chat completions."""

from enum import StrEnum

import httpx

from portal.core import deadlines
from portal.core.settings import settings
from portal.providers import http
from portal.providers.events import dig

TIMEOUT = http.within(deadlines.MODEL_SECONDS)
MAX_TOKENS = 1500  # Reasoning models spend most of it before the first word.


class Unusable(StrEnum):
    """Why a step's fixed text went in place of the model's."""

    NO_MODEL = "no_model"
    MODEL_FAILED = "model_failed"
    KEY_REFUSED = "key_refused"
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
        response = http.request("POST", f"{config.llm_base_url}/chat/completions", TIMEOUT, json=body, headers=headers)
    except httpx.HTTPError:
        return Unusable.MODEL_FAILED
    if _refuses_the_key(response):
        return Unusable.KEY_REFUSED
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


def _refuses_the_key(response: httpx.Response) -> bool:
    """Whether the key is wrong or out of credit, which no later call will mend."""
    if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
        return response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
    error = dig(http.body_of(response), "error")
    return "insufficient_quota" in (dig(error, "type"), dig(error, "code"))
