from collections.abc import Callable
from functools import partial

from flask import Blueprint, abort, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.models import Organization
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.automations.preview import template_warning
from portal.automations.queries import automations_of, senders_sharing_triggers
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.settings import settings
from portal.journeys.queries import count_held_by, steps_under_way
from portal.journeys.services import moves, sender_health
from portal.journeys.services import senders as sender_service
from portal.messages.models import Send
from portal.providers.base import Provider
from portal.providers.registry import PROVIDERS
from portal.providers.whatsapp import Fault, ProviderError
from portal.reasons import FAULT_SENTENCES
from portal.senders import queries
from portal.senders.forms import AgentForm, DailyCapForm, MoveEverythingForm, sender_form
from portal.senders.models import Agent, Sender
from portal.web import stamps
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.requests import choice_argument, db
from portal.web.versions import editing
from portal.whatsapp_inbound.queries import sandbox_conversations

blueprint = Blueprint("senders", __name__, url_prefix="/senders")


def _sender(sender_id: int) -> Sender:
    return get_owned(db(), Sender, organization_id(), sender_id)


@blueprint.get("/<id:sender_id>/chat")
@allow(MEMBERS)
def chat(sender_id: int) -> ResponseReturnValue:
    if not (sender := _sender(sender_id)).is_sandbox:
        abort(404)

    return render_template("senders/chat.html", sender=sender, conversations=sandbox_conversations(db(), sender))


@blueprint.get("")
@allow(ADMINISTRATORS)
def index() -> ResponseReturnValue:
    return render_template(
        "senders/index.html", senders=queries.senders_of(db(), organization_id()), faults=FAULT_SENTENCES
    )


@blueprint.get("/<id:sender_id>")
@allow(ADMINISTRATORS)
def show(sender_id: int) -> ResponseReturnValue:
    return render_template(
        "senders/show.html",
        sender=_sender(sender_id),
        faults=FAULT_SENTENCES,
        has_others=len(queries.senders_of(db(), organization_id())) > 1,
    )


