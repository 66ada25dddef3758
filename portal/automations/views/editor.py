"""The editor. Each of its buttons posts the whole form, so it works without JavaScript and loses nothing."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.automations import offsets, variables
from portal.automations.forms import AutomationForm, automation_form
from portal.automations.forms.step import USUAL_HOUR
from portal.automations.models import Automation
from portal.automations.preview import preview, template_warning
from portal.automations.queries import automations_of
from portal.automations.ready import DAYTIME
from portal.automations.rules import MAX_STEPS, MINUTES_PER_DAY, AutomationDraft, StepDraft
from portal.automations.service import checked_step
from portal.automations.summary import conditions_in_words, summary_of
from portal.automations.wording import purpose_of, sender_to_show
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import queries
from portal.journeys.services import automations as automation_service
from portal.journeys.services import manual, moves
from portal.messages.queries import count_people_at_steps, count_scheduled_of_removed_steps
from portal.senders.models import Sender
from portal.shops.queries import open_shops, senders_for
from portal.shops.views.filter import shop_names
from portal.triggers.registry import TRIGGERS
from portal.web import stamps, versions
from portal.web.pages import done
from portal.web.requests import choice_argument, db, id_argument

blueprint = Blueprint("editor", __name__, url_prefix="/automations")
PROPOSED_LATENESS = 4 * MINUTES_PER_DAY  # Longer than any weekend with a holiday, should days be closed.


@blueprint.route("/new", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def new() -> ResponseReturnValue:
    if (trigger := choice_argument("trigger", TRIGGERS)) is None:
        return render_template("automations/new.html", triggers=TRIGGERS)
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
def edit(automation_id: int) -> ResponseReturnValue:
    automation = get_owned(db(), Automation, organization_id(), automation_id)
    if not actor().reaches(automation.company_ids):
        abort(403)
    if automation.archived_at and request.method == "GET":  # One archived while its editor was open keeps the draft.
        flash(_("An archived automation cannot change. Duplicate it instead."), "warning")
        return redirect(url_for("automations.show", automation_id=automation_id))
    return _editor(automation, automation.as_draft)


def _editor(automation: Automation | None, stored: Callable[[], AutomationDraft]) -> ResponseReturnValue:
    def build(**options: Any) -> AutomationForm:
        senders = dict.fromkeys([*senders_for(db(), actor()), *(automation.senders if automation else ())])
        numbers = {shop.company_id: shop.sender for shop in open_shops(db(), actor()) if shop.sender}
        return automation_form(stored(), list(senders), shop_names(), numbers=numbers, **options)

    def sender_of(step: StepDraft) -> Sender | None:
        return sender_to_show(step, form.senders)

    form = versions.editing(build) if automation else build()
    draft, shop = form.draft(), manual.sample_shop(db(), organization_id())
    passed_over = queries.count_passed_over(db(), automation, draft) if automation else 0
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
        elif tested is not None and tested in generated:
            sender = sender_of(steps[tested])
            checked_step(steps[tested], draft.trigger, sender, f"steps-{tested}-")
            purpose = purpose_of(draft.purpose or draft.trigger.purpose, steps[tested], sender)
            manual.send_test(db(), actor(), sender, generated[tested].wording, form.test_phone.text, purpose)
            flash(_("The test is on its way; follow it under Messages. Nothing was saved yet."), "success")
        elif "preview" not in request.form and sampled is None and form.validate_on_submit():
            saved = _save(automation, form, passed_over)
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
    if any(field.errors for field in (form.company_ids, *form.condition_fields)):
        return "entry"
    if faulty := [index for index, step in enumerate(form.step_forms) if step.errors]:
        return f"step-{faulty[0] + 1}"
    if "add" in request.form:
        return f"step-{len(form.steps)}"
    if sampled is not None:
        return f"step-{sampled + 1}"
    if "remove" in request.form:
        return ""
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


def _save(automation: Automation | None, form: AutomationForm, passed_over: int) -> Automation:
    if automation and form.move_contacts.data == "yes":
        return moves.move_automation(db(), actor(), automation, form.draft())
    if passed_over and not form.move_contacts.data and stamps.posted():
        raise RefusedError(_("Say what becomes of the previous sender's contacts."), field="move_contacts")
    return automation_service.save_automation(db(), actor(), automation, form.draft())
