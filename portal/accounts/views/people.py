"""Affiliations: an administrator manages their organization's, and a system administrator all."""

from collections.abc import Iterable

from flask import Blueprint, abort, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts import membership, queries
from portal.accounts.forms import CurrentPasswordForm, InvitationForm, NoticeEmailForm
from portal.accounts.guards import actor, allow, confirm_password
from portal.accounts.models import Affiliation
from portal.accounts.rules import ADMINISTRATORS, SYSTEM, AffiliationChange, Role, grantable_roles
from portal.core.i18n import _
from portal.emails.queries import invitation_status
from portal.emails.rules import Status
from portal.notifications.queries import active_members
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.paging import newest_first
from portal.web.requests import choice_argument, db, id_argument, text_argument
from portal.web.versions import editing

blueprint = Blueprint("people", __name__, url_prefix="/people")
MANAGERS = SYSTEM | ADMINISTRATORS


@blueprint.app_template_global()
def administrators() -> list[str]:
    """The names of those who can be asked for something: active, and not merely invited."""
    scope = g.affiliation.organization_id if g.get("affiliation") else None
    return [each.name for each in active_members(db(), scope, ADMINISTRATORS) if each.entered_at] if scope else []


@blueprint.app_template_global()
def invitation(affiliation: Affiliation) -> Status | None:
    return invitation_status(db(), affiliation.id, affiliation.user.email)


def _organizations() -> dict[int, str]:
    """The organizations to choose from. An organization's administrator has no choice."""
    return queries.organization_names(db()) if actor().scope is None else {}


@blueprint.get("")
@allow(MANAGERS)
def index() -> ResponseReturnValue:
    query = queries.find_affiliations(
        actor(), text_argument("q"), choice_argument("role", Role), id_argument("organization")
    )
    return render_template(
        "accounts/people.html",
        page=newest_first(query, Affiliation),
        roles=grantable_roles(actor()),
        organizations=_organizations(),
    )


@blueprint.route("/new", methods=["GET", "POST"])
@allow(MANAGERS)
def invite() -> ResponseReturnValue:
    form = InvitationForm(
        email=text_argument("email"),
        role=choice_argument("role", Role) or Role.STAFF,
        organization=id_argument("organization"),
    )
    form.offer(grantable_roles(actor()), _organizations())
    if form.validate_on_submit():
        with form.showing_refusals():
            organization_id = form.organization.data if "organization" in form else actor().scope
            added = membership.invite(
                db(), actor(), form.email.text, form.name.text, form.role.data, organization_id, form.notice_email.text
            )
            return done(
                _("Added. The list shows whether the e-mail to %(email)s has gone.", email=added.user.email),
                url_for(".index"),
            )
    return form_page(
        form,
        _("Invite a person"),
        lead=_("Someone who already has an account keeps it, and gains one more affiliation."),
        submit=_("Invite"),
        back=url_for(".index"),
    )


@blueprint.route("/<id:affiliation_id>", methods=["GET", "POST"])
@allow(MANAGERS)
def show(affiliation_id: int) -> ResponseReturnValue:
    affiliation = queries.managed_affiliation(db(), actor(), affiliation_id)
    form = editing(lambda **options: NoticeEmailForm(notice_email=affiliation.email, **options))
    if form.validate_on_submit():
        with form.showing_refusals():
            membership.set_notice_email(db(), actor(), affiliation_id, form.notice_email.text)
            return done(_("Address saved."), url_for(".show", affiliation_id=affiliation_id))
    return render_template("accounts/affiliation.html", affiliation=affiliation, form=form)


@blueprint.route("/<id:affiliation_id>/deactivate", methods=["GET", "POST"])
@allow(MANAGERS)
def deactivate(affiliation_id: int) -> ResponseReturnValue:
    return _change(affiliation_id, AffiliationChange.DEACTIVATED, _("Deactivate the affiliation"))


@blueprint.route("/<id:affiliation_id>/reactivate", methods=["GET", "POST"])
@allow(MANAGERS)
def reactivate(affiliation_id: int) -> ResponseReturnValue:
    return _change(affiliation_id, AffiliationChange.REACTIVATED, _("Reactivate the affiliation"), "primary")


@blueprint.route("/<id:affiliation_id>/delete", methods=["GET", "POST"])
@allow(MANAGERS)
def delete(affiliation_id: int) -> ResponseReturnValue:
    return _change(affiliation_id, AffiliationChange.DELETED, _("Delete the affiliation"))


def _change(affiliation_id: int, change: AffiliationChange, action: str, tone: str = "danger") -> ResponseReturnValue:
    affiliation, form = queries.managed_affiliation(db(), actor(), affiliation_id), CurrentPasswordForm()
    its_page = url_for(".show", affiliation_id=affiliation_id)
    if change is not AffiliationChange.REACTIVATED:
        turn_back_from_last_administrator([affiliation], its_page)
    if confirmed() and form.validate():
        with form.showing_refusals():
            confirm_password(form.current_password.text)
            membership.change_affiliation(db(), actor(), affiliation_id, change)
            return done(f"{change.label}.", url_for(".index"))
    return confirmation_page(
        f"{action}?",
        f"{affiliation.name} ({affiliation.user.email}): {affiliation.label}.",
        change.consequence,
        _("The person is told by e-mail."),
        action=action,
        back=its_page,
        form=form,
        tone=tone,
    )


def turn_back_from_last_administrator(affiliations: Iterable[Affiliation], url: str) -> None:
    """Refuses to remove the last administrator before anybody types a password for it."""
    with flashing_refusals():
        for affiliation in affiliations:
            membership.refuse_if_last_administrator(db(), affiliation)
        return
    abort(redirect(url))
