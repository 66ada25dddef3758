"""The editor. Each of its buttons posts the whole form, so it works without JavaScript and loses nothing."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.automations import offsets, variables
from portal.automations.forms import AutomationForm, automation_form
from portal.automations.forms.step import USUAL_HOUR
from portal.automations.models import Automation
from portal.automations.preview import preview, template_warning
from portal.automations.queries import automations_of
from portal.automations.ready import DAYTIME
from portal.automations.reviews import reviews_of
from portal.automations.rules import MAX_STEPS, MINUTES_PER_DAY, AutomationDraft, StepDraft
from portal.automations.service import checked_step
from portal.automations.summary import conditions_in_words, summary_of
from portal.automations.views.approvals import submit_and_tell
from portal.automations.wording import purpose_of, sender_to_show
from portal.campaigns.queries import campaign_of
from portal.campaigns.rules import Stage
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import queries
from portal.journeys.services import approvals, manual, moves
from portal.journeys.services import automations as automation_service
from portal.messages.queries import count_people_at_steps, count_scheduled_of_removed_steps
from portal.pictures import service as pictures
from portal.pictures.rules import MAX_BYTES, too_many_bytes
from portal.senders.models import Sender
from portal.shops.queries import open_shops, senders_for
from portal.shops.views.filter import shop_names
from portal.triggers.registry import TRIGGERS
from portal.web import stamps, versions
from portal.web.pages import done
from portal.web.requests import accepts_up_to, choice_argument, db, id_argument
from portal.whatsapp_inbound.rules import check_quick_replies

blueprint = Blueprint("editor", __name__, url_prefix="/automations")
PROPOSED_LATENESS = 4 * MINUTES_PER_DAY  # Longer than any weekend with a holiday, should days be closed.
MAX_BODY_BYTES = 3 * MAX_BYTES  # A picture somewhat over its limit is refused beside its field, and loses nothing.


@blueprint.route("/new", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
@accepts_up_to(MAX_BODY_BYTES)
def new() -> ResponseReturnValue:
    if (trigger := choice_argument("trigger", TRIGGERS)) is None:
        return render_template("automations/new.html", triggers=[each for each in TRIGGERS if not each.has_audience])
    if trigger.has_audience:
        return redirect(url_for("new_campaign.new"))
    senders = senders_for(db(), actor())
    first = StepDraft(offsets.minute_of(USUAL_HOUR) if trigger.counts_from_a_date else 0, "")
    blank = AutomationDraft(
        "", trigger, senders[0].id if len(senders) == 1 else None, [first], list(actor().company_ids)
    )
    # A post gets only what it says, so a script that leaves a field out is given no proposal.
    return _editor(None, lambda: _with_proposals(blank) if request.method == "GET" else blank)


def _with_proposals(blank: AutomationDraft) -> AutomationDraft:
    lateness = None if blank.trigger.is_yearly else PROPOSED_LATENESS  # A yearly step lapses with its day anyway.
    steps = [dataclasses.replace(step, lateness_minutes=lateness) for step in blank.steps]
    return dataclasses.replace(blank, steps=steps, hours=DAYTIME, skip_repeats=True, latest_step_only=True)


@blueprint.route("/<id:automation_id>/edit", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
@accepts_up_to(MAX_BODY_BYTES)
def edit(automation_id: int) -> ResponseReturnValue:
    automation = get_owned(db(), Automation, organization_id(), automation_id)
    if not actor().reaches(automation.company_ids):
        abort(403)
    if (campaign := campaign_of(db(), automation)) and campaign.is_over:  # Its page shows what went.
        flash(_("This campaign is over. Duplicate it instead."), "warning")
        return redirect(url_for("campaigns.show", campaign_id=campaign.id))
    if automation.archived_at and request.method == "GET":  # One archived while its editor was open keeps the draft.
        flash(_("An archived automation cannot change. Duplicate it instead."), "warning")
        return redirect(url_for("automations.show", automation_id=automation_id))
    return _editor(automation, lambda: _with_a_message(automation.as_draft()))


def _with_a_message(stored: AutomationDraft) -> AutomationDraft:
    """A new campaign is stored before its message is written."""
    is_blank = stored.trigger.has_audience and not stored.steps
    return dataclasses.replace(stored, steps=[StepDraft(0, "")]) if is_blank else stored


def _editor(automation: Automation | None, stored: Callable[[], AutomationDraft]) -> ResponseReturnValue:
    def build(**options: Any) -> AutomationForm:
        senders = dict.fromkeys([*senders_for(db(), actor()), *(automation.senders if automation else ())])
        numbers = {shop.company_id: shop.sender for shop in open_shops(db(), actor()) if shop.sender}
        return automation_form(stored(), list(senders), shop_names(), numbers=numbers, **options)

    def sender_of(step: StepDraft) -> Sender | None:
        return sender_to_show(step, form.senders)

    form = versions.editing(build) if automation else build()
    draft = form.draft()
    shop = manual.sample_shop(db(), organization_id(), draft.company_ids)
    passed_over = (
        queries.count_passed_over(db(), automation, draft) if automation and not draft.trigger.has_audience else 0
    )
    steps, tested = draft.steps, id_argument("test")
    sampled = id_argument("sample") if tested is None else tested
    generated = {}
    if form.is_submitted() and sampled is not None and sampled < len(steps):
        db().commit()  # No transaction stays open while the model writes.
        generated[sampled] = preview(draft, steps[sampled], sender_of(steps[sampled]), shop, with_ai=True)
    with form.showing_refusals():
        if "add" in request.form:
            form.add_step()
        elif (index := id_argument("remove")) is not None:
            form.remove_step(index)
        elif "attach" in request.form:
            _attach_pictures(form)
        elif (index := id_argument("detach")) is not None and index < len(steps):
            form.step_forms[index].picture.data = None
        elif (index := id_argument("submit")) is not None and index < len(steps) and form.validate_on_submit():
            return _submit(automation, form, passed_over, index)
        elif tested is not None and tested in generated:
            sender = sender_of(steps[tested])
            checked_step(steps[tested], draft.trigger, sender, f"steps-{tested}-")
            purpose = purpose_of(draft.purpose or draft.trigger.purpose, steps[tested], sender)
            wording = generated[tested].wording
            if sender and sender.uses_templates and steps[tested].versions and wording.template is None:
                raise RefusedError(_("This message can be tested once Meta approves it."), field="test_phone")
            manual.send_test(db(), actor(), sender, wording, form.test_phone.text, purpose)
            flash(_("The test is on its way; follow it under Messages. Nothing was saved yet."), "success")
        elif not request.form.keys() & {"preview", "submit"} and sampled is None and form.validate_on_submit():
            saved = _save(automation, form, form.draft(), passed_over)
            if (campaign := campaign_of(db(), saved)) and campaign.stage is Stage.DRAFT:
                return redirect(url_for("new_campaign.pace", campaign_id=campaign.id))
            return done(_("Automation saved."), url_for("automations.show", automation_id=saved.id))
    draft = form.draft()
    is_whole_page = request.headers.get("X-Requested-With") != "fetch"  # The live preview needs no counts.
    return render_template(
        "automations/editor.html",
        automation=automation,
        form=form,
        previews=[
            generated.get(index) or preview(draft, step, sender_of(step), shop)
            for index, step in enumerate(draft.steps)
        ],
        reviews=[reviews_of(step, draft.purpose or draft.trigger.purpose, form.senders) for step in draft.steps],
        most_picture_bytes=MAX_BYTES,
        too_large=too_many_bytes(),
        summary=summary_of(draft, shop_names()),
        on_entry=conditions_in_words(draft.conditions, draft.trigger),
        stop_rules=draft.stop_rules,
        open_part=_open_part(form, sampled),
        people=count_people_at_steps(db(), automation)
        if automation and automation.activated_at and is_whole_page
        else None,
        variables=variables.supplied_by(draft.trigger),
        may_add=len(draft.steps) < MAX_STEPS,
        passed_over=passed_over,
        effects_of_moving=list(_effects_of_moving(automation, form)) if automation and passed_over else [],
        dropped=count_scheduled_of_removed_steps(db(), automation, draft) if automation else 0,
    )


def _open_part(form: AutomationForm, sampled: int | None) -> str:
    """The one part of the timeline that shows its fields: the first with an error, or the one last worked on."""
    if any(field.errors for field in (form.company_ids, form.holdout_percent, *form.condition_fields)):
        return "entry"
    if faulty := [index for index, step in enumerate(form.step_forms) if step.errors]:
        return f"step-{faulty[0] + 1}"
    if "add" in request.form:
        return f"step-{len(form.steps)}"
    if sampled is not None:
        return f"step-{sampled + 1}"
    if "remove" in request.form:
        return ""
    if not form.is_submitted() and (number := id_argument("step")):
        return f"step-{number}"
    return request.form.get("open_part", "step-1" if len(form.steps) == 1 else "")


def _effects_of_moving(automation: Automation, form: AutomationForm) -> Iterator[str]:
    """What moving means for the other automations of the contacts that would follow this one to its new sender."""
    yield _("Once moved, a contact's journeys under way continue through the new sender.")
    left = {each.id for each in automation.senders} - {form.sender_id.data}
    others = (each for each in automations_of(db(), organization_id()) if each.active and each is not automation)
    if names := ", ".join(each.name for each in others if each.sender_id in left):
        yield _("Whoever is moved no longer enters: %(names)s.", names=names)
    under_way = queries.steps_under_way(db(), queries.sends_to(queries.served_by(automation, form.draft())))
    if form.sender and (
        warning := template_warning((each for each in under_way if each[0] is not automation), form.sender)
    ):
        yield warning


def _attach_pictures(form: AutomationForm) -> None:
    for step in form.step_forms:
        if isinstance(file := step.upload.posted, FileStorage):
            step.picture.data = pictures.store(db(), organization_id(), file.read(MAX_BYTES + 1), step.upload.name)


def _submit(automation: Automation | None, form: AutomationForm, passed_over: int, index: int) -> ResponseReturnValue:
    """Saves the automation and submits one step in its own wording. One that breaks a rule of Meta's saves nothing."""
    draft, prefix = form.draft(), f"steps-{index}-"
    own = checked_step(dataclasses.replace(draft.steps[index], template=None), draft.trigger, None, prefix)
    approvals.proposal_for(db(), organization_id(), draft, own, f"{prefix}text")
    draft = dataclasses.replace(draft, steps=[*draft.steps[:index], own, *draft.steps[index + 1 :]])
    saved = approvals.save_keeping_templates(
        db(), actor(), automation, lambda: _save(automation, form, draft, passed_over)
    )
    found = [each for each in saved.steps if dataclasses.replace(each.as_draft(), id=own.id) == own]
    step = next((each for each in found if each.id == own.id), found[-1])
    number = saved.steps.index(step) + 1
    flash(_("Automation saved."), "success")
    submit_and_tell(saved, [step], saved.senders)
    return redirect(url_for(".edit", automation_id=saved.id, step=number, _anchor="content"))


def _save(automation: Automation | None, form: AutomationForm, draft: AutomationDraft, passed_over: int) -> Automation:
    for index, step in enumerate(draft.steps):
        check_quick_replies((each.label for each in step.buttons if each.is_answer), f"steps-{index}-replies")
    if automation and form.move_contacts.data == "yes":
        return moves.move_automation(db(), actor(), automation, draft)
    if passed_over and not form.move_contacts.data and stamps.posted():
        raise RefusedError(_("Say what becomes of the previous sender's contacts."), field="move_contacts")
    return automation_service.save_automation(db(), actor(), automation, draft)
