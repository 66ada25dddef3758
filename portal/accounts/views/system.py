"""The system administrator's organizations and accounts."""

from functools import partial

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts import membership, queries, service
from portal.accounts.forms import CurrentPasswordForm, OrganizationForm
from portal.accounts.guards import actor, allow, confirm_password
from portal.accounts.models import Organization, User
from portal.accounts.rules import SYSTEM, Role
from portal.accounts.views.people import turn_back_from_last_administrator
from portal.core import clock
from portal.core.i18n import _
from portal.operations import backup_log
from portal.operations.overview import MOST_COUNTED, standings
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.paging import newest_first
from portal.web.requests import db, text_argument
from portal.web.versions import editing

blueprint = Blueprint("system", __name__)


@blueprint.get("/overview")
@allow(SYSTEM)
def overview() -> ResponseReturnValue:
    return render_template(
        "accounts/overview.html",
        standings=standings(db(), clock.now()),
        most_counted=MOST_COUNTED,
        backup=backup_log.standing(db(), clock.now()),
    )


@blueprint.get("/organizations")
@allow(SYSTEM)
def organizations() -> ResponseReturnValue:
    page = newest_first(queries.find_organizations(text_argument("q")), Organization)
    counts = queries.count_affiliations(db(), [each.id for each in page])
    backup = backup_log.standing(db(), clock.now())
    return render_template("accounts/organizations.html", page=page, counts=counts, backup=backup)


@blueprint.route("/organizations/new", methods=["GET", "POST"])
@allow(SYSTEM)
def new_organization() -> ResponseReturnValue:
    form = OrganizationForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            created = service.create_organization(db(), actor(), form.name.text)
            return done(
                _("Organization created. Now invite its administrator."),
                url_for("people.invite", organization=created.id, role=Role.ADMINISTRATOR),
            )
    return form_page(form, _("New organization"), back=url_for(".organizations"))


@blueprint.route("/organizations/<id:organization_id>", methods=["GET", "POST"])
@allow(SYSTEM)
def rename_organization(organization_id: int) -> ResponseReturnValue:
    organization = db().get(Organization, organization_id) or abort(404)
    form = editing(partial(OrganizationForm, obj=organization))
    if form.validate_on_submit():
        with form.showing_refusals():
            service.rename_organization(db(), actor(), organization, form.name.text)
            return done(_("Name saved."), url_for(".organizations"))
    return form_page(form, organization.name, back=url_for(".organizations"))


@blueprint.get("/users")
@allow(SYSTEM)
def users() -> ResponseReturnValue:
    return render_template("accounts/users.html", page=newest_first(queries.find_users(text_argument("q")), User))


@blueprint.get("/users/<id:user_id>")
@allow(SYSTEM)
def show_user(user_id: int) -> ResponseReturnValue:
    account = queries.get_user(db(), user_id)
    return render_template("accounts/user.html", account=account, affiliations=queries.affiliations_of(db(), user_id))


@blueprint.route("/users/<id:user_id>/delete", methods=["GET", "POST"])
@allow(SYSTEM)
def delete_user(user_id: int) -> ResponseReturnValue:
    account, form = queries.get_user(db(), user_id), CurrentPasswordForm()
    its_page = url_for(".show_user", user_id=user_id)
    turn_back_from_last_administrator(queries.affiliations_of(db(), user_id), its_page)
    if confirmed() and form.validate():
        with form.showing_refusals():
            confirm_password(form.current_password.text)
            membership.delete_account(db(), actor(), user_id)
            return done(_("Account deleted."), url_for(".users"))
    return confirmation_page(
        _("Delete the account of %(name)s?", name=account.name),
        _(
            "The name, the address %(email)s and every affiliation are erased. This cannot be undone.",
            email=account.email,
        ),
        _("What the person did stays on record without their name. E-mails already sent stay in the log."),
        _("The person is told by e-mail."),
        action=_("Delete the account"),
        back=its_page,
        form=form,
    )
