import itertools
from collections.abc import Iterator
from functools import partial

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.queries import names_of
from portal.accounts.rules import STAFF
from portal.automations.models import Automation
from portal.automations.queries import automations_of
from portal.automations.variables import names_in
from portal.contacts.forms import offer_senders
from portal.contacts.rules import Standing
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.imports import queries, service, writing
from portal.imports.forms import UploadForm, columns_form, meanings_form
from portal.imports.models import Import
from portal.imports.reading import MAX_FILE_BYTES, Column, file_too_large
from portal.imports.rules import WORKING
from portal.imports.views.downloads import download, export
from portal.journeys.reminders import following
from portal.orders.variables import ONLY_FROM_RB
from portal.senders.queries import senders_of
from portal.shops.queries import open_shops
from portal.shops.views.filter import filter_by_shop
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.paging import newest_first
from portal.web.requests import accepts_up_to, db
from portal.web.versions import editing, require_version, version_of

blueprint = Blueprint("imports", __name__, url_prefix="/contacts")
blueprint.add_url_rule("/export.csv", view_func=export)
ERRORS_SHOWN = 30


def _upload(import_id: int) -> Import:
    return get_owned(db(), Import, organization_id(), import_id)


def _version_of_check(upload: Import) -> str:
    return version_of(upload.columns, upload.counts, upload.validity_months)


@blueprint.route("/imports", methods=["GET", "POST"])
@allow(STAFF)
@accepts_up_to(MAX_FILE_BYTES + 2**20)
def index() -> ResponseReturnValue:
    form = _upload_form(UploadForm(company_id=filter_by_shop() if request.method == "GET" else None))
    if form.validate_on_submit():
        with form.showing_refusals():
            file = form.file.data
            upload = service.receive(
                db(),
                actor(),
                file.stream,
                file.filename,
                form.sender_id.data,
                form.consented_again.data,
                form.company_id.data,
            )
            return redirect(url_for(".show", import_id=upload.id))
    return _upload_page(form)


@blueprint.errorhandler(RequestEntityTooLarge)
def _too_large(error: RequestEntityTooLarge) -> ResponseReturnValue:
    form = _upload_form(UploadForm(formdata=None))
    form.show(file_too_large())
    return _upload_page(form), 413


def _upload_form(form: UploadForm) -> UploadForm:
    form.company_id.offer(open_shops(db(), actor()), may_be_empty=not actor().company_ids)
    offer_senders(form.sender_id, senders_of(db(), organization_id()))
    return form


def _upload_page(form: UploadForm) -> str:
    page = newest_first(queries.history(organization_id()), Import)
    return render_template(
        "imports/index.html", form=form, page=page, names=names_of(db(), (each.affiliation_id for each in page))
    )


@blueprint.route("/imports/<id:import_id>", methods=["GET", "POST"])
@allow(STAFF)
def show(import_id: int) -> ResponseReturnValue:
    upload = _upload(import_id)
    if Column.NAME in request.form:
        return _choose_by_field(upload)
    form = editing(partial(meanings_form, upload))
    if form.validate_on_submit():
        with form.showing_refusals():
            service.choose_columns(db(), upload, form.chosen(), form.validity_months.data)
            return redirect(url_for(".show", import_id=import_id))
    return render_template(
        "imports/show.html",
        upload=upload,
        form=form,
        version=_version_of_check(upload),
        is_working=upload.state in WORKING,
        author=names_of(db(), [upload.affiliation_id]).get(upload.affiliation_id),
        earlier=queries.earlier_import_of_same_file(db(), upload),
        errors=list(itertools.islice(queries.refused_rows(db(), upload.id, ERRORS_SHOWN), ERRORS_SHOWN)),
        standings={standing.value: standing for standing in Standing},
        reminders=_reminders() if upload.count("expiring", "expired") else {},
    )


def _choose_by_field(upload: Import) -> ResponseReturnValue:
    if not (form := columns_form(upload)).validate():
        raise BadRequest
    with flashing_refusals():
        columns = {column: int(form[column].data) for column in Column if form[column].data}
        service.choose_columns(db(), upload, columns, upload.validity_months)
    return redirect(url_for(".show", import_id=upload.id))


def _reminders() -> dict[Automation, set[str]]:
    """The automations that prescriptions enter, each with the variables that it uses and no spreadsheet has."""
    return {
        each: {name for step in each.steps for text in step.as_draft().texts for name in names_in(text)} & ONLY_FROM_RB
        for each in following(automations_of(db(), organization_id()))
    }


@blueprint.post("/imports/<id:import_id>/confirm")
@allow(STAFF)
def confirm(import_id: int) -> ResponseReturnValue:
    upload = _upload(import_id)
    require_version(partial(_version_of_check, upload))
    with flashing_refusals():
        service.confirm(db(), actor(), upload)
    return redirect(url_for(".show", import_id=import_id))


@blueprint.post("/imports/<id:import_id>/discard")
@allow(STAFF)
def discard(import_id: int) -> ResponseReturnValue:
    service.discard(db(), _upload(import_id))
    return done(_("The file was deleted, and no contact changed."), url_for(".index"))


@blueprint.route("/imports/<id:import_id>/undo", methods=["GET", "POST"])
@allow(STAFF)
def undo(import_id: int) -> ResponseReturnValue:
    upload, its_page = _upload(import_id), url_for(".show", import_id=import_id)
    if confirmed():
        with flashing_refusals():
            service.undo(db(), actor(), upload)
        return redirect(its_page)
    return confirmation_page(
        _("Undo the import of %(name)s?", name=upload.filename),
        _(
            "The contacts that it created are removed, the values that it replaced come back, and the "
            "consents that it brought are withdrawn."
        ),
        *[_("Its purchases and prescriptions go too, with their reminders, unless RB or staff have confirmed them.")]
        * upload.has_history,
        _(
            "A contact or a value that has changed since stays, but without this file's consent. Whoever has had a "
            "message since is left alone. Revocations always stay."
        ),
        _("What a later import also lists stays too, until that import is undone."),
        action=_("Undo the import"),
        back=its_page,
    )


@blueprint.get("/imports/<id:import_id>/refused.csv")
@allow(STAFF)
def refused(import_id: int) -> ResponseReturnValue:
    headers = [_("Original line"), _("What to mend"), *_upload(import_id).headers]

    def rows(session: Session) -> Iterator[list[str]]:
        yield headers
        for error in queries.refused_rows(session, import_id):
            yield [str(error.line), error.message, *error.cells]

    return download("linhas-recusadas.csv", lambda session: writing.csv_chunks(rows(session), for_excel=True))


@blueprint.get("/imports/template.csv")
@allow(STAFF)
def template() -> ResponseReturnValue:
    return download("modelo-contatos.csv", lambda session: [writing.template()])
