from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from typing import Any

from wtforms import DateTimeLocalField, ValidationError
from wtforms.validators import InputRequired, NumberRange, Optional

from portal.automations.forms import HoldoutField
from portal.campaigns.models import Campaign
from portal.campaigns.rules import MAX_PER_DAY, Plan
from portal.contacts.forms import DayField
from portal.contacts.views.filters import FilterForm
from portal.core import clock
from portal.core.i18n import _, lazy
from portal.journeys.audience import Audience
from portal.web.fields import CheckboxesField, Form, LineField, WholeNumberField, choices

FURTHEST = timedelta(days=5 * 365)


class AudienceForm(FilterForm):
    """The contact list's filters, with a name and any number of shops."""

    name = LineField(lazy("Name of the campaign"), [InputRequired()])
    companies = CheckboxesField(lazy("Customers of these shops"), description=lazy("With none ticked, of every shop."))
    q = LineField(lazy("Name, phone or order"))

    def offer(self, shops: Mapping[str, str]) -> "AudienceForm":
        self.companies.choices = choices(shops)
        return self

    def audience_within(self, limit: tuple[str, ...]) -> Audience:
        values = self.filters() | {"companies": sorted(set(self.companies.data or limit))}
        return Audience(search=self.q.text, **values)


class PaceForm(Form):
    per_day = WholeNumberField(
        lazy("People a day"),
        [Optional(), NumberRange(1, MAX_PER_DAY)],
        description=lazy("Leave it empty to go as fast as the numbers allow. Higher last purchases go first."),
    )
    starts_at = DateTimeLocalField(
        lazy("Start"),
        [Optional()],
        format=["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M"],
        description=lazy("Leave it empty to start at once. The audience is fixed at this moment."),
    )
    ends_on = DayField(lazy("Last day"), description=lazy("Optional. After it, nothing more goes."))
    holdout_percent = HoldoutField()

    def __init__(self, campaign: Campaign, **options: Any) -> None:
        self._plan, is_proposed = campaign.plan, not (campaign.is_pace_chosen or campaign.started_at)
        data = {
            "per_day": campaign.per_day or (campaign.cautious_per_day if is_proposed else None),
            "starts_at": _local_minute(campaign.starts_at),
            "ends_on": last_day_of(campaign),
            "holdout_percent": campaign.automation.holdout_percent or None,
        }
        super().__init__(data=data, **options)
        self._has_begun = campaign.fixed_at is not None

    def validate_starts_at(self, field: DateTimeLocalField) -> None:
        if field.data != field.object_data:
            _require_ahead(field.data.date() if field.data else None)

    def validate_ends_on(self, field: DayField) -> None:
        if field.data != field.object_data:
            _require_ahead(field.data)

    def plan(self) -> Plan:
        """A date that was left as shown keeps its stored instant, which a provisioning file may give more finely."""
        start, last = self.starts_at.data, self.ends_on.data
        starts_at = clock.at(start.date(), start.time()) if start else None
        ends_at = clock.at(last + timedelta(days=1), time.min) if last else None
        return Plan(
            self._plan.audience,
            self._plan.starts_at if self._has_begun or start == self.starts_at.object_data else starts_at,
            self._plan.ends_at if last == self.ends_on.object_data else ends_at,
            self.per_day.data,
        )


def last_day_of(campaign: Campaign) -> date | None:
    ends_at = campaign.automation.ends_at
    return clock.day_of(ends_at - datetime.resolution) if ends_at else None


def _local_minute(instant: datetime | None) -> datetime | None:
    return instant.astimezone(clock.SAO_PAULO).replace(tzinfo=None, second=0, microsecond=0) if instant else None


def _require_ahead(day: date | None) -> None:
    today = clock.day_of(clock.now())
    if day and not today <= day <= today + FURTHEST:
        raise ValidationError(_("Choose a day from today to five years ahead."))
