"""The provisioning file. Unknown keys are refused, because a typo would otherwise pass as "left off"."""

from datetime import date, datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    JsonValue,
    StringConstraints,
    Tag,
    ValidationError,
    model_validator,
)
from pydantic_core import core_schema

from portal.accounts.rules import Role
from portal.automations.rules import MAX_HOLDOUT_PERCENT, MAX_LATENESS_MINUTES, MAX_THANKS_LENGTH
from portal.campaigns.rules import MAX_PER_DAY
from portal.conditions.values import Amount, Texts
from portal.connections.rules import MAX_ID_LENGTH
from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.errors import RefusedError
from portal.core.registry import Registry
from portal.core.text import clean, is_email, one_line
from portal.providers.base import Provider
from portal.providers.registry import PROVIDERS
from portal.retention.rules import MAX_MONTHS
from portal.senders.rules import MAX_DAILY_LIMIT, MAX_GAP_SECONDS
from portal.shops.calendar import STATES, Holiday
from portal.shops.rules import MAX_ADDRESS_LENGTH, MAX_CLOSED_DATES, MAX_URL_LENGTH, REVIEW_URL
from portal.triggers.base import Trigger
from portal.triggers.registry import TRIGGERS


def _line(text: str) -> str:
    if not (line := one_line(text)):
        raise ValueError("must not be empty")
    return line


def _email(text: str) -> str:
    if not is_email(text := text.strip()):
        raise ValueError("is not an e-mail address")
    return text


def _local_time(hour: time) -> time:
    if hour.tzinfo:
        raise ValueError("is São Paulo time, and takes no zone")
    return hour


def _instant(given: datetime) -> datetime:
    """With no zone, it is São Paulo time."""
    if not 2000 <= given.year < 3000:
        raise ValueError("is not in this millennium")
    return given if given.tzinfo else clock.at(given.date(), given.time())


def _words(texts: list[str]) -> list[str]:
    return Texts().read(texts) if texts else []


def _unique_names(parts: list["Named"]) -> list["Named"]:
    if len({part.name for part in parts}) < len(parts):
        raise ValueError("two of them have the same name")
    return parts


def _one_of(registry: Registry[Any]) -> GetPydanticSchema:
    named = core_schema.no_info_after_validator_function(registry.named, core_schema.str_schema())
    return GetPydanticSchema(lambda source, handler: named)


Line = Annotated[str, StringConstraints(max_length=120), AfterValidator(_line)]
Id = Annotated[str, StringConstraints(max_length=MAX_ID_LENGTH), AfterValidator(_line)]
Paragraph = Annotated[str, StringConstraints(max_length=4096), AfterValidator(clean)]
Email = Annotated[str, AfterValidator(_email)]
Hour = Annotated[time, AfterValidator(_local_time)]
Instant = Annotated[datetime, AfterValidator(_instant)]
Words = Annotated[list[str], AfterValidator(_words)]
Minute = Annotated[Hour, AfterValidator(lambda hour: hour.replace(second=0, microsecond=0))]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)


class Named(Part):
    name: Line


class OrganizationPart(Named):
    slug: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}$")
    daily_message_cap: int | None = Field(None, ge=1, le=100)
    marketing_cap: int | None = Field(None, ge=1, le=100)
    out_of_hours_answer: Paragraph | None = None
    retention_months: int | None = Field(None, ge=1, le=MAX_MONTHS, strict=True)


class UserPart(Named):
    email: Email
    role: Role
    password: str | None = Field(None, repr=False)
    companies: list[Id] = []


class ShopPart(Named):
    sender: Line | None = None
    address: Annotated[str, StringConstraints(max_length=MAX_ADDRESS_LENGTH), AfterValidator(one_line)] = ""
    review_url: Annotated[str, AfterValidator(one_line)] = Field(
        "", max_length=MAX_URL_LENGTH, pattern=f"^({REVIEW_URL})?$"
    )
    hours: dict[Annotated[int, Field(ge=0, le=6)], tuple[Minute, Minute]] = {}
    closed_on: frozenset[date] = Field(frozenset(), max_length=MAX_CLOSED_DATES)
    holidays: frozenset[Holiday] = frozenset()
    state: str = Field("", pattern=f"^({'|'.join(STATES)})?$")


def _kind_of_shop(value: object) -> str:
    return "shop" if isinstance(value, dict | ShopPart) else "name"


class ConnectionPart(Part):
    rb_aces_id: Id
    companies: dict[
        Id, Annotated[Annotated[Line, Tag("name")] | Annotated[ShopPart, Tag("shop")], Discriminator(_kind_of_shop)]
    ]
    active: bool = True
    base_url: str = Field("", pattern=r"^(https?://[!-~]+)?$")
    same_rb: bool = False
    technical_contact_name: Line = ""
    technical_contact_email: Email = ""


