"""The OpenAPI description of the webhook and the admin API, made from the models that they use."""

from collections import defaultdict

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from portal.core.database import Json
from portal.core.settings import settings
from portal.rb_events import contract, fields, patterns, signature
from portal.rb_events.further_rules import FURTHER_RULES
from portal.rb_events.replies import Accepted, Failure, NewSecret, Refused, State, Switch
from portal.rb_events.rules import Refusal

_SCHEMAS = "#/components/schemas/{model}"
_ADMIN = "/api/rb/connections/{connectionId}/journeys"


def description() -> Json:
    switch = _admin("switchJourneys", "Pause or resume", State)
    switch["requestBody"] = {"required": True, **_content(_ref(Switch))}
    switch["responses"]["400"] = _answer("A bad CSRF token, or `enabled` is no boolean", _ref(Failure))
    switch["responses"]["409"] = _answer("There is no secret yet", _ref(Failure))
    return {
        "openapi": "3.1.0",
        "info": {"title": "Jornadas RB", "version": "1"},
        "servers": [{"url": settings().public_url}],
        "paths": {
            "/api/integrations/rb/v1/connections/{publicConnectionId}/events": {"post": _webhook()},
            _ADMIN: {"get": _admin("readJourneys", "Read the state", State, changes=False), "post": switch},
            f"{_ADMIN}/rotate-secret": {"post": _admin("rotateSecret", "Make a new secret, shown once", NewSecret)},
            f"{_ADMIN}/retry": {"post": _admin("retryBlocked", "Queue the blocked events again", State)},
        },
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {
                "signature": _key(
                    "header",
                    "X-RB-Signature",
                    "HMAC-SHA256, in hex, of X-RB-Timestamp, a dot and the body's bytes. The key is the secret's text.",
                ),
                "session": _key("cookie", "jornadas", "The session of one of the organization's administrators."),
                "csrf": _key("header", "X-CSRFToken", "The `csrf-token` meta tag of any page, once signed in."),
            },
        },
    }


def _schemas() -> Json:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Switch, "validation")]
    models += [(model, "validation") for model in contract.MODELS.values()]
    models += [(model, "serialization") for model in (Accepted, Refused, State, NewSecret, Failure)]
    schemas: Json = models_json_schema(models, ref_template=_SCHEMAS)[1]["$defs"]
    # A discriminator picks the schema that is named after the event's type.
    return schemas | {str(kind): _narrowed(model, "event_type", [kind]) for kind, model in contract.MODELS.items()}


def _webhook() -> Json:
    refusals = defaultdict(list)
    for refusal in Refusal:
        refusals[refusal.status].append(refusal)
    events = [{"$ref": _SCHEMAS.format(model=kind)} for kind in contract.MODELS]
    timestamp = {"type": "integer", "minimum": 0, "maximum": 10**signature.MAX_TIMESTAMP_DIGITS - 1}
    signed = {"type": "string", "pattern": patterns.whole(signature.PATTERN)}
    return {
        "operationId": "receiveEvent",
        "summary": "Send one event",
        "description": _further_rules_in_words(),
        "x-further-rules": {
            name: {"code": refusal.code, "rule": rule} for name, (refusal, rule) in FURTHER_RULES.items()
        },
        "security": [{"signature": []}],
        "parameters": [
            _parameter(
                "path", "publicConnectionId", fields.UUID_SCHEMA, "From the webhook URL on the connection's tab"
            ),
            _parameter("header", "X-RB-Timestamp", timestamp, "Unix time in seconds"),
            _parameter("header", "X-RB-Signature", signed, "As the security scheme `signature` says"),
            _parameter("header", "Idempotency-Key", fields.UUID_SCHEMA, "The body's `event_id`"),
        ],
        "requestBody": {
            "required": True,
            **_content({"oneOf": events, "discriminator": {"propertyName": "event_type"}}),
        },
        "responses": {
            "200": _answer("Already stored, with the same bytes", _narrowed(Accepted, "duplicate", [True])),
            "202": _answer("Stored", _narrowed(Accepted, "duplicate", [False])),
            **{str(status): _refused(refusals[status]) for status in sorted(refusals)},
        },
    }


def _further_rules_in_words() -> str:
    rules = (f"- `{name}` ({refusal.status}): {rule}" for name, (refusal, rule) in FURTHER_RULES.items())
    return (
        "A request that fits the schemas is accepted, unless it breaks one of these rules, which a schema cannot "
        "express. `x-further-rules` has them as data.\n\n" + "\n".join(rules) + "\n\n"
        "The webhook also tolerates a few spellings that the schemas leave out: other ISO 8601 forms of a time, "
        "phones with dialling prefixes or pasted characters, and ids that are short enough only once trimmed."
    )


def _refused(refusals: list[Refusal]) -> Json:
    causes = "\n\n".join(f"`{each.code}`: {each.sentence}" for each in refusals)
    answer = _answer(causes, _narrowed(Refused, "code", [each.code for each in refusals]))
    if any(each.is_temporary for each in refusals):
        answer["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    return answer


def _admin(name: str, summary: str, reply: type[BaseModel], changes: bool = True) -> Json:
    failures = {"400": "A bad CSRF token"} if changes else {}
    failures |= {"401": "No session", "403": "Not an administrator", "404": "No such connection in this organization"}
    return {
        "operationId": name,
        "summary": summary,
        "security": [{"session": [], "csrf": []} if changes else {"session": []}],
        "parameters": [_parameter("path", "connectionId", {"type": "integer"}, "The connection's id in the portal")],
        "responses": {
            "200": _answer("The connection's state", _ref(reply)),
            **{status: _answer(cause, _ref(Failure)) for status, cause in failures.items()},
        },
    }


def _ref(model: type[BaseModel]) -> Json:
    return {"$ref": _SCHEMAS.format(model=model.__name__)}


def _narrowed(model: type[BaseModel], field: str, values: list[str] | list[bool]) -> Json:
    return {"allOf": [_ref(model), {"properties": {field: {"enum": values}}}]}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _answer(meaning: str, schema: Json) -> Json:
    return {"description": meaning, **_content(schema)}


def _parameter(place: str, name: str, schema: Json, meaning: str) -> Json:
    return {"in": place, "name": name, "required": True, "description": meaning, "schema": schema}


def _key(place: str, name: str, meaning: str) -> Json:
    return {"type": "apiKey", "in": place, "name": name, "description": meaning}
