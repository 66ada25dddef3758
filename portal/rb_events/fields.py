"""The contract's kinds of field: how each is read, what it says when it refuses, and its JSON Schema."""

import contextlib
import re
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from portal.connections.rules import MAX_ID_LENGTH, EventType
from portal.contacts.rules import MAX_NAME_LENGTH, is_possible_birth_date
from portal.core import clock, phones
from portal.core.database import Json
from portal.core.i18n import _
from portal.core.text import is_email, one_line
from portal.rb_events import patterns
from portal.rb_events.patterns import MAX_SAFE_INTEGER, whole

MAX_AMOUNT = Decimal(10) ** patterns.MAX_AMOUNT_DIGITS
CENT = Decimal(10) ** -patterns.DECIMALS
_MAX_AHEAD = timedelta(hours=patterns.MAX_HOURS_AHEAD)
_UUID = re.compile(patterns.UUID)
_DATE = re.compile(patterns.DATE)
_MONEY = re.compile(patterns.AMOUNT)
# Wider than the published pattern: any calendar date and time with a zone that `fromisoformat` reads.
_INSTANT = re.compile(r"[0-9-]{8,10}[Tt ][0-9:.,]+([Zz]|[+-][0-9:]+)")


def read_uuid(value: object) -> uuid.UUID | None:
    return uuid.UUID(value) if isinstance(value, str) and _UUID.fullmatch(value) else None


def read_id(value: Any) -> str | None:
    """A number counts by its value, as in JavaScript and JSON Schema: 70.0 is the integer 70."""
    if isinstance(value, str):
        return text if 0 < len(text := one_line(value)) <= MAX_ID_LENGTH else None
    is_safe = type(value) in (int, Decimal) and -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER
    return str(int(value)) if is_safe and value == int(value) else None


def read_phone(value: object) -> str | None:
    return phones.normalize(value) if isinstance(value, str) else None


def _read_date(value: object) -> date | None:
    return date.fromisoformat(value) if isinstance(value, str) and _DATE.fullmatch(value) else None


def _read_instant(value: object) -> datetime | None:
    if isinstance(value, str) and _INSTANT.fullmatch(value):
        with contextlib.suppress(ValueError):
            instant = datetime.fromisoformat(value.upper())
            return None if instant.year in patterns.EDGE_YEARS else instant.astimezone(UTC)
    return None


def _received_at(info: ValidationInfo) -> datetime:
    """When the event was received. A stored one is read again as of then, so it stays as valid as it was."""
    assert isinstance(info.context, datetime)
    return info.context


def _id(value: object) -> str:
    if (text := read_id(value)) is None:
        raise ValueError(_("Must be a text of 1 to %(most)d characters, or a safe integer.", most=MAX_ID_LENGTH))
    return text


def _event_type(value: object) -> EventType:
    if value not in list(EventType):
        raise ValueError(_("Must be one of: %(choices)s.", choices=", ".join(EventType)))
    return EventType(str(value))


def _occurrence(value: object, info: ValidationInfo) -> datetime:
    if (instant := _read_instant(value)) is None or instant.year < patterns.FIRST_YEAR:
        raise ValueError(_("Must be an ISO 8601 time with its zone, such as 2026-10-20T12:00:00-03:00."))
    if instant > _received_at(info) + _MAX_AHEAD:
        raise ValueError(_("Is more than 24 hours in the future."))
    return instant


def _issue_day(value: object) -> date:
    instant = _read_instant(value)
    if (day := clock.day_of(instant) if instant else _read_date(value)) is None:
        raise ValueError(_("Must be a date as YYYY-MM-DD, or an ISO 8601 time with its zone."))
    return day


def _day(value: object) -> date:
    if (day := _read_date(value)) is None:
        raise ValueError(_("Must be a date as YYYY-MM-DD, or null."))
    return day


def _birth_date(value: object, info: ValidationInfo) -> date:
    if not is_possible_birth_date(day := _day(value), clock.day_of(_received_at(info))):
        raise ValueError(_("Must be between 1900 and today."))
    return day


def _money(value: Any) -> Decimal:
    is_number = type(value) in (int, Decimal) or (isinstance(value, str) and _MONEY.fullmatch(value))
    if is_number and 0 <= (amount := Decimal(value)) < MAX_AMOUNT and amount == amount.quantize(CENT):
        return abs(amount.quantize(CENT))
    raise ValueError(_("Must be a non-negative amount with a dot and at most two decimals, such as 125.50."))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(_("Must be a text."))
    return one_line(value)