class AgentPart(Named):
    instructions: Paragraph = ""
    active: bool = True


class SenderPart(Named):
    provider: Annotated[Provider, _one_of(PROVIDERS)]
    gap_seconds: float = Field(0, ge=0, le=MAX_GAP_SECONDS)
    daily_limit: int | None = Field(None, ge=1, le=MAX_DAILY_LIMIT)
    active: bool = True
    settings: dict[str, str] = Field({}, repr=False)
    agent: AgentPart | None = None


class TemplatePart(Named):
    language: Line = "pt_BR"
    parameters: list[Paragraph] | dict[Line, Paragraph] = []


class AiPart(Part):
    instructions: Paragraph
    fallback: Paragraph = ""
    parameter: Line | None = None


class ButtonPart(Part):
    """With neither a link nor a phone, it is a quick reply."""

    label: Line
    link: Paragraph = ""
    phone: Line = ""


class ScorePart(Part):
    thanks: Paragraph = Field("", max_length=MAX_THANKS_LENGTH)


class StepPart(Part):
    template: TemplatePart | None = None
    ai: AiPart | None = None
    offset_minutes: int = 0
    lateness_minutes: int | None = Field(None, ge=1, le=MAX_LATENESS_MINUTES)
    text: Paragraph = ""
    picture: Base64Bytes | None = Field(None, repr=False)
    buttons: list[ButtonPart] = []
    asks_score: ScorePart | None = None
    conditions: dict[Line, JsonValue] = {}


class AudiencePart(Part):
    companies: list[Id] = []
    tags_any: Words = []
    tags_none: Words = []
    items_contain: Words = []
    total_at_least: Annotated[str, AfterValidator(Amount().read)] | None = None
    last_purchase_before: date | None = None
    last_purchase_after: date | None = None
    such_purchase_before: date | None = None
    such_purchase_after: date | None = None
    expiry_from: date | None = None
    expiry_to: date | None = None
    no_later_expiry: bool = False
    birthday_month: int | None = Field(None, ge=1, le=12)


class AutomationPart(Named):
    trigger: Annotated[Trigger, _one_of(TRIGGERS)]
    sender: Line | None = None
    shop_sender: bool = False
    shop_hours: bool = False
    active: bool | None = None
    steps: list[StepPart]
    companies: list[Id] = []
    opens_at: Hour | None = None
    closes_at: Hour | None = None
    weekdays: frozenset[Literal[0, 1, 2, 3, 4, 5, 6]] = frozenset({0, 1, 2, 3, 4, 5, 6})
    skip_holidays: bool = False
    stop_on_delivery: bool = False
    stop_on_new_prescription: bool = False
    purpose: Purpose | None = None
    conditions: dict[Line, JsonValue] = {}
    skip_repeats: bool = False
    latest_step_only: bool = False
    holdout_percent: int = Field(0, ge=0, le=MAX_HOLDOUT_PERCENT)
    audience: AudiencePart | None = None
    starts_at: Instant | None = None
    ends_at: Instant | None = None
    per_day: int | None = Field(None, ge=1, le=MAX_PER_DAY)

    @model_validator(mode="after")
    def _planned_if_a_campaign(self) -> Self:
        if self.trigger.has_audience and self.audience is None:
            raise ValueError("a campaign needs `audience`; an empty one means everybody")
        if not self.trigger.has_audience and (self.audience or self.starts_at or self.ends_at or self.per_day):
            raise ValueError("only a campaign takes `audience`, `starts_at`, `ends_at` and `per_day`")
        return self

    @model_validator(mode="after")
    def _one_sender(self) -> Self:
        if self.shop_sender == (self.sender is not None):
            raise ValueError('needs either `sender` or `"shop_sender": true`')
        return self


class SavedReplyPart(Named):
    text: Paragraph


class Setup(Part):
    organization: OrganizationPart
    users: list[UserPart] = []
    connection: ConnectionPart | None = None
    senders: Annotated[list[SenderPart], AfterValidator(_unique_names)] = []
    automations: Annotated[list[AutomationPart], AfterValidator(_unique_names)] = []
    saved_replies: Annotated[list[SavedReplyPart], AfterValidator(_unique_names)] = []


def read_setup(text: str) -> Setup:
    try:
        return Setup.model_validate_json(text)
    except ValidationError as error:
        faults = [
            f"  {'.'.join(map(str, fault['loc'])) or 'file'}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        ]
        raise RefusedError("\n".join(["The file has these faults, and nothing was changed:", *faults])) from None
