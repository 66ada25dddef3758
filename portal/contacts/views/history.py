"""All of a contact's purchases and prescriptions, and typing or correcting a prescription."""

from decimal import Decimal
from functools import partial

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import MEMBERS, STAFF
from portal.contacts.forms import NewPrescriptionForm, PrescriptionForm
from portal.contacts.views.records import get_contact, page_of
from portal.core import clock
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.journeys.services import prescriptions as prescription_service
from portal.orders import history
from portal.orders.models import Order, Prescription
from portal.orders.variables import money
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.paging import by_day, newest_first
from portal.web.requests import db
from portal.web.templating import day
from portal.web.versions import editing, require_version, version_of

blueprint = Blueprint("history", __name__, url_prefix="/contacts")


@blueprint.app_template_filter("money")
def _money(amount: Decimal | str | None) -> str:
    """An item's total is stored as text."""
    return "" if amount is None else money(Decimal(amount))


@blueprint.get("/<id:contact_id>/purchases")
@allow(MEMBERS)
def purchases(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    page = by_day(history.purchases(contact), Order.bought_on, Order.id)
    return render_template("contacts/purchases.html", contact=contact, page=page)


@blueprint.get("/<id:contact_id>/prescriptions")
@allow(MEMBERS)
def prescriptions(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    page = newest_first(history.prescriptions(contact), Prescription)
    return render_template("contacts/prescriptions.html", contact=contact, page=page, today=clock.day_of(clock.now()))


@blueprint.route("/<id:contact_id>/prescriptions/new", methods=["GET", "POST"])
@allow(STAFF)
def add_prescription(contact_id: int) -> ResponseReturnValue:
    contact = get_contact(contact_id)
    form = NewPrescriptionForm(contact)
    if form.validate_on_submit():
        with form.showing_refusals():
            dates = form.issued_on.data, form.expires_on.data
            prescription_service.add(db(), actor(), contact, *dates, form.data.get("company_id"))
            return done(_("Prescription saved."), page_of(contact))
    lead = _("It enters the active prescription automations, for the messages that are still ahead.")
    return form_page(form, _("New prescription of %(name)s", name=contact.name), lead=lead, back=page_of(contact))


@blueprint.route("/prescriptions/<id:prescription_id>", methods=["GET", "POST"])
@allow(STAFF)
def correct_prescription(prescription_id: int) -> ResponseReturnValue:
    prescription = get_owned(db(), Prescription, organization_id(), prescription_id)
    contact = get_contact(prescription.contact_id)
    form = editing(partial(PrescriptionForm, obj=prescription))
    if form.validate_on_submit():
        with form.showing_refusals():
            prescription_service.correct(db(), actor(), prescription, form.issued_on.data, form.expires_on.data)
            return done(_("Prescription saved."), page_of(contact))
    return render_template("contacts/prescription.html", form=form, contact=contact, prescription=prescription)


@blueprint.route("/prescriptions/<id:prescription_id>/remove", methods=["GET", "POST"])
@allow(STAFF)
def remove_prescription(prescription_id: int) -> ResponseReturnValue:
    prescription = get_owned(db(), Prescription, organization_id(), prescription_id)
    contact = get_contact(prescription.contact_id)

    def version() -> str:
        return version_of(prescription.issued_on, prescription.expires_on)

    if confirmed():
        require_version(version)
        with flashing_refusals():
            prescription_service.remove(db(), actor(), prescription)
            return done(_("Prescription removed."), page_of(contact))
    return confirmation_page(
        _("Remove this prescription of %(name)s?", name=contact.name),
        _(
            "Its date: %(issued)s. Its expiry: %(expiry)s.",
            issued=day(prescription.issued_on),
            expiry=day(prescription.expires_on),
        ),
        _("Its pending reminders will not go."),
        action=_("Remove the prescription"),
        back=page_of(contact),
        version=version(),
    )
