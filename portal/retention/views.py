from typing import Any

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.core import clock
from portal.core.i18n import _, ngettext
from portal.retention import contents, queries, rules, service
from portal.retention.forms import RetentionForm
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.requests import db, id_argument
from portal.web.templating import day, number
from portal.web.versions import editing, require_version, version_of

blueprint = Blueprint("retention", __name__, url_prefix="/retention")


def _months() -> int | None:
    return queries.months_of(db(), organization_id())


def _form(**options: Any) -> RetentionForm:
    return RetentionForm(data={"months": _months()}, **options)


@blueprint.route("", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def index() -> ResponseReturnValue:
    form = editing(_form)
    if form.validate_on_submit():
        if form.months.data == _months():
            return done(_("Saved."), url_for(".index"))
        if form.months.data:
            return redirect(url_for(".confirm", months=form.months.data))
        with form.showing_refusals():
            service.set_months(db(), actor(), None)
            return done(_("Retention is off. What it has emptied does not come back."), url_for(".index"))
    retention = queries.retention_of(db(), organization_id())
    return render_template("retention/index.html", form=form, retention=retention, kinds=contents.ALL, now=clock.now())


@blueprint.route("/confirm", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def confirm() -> ResponseReturnValue:
    months, back = id_argument("months"), url_for(".index")
    if not months or months > rules.MAX_MONTHS:
        return redirect(back)
    cutoff = rules.cutoff(months, clock.now())
    if confirmed(state := cutoff.isoformat()):  # A page left open overnight counted less than would go.
        require_version(lambda: version_of(_months()))
        with flashing_refusals():
            service.set_months(db(), actor(), months)
            return done(_("Retention is on."), back)
        return redirect(back)
    counts = queries.count_older_than(db(), organization_id(), cutoff)
    return confirmation_page(
        ngettext("Empty what is over %(num)d month old?", "Empty what is over %(num)d months old?", months),
        _("These are from before %(day)s, and are emptied now, with their files:", day=day(cutoff)),
        *(f"{label}: {number(count)}" for label, count in counts),
        _("From then on, each day empties what has reached that age."),
        _("This cannot be undone: turning retention off, or making it longer, brings nothing back."),
        action=_("Empty for good"),
        back=back,
        state=state,
        version=version_of(_months()),
    )