def _name(value: object) -> str:
    if not (name := _text(value)):
        raise ValueError(_("Must not be empty."))
    return name[:MAX_NAME_LENGTH]


def _email(value: object) -> str | None:
    """Journeys never use the address, so a mistyped one is ignored instead of costing the event."""
    return text if is_email(text := _text(value)) else None


def _phone(value: object) -> str:
    if (phone := read_phone(value)) is None:
        raise ValueError(_("Must be a text with 10 to 15 digits."))
    return phone


def _consent(value: object) -> bool:
    if value is not True:
        raise ValueError(_("Must be true: message events need explicit consent."))
    return value


def _matching(pattern: str, **more: object) -> Json:
    return {"type": "string", "pattern": whole(pattern), **more}


def _either(description: str, *schemas: Json) -> Json:
    return {"description": description, "anyOf": list(schemas)}


UUID_SCHEMA = _matching(patterns.UUID, format="uuid")
_TEXT_SCHEMA = {"type": "string"}
_TYPE_SCHEMA = {"type": "string", "enum": [kind.value for kind in EventType]}
_NOT_BLANK_SCHEMA = {"type": "string", "minLength": 1, "pattern": patterns.VISIBLE}
_DATE_SCHEMA = _matching(patterns.DATE, format="date")
_ID_SCHEMA = _either(
    "A text that is not blank, or a safe integer. Only a text keeps leading zeros.",
    _NOT_BLANK_SCHEMA | {"maxLength": MAX_ID_LENGTH},
    {"type": "integer", "minimum": -MAX_SAFE_INTEGER, "maximum": MAX_SAFE_INTEGER},
)
_MONEY_SCHEMA = _either(
    "An amount. Prefer a text: validators that divide in binary floating point refuse numbers such as 19.99.",
    _matching(patterns.AMOUNT, examples=["125.50"]),
    {"type": "number", "minimum": 0, "exclusiveMaximum": int(MAX_AMOUNT), "multipleOf": float(CENT)},
)
# No time has the format `date-time`, which would refuse ISO 8601's 12:00-0300.
_OCCURRENCE_SCHEMA = _matching(
    patterns.RECENT_INSTANT, description="An ISO 8601 time with its zone", examples=["2026-03-10T16:45:00-03:00"]
)
_ISSUE_DAY_SCHEMA = _either("A date, or an ISO 8601 time with its zone", _DATE_SCHEMA, _matching(patterns.INSTANT))
_PHONE_SCHEMA = _matching(
    patterns.PHONE, description=f"{phones.MIN_DIGITS} to {phones.MAX_DIGITS} digits", examples=["(00) 98888-0412"]
)
_EMAIL_SCHEMA = _TEXT_SCHEMA | {"description": "A text that is no address is ignored."}

Uuid = Annotated[uuid.UUID, WithJsonSchema(UUID_SCHEMA)]
Id = Annotated[str, PlainValidator(_id), WithJsonSchema(_ID_SCHEMA)]
Type = Annotated[EventType, PlainValidator(_event_type), WithJsonSchema(_TYPE_SCHEMA)]
Occurrence = Annotated[datetime, PlainValidator(_occurrence), WithJsonSchema(_OCCURRENCE_SCHEMA)]
IssueDay = Annotated[date, PlainValidator(_issue_day), WithJsonSchema(_ISSUE_DAY_SCHEMA)]
Day = Annotated[date, PlainValidator(_day), WithJsonSchema(_DATE_SCHEMA)]
BirthDate = Annotated[date, PlainValidator(_birth_date), WithJsonSchema(_matching(patterns.RECENT_DATE, format="date"))]
Money = Annotated[Decimal, PlainValidator(_money), WithJsonSchema(_MONEY_SCHEMA)]
Text = Annotated[str, PlainValidator(_text), WithJsonSchema(_TEXT_SCHEMA)]
Name = Annotated[str, PlainValidator(_name), WithJsonSchema(_NOT_BLANK_SCHEMA)]
Email = Annotated[str | None, PlainValidator(_email), WithJsonSchema(_EMAIL_SCHEMA)]
Phone = Annotated[str, PlainValidator(_phone), WithJsonSchema(_PHONE_SCHEMA)]
Consent = Annotated[bool, PlainValidator(_consent), WithJsonSchema({"type": "boolean", "const": True})]
