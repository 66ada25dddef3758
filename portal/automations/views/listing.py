"""The list of automations, and what can be done to each as a whole."""

import dataclasses

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.automations import offsets, queries, service
from portal.automations.forms import WEEKDAYS, ActivationForm
from portal.automations.gaps import gaps_of, missing_customers, passed_over
from portal.automations.models import Automation
from portal.automations.preview import preview
from portal.automations.summary import summary_of
from portal.automations.wording import sender_to_show
from portal.campaigns.queries import campaign_of
from portal.core.database import get_owned
from portal.core.i18n import _, ngettext
from portal.journeys.queries import count_unreachable
from portal.journeys.services import automations as automation_service
from portal.journeys.services.manual import sample_shop
from portal.messages.queries import count_scheduled_of
from portal.shops.views.filter import filter_by_shop, shop_names
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.requests import db
from portal.web.versions import VERSION_FIELD, require_version, version_of

ENROLLED_AT_ONCE = 1000
blueprint = Blueprint("automations", __name__, url_prefix="/automations")


def _automation(automation_id: int) -> Automation:
    """A campaign has its own page and its own buttons, and the request is sent there."""
    automation = get_owned(db(), Automation, organization_id(), automation_id)
    if campaign := campaign_of(db(), automation):
        abort(redirect(url_for("campaigns.show", campaign_id=campaign.id)))
    return automation


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    return _list(archived=False)


@blueprint.get("/archived")
@allow(MEMBERS)
def archived() -> ResponseReturnValue:
    return _list(archived=True)


@blueprint.app_template_global()
def may_change(automation: Automation) -> bool:
    """Whether it serves no shop beyond the person's."""
    return actor().reaches(automation.company_ids)


def _to_change(automation_id: int) -> Automation:
    automation = _automation(automation_id)
    return automation if may_change(automation) else abort(403)


def _list(archived: bool) -> str:
    filter_by_shop()
    _held = queries.load_senders(db(), organization_id())
    if request.args.get("lacks") == "template":
        automations = queries.lacking_templates(db(), organization_id())
    elif request.args.get("lacks") == "customers":
        automations = missing_customers(queries.automations_of(db(), organization_id()))
    else:
        automations = queries.automations_of(db(), organization_id(), archived=archived)
    return render_template(
        "automations/index.html", automations=automations, archived=archived, describe=offsets.describe
    )


@blueprint.get("/<id:automation_id>")
@allow(MEMBERS)
def show(automation_id: int) -> ResponseReturnValue:
    automation = _automation(automation_id)
    draft, shop = automation.as_draft(), sample_shop(db(), organization_id(), automation.company_ids)
    own = dataclasses.replace(draft, company_ids=[each for each in draft.company_ids if actor().reaches([each])])
    return render_template(
        "automations/show.html",
        automation=automation,
        previews=[preview(draft, step, sender_to_show(step, automation.senders), shop) for step in draft.steps],
        company_ids=own.company_ids,
        gaps=_gaps(automation),
        summary=summary_of(own, shop_names()),
        weekdays=WEEKDAYS,
        version=version_of(draft),
    )


def _gaps(automation: Automation) -> list[str]:
    gaps = [*gaps_of(automation), *passed_over(automation, queries.automations_of(db(), organization_id()))]
    if count := count_unreachable(db(), automation):
        gaps.append(
            _(
                "Contacts with neither a shop nor a sender, who will not be greeted: %(count)d. Edit them, or import "
                "their file again and choose the shop.",
                count=count,
            )
        )
    return gaps


@blueprint.route("/<id:automation_id>/activate", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def activate(automation_id: int) -> ResponseReturnValue:
    automation, form = _to_change(automation_id), ActivationForm()
    its_page = url_for(".show", automation_id=automation_id)
    if automation.lacks:
        flash(_("It cannot be activated yet. See what is missing below."), "warning")
        return redirect(its_page)
    warnings = [
        _(
            "“%(name)s” is active with the same trigger and sender. Customers will get the messages of "
            "both, unless you deactivate it.",
            name=other.name,
        )
        if not (automation.conditions or other.conditions)
        else _(
            "“%(name)s” is active with the same trigger and sender. Customers who meet the conditions will get the "
            "messages of both.",
            name=other.name,
        )
        for other in queries.overlapping(db(), automation)
    ]
    warnings += _gaps(automation)
    if stored := automation_service.count_prescriptions_ahead(db(), automation):
        warnings.append(
            ngettext(
                "%(num)d stored prescription still has a message ahead.",
                "%(num)d stored prescriptions still have a message ahead.",
                stored,
            )
        )
        if automation.conditions:
            warnings.append(_("Only those that meet the automation's conditions will enter."))
    if request.method == "GET" or (warnings and not confirmed()):
        return confirmation_page(
            _("Activate “%(name)s”?", name=automation.name),
            str(automation.trigger.activation_note),
            *warnings,
            action=_("Activate"),
            back=its_page,
            form=form if stored else None,
            tone="primary",
            version=request.form.get(VERSION_FIELD) or version_of(automation.as_draft()),
        )
    require_version(lambda: version_of(automation.as_draft()))
    with flashing_refusals():
        automation_service.set_active(db(), actor(), automation, True)
        if stored > ENROLLED_AT_ONCE and form.enrol_stored.data:
            automation_service.begin_enrolling_prescriptions(db(), automation)
            flash(_("The prescriptions are being entered. That goes on if you leave this page."), "info")
        elif stored and form.enrol_stored.data:
            entered = automation_service.enrol_stored_prescriptions(db(), automation)
            flash(ngettext("%(num)d prescription entered.", "%(num)d prescriptions entered.", entered), "info")
        flash(_("The automation is active."), "success")
    return redirect(its_page)


@blueprint.post("/<id:automation_id>/deactivate")
@allow(ADMINISTRATORS, in_own_shops=True)
def deactivate(automation_id: int) -> ResponseReturnValue:
    automation_service.set_active(db(), actor(), _to_change(automation_id), False)
    message = _("The automation is inactive. Nobody enters it, and its pending messages wait.")
    return done(message, url_for(".show", automation_id=automation_id))


@blueprint.post("/<id:automation_id>/duplicate")
@allow(ADMINISTRATORS, in_own_shops=True)
def duplicate(automation_id: int) -> ResponseReturnValue:
    copy = service.duplicate(db(), actor(), _automation(automation_id))
    return done(_("This is the copy. It starts inactive."), url_for("editor.edit", automation_id=copy.id))


@blueprint.route("/<id:automation_id>/archive", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def archive(automation_id: int) -> ResponseReturnValue:
    automation = _to_change(automation_id)
    if confirmed():
        automation_service.archive(db(), actor(), automation)
        return done(_("The automation was archived."), url_for(".index"))
    pending = count_scheduled_of(db(), automation)
    return confirmation_page(
        _("Archive “%(name)s”?", name=automation.name),
        *[
            ngettext(
                "%(num)d pending message will be cancelled.", "%(num)d pending messages will be cancelled.", pending
            )
        ]
        if pending
        else [],
        _("Its history stays, but it can never be activated again."),
        action=_("Archive"),
        back=url_for(".show", automation_id=automation_id),
    )
