from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import STAFF
from portal.contacts import ledger
from portal.contacts.merges import successor_of
from portal.contacts.models import Contact
from portal.contacts.queries import links_of
from portal.contacts.views.records import get_contact, page_of
from portal.core.database import count_rows, get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.queries import search_contacts
from portal.merging import profiles, queries, service
from portal.merging.forms import MergeForm
from portal.merging.rules import stricter
from portal.orders import history
from portal.senders.queries import senders_of
from portal.shops.views.filter import filter_by_shop
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmed, done
from portal.web.paging import PAGE_SIZE, Page, newest_first
from portal.web.requests import db, id_argument, text_argument, this_page
from portal.web.versions import require_version, version_of

blueprint = Blueprint("merging", __name__, url_prefix="/contacts")


@blueprint.before_app_request
def _follow_merge() -> ResponseReturnValue | None:
    """Leads every address of a merged contact to the one that stayed. A form for the old one does nothing."""
    contact_id = (request.view_args or {}).get("contact_id")
    scope = actor().scope if contact_id and g.get("affiliation") else None
    if not (contact_id and scope and (successor := successor_of(db(), scope, contact_id))):
        return None
    if request.method == "POST":
        flash(_("That contact has been merged into this one, so nothing was done."), "danger")
    else:
        flash(_("That contact has been merged into this one."), "info")
    return redirect(page_of(successor))


@blueprint.get("/duplicates")
@allow(STAFF)
def duplicates() -> ResponseReturnValue:
    filter_by_shop()
    before = id_argument("before")
    found = queries.likely_duplicates(db(), actor(), PAGE_SIZE, before)
    first_url = None if before is None else this_page(before="")
    next_url = this_page(before=str(found.next_before)) if found.next_before else None
    page = Page(found.pairs, first_url, next_url)
    return render_template("merging/duplicates.html", page=page, before=before, stretch=queries.STRETCH)


def _list_url() -> str:
    return url_for(".duplicates", before=id_argument("before"))


def _pair(contact_id: int, other_id: int) -> tuple[Contact, Contact]:
    scope = organization_id()
    return get_owned(db(), Contact, scope, contact_id), get_owned(db(), Contact, scope, other_id)


@blueprint.post("/<id:contact_id>/distinct/<id:other_id>")
@allow(STAFF)
def dismiss(contact_id: int, other_id: int) -> ResponseReturnValue:
    with flashing_refusals():
        service.dismiss(db(), actor(), *_pair(contact_id, other_id))
        return done(_("Noted: they are different people."), _list_url())
    return redirect(_list_url())


@blueprint.get("/<id:contact_id>/merge")
@allow(STAFF)
def pick(contact_id: int) -> ResponseReturnValue:
    contact, typed = get_contact(contact_id), text_argument("q")
    where = [Contact.id != contact.id, queries.within_reach(actor())]
    searched = typed or "".join(contact.name_key.split()[:1])
    found = search_contacts(db(), organization_id(), searched, PAGE_SIZE + 1, id_argument("before"), where)
    return render_template("merging/pick.html", contact=contact, searched=searched, page=newest_first(found, Contact))


@blueprint.route("/<id:contact_id>/merge/<id:other_id>", methods=["GET", "POST"])
@allow(STAFF)
def merge(contact_id: int, other_id: int) -> ResponseReturnValue:
    one, other = _pair(contact_id, other_id)
    form = MergeForm(one, other)
    if confirmed() and form.validate():
        require_version(lambda: _version(one, other))
        with form.showing_refusals():
            return done(_("Contacts merged."), page_of(service.merge(db(), actor(), one, other, form.chosen())))
    try:
        service.require_pair(actor(), one, other)
    except RefusedError as refusal:
        flash(str(refusal), "danger")
        return redirect(page_of(successor_of(db(), organization_id(), one.id) or one))
    if errors := form.form_errors:  # The choices that it offered may be outdated.
        form = MergeForm(one, other)
        form.form_errors = errors
    form.version = _version(one, other)
    return _confirmation(form, one, other)


def _version(*contacts: Contact) -> str:
    consents = ledger.consents_of(db(), organization_id(), contacts)
    return version_of([(profiles.as_stored(each), consents[each.id]) for each in contacts])


def _confirmation(form: MergeForm, one: Contact, other: Contact) -> str:
    consents, is_same_phone = (
        ledger.consents_of(db(), organization_id(), [one, other]),
        one.phone_key == other.phone_key,
    )
    results = {
        kept: stricter(consents[kept.id], consents[gone.id], is_same_phone)
        for kept, gone in ((one, other), (other, one))
        if kept in form.holders["phone"]
    }
    return render_template(
        "merging/confirm.html",
        form=form,
        contacts=[one, other],
        consents=consents,
        results=results,
        is_same_phone=is_same_phone,
        codes={each: [link.customer_id for link in links_of(db(), each)] for each in (one, other)},
        purchases={each: count_rows(db(), history.purchases(each)) for each in (one, other)},
        prescriptions={each: count_rows(db(), history.prescriptions(each)) for each in (one, other)},
        senders={sender.id: sender.name for sender in senders_of(db(), organization_id())},
        back=_list_url() if "listed" in request.args else page_of(one),
    )
