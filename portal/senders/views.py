import contextlib
from collections.abc import Iterator
from functools import partial

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.models import Organization
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.automations.preview import template_warning
from portal.automations.queries import automations_of, senders_sharing_triggers
from portal.campaigns import queries as campaigns
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.settings import settings
from portal.going_live.views import connect_or_ask
from portal.journeys.queries import count_held_by, steps_under_way
from portal.journeys.services import moves, sender_warnings
from portal.journeys.services import senders as sender_service
from portal.messages.models import Send
from portal.pairing import service as pairing
from portal.pairing.rules import has_own_instance, needs_pairing, sentence_of
from portal.providers.base import Provider
from portal.providers.meta.subscription import WrongAppSecretError
from portal.providers.registry import PROVIDERS
from portal.providers.whatsapp import ProviderError
from portal.reasons import FAULT_SENTENCES
from portal.senders import queries, webhooks
from portal.senders.forms import AgentForm, DailyCapForm, MoveEverythingForm, sender_form
from portal.senders.models import Agent, Sender
from portal.senders.rules import SenderDraft
from portal.shops.queries import senders_for, shops_by_id
from portal.shops.views.filter import filter_by_shop
from portal.web import stamps
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.requests import choice_argument, db, id_argument
from portal.web.versions import editing
from portal.whatsapp_inbound.queries import sandbox_conversations
from portal.whatsapp_inbound.replies import is_simulated

blueprint = Blueprint("senders", __name__, url_prefix="/senders")


def _sender(sender_id: int) -> Sender:
    return get_owned(db(), Sender, organization_id(), sender_id)


@blueprint.get("/<id:sender_id>/chat")
@allow(MEMBERS)
def chat(sender_id: int) -> ResponseReturnValue:
    if not (sender := _sender(sender_id)).is_sandbox or sender not in senders_for(db(), actor()):
        abort(404)
    filter_by_shop()
    conversations, simulated = sandbox_conversations(db(), sender), partial(is_simulated, db())
    return render_template("senders/chat.html", sender=sender, conversations=conversations, is_simulated=simulated)


@blueprint.get("")
@allow(ADMINISTRATORS)
def index() -> ResponseReturnValue:
    return render_template(
        "senders/index.html", senders=queries.senders_of(db(), organization_id()), faults=FAULT_SENTENCES
    )


@blueprint.get("/<id:sender_id>")
@allow(ADMINISTRATORS)
def show(sender_id: int) -> ResponseReturnValue:
    sender = _sender(sender_id)
    return render_template(
        "senders/show.html",
        sender=sender,
        faults=FAULT_SENTENCES,
        needs_pairing=needs_pairing(sender),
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
    can_skip_settings = has_own_instance(sender) if sender else provider.creates_instances
    asks_settings = not can_skip_settings or _wants_existing_instance(provider)
    build = partial(sender_form, provider, sender, agents, asks_settings=asks_settings)
    form = editing(build) if sender else build()
    if form.validate_on_submit():
        with form.showing_refusals():
            if sender is None and not asks_settings:
                return _create_with_instance(form.draft(provider))
            saved = sender_service.save_sender(db(), actor(), sender, form.draft(provider))
            webhooks.renew(db(), saved)
            return done(_("Sender saved."), url_for(".show", sender_id=saved.id))
    page = {"form": form, "provider": provider, "sender": sender, "agents": agents, "asks_settings": asks_settings}
    return render_template("senders/edit.html", **page)


def _wants_existing_instance(provider: Provider) -> bool:
    """A script says so by posting the settings."""
    return request.args.get("instance") == "existing" or any(each.name in request.form for each in provider.settings)


def _create_with_instance(draft: SenderDraft) -> ResponseReturnValue:
    sender = pairing.save_with_new_instance(db(), actor(), draft)
    try:
        pairing.create_instance(db(), actor(), sender)
    except ProviderError as error:
        flash(_("The sender is saved, but its instance may not have been created."), "warning")
        flash(sentence_of(error.fault), "danger")
    else:
        flash(_("Sender saved."), "success")
    return redirect(url_for("pairing.show", sender_id=sender.id))


@blueprint.post("/<id:sender_id>/test")
@allow(ADMINISTRATORS)
def test(sender_id: int) -> ResponseReturnValue:
    sender = _sender(sender_id)
    with _flashing_faults():
        if fault := sender_warnings.examine(db(), sender):
            raise ProviderError(fault)
        if sender.warning:
            flash(_("The provider answered, but not all is well. See the warnings on this page."), "warning")
        else:
            flash(_("The provider answered, and this number can send."), "success")
    return redirect(url_for(".show", sender_id=sender_id))


@blueprint.post("/<id:sender_id>/webhook")
@allow(ADMINISTRATORS)
def connect_webhook(sender_id: int) -> ResponseReturnValue:
    return connect_or_ask(_sender(sender_id), url_for(".show", sender_id=sender_id))


@contextlib.contextmanager
def _flashing_faults() -> Iterator[None]:
    try:
        yield
    except WrongAppSecretError:
        flash(_("The provider answered, but not all is well. See the warnings on this page."), "warning")
    except ProviderError as error:
        flash(str(FAULT_SENTENCES[error.fault]), "danger")


@blueprint.post("/<id:sender_id>/templates")
@allow(ADMINISTRATORS)
def sync_templates(sender_id: int) -> ResponseReturnValue:
    if not (sender := _sender(sender_id)).uses_templates:
        abort(404)
    with _flashing_faults():
        sender_service.sync_templates(db(), sender)
        flash(_("Templates synced."), "success")
    return redirect(url_for(".show", sender_id=sender_id))


@blueprint.route("/<id:sender_id>/move", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def move(sender_id: int) -> ResponseReturnValue:
    sender = _sender(sender_id)
    senders = queries.senders_of(db(), organization_id())
    form = MoveEverythingForm(senders, leaving=sender.id)
    if not form.is_submitted():
        form.target_id.data = id_argument("target_id")
    in_use = [*automations_of(db(), organization_id()), *campaigns.unfinished(db(), organization_id())]
    own = (each for each in in_use if sender in each.senders)
    steps = dict.fromkeys((each, step) for each in own for step in each.steps)
    steps |= dict.fromkeys(steps_under_way(db(), Send.sender_id == sender.id))
    lacking = {other.id: template_warning(steps, other) for other in senders if other is not sender}
    if confirmed() and form.validate():
        with form.showing_refusals():
            if (warning := lacking[form.target_id.data]) and not form.without_templates.data and stamps.posted():
                raise RefusedError(warning, field="target_id")
            moves.move_everything(db(), actor(), sender, _sender(form.target_id.data))
            back = "going_live.show" if "target_id" in request.args else ".show"
            return done(_("Moved."), url_for(back, sender_id=form.target_id.data))
    if not any(lacking.values()):
        del form.without_templates
    shops = [each.name for each in shops_by_id(db(), organization_id()).values() if each.sender_id == sender.id]
    contacts, automations, pending = count_held_by(db(), sender)
    return confirmation_page(
        _("Move everything from %(name)s?", name=sender.name),
        _(
            "Contacts: %(contacts)d. Automations: %(automations)d. Pending messages: %(pending)d.",
            contacts=contacts,
            automations=automations,
            pending=pending,
        ),
        *([_("The other sender becomes the number of: %(names)s.", names=", ".join(shops))] if shops else []),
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
                db(), actor(), organization, organization.name, form.daily_message_cap.data, form.marketing_cap.data
            )
            return done(_("Limit saved."), url_for(".daily_cap"))
    return render_template("senders/daily_cap.html", form=form)
