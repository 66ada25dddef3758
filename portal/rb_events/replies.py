"""The bodies of the webhook's answers and of the admin API."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from portal.rb_events.status import JourneySettings


class Switch(BaseModel):
    enabled: StrictBool


class Reply(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        json_schema_serialization_defaults_required=True,
    )

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


class Accepted(Reply):
    accepted: Literal[True] = True
    duplicate: bool
    event_id: uuid.UUID


class FieldFault(Reply):
    field: str
    message: str


class Refused(Reply):
    accepted: Literal[False] = False
    code: str
    error: str
    details: list[FieldFault] = Field(default=[], exclude_if=lambda faults: not faults, description="Only with 422")


class State(Reply):
    success: Literal[True] = True
    settings: JourneySettings


class NewSecret(State):
    secret: str


class Failure(Reply):
    """An error of the admin API."""

    success: Literal[False] = False
    code: str
    error: str
