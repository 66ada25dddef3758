"""Gives a form one field for each condition that it offers."""

from collections.abc import Sequence
from typing import Any, TypeVar

from wtforms import BooleanField, Field

from portal.conditions import rules as conditions
from portal.conditions.base import Condition
from portal.web.fields import Form, LineField

F = TypeVar("F", bound="FormWithConditions")


class FormWithConditions(Form):
    """`with_conditions` gives a subclass one field for each condition that it offers."""

    offered: Sequence[Condition] = ()

    @property
    def condition_fields(self) -> list[Field]:
        return [self[conditions.field_of(each)] for each in self.offered]

    def typed_conditions(self) -> dict[str, Any]:
        return {
            each.code: field.data for each, field in zip(self.offered, self.condition_fields, strict=True) if field.data
        }


def with_conditions(base: type[F], offered: tuple[Condition, ...]) -> type[F]:
    fields = {
        conditions.field_of(each): BooleanField(each.label, description=each.hint)
        if each.kind.is_checkbox
        else LineField(each.label, description=each.hint, max_length=2000)
        for each in offered
    }
    return type(base.__name__, (base,), {"offered": offered, **fields})


def values_of_conditions(stored: conditions.Conditions) -> dict[str, Any]:
    return {conditions.field_of(each): each.kind.as_typed(value) for each, value in conditions.given(stored)}
