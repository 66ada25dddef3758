"""Writing and deleting a note on a contact."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import STAFF
from portal.contacts import notes
from portal.contacts.forms import NoteForm
from portal.contacts.models import Note
from portal.contacts.views.records import get_contact, page_of
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.requests import db

blueprint = Blueprint("notes", __name__, url_prefix="/contacts")


@blueprint.route("/<id:contact_id>/notes", methods=["GET", "POST"])
@allow(STAFF)
def add(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    form = NoteForm(contact)
    if form.validate_on_submit():
        with form.showing_refusals():
            notes.add(db(), actor(), contact, form.text.text, form.data.get("company_id"))
            return done(_("Note saved."), page_of(contact))
    return form_page(form, _("Note on %(name)s", name=contact.name), back=page_of(contact))


@blueprint.route("/notes/<id:note_id>/delete", methods=["GET", "POST"])
@allow(STAFF)
def delete(note_id: int) -> ResponseReturnValue:
    note = get_owned(db(), Note, organization_id(), note_id)
    contact = get_contact(note.contact_id)
    if confirmed():
        notes.delete(db(), actor(), note)
        return done(_("Note deleted."), page_of(contact))
    question = _("Delete this note on %(name)s?", name=contact.name)
    return confirmation_page(question, f"“{note.text}”", action=_("Delete the note"), back=page_of(contact))
