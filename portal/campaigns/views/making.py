"""The pages that lead to a campaign's start: audience, pace and check. Its messages are written in the editor."""

from functools import partial
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.automations.gaps import gaps_of
from portal.automations.ready import OPT_OUT
from portal.campaigns import alarms, check, ready, service
from portal.campaigns.models import Campaign
from portal.campaigns.rules import FAILURES, OPT_OUTS, Stage
from portal.campaigns.views.forms import AudienceForm, PaceForm, last_day_of
from portal.campaigns.views.records import campaign_to_change
from portal.connections.queries import sends_are_paused
from portal.contacts.views.filters import arguments_of
from portal.core import clock
from portal.core.i18n import _
from portal.core.text import fold
from portal.journeys import listing
from portal.journeys.audience import Audience
from portal.orders.variables import money
from portal.shops.views.filter import shop_names, stated_shop
from portal.web.fields import flashing_refusals
from portal.web.pages import done
from portal.web.requests import db, text_argument
from portal.web.versions import editing, require_version, version_of

blueprint = Blueprint("new_campaign", __name__, url_prefix="/campaigns")


def _audience_form(stored: "MultiDict[str, str]", **options: Any) -> AudienceForm:
    """As posted; or else, and with `formdata=None`, as it is stored."""
    is_posted = request.method == "POST" and "formdata" not in options
    return AudienceForm(request.form if is_posted else stored).offer(shop_names())


@blueprint.route("/new", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def new() -> ResponseReturnValue:
    """The address may state the contact list's filters, and a ready-written campaign."""
    written, stated = ready.READY.get(text_argument("ready")), MultiDict(request.args)
    stated.setlist("companies", [shop] if (shop := stated_shop()) else [])
    month = AudienceForm(stated).expiry_from.data or clock.day_of(clock.now())
    stated["name"] = f"{written.name} {month:%m/%Y}" if written else ""
    form = _audience_form(stated)
    with form.showing_refusals():
        if "count" not in request.form and form.validate_on_submit():
            campaign = ready.create(db(), actor(), form.name.text, form.audience_within(actor().company_ids), written)
            return redirect(url_for("editor.edit", automation_id=campaign.automation_id))
    return _audience_page(form, None)


@blueprint.route("/<id:campaign_id>/audience", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def audience(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_change(campaign_id)
    if campaign.stage is not Stage.DRAFT and request.method == "GET":
        return _its_page(campaign)

    def build(**options: Any) -> AudienceForm:
        stored = MultiDict(arguments_of(campaign.audience) | {"name": campaign.automation.name})
        stored.setlist("companies", campaign.audience.companies)
        return _audience_form(stored, **options)

    form = editing(build)
    with form.showing_refusals():
        if "count" not in request.form and form.validate_on_submit():
            service.set_audience(db(), actor(), campaign, form.name.text, form.audience_within(actor().company_ids))
            return redirect(url_for("editor.edit", automation_id=campaign.automation_id))
    return _audience_page(form, campaign)


def _audience_page(form: AudienceForm, campaign: Campaign | None) -> str:
    """It counts whatever filters can be read, so a name that is yet to be typed is no error until saving."""
    is_saving = request.method == "POST" and "count" not in request.form
    if not is_saving:
        form.recheck = None
        form.validate()
        form.name.errors = []
    is_readable = not any(field.errors for field in form if field is not form.name)
    found = form.audience_within(actor().company_ids) if is_readable else None
    return render_template(
        "campaigns/audience.html",
        form=form,
        campaign=campaign,
        count=listing.count(db(), organization_id(), found) if found else None,
        list_url=_list_of(found) if found else None,
    )


def _list_of(audience: Audience) -> str | None:
    """The contact list shows one shop or all."""
    shops = () if audience.companies == tuple(sorted(actor().company_ids)) else audience.companies
    arguments: dict[str, Any] = arguments_of(audience)
    return url_for("contacts.index", shop="".join(shops), **arguments) if len(shops) <= 1 else None


def _its_page(campaign: Campaign) -> ResponseReturnValue:
    return redirect(url_for("campaigns.show", campaign_id=campaign.id))


@blueprint.route("/<id:campaign_id>/pace", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def pace(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_change(campaign_id)
    if campaign.is_over and request.method == "GET":
        return _its_page(campaign)
    form = editing(partial(PaceForm, campaign))
    with form.showing_refusals():
        if form.validate_on_submit():
            service.set_pace(db(), actor(), campaign, form.plan(), form.holdout_percent.data or 0)
            if campaign.stage is Stage.DRAFT:
                return redirect(url_for(".review", campaign_id=campaign_id))
            return done(_("The pace was saved."), url_for("campaigns.show", campaign_id=campaign_id))
    return render_template("campaigns/pace.html", form=form, campaign=campaign)


def _version(campaign: Campaign) -> str:
    return version_of(campaign.automation.as_draft(), campaign.plan)


@blueprint.get("/<id:campaign_id>/check")
@allow(ADMINISTRATORS, in_own_shops=True)
def review(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_change(campaign_id)
    if campaign.stage is not Stage.DRAFT:
        return _its_page(campaign)
    figures = check.reach_of(db(), campaign)
    reach = figures.answer if figures.answer and figures.answer.people else None
    return render_template(
        "campaigns/check.html",
        campaign=campaign,
        figures=figures,
        outlook=check.outlook(db(), campaign, reach, clock.now()) if reach else None,
        samples=check.samples(db(), campaign.automation, reach) if reach else [],
        obstacles=service.obstacles_to_starting(campaign),
        warnings=_warnings(campaign),
        last_day=last_day_of(campaign),
        thresholds=(OPT_OUTS, FAILURES),
        version=_version(campaign),
        money=money,
    )


def _warnings(campaign: Campaign) -> list[str]:
    warnings = [] if campaign.automation.lacking_templates else gaps_of(campaign.automation)
    for sender in alarms.red_numbers(db(), campaign):
        warnings.append(_("Meta rates the number %(name)s as low quality, so it will pause at once.", name=sender.name))
    if (cautious := campaign.cautious_per_day) and not 0 < (campaign.per_day or 0) <= cautious:
        warnings.append(_("It goes faster than the %(count)d people a day proposed for its number.", count=cautious))
    has_stop_button = all(each.uses_templates for each in campaign.automation.senders)
    if not (has_stop_button or any("sair" in fold(step.text).split() for step in campaign.automation.steps)):
        warnings.append(_("It does not say how to stop. Add a line such as “%(line)s”", line=OPT_OUT))
    if sends_are_paused(db(), organization_id()):
        warnings.append(_("The RB connection is paused, and no message goes until it resumes."))
    return warnings


@blueprint.post("/<id:campaign_id>/start")
@allow(ADMINISTRATORS, in_own_shops=True)
def start(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_change(campaign_id)
    require_version(lambda: _version(campaign))
    with flashing_refusals():
        service.start(db(), actor(), campaign)
        return _its_page(campaign)
    return redirect(url_for(".review", campaign_id=campaign_id))
