import contextlib
import tempfile
from collections.abc import Iterator

from flask import Blueprint, Response, redirect, send_file, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.contacts.merges import successor_of
from portal.contacts.models import Contact
from portal.contacts.queries import contacts_with_phones, get_present
from portal.core.database import get_owned
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.privacy import erasure, import_data
from portal.privacy.export import export, export_with_files
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.requests import db

blueprint = Blueprint("privacy", __name__, url_prefix="/contacts/<id:contact_id>")


@blueprint.get("/data.json")
@allow(ADMINISTRATORS)
def download(contact_id: int) -> ResponseReturnValue:
    document = export(db(), actor(), get_present(db(), organization_id(), contact_id))
    headers = {"Content-Disposition": f"attachment; filename=contato-{contact_id}.json"}
    return Response(document, mimetype="application/json", headers=headers)


@blueprint.get("/data.zip")
@allow(ADMINISTRATORS)
def download_with_files(contact_id: int) -> ResponseReturnValue:
    contact = get_present(db(), organization_id(), contact_id)
    archive = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    export_with_files(db(), actor(), contact, archive)
    archive.seek(0)
    response = send_file(archive, "application/zip", True, f"contato-{contact_id}.zip")
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.route("/erase", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def erase(contact_id: int) -> ResponseReturnValue:
    contact = get_owned(db(), Contact, organization_id(), contact_id)
    its_page = url_for("contacts.show", contact_id=contact_id)
    if not confirmed():
        contact.require_present()
        question = _("Erase all data on %(name)s?", name=contact.name)
        action = _("Erase for good")
        return confirmation_page(question, *_consequences(contact), action=action, back=its_page)
    with flashing_refusals():
        with contextlib.suppress(NotFoundError):  # Erased already, from another tab.
            erasure.erase(db(), actor(), contact)
        if successor_of(db(), organization_id(), contact_id):  # While this waited for the lock.
            raise RefusedError(_("That contact has been merged into this one, so nothing was done."))
        return done(_("The contact's data was erased."), its_page)
    return redirect(its_page)


def _consequences(contact: Contact) -> Iterator[str]:
    yield _(
        "What goes: name, phone, e-mail and birth date; the content of RB's events; prescription "
        "data; messages, replies and their files; scores; calls, notes and tags; and rows left by spreadsheets. "
        "Pending messages are cancelled. This cannot be undone."
    )
    yield _(
        "What stays, with no name: RB's ids, order totals, dates and outcomes, and a coded form of "
        "the phone. With these, no message is repeated and a refusal of messages still holds."
    )
    same_phone = contacts_with_phones(db(), organization_id(), [contact.phone])
    if names := ", ".join(other.name for other in same_phone if other is not contact):
        yield _("Other contacts have this phone, and stay as they are: %(names)s.", names=names)
        yield _("Every reply from this phone goes, with the shop's answers, since nobody knows which of them wrote it.")
    if files := ", ".join(each.filename for each in db().scalars(import_data.unconfirmed_uploads(organization_id()))):
        yield _("Spreadsheets that await confirmation may name this person, and are discarded: %(files)s.", files=files)
    yield _("Erase the person in RB and in your spreadsheets too: a new event or import makes them a contact again.")
