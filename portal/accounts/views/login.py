"""The way in: signing in, recovering a password, the first run, and choosing an affiliation."""

from flask import Blueprint, abort, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from portal.accounts import credentials, guards, second_factor, service, sign_in, tokens
from portal.accounts.forms import CodeForm, ForgotPasswordForm, LoginForm, NewPasswordForm, SetupForm
from portal.accounts.guards import public, signed_in
from portal.accounts.models import User
from portal.accounts.rules import TokenKind
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import LANGUAGES, _
from portal.web.fields import Form
from portal.web.pages import done
from portal.web.requests import client_address, db, local_path, text_argument

blueprint = Blueprint("accounts", __name__)


@blueprint.route("/login", methods=["GET", "POST"])
@public
def login() -> ResponseReturnValue:
    form, status = LoginForm(), 200
    if form.validate_on_submit():
        try:
            user = sign_in.authenticate(db(), form.email.text, form.password.text, client_address())
            if not user.has_second_factor:
                return _let_in(user)
            session["challenge"] = second_factor.challenge(db(), user)
            return redirect(url_for(".second_step", next=local_path(request.args.get("next"))))
        except RefusedError as refusal:
            status = _show(form, refusal)
    return render_template("accounts/login.html", form=form), status


@blueprint.route("/login/code", methods=["GET", "POST"])
@public
def second_step() -> ResponseReturnValue:
    form, status, challenge = CodeForm(), 200, session.get("challenge", "")
    try:
        tokens.find(db(), TokenKind.SECOND_STEP, challenge)
        if form.validate_on_submit():
            return _let_in(second_factor.answer(db(), challenge, form.code.text))
    except NotFoundError:
        flash(_("Type your password again."), "warning")
        return redirect(url_for(".login", next=local_path(request.args.get("next"))))
    except RefusedError as refusal:
        status = _show(form, refusal)
    lead = _("Lost both the phone and the recovery codes? Ask whoever runs the portal.")
    return _page(form, _("Two-step verification"), lead, _("Sign in")), status


@blueprint.route("/password/forgot", methods=["GET", "POST"])
@public
def forgot_password() -> ResponseReturnValue:
    form, status = ForgotPasswordForm(email=text_argument("email")), 200
    if form.validate_on_submit():
        try:
            credentials.request_recovery(db(), form.email.text, client_address())
            return done(
                _("If this address has an account, a link is on its way. It works for one hour."), url_for(".login")
            )
        except RefusedError as refusal:
            status = _show(form, refusal)
    lead = _("We will send a link to your account's address.")
    return _page(form, _("Choose a password"), lead, _("Send the link")), status


@blueprint.route("/password/reset/<token>", methods=["GET", "POST"])
@public
def reset_password(token: str) -> ResponseReturnValue:
    form = NewPasswordForm()
    try:
        email = tokens.find(db(), TokenKind.RECOVERY, token).user.email
        if form.validate_on_submit():
            with form.showing_refusals():
                credentials.recover(db(), token, form.password.text)
                return done(_("Password saved. Sign in with it."), url_for(".login"))
    except NotFoundError:
        flash(_("This link has expired or was already used. Ask for another."), "warning")
        return redirect(url_for(".forgot_password"))
    lead = _("For %(email)s. Saving it signs the account out everywhere.", email=email)
    return _page(form, _("Choose a password"), lead, _("Save"))


def _let_in(user: User) -> ResponseReturnValue:
    guards.begin_session(user)
    return redirect(local_path(request.args.get("next")) or url_for("dashboard.home"))


def _show(form: Form, refusal: RefusedError) -> int:
    """Returns the status for the page that shows it."""
    form.show(refusal)
    return 429 if isinstance(refusal, sign_in.ThrottledError) else 200


def _page(form: Form, title: str, lead: str, submit: str) -> str:
    return render_template("accounts/signed_out.html", form=form, title=title, lead=lead, submit=submit)


@blueprint.post("/logout")
@signed_in
def logout() -> ResponseReturnValue:
    sign_in.end(db(), current_user.id)
    language = guards.user().language
    session.clear()
    session["language"] = language
    return redirect(url_for(".login"))


@blueprint.route("/setup/<token>", methods=["GET", "POST"])
@public
def setup(token: str) -> ResponseReturnValue:
    service.check_setup_token(db(), token)
    form = SetupForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            founder = service.set_up_portal(
                db(), token, form.organization.text, form.email.text, form.name.text, form.password.text
            )
            guards.begin_session(founder)
            flash(_("Welcome! Your portal is ready."), "success")
            return redirect(url_for("dashboard.home"))
    return render_template("accounts/setup.html", form=form)


@blueprint.get("/affiliations")
@signed_in
def choose_affiliation() -> ResponseReturnValue:
    return render_template("accounts/choose_affiliation.html", next=local_path(request.args.get("next")))


@blueprint.post("/affiliations/<id:affiliation_id>/select")
@signed_in
def select_affiliation(affiliation_id: int) -> ResponseReturnValue:
    guards.select_affiliation(affiliation_id)
    return redirect(local_path(request.form.get("next")) or url_for("dashboard.home"))


@blueprint.post("/language")
@public
def choose_language() -> ResponseReturnValue:
    if (code := request.form.get("language", "")) not in LANGUAGES:
        abort(400)
    session["language"] = code
    if current_user.is_authenticated:
        sign_in.choose_language(db(), guards.user(), code)
    return redirect(local_path(request.form.get("next")) or url_for("dashboard.home"))
