"""The list of campaigns, and one under way."""

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.automations.models import Automation
from portal.automations.preview import preview
from portal.automations.wording import sender_to_show
from portal.campaigns import queries, service, summary
from portal.campaigns.models import Campaign
from portal.campaigns.progress import progress_of
from portal.campaigns.room import room_in
from portal.campaigns.rules import FAILURES, OPT_OUTS, Stage
from portal.campaigns.views.forms import last_day_of
from portal.campaigns.views.records import campaign_to_change, campaign_to_read
from portal.contacts.models import Contact
from portal.core import clock
from portal.core.database import among
from portal.core.i18n import _
from portal.journeys.models import Decision
from portal.journeys.services.manual import sample_shop
from portal.messages.states import SendState
from portal.reasons import Reason
from portal.shops.views.filter import filter_by_shop, shop_names
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed
from portal.web.paging import newest_first
from portal.web.requests import choice_argument, db
from portal.web.versions import require_version, version_of

blueprint = Blueprint("campaigns", __name__, url_prefix="/campaigns")


@blueprint.app_template_global()
def audience_in_words(campaign: Campaign) -> list[str]:
    is_theirs = actor().reaches(campaign.automation.company_ids)  # A search may name another shop's customer.
    return summary.in_words(campaign.audience, shop_names(), shows_search=is_theirs)


@blueprint.app_template_global()
def campaign_of(automation: Automation | None) -> Campaign | None:
    return queries.campaign_of(db(), automation) if automation else None


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    filter_by_shop()
    return render_template("campaigns/index.html", page=newest_first(queries.campaigns(organization_id()), Campaign))


@blueprint.get("/<id:campaign_id>")
@allow(MEMBERS)
def show(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_read(campaign_id)
    automation, shop = campaign.automation, sample_shop(db(), organization_id(), campaign.automation.company_ids)
    draft, progress = automation.as_draft(), progress_of(db(), campaign) if campaign.fixed_at else None
    is_entering = campaign.stage is Stage.UNDER_WAY and progress and progress.awaiting
    return render_template(
        "campaigns/show.html",
        campaign=campaign,
        progress=progress,
        room=room_in(db(), campaign, clock.now()) if is_entering else None,
        previews=[preview(draft, step, sender_to_show(step, automation.senders), shop) for step in draft.steps],
        last_day=last_day_of(campaign),
        thresholds=(OPT_OUTS, FAILURES),
        version=version_of(campaign.alarm),
        states=SendState,
    )


@blueprint.get("/<id:campaign_id>/people")
@allow(MEMBERS)
def people(campaign_id: int) -> ResponseReturnValue:
    """Those of its audience for whom one reason holds."""
    campaign, reason = campaign_to_read(campaign_id), choice_argument("reason", Reason) or Reason.ENROLLED
    page = newest_first(select(Decision).where(queries.in_audience(campaign.automation_id, reason)), Decision)
    contacts = db().scalars(select(Contact).where(among(Contact.id, (each.contact_id for each in page))))
    return render_template(
        "campaigns/people.html",
        campaign=campaign,
        reason=reason,
        page=page,
        contacts={each.id: each for each in contacts},
    )


def _its_page(campaign_id: int) -> str:
    return url_for(".show", campaign_id=campaign_id)


@blueprint.post("/<id:campaign_id>/pause")
@allow(ADMINISTRATORS, in_own_shops=True)
def pause(campaign_id: int) -> ResponseReturnValue:
    service.pause(db(), actor(), campaign_to_change(campaign_id))
    return redirect(_its_page(campaign_id))


@blueprint.post("/<id:campaign_id>/resume")
@allow(ADMINISTRATORS, in_own_shops=True)
def resume(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_change(campaign_id)
    require_version(lambda: version_of(campaign.alarm))  # Nobody accepts an alarm that they have not seen.
    with flashing_refusals():
        service.resume(db(), actor(), campaign)
    return redirect(_its_page(campaign_id))


@blueprint.route("/<id:campaign_id>/stop", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def stop(campaign_id: int) -> ResponseReturnValue:
    campaign = campaign_to_change(campaign_id)
    name, back = campaign.automation.name, _its_page(campaign_id)
    if campaign.stage is Stage.STOPPED:
        return redirect(back)
    if campaign.stage is Stage.DRAFT:
        if not confirmed("draft"):
            return confirmation_page(_("Discard “%(name)s”?", name=name), action=_("Discard"), back=back, state="draft")
        back = url_for(".index")
    elif not confirmed():
        return confirmation_page(
            _("Stop “%(name)s” for good?", name=name),
            _("Its pending messages are cancelled, and nobody else enters. Its results stay."),
            _("It cannot be resumed. To take it up later, pause it instead."),
            action=_("Stop the campaign"),
            back=back,
        )
    service.stop(db(), actor(), campaign)
    return redirect(back)


@blueprint.post("/<id:campaign_id>/duplicate")
@allow(ADMINISTRATORS, in_own_shops=True)
def duplicate(campaign_id: int) -> ResponseReturnValue:
    copy = service.duplicate(db(), actor(), campaign_to_change(campaign_id))
    return redirect(url_for("new_campaign.audience", campaign_id=copy.id))
