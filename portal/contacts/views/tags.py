"""Adding a tag on a contact's page, and changing the tags of many from the list."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import STAFF
from portal.contacts.forms import ManyTagsForm, NewTagsForm
from portal.contacts.models import Contact
from portal.contacts.rules import MAX_TAGS
from portal.contacts.views.filters import FilterForm, stated_audience
from portal.contacts.views.records import get_contact, page_of
from portal.core.database import count_rows
from portal.core.i18n import _
from portal.core.text import entries_in
from portal.journeys.audience import Audience
from portal.journeys.services import tags as tag_service
from portal.journeys.tagging import Retag
from portal.shops.views.filter import filter_by_shop
from portal.web.pages import done, form_page
from portal.web.requests import db, id_argument, read_id

blueprint = Blueprint("tags", __name__, url_prefix="/contacts")


@blueprint.route("/<id:contact_id>/tags/add", methods=["GET", "POST"])
@allow(STAFF)
def add(contact_id: int) -> ResponseReturnValue:
    contact, form = get_contact(contact_id), NewTagsForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            tag_service.add(db(), actor(), contact, entries_in(form.tags.text))
            return done(_("Tags saved."), page_of(contact))
    return form_page(form, _("Tags of %(name)s", name=contact.name), submit=_("Add"), back=page_of(contact))


@blueprint.route("/tags", methods=["GET", "POST"])
@allow(STAFF)
def change_many() -> ResponseReturnValue:
    """The address says whose: the ticked contacts, or else all that its filters show."""
    filter_by_shop(remembered=False)
    audience, ticked = stated_audience(), None
    back = url_for("contacts.index", **FilterForm().stated())  # type: ignore[arg-type]
    if "ticked" in request.args:
        ticked = list(filter(None, map(read_id, request.args.getlist("ticked"))))
        audience = Audience(companies=audience.companies)
        if not ticked:
            flash(_("Tick at least one contact."), "warning")
            return redirect(back)
    form = ManyTagsForm()
    tags, removes = entries_in(form.tags.text), form.change.data == "remove"
    up_to_id = id_argument("up_to") or _newest_id()
    walk = Retag(audience=audience, up_to_id=up_to_id, only_ids=ticked, tags=tags, removes=removes)
    if form.validate_on_submit():
        with form.showing_refusals():
            if tag_service.change_many(db(), actor(), walk):
                return done(_("Tags saved."), back)
            return done(_("The tags are being changed. A long list takes a few minutes."), back)
    chosen = select(Contact).where(walk.within(), walk.wants_in(db(), organization_id()))
    return render_template(
        "contacts/many_tags.html",
        form=form,
        count=count_rows(db(), chosen),
        sample=db().scalars(chosen.order_by(Contact.id.desc()).limit(5)).all(),
        up_to=up_to_id,
        most=MAX_TAGS,
        back=back,
    )


def _newest_id() -> int:
    """Whoever is entered after the page was shown was not counted on it, and is left alone."""
    return db().scalar(select(func.max(Contact.id)).where(Contact.organization_id == organization_id())) or 0
