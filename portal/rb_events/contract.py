"""The five events of the RB contract, read from their raw bytes."""

import json
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from portal.connections.rules import EventType
from portal.contacts.rules import Profile
from portal.core.i18n import _
from portal.rb_events import fields
from portal.rb_events.rules import Refusal, RequestRefusedError

MAX_DEPTH = 32
MAX_FAULTS = 500
MAX_INTEGER_DIGITS = 100


class Envelope(BaseModel):
    event_id: fields.Uuid
    event_type: fields.Type
    occurred_at: fields.Occurrence
    access_id: fields.Id = Field(alias="ACES_ID")
    company_id: fields.Id = Field(alias="EMP_ID")


class Cancellation(Envelope):
    """`pedido_cancelado`. Any other field is ignored."""

    order_id: fields.Id = Field(alias="ATEN_ID")
    order_number: fields.Id = Field(alias="ATEN_NO")


class Revocation(Envelope):
    """`consentimento_revogado`. A readable `customer.phone` is used if present; any other field is ignored."""

    customer_id: fields.Id = Field(alias="CLIE_ID")
    customer: Any = None

    @property
    def phone(self) -> str | None:
        return fields.read_phone(self.customer.get("phone")) if isinstance(self.customer, dict) else None


class Customer(BaseModel):
    name: fields.Name
    phone: fields.Phone
    email: fields.Email | None = None
    birth_date: fields.BirthDate | None = None
    whatsapp_consent: fields.Consent


class Item(BaseModel):
    description: fields.Text | None = None
    total_amount: fields.Money | None = None


class Recipe(BaseModel):
    """An eyeglass prescription."""

    id: fields.Id
    issued_at: fields.IssueDay
    expires_at: fields.Day | None


class Order(BaseModel):
    total_amount: fields.Money
    issued_at: fields.IssueDay
    items: list[Item]
    recipes: list[Recipe]


class MessageEvent(Envelope):
    """`venda_convertida`, `mercadoria_liberada` or `venda_entregue`."""

    customer_id: fields.Id = Field(alias="CLIE_ID")
    order_id: fields.Id = Field(alias="ATEN_ID")
    order_number: fields.Id = Field(alias="ATEN_NO")
    customer: Customer
    order: Order

    @property
    def profile(self) -> Profile:
        person = self.customer
        return Profile(person.name, person.phone, person.email, person.birth_date, self.company_id)


MODELS: dict[str, type[Envelope]] = {kind: MessageEvent for kind in EventType} | {  # noqa: C420
    EventType.CANCELLATION: Cancellation,
    EventType.REVOCATION: Revocation,
}


def read(body: bytes, received_at: datetime) -> Envelope:
    return validate(decode(body), received_at)


def decode(body: bytes) -> dict[str, Any]:
    """Fractions are read as decimals: money never passes through a float."""
    try:
        document = json.loads(body.decode(), parse_int=_integer, parse_float=_decimal, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        raise RequestRefusedError(Refusal.INVALID_JSON) from None
    may_be_deep = body.count(b"{") + body.count(b"[") > MAX_DEPTH
    if not isinstance(document, dict) or (may_be_deep and _is_too_deep(document)):
        raise RequestRefusedError(Refusal.INVALID_JSON)
    return document


def _integer(digits: str) -> int | Decimal:
    """Reads an integer of any length. Python refuses thousands of digits, yet they are valid JSON."""
    return int(digits) if len(digits) <= MAX_INTEGER_DIGITS else _decimal(digits)


def _decimal(number: str) -> Decimal:
    try:
        return Decimal(number)
    except InvalidOperation:  # An exponent beyond any decimal.
        return Decimal("Infinity")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _is_too_deep(document: dict[str, Any]) -> bool:
    level: list[Any] = [document]
    for _depth in range(MAX_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True


def validate(document: dict[str, Any], received_at: datetime) -> Envelope:
    model = MODELS.get(str(document.get("event_type")), Envelope)
    try:
        return model.model_validate(document, context=received_at)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)[:MAX_FAULTS]
        named = {".".join(map(str, fault["loc"])): _explain(fault) for fault in faults}
        raise RequestRefusedError(Refusal.INVALID_EVENT, named) from None


def _explain(fault: ErrorDetails) -> str:
    match fault["type"]:
        case "value_error":
            return str(fault["ctx"]["error"])
        case "missing":
            return _("Is required.")
        case "list_type":
            return _("Must be a list.")
    return _("Must be an object.")
