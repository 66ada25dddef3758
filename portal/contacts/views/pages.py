from functools import partial
from typing import Any

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import exists, select

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS, MEMBERS, STAFF
from portal.automations.preview import template_warning
from portal.contacts import ledger, queries
from portal.contacts.forms import ConsentForm, ContactForm, NewContactForm, NoteForm, TagsForm, offer_senders
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, consent_from
from portal.contacts.views import listing
from portal.contacts.views.records import get_contact, page_of
from portal.core import phones
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.core.text import entries_in
from portal.journeys.queries import search_contacts, steps_under_way
from portal.journeys.services import contacts as contact_service
from portal.messages.models import Send
from portal.orders.models import Order
from portal.senders.forms import MoveForm
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.shops.queries import open_shops, shops_by_id
from portal.shops.views.filter import filter_by_shop, remembered_shop, shop_names
from portal.timeline.overview import overview_of
from portal.timeline.queries import ledger_of, permissions_of, timeline_of
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.paging import PAGE_SIZE, newest_first
from portal.web.requests import db, id_argument, text_argument
from portal.web.versions import VERSION_FIELD, editing, require_version, version_of

blueprint = Blueprint("contacts", __name__, url_prefix="/contacts")


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    filter_by_shop()
    return render_template("contacts/index.html", **listing.shown())


@blueprint.get("/<id:contact_id>")
@allow(MEMBERS)
def show(contact_id: int) -> ResponseReturnValue:
    contact = get_owned(db(), Contact, organization_id(), contact_id)
    if contact.erased_at:
        return render_template("contacts/erased.html", contact=contact)
    is_filler = phones.is_filler(contact.phone)  # Thousands of strangers may share one.
    same_phone = [] if is_filler else queries.contacts_with_phones(db(), organization_id(), [contact.phone])
    is_all_theirs = actor().reaches(contact.company_ids or ())
    entries = ledger_of(db(), contact)
    has_bought = db().scalar(select(exists().where(Order.contact_id == contact.id)))
    return render_template(
        "contacts/show.html",
        contact=contact,
        is_filler=is_filler,
        consent=consent_from(entries),
        permissions=permissions_of(db(), contact, entries),
        overview=overview_of(db(), contact),
        timeline=timeline_of(db(), contact, entries),
        note_form=NoteForm(contact),
        senders={sender.id: sender.name for sender in senders_of(db(), organization_id())},
        shops=[name for company_id, name in shop_names().items() if company_id in (contact.company_ids or ())],
        is_all_theirs=is_all_theirs,
        links=queries.links_of(db(), contact) if is_all_theirs or has_bought else (),
        relatives=[other for other in same_phone if other is not contact],
    )


@blueprint.route("/new", methods=["GET", "POST"])
@allow(STAFF)
def new() -> ResponseReturnValue:
    form = NewContactForm(company_id=remembered_shop() if request.method == "GET" else None)
    form.company_id.offer(open_shops(db(), actor()), may_be_empty=not actor().company_ids)
    offer_senders(form.sender_id, senders_of(db(), organization_id()))
    if form.validate_on_submit():
        with form.showing_refusals():
            contact = contact_service.save_contact(
                db(), actor(), None, form.profile(), form.sender_id.data, form.company_id.data
            )
            return done(_("Contact saved."), page_of(contact))
    lead = _("No message goes until the customer's consent is recorded.")
    return form_page(form, _("New contact"), lead=lead, back=url_for(".index"))


