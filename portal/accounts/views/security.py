"""The Segurança page: what a person changes on their own account."""

from functools import partial

import segno
from flask import Blueprint, g, redirect, render_template, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from portal.accounts import credentials, queries, second_factor
from portal.accounts.forms import ChangeEmailForm, ChangePasswordForm, NameForm, PasswordAndCodeForm, TurnOnForm
from portal.accounts.guards import confirm_password, signed_in, user
from portal.core.actor import Actor
from portal.core.i18n import _
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.requests import client_address, db
from portal.web.versions import editing

blueprint = Blueprint("security", __name__, url_prefix="/security")


def _actor() -> Actor:
    """The user as an actor of no organization, since an account belongs to none."""
    return Actor(None, g.affiliation.id) if g.affiliation else queries.as_themselves(db(), user())


@blueprint.get("")
@signed_in
def index() -> ResponseReturnValue:
    return render_template("accounts/security.html", awaited_email=queries.awaited_email(db(), user()))


@blueprint.route("/name", methods=["GET", "POST"])
@signed_in
def rename() -> ResponseReturnValue:
    form = editing(partial(NameForm, obj=user()))
    if form.validate_on_submit():
        with form.showing_refusals():
            credentials.rename(db(), _actor(), user(), form.name.text)
            return done(_("Name saved."), url_for(".index"))
    return form_page(form, _("Change name"), back=url_for(".index"))


@blueprint.route("/password", methods=["GET", "POST"])
@signed_in
def change_password() -> ResponseReturnValue:
    form = ChangePasswordForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            confirm_password(form.current_password.text)
            credentials.change_password(db(), _actor(), user(), form.password.text, current_user.id)
            return done(_("Password changed."), url_for(".index"))
    lead = _("Every other browser is signed out.")
    return form_page(form, _("Change password"), lead=lead, back=url_for(".index"))


@blueprint.route("/email", methods=["GET", "POST"])
@signed_in
def change_email() -> ResponseReturnValue:
    form = ChangeEmailForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            confirm_password(form.current_password.text)
            credentials.request_email_change(db(), user(), form.email.text, client_address())
            return done(_("We sent a link to the new address."), url_for(".index"))
    return form_page(
        form,
        _("Change e-mail"),
        lead=_("Nothing changes until you open the link that we send to the new address."),
        submit=_("Send the link"),
        back=url_for(".index"),
    )


@blueprint.route("/email/<token>", methods=["GET", "POST"])
@signed_in
def confirm_email(token: str) -> ResponseReturnValue:
    if confirmed():
        credentials.confirm_email_change(db(), _actor(), user(), token)
        return done(_("E-mail changed."), url_for(".index"))
    return confirmation_page(
        _("Change your e-mail to %(email)s?", email=credentials.email_change(db(), user(), token).new_email),
        _("You will sign in with it from now on. Both addresses get a notice."),
        action=_("Change e-mail"),
        back=url_for(".index"),
        tone="primary",
    )


@blueprint.route("/second-factor", methods=["GET", "POST"])
@signed_in
def turn_on_second_factor() -> ResponseReturnValue:
    if user().has_second_factor:
        return redirect(url_for(".index"))
    # Kept across reloads: on a phone, the browser may reload while the person is in the other app.
    proposal = session["totp_proposal"] = second_factor.propose(user(), session.get("totp_proposal"))
    form = TurnOnForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            confirm_password(form.current_password.text)
            codes = second_factor.turn_on(db(), _actor(), user(), proposal, form.code.text, current_user.id)
            del session["totp_proposal"]
            return render_template("accounts/recovery_codes.html", codes=codes)
    totp = second_factor.generator(user(), proposal)
    picture = segno.make_qr(totp.provisioning_uri()).svg_data_uri(scale=4, light="white")
    return render_template("accounts/second_factor.html", form=form, totp=totp, picture=picture)


@blueprint.route("/second-factor/off", methods=["GET", "POST"])
@signed_in
def turn_off_second_factor() -> ResponseReturnValue:
    if not user().has_second_factor:
        return redirect(url_for(".index"))
    if _proves_both_factors(form := PasswordAndCodeForm()):
        second_factor.turn_off(db(), _actor(), user())
        return done(_("Two-step verification is off."), url_for(".index"))
    return confirmation_page(
        _("Turn off two-step verification?"),
        _("Your password alone will open your account."),
        action=_("Turn off"),
        back=url_for(".index"),
        form=form,
    )


@blueprint.route("/second-factor/codes", methods=["GET", "POST"])
@signed_in
def renew_recovery_codes() -> ResponseReturnValue:
    if not user().has_second_factor:
        return redirect(url_for(".index"))
    if _proves_both_factors(form := PasswordAndCodeForm()):
        codes = second_factor.renew_recovery_codes(db(), _actor(), user())
        return render_template("accounts/recovery_codes.html", codes=codes)
    return confirmation_page(
        _("Replace your recovery codes?"),
        _("The ones that you have now stop working."),
        action=_("Replace the codes"),
        back=url_for(".index"),
        form=form,
    )


def _proves_both_factors(form: PasswordAndCodeForm) -> bool:
    if form.validate_on_submit():
        with form.showing_refusals():
            confirm_password(form.current_password.text)
            second_factor.check(db(), user(), form.code.text)
            return True
    return False
