import re
from collections.abc import Sequence
from datetime import date, time
from time import strptime
from typing import Any

import wtforms
from wtforms import BooleanField, FieldList, FormField, SelectField, TimeField, ValidationError
from wtforms.validators import InputRequired, Optional, Regexp

from portal.core.i18n import _, lazy
from portal.senders.models import Sender
from portal.shops.calendar import STATES, ClosedDays, Holiday
from portal.shops.models import Shop
from portal.shops.rules import MAX_ADDRESS_LENGTH, MAX_CLOSED_DATES, MAX_URL_LENGTH, REVIEW_URL, ShopDraft
from portal.web.fields import CheckboxesField, Form, LineField, ParagraphField, choices, in_words, optional_id

DAY_NAMES = (
    lazy("Monday"),
    lazy("Tuesday"),
    lazy("Wednesday"),
    lazy("Thursday"),
    lazy("Friday"),
    lazy("Saturday"),
    lazy("Sunday"),
)


class DayForm(wtforms.Form):
    opens_at = TimeField(lazy("Opens at"), [Optional()])
    closes_at = TimeField(lazy("Closes at"), [Optional()])

    @property
    def span(self) -> tuple[time, time] | None:
        return (self.opens_at.data, self.closes_at.data) if self.opens_at.data and self.closes_at.data else None

    def validate(self, extra_validators: Any = None) -> bool:
        if super().validate() and not self.span and (self.opens_at.data or self.closes_at.data):
            empty = self.closes_at if self.opens_at.data else self.opens_at
            empty.errors = [_("Give both times, or neither if the shop is closed that day.")]
        return not self.errors


class ShopForm(Form):
    name = LineField(lazy("Name"), [InputRequired()], description=lazy("As customers know it. It fills {loja}."))
    sender_id = SelectField(
        lazy("WhatsApp number"),
        coerce=optional_id,
        description=lazy("For automations that use the shop's number. Their pending messages follow a change."),
    )
    without_templates = BooleanField(lazy("Change the number even so"))
    address = LineField(lazy("Address"), max_length=MAX_ADDRESS_LENGTH, description=lazy("It fills {endereco}."))
    review_url = LineField(
        lazy("Review link"),
        [Optional(), Regexp(f"{REVIEW_URL}$", message=lazy("Paste the whole link, starting with https://."))],
        max_length=MAX_URL_LENGTH,
        description=lazy("Where customers rate the shop, such as on Google. It fills {link_avaliacao}."),
        render_kw={"type": "url"},
    )
    week = FieldList(FormField(DayForm), min_entries=7, max_entries=7)
    holidays = CheckboxesField(
        lazy("Closed every year on"), choices=choices({each: each.label for each in Holiday}), coerce=Holiday
    )
    state = SelectField(lazy("State (UF)"), choices=choices({"": "—"} | {each: each for each in STATES}))
    closed_on = ParagraphField(
        lazy("Other closed days"),
        max_length=12 * MAX_CLOSED_DATES,
        description=lazy("A town holiday or a stocktaking, for example. One per line, as day/month/year: 08/09/2027."),
    )

    def __init__(self, shop: Shop, senders: Sequence[Sender] | None, **options: Any) -> None:
        """Without `senders`, the number is not the person's to change."""
        stored = shop.as_draft()
        week = [dict(zip(("opens_at", "closes_at"), stored.week.get(day, ()), strict=False)) for day in range(7)]
        closed_on = "\n".join(f"{day:%d/%m/%Y}" for day in sorted(stored.closed.dates))
        closed = {"holidays": sorted(stored.closed.holidays), "state": stored.closed.state, "closed_on": closed_on}
        super().__init__(data=vars(stored) | closed | {"week": week}, **options)
        self._shop = shop
        self._dates: set[date] = set()
        for name, day in zip(DAY_NAMES, self.week, strict=True):
            for field in day.form:
                field.label.text = f"{name}: {str(field.label.text).lower()}"
        if senders is None:
            del self.sender_id
        else:
            self.sender_id.choices = choices({"": _("None yet"), **{each.id: each.name for each in senders}})

    def validate_closed_on(self, field: ParagraphField) -> None:
        for typed in re.findall(r"[^\s,;]+", field.text):
            try:
                self._dates.add(date(*strptime(typed, "%Y-%m-%d" if "-" in typed else "%d/%m/%Y")[:3]))
            except ValueError:
                message = _("“%(typed)s” is not a date. Write it as 08/09/2027.", typed=typed[:30])
                raise ValidationError(message) from None

    def summary(self) -> dict[str, tuple[str, str]]:
        times = (field for day in self.week for field in day.form)
        fields = {name: each for name, each in super().summary().items() if name != "without_templates"}
        return fields | {each.name: (str(each.label.text), in_words(each)) for each in times}

    def draft(self) -> ShopDraft:
        return ShopDraft(
            self.name.text,
            self.sender_id.data if "sender_id" in self else self._shop.sender_id,
            self.address.text,
            self.review_url.text,
            {number: day.form.span for number, day in enumerate(self.week) if day.form.span},
            ClosedDays(frozenset(self._dates), frozenset(self.holidays.data or ()), self.state.data or ""),
        )