@blueprint.route("/<id:contact_id>/edit", methods=["GET", "POST"])
@allow(STAFF)
def edit(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    form = editing(partial(_form_of, contact))
    if form.validate_on_submit():
        with form.showing_refusals():
            contact_service.save_contact(db(), actor(), contact, form.profile(), company_id=form.data.get("company_id"))
            return done(_("Contact saved."), page_of(contact))
    lead = _("Correct it in RB too: a later event from RB updates these fields.")
    return form_page(form, contact.name, lead=lead, back=page_of(contact))


def _form_of(contact: Contact, **options: Any) -> ContactForm:
    form, own = ContactForm(obj=contact, **options), contact.company_id
    shops = shops_by_id(db(), organization_id())
    if own and not (own in shops and actor().reaches([own])):
        del form.company_id
    else:
        offered = [*open_shops(db(), actor()), *([shops[own]] if own else ())]
        form.company_id.offer(offered, may_be_empty=own is None)
    return form


@blueprint.route("/<id:contact_id>/tags", methods=["GET", "POST"])
@allow(STAFF)
def tags(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    form = editing(lambda **options: TagsForm(data={"tags": ", ".join(contact.tags or ())}, **options))
    if form.validate_on_submit():
        with form.showing_refusals():
            contact_service.set_tags(db(), actor(), contact, entries_in(form.tags.text))
            return done(_("Tags saved."), page_of(contact))
    lead = _("An automation, or one of its messages, can be limited to contacts with or without a tag.")
    return form_page(form, _("Tags of %(name)s", name=contact.name), lead=lead, back=page_of(contact))


@blueprint.route("/<id:contact_id>/consent", methods=["GET", "POST"])
@allow(STAFF)
def record_consent(contact_id: int) -> ResponseReturnValue:
    contact, form = get_contact(contact_id), ConsentForm()

    def version() -> str:
        consent = ledger.consents_of(db(), organization_id(), [contact])[contact.id]
        return version_of(consent.last_revoked_at, consent.offers_refused_at)

    if form.validate_on_submit():
        if form.kind.data == Kind.GRANT:  # It must not lift a refusal that came while the form was open.
            require_version(version)
        with form.showing_refusals():
            contact_service.record_consent(db(), actor(), contact, Kind(form.kind.data), form.note.text)
            return done(_("Recorded."), page_of(contact))
    # A refusal for another cause must not hide that the consent has changed.
    form.version = version() if form.form_errors else request.form.get(VERSION_FIELD) or version()
    lead = _(
        "A revocation cancels the pending messages at once, and a later sale in RB does not lift it. A new "
        "consent also lifts a refusal of offers, but does not bring back the messages of past orders."
    )
    title = _("Consent of %(name)s", name=contact.name)
    return form_page(form, title, lead=lead, submit=_("Record"), back=page_of(contact))


@blueprint.route("/<id:contact_id>/move", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def move(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    senders = senders_of(db(), organization_id())
    form = MoveForm(senders, leaving=contact.sender_id)
    if form.validate_on_submit():
        with form.showing_refusals():
            target = get_owned(db(), Sender, organization_id(), form.target_id.data)
            contact_service.move_contact(db(), actor(), contact, target)
            return done(_("Moved."), page_of(contact))
    lead = _(
        "Journeys under way continue through the new sender. From now on the contact enters only "
        "that sender's automations."
    )
    under_way = steps_under_way(db(), Send.contact_id == contact.id)
    warnings = (template_warning(under_way, each) for each in senders if each.id != contact.sender_id)
    lead = " ".join([lead, *filter(None, warnings)])
    title = _("Move %(name)s to another sender", name=contact.name)
    return form_page(form, title, lead=lead, submit=_("Move"), back=page_of(contact))


@blueprint.get("/revocations")
@allow(MEMBERS)
def revocations() -> ResponseReturnValue:
    filter_by_shop()
    page = newest_first(queries.loose_revocations(organization_id()), ConsentEntry)
    return render_template("contacts/revocations.html", page=page)


@blueprint.get("/revocations/<id:entry_id>")
@allow(STAFF)
def find_revoker(entry_id: int) -> ResponseReturnValue:
    entry = get_owned(db(), ConsentEntry, organization_id(), entry_id)
    found = search_contacts(db(), organization_id(), text_argument("q"), PAGE_SIZE + 1, id_argument("before"))
    return render_template("contacts/find_revoker.html", entry=entry, page=newest_first(found, Contact))


@blueprint.route("/revocations/<id:entry_id>/<id:contact_id>", methods=["GET", "POST"])
@allow(STAFF)
def attach_revocation(entry_id: int, contact_id: int) -> ResponseReturnValue:
    entry, contact = get_owned(db(), ConsentEntry, organization_id(), entry_id), get_contact(contact_id)
    if confirmed():
        contact_service.attach_revocation(db(), actor(), entry.id, contact)
        return done(_("Recorded."), page_of(contact))
    return confirmation_page(
        _("Was it %(name)s who revoked?", name=contact.name),
        _("The revocation joins this contact's history for good, with its original date."),
        action=_("Record"),
        back=url_for(".find_revoker", entry_id=entry_id),
    )