@blueprint.route("/new", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def new() -> ResponseReturnValue:
    if (provider := choice_argument("provider", PROVIDERS)) is None:
        offered = [each for each in PROVIDERS if not (settings().demo and each.delivers)]
        return render_template("senders/new.html", providers=offered)
    return _edit(provider, None)


@blueprint.route("/<id:sender_id>/edit", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def edit(sender_id: int) -> ResponseReturnValue:
    sender = _sender(sender_id)
    return _edit(sender.provider, sender)


def _edit(provider: Provider, sender: Sender | None) -> ResponseReturnValue:
    agents = queries.agents_of(db(), organization_id())
    form = editing(partial(sender_form, provider, sender, agents)) if sender else sender_form(provider, None, agents)
    if form.validate_on_submit():
        with form.showing_refusals():
            saved = sender_service.save_sender(db(), actor(), sender, form.draft(provider))
            return done(_("Sender saved."), url_for(".show", sender_id=saved.id))
    return render_template("senders/edit.html", form=form, provider=provider, sender=sender, agents=agents)


def _ask_provider(sender_id: int, call: Callable[[Sender], Fault | None], success: str) -> ResponseReturnValue:
    try:
        fault = call(_sender(sender_id))
    except ProviderError as error:
        fault = error.fault
    flash(str(FAULT_SENTENCES[fault]) if fault else success, "danger" if fault else "success")
    return redirect(url_for(".show", sender_id=sender_id))


@blueprint.post("/<id:sender_id>/test")
@allow(ADMINISTRATORS)
def test(sender_id: int) -> ResponseReturnValue:
    success = _("The provider answered, and this number can send.")
    return _ask_provider(sender_id, lambda sender: sender_health.check_sender(db(), sender), success)


@blueprint.post("/<id:sender_id>/webhook")
@allow(ADMINISTRATORS)
def connect_webhook(sender_id: int) -> ResponseReturnValue:
    success = _("The provider accepted the webhook.")
    return _ask_provider(sender_id, lambda sender: sender_service.connect_webhook(db(), actor(), sender), success)


@blueprint.post("/<id:sender_id>/templates")
@allow(ADMINISTRATORS)
def sync_templates(sender_id: int) -> ResponseReturnValue:
    if not _sender(sender_id).uses_templates:
        abort(404)
    return _ask_provider(sender_id, lambda sender: sender_service.sync_templates(db(), sender), _("Templates synced."))


@blueprint.route("/<id:sender_id>/move", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def move(sender_id: int) -> ResponseReturnValue:
    sender = _sender(sender_id)
    senders = queries.senders_of(db(), organization_id())
    form = MoveEverythingForm(senders, leaving=sender.id)
    own = (each for each in automations_of(db(), organization_id()) if each.sender_id == sender.id)
    steps = dict.fromkeys((each, step) for each in own for step in each.steps)
    steps |= dict.fromkeys(steps_under_way(db(), Send.sender_id == sender.id))
    lacking = {other.id: template_warning(steps, other) for other in senders if other is not sender}
    if confirmed() and form.validate():
        with form.showing_refusals():
            if (warning := lacking[form.target_id.data]) and not form.without_templates.data and stamps.posted():
                raise RefusedError(warning, field="target_id")
            moves.move_everything(db(), actor(), sender, _sender(form.target_id.data))
            return done(_("Moved."), url_for(".show", sender_id=form.target_id.data))
    if not any(lacking.values()):
        del form.without_templates
    contacts, automations, pending = count_held_by(db(), sender)
    return confirmation_page(
        _("Move everything from %(name)s?", name=sender.name),
        _(
            "Contacts: %(contacts)d. Automations: %(automations)d. Pending messages: %(pending)d.",
            contacts=contacts,
            automations=automations,
            pending=pending,
        ),
        _("The pending messages pass to the other sender. What already went is not sent again."),
        *(
            lacking[other.id] or _("Through %(name)s, they go to real phones.", name=other.name)
            for other in senders
            if other is not sender and not other.is_sandbox
        ),
        *(
            _(
                "%(name)s has active automations for the same triggers. After a move there, customers get "
                "the messages of both, unless you deactivate one of each pair.",
                name=rival.name,
            )
            for rival in senders_sharing_triggers(db(), sender)
        ),
        action=_("Move"),
        back=url_for(".show", sender_id=sender_id),
        form=form,
    )


@blueprint.get("/agents")
@allow(ADMINISTRATORS)
def agents() -> ResponseReturnValue:
    everyone = {
        "agents": queries.agents_of(db(), organization_id()),
        "senders": queries.senders_of(db(), organization_id()),
    }
    return render_template("senders/agents.html", **everyone)


@blueprint.route("/agents/new", methods=["GET", "POST"])
@blueprint.route("/agents/<id:agent_id>", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def agent(agent_id: int | None = None) -> ResponseReturnValue:
    agent = None if agent_id is None else get_owned(db(), Agent, organization_id(), agent_id)
    form = editing(partial(AgentForm, obj=agent))
    if form.validate_on_submit():
        with form.showing_refusals():
            sender_service.save_agent(db(), actor(), agent, form.name.text, form.instructions.text, form.active.data)
            return done(_("Agent saved."), url_for(".agents"))
    return form_page(form, agent.name if agent else _("New agent"), back=url_for(".agents"))


@blueprint.route("/limit", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def daily_cap() -> ResponseReturnValue:
    organization = db().get_one(Organization, organization_id())
    form = editing(partial(DailyCapForm, obj=organization))
    if form.validate_on_submit():
        with form.showing_refusals():
            sender_service.save_organization(
                db(), actor(), organization, organization.name, form.daily_message_cap.data
            )
            return done(_("Limit saved."), url_for(".daily_cap"))
    return render_template("senders/daily_cap.html", form=form)
