"""The contract's kinds of field. Each accepts exactly what the contract does, and says so when it refuses."""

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
from portal.core.i18n import _
from portal.core.text import is_email, one_line

MAX_SAFE_INTEGER = 2**53 - 1
MAX_AMOUNT = Decimal(10) ** 15
CENT = Decimal("0.01")
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_INSTANT = re.compile(r"[0-9-]{8,10}[Tt ][0-9:.,]+([Zz]|[+-][0-9:]+)")
_MONEY = re.compile(r"[0-9]+(\.[0-9]{1,2})?")


def read_uuid(value: object) -> uuid.UUID | None:
    return uuid.UUID(value) if isinstance(value, str) and _UUID.fullmatch(value) else None


def read_id(value: object) -> str | None:
    if type(value) is int and abs(value) <= MAX_SAFE_INTEGER:
        return str(value)
    if isinstance(value, str) and 0 < len(text := one_line(value)) <= MAX_ID_LENGTH:
        return text
    return None


def read_phone(value: object) -> str | None:
    return phones.normalize(value) if isinstance(value, str) else None


def _read_date(value: object) -> date | None:
    if isinstance(value, str) and _DATE.fullmatch(value):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(value)
    return None


def _read_instant(value: object) -> datetime | None:
    if isinstance(value, str) and _INSTANT.fullmatch(value):
        with contextlib.suppress(ValueError):
            instant = datetime.fromisoformat(value.upper())
            return instant.astimezone(UTC) if 1 < instant.year < 9999 else None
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
    if (instant := _read_instant(value)) is None or instant.year < 1900:
        raise ValueError(_("Must be an ISO 8601 time with its zone, such as 2026-10-20T12:00:00-03:00."))
    if instant > _received_at(info) + timedelta(hours=24):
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


def _schema(kind: str | list[str], **more: object) -> WithJsonSchema:
    return WithJsonSchema({"type": kind, **more})


Id = Annotated[str, PlainValidator(_id), _schema(["string", "integer"], minLength=1, maxLength=MAX_ID_LENGTH)]
Type = Annotated[EventType, PlainValidator(_event_type), _schema("string", enum=[kind.value for kind in EventType])]
Occurrence = Annotated[datetime, PlainValidator(_occurrence), _schema("string", format="date-time")]
IssueDay = Annotated[
    date, PlainValidator(_issue_day), _schema("string", anyOf=[{"format": "date"}, {"format": "date-time"}])
]
Day = Annotated[date, PlainValidator(_day), _schema("string", format="date")]
BirthDate = Annotated[date, PlainValidator(_birth_date), _schema("string", format="date")]
Money = Annotated[
    Decimal, PlainValidator(_money), _schema(["string", "number"], pattern=f"^{_MONEY.pattern}$", minimum=0)
]
Text = Annotated[str, PlainValidator(_text), _schema("string")]
Name = Annotated[str, PlainValidator(_name), _schema("string", minLength=1)]
Email = Annotated[str | None, PlainValidator(_email), _schema("string", format="email")]
Phone = Annotated[str, PlainValidator(_phone), _schema("string", description="10 to 15 digits, with any punctuation")]
Consent = Annotated[bool, PlainValidator(_consent), _schema("boolean", const=True)]
