"""The list's filters in an address. The list, its download and its change of tags all read them here."""

from typing import Any

from babel.dates import get_month_names
from flask import request
from werkzeug.datastructures import MultiDict
from wtforms import BooleanField, SelectField, ValidationError

from portal.accounts.guards import actor
from portal.conditions.values import Amount, Texts, ValueKind
from portal.contacts.forms import DayField
from portal.contacts.rules import Standing
from portal.core.errors import RefusedError
from portal.core.i18n import _, language, lazy
from portal.core.text import entries_in
from portal.journeys.audience import Audience
from portal.shops.views.filter import stated_shop
from portal.web.fields import Form, LineField, choices
from portal.web.requests import text_argument


class FilterForm(Form):
    """A filter that cannot be read is an error. Leaving it out would widen the list, and what is done to it."""

    consent = SelectField(lazy("Consent"), default="")
    tags_any = LineField(lazy("With a tag"), max_length=400)
    tags_none = LineField(lazy("Without a tag"), max_length=400)
    birthday_month = SelectField(lazy("Birthday in"), default="")
    last_purchase_after = DayField(lazy("Last purchase after"))
    last_purchase_before = DayField(lazy("Last purchase before"))
    expiry_from = DayField(lazy("Prescription expires from"))
    expiry_to = DayField(lazy("Prescription expires until"))
    no_later_expiry = BooleanField(
        lazy("And has no prescription that expires later"), false_values=("", "0", "false", "False")
    )
    items_contain = LineField(lazy("Bought an item containing"), max_length=400)
    total_at_least = LineField(lazy("In a purchase of at least (R$)"), max_length=20)
    such_purchase_after = DayField(lazy("Last such purchase after"))
    such_purchase_before = DayField(lazy("Last such purchase before"))

    def __init__(self, formdata: MultiDict[str, str] | None = None) -> None:
        super().__init__(formdata=request.args if formdata is None else formdata)
        months = get_month_names("wide", "stand-alone", language.get())
        self.consent.choices = choices({"": _("Any"), **{each.value: each.label for each in Standing}})
        self.birthday_month.choices = choices({"": _("Any"), **{str(n): months[n].title() for n in range(1, 13)}})

    def validate_last_purchase_before(self, field: DayField) -> None:
        _require_order(self.last_purchase_after, field)

    def validate_expiry_to(self, field: DayField) -> None:
        _require_order(self.expiry_from, field)

    def validate_such_purchase_before(self, field: DayField) -> None:
        _require_order(self.such_purchase_after, field)

    def validate_items_contain(self, field: LineField) -> None:
        _require_readable(Texts(), field)

    def validate_total_at_least(self, field: LineField) -> None:
        _require_readable(Amount(), field)

    def filters(self) -> dict[str, Any]:
        """The valid form as the fields of an `Audience`."""
        values = {field.name: field.data for field in self if field.data and field.name in Audience.model_fields}
        values |= {field.name: entries_in(field.text) for field in (self.tags_any, self.tags_none, self.items_contain)}
        return values | {"total_at_least": Amount().read(total) if (total := self.total_at_least.text) else None}

    def audience(self) -> Audience:
        companies = (shop,) if (shop := stated_shop()) else actor().company_ids
        return Audience(companies=companies, search=text_argument("q"), **self.filters())

    def stated(self) -> dict[str, str]:
        """The arguments that carry these filters to another address."""
        return {name: value for name in ("q", "shop", *self.data) if (value := request.args.get(name))}


def arguments_of(audience: Audience) -> dict[str, str]:
    """The arguments that state an audience's filters, but for its shops."""
    values = audience.model_dump(mode="json", exclude={"companies", "search"}) | {"q": audience.search}
    if audience.no_later_expiry:
        values["no_later_expiry"] = "1"
    if audience.total_at_least is not None:
        values["total_at_least"] = Amount().as_typed(str(audience.total_at_least))
    return {
        name: ", ".join(value) if isinstance(value, list) else str(value) for name, value in values.items() if value
    }


def _require_readable(kind: ValueKind, field: LineField) -> None:
    try:
        if field.text:
            kind.read(field.text)
    except ValueError as error:
        raise ValidationError(str(error)) from None


def _require_order(first: DayField, last: DayField) -> None:
    if first.data and last.data and last.data < first.data:
        raise ValidationError(_("The period ends before it starts."))


def stated_audience() -> Audience:
    """For a request with no form of filters to come back to."""
    if not (form := FilterForm()).validate():
        raise RefusedError(" ".join(f"{field.label.text}: {error}" for field in form for error in field.errors))
    return form.audience()
