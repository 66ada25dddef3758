"""After a restore: the question of whether any step was brought forward since the backup."""

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms.validators import InputRequired, NumberRange

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.models import Restore
from portal.accounts.rules import ADMINISTRATORS
from portal.automations import offsets
from portal.automations.models import Automation, Step
from portal.core.i18n import _
from portal.journeys.restores import steps_to_confirm
from portal.journeys.services.restores import confirm_steps
from portal.web.fields import Form, WholeNumberField
from portal.web.pages import done
from portal.web.requests import db
from portal.web.versions import require_version, version_of

MOST_DAYS = 9999
RESTORES_SHOWN = 3
blueprint = Blueprint("restores", __name__)


@blueprint.route("/automations/after-restore", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def confirm() -> ResponseReturnValue:
    steps = steps_to_confirm(db(), organization_id())
    form = _form_for(steps)
    form.version = _version(steps)
    if request.method == "POST" and form.validate():
        require_version(lambda: _version(steps_to_confirm(db(), organization_id())))
        with form.showing_refusals():
            confirm_steps(db(), actor(), {step.id: form[f"step_{step.id}"].data for step in steps})
            return done(
                _("Confirmed. The messages that cannot have gone follow their course."), url_for("dashboard.home")
            )
    restores = db().scalars(Restore.newest_first().limit(RESTORES_SHOWN)).all()
    return render_template("automations/after_restore.html", form=form, restores=restores)


def _version(steps: dict[Step, Automation]) -> str:
    return version_of([(step.id, step.offset_minutes) for step in steps])


def _form_for(steps: dict[Step, Automation]) -> Form:
    class StepsForm(Form):
        pass

    for step, automation in steps.items():
        label = _(
            "%(automation)s, step %(number)d (%(time)s): days earlier",
            automation=automation.name,
            number=automation.steps.index(step) + 1,
            time=offsets.describe(automation.trigger, step.offset_minutes),
        )
        field = WholeNumberField(label, [InputRequired(), NumberRange(0, MOST_DAYS)], default=0)
        setattr(StepsForm, f"step_{step.id}", field)
    return StepsForm()
