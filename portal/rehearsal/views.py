from collections import Counter
from datetime import date, timedelta

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from wtforms import DateField, ValidationError
from wtforms.validators import InputRequired

from portal.accounts.guards import allow, organization_id
from portal.accounts.rules import MEMBERS
from portal.automations.models import Automation
from portal.core import clock
from portal.core.clock import Period
from portal.core.database import get_owned
from portal.core.i18n import _, lazy
from portal.reasons import Reason
from portal.rehearsal.history import MAX_RECORDS
from portal.rehearsal.replay import Rehearsal, rehearse
from portal.retention.queries import retention_of
from portal.triggers.base import Trigger
from portal.web.fields import Form
from portal.web.paging import PAGE_SIZE
from portal.web.requests import choice_argument, db, id_argument

blueprint = Blueprint("rehearsal", __name__)
USUAL_SPAN = timedelta(days=29)


def _plausible(form: Form, field: DateField) -> None:
    if field.data and not 2000 <= field.data.year <= 2100:
        raise ValidationError(_("Choose a day between 2000 and 2100."))


class PeriodForm(Form):
    first = DateField(lazy("First day"), [InputRequired(), _plausible])
    last = DateField(lazy("Last day"), [InputRequired(), _plausible])


def _usual_period(trigger: Trigger, today: date) -> dict[str, str]:
    """The days to come for a yearly trigger; for any other, the days just past."""
    first = today if trigger.is_yearly else today - USUAL_SPAN
    return {"first": first.isoformat(), "last": (first + USUAL_SPAN).isoformat()}


@blueprint.get("/automations/<id:automation_id>/rehearsal")
@allow(MEMBERS)
def show(automation_id: int) -> ResponseReturnValue:
    automation = get_owned(db(), Automation, organization_id(), automation_id)
    arguments = request.args.copy()
    for name, day in _usual_period(automation.trigger, clock.day_of(clock.now())).items():
        arguments.setdefault(name, day)
    form, results = PeriodForm(arguments), None
    if form.validate() and form.first.data and form.last.data:
        with form.showing_refusals():
            results = _results(rehearse(db(), automation, Period(form.first.data, form.last.data)))
    return render_template(
        "rehearsal/show.html",
        automation=automation,
        form=form,
        results=results,
        most=MAX_RECORDS,
        retention=retention_of(db(), organization_id()),
    )


def _results(rehearsal: Rehearsal) -> dict[str, object]:
    outcomes, reason = rehearsal.outcomes, choice_argument("reason", Reason)
    matching = [each for each in outcomes if reason in (None, each.reason)]
    pages = max(1, -(-len(matching) // PAGE_SIZE))
    page = min(id_argument("page") or 1, pages)
    return {
        "sent": sum(each.goes for each in outcomes),
        "reached": len({each.contact.id for each in outcomes if each.goes}),
        "stopped": sum(not each.goes and each.step_number is not None for each in outcomes),
        "left_out": sum(each.step_number is None for each in outcomes),
        "reasons": Counter(each.reason for each in outcomes if not each.goes).most_common(),
        "skipped": rehearsal.skipped_events,
        "emptied": rehearsal.emptied_events,
        "reason": reason,
        "rows": matching[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        "page": page,
        "pages": pages,
    }
