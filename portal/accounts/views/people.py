"""Affiliations: an administrator manages their organization's, and a system administrator all."""

from collections.abc import Iterable
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts import membership, queries
from portal.accounts.forms import CurrentPasswordForm, InvitationForm, NoticeEmailForm, ShopsForm
from portal.accounts.guards import actor, allow, confirm_password
from portal.accounts.models import Affiliation
from portal.accounts.rules import ADMINISTRATORS, SYSTEM, AffiliationChange, Role, grantable_roles
from portal.core.i18n import _
from portal.emails.queries import invitation_status
from portal.emails.rules import Status
from portal.notifications.queries import active_members
from portal.shops.queries import shops_of
from portal.shops.views.filter import remembered_shop, shop_names
from portal.visibility.limits import whole_chain
from portal.web.fields import flashing_refusals
from portal.web.pages import confirmation_page, confirmed, done, form_page
from portal.web.paging import newest_first
from portal.web.requests import choice_argument, db, id_argument, text_argument
from portal.web.versions import editing

blueprint = Blueprint("people", __name__, url_prefix="/people")
MANAGERS = SYSTEM | ADMINISTRATORS


@blueprint.app_template_global()
def administrators() -> list[str]:
    """The names of those who can be asked for anything: active, not merely invited, and of the whole chain."""
    scope = g.affiliation.organization_id if g.get("affiliation") else None
    found = active_members(db(), scope, ADMINISTRATORS) if scope else ()
    return [each.name for each in found if each.entered_at and not each.company_ids]


@blueprint.app_template_global()
def invitation(affiliation: Affiliation) -> Status | None:
    with whole_chain(db()):  # The e-mail log is the chain's, and this tells only of one whom the person manages.
        return invitation_status(db(), affiliation.id, affiliation.user.email)


def _organizations() -> dict[int, str]:
    """The organizations to choose from. An organization's administrator has no choice."""
    return queries.organization_names(db()) if actor().scope is None else {}


@blueprint.get("")
@allow(MANAGERS, in_own_shops=True)
def index() -> ResponseReturnValue:
    query = queries.find_affiliations(
        actor(), text_argument("q"), choice_argument("role", Role), id_argument("organization"), remembered_shop()
    )
    return render_template(
        "accounts/people.html",
        page=newest_first(query, Affiliation),
        roles=grantable_roles(actor()),
        organizations=_organizations(),
    )


@blueprint.route("/new", methods=["GET", "POST"])
@allow(MANAGERS, in_own_shops=True)
def invite() -> ResponseReturnValue:
    form = InvitationForm(
        email=text_argument("email"),
        role=choice_argument("role", Role) or Role.STAFF,
        organization=id_argument("organization"),
    )
    form.offer(grantable_roles(actor()), _organizations())
    if len(shop_names()) > 1 or actor().company_ids:
        form.company_ids.offer(shop_names(), (), may_be_empty=not actor().company_ids)
        if not form.is_submitted():
            form.company_ids.data = list(actor().company_ids)
    else:
        del form.company_ids
    if form.validate_on_submit():
        with form.showing_refusals():
            organization_id = form.organization.data if "organization" in form else actor().scope
            shops = form.company_ids.data or () if "company_ids" in form else ()
            added = membership.invite(
                db(),
                actor(),
                form.email.text,
                form.name.text,
                form.role.data,
                organization_id,
                form.notice_email.text,
                shops,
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
@allow(MANAGERS, in_own_shops=True)
def show(affiliation_id: int) -> ResponseReturnValue:
    affiliation = queries.managed_affiliation(db(), actor(), affiliation_id)
    form = editing(lambda **options: NoticeEmailForm(notice_email=affiliation.email, **options))
    if form.validate_on_submit():
        with form.showing_refusals():
            membership.set_notice_email(db(), actor(), affiliation_id, form.notice_email.text)
            return done(_("Address saved."), url_for(".show", affiliation_id=affiliation_id))
    return render_template(
        "accounts/affiliation.html", affiliation=affiliation, form=form, shops=_shops_for(affiliation)
    )


def _shops_for(affiliation: Affiliation) -> dict[str, str]:
    return shops_of(db(), affiliation.organization_id) if affiliation.organization_id else {}


@blueprint.route("/<id:affiliation_id>/shops", methods=["GET", "POST"])
@allow(MANAGERS, in_own_shops=True)
def shops(affiliation_id: int) -> ResponseReturnValue:
    affiliation = queries.managed_affiliation(db(), actor(), affiliation_id)
    its_page, offered = url_for(".show", affiliation_id=affiliation_id), _shops_for(affiliation)

    def build(**options: Any) -> ShopsForm:
        form = ShopsForm(obj=affiliation, **options)
        form.company_ids.offer(offered, affiliation.company_ids, may_be_empty=not actor().company_ids)
        return form

    form = editing(build)
    if form.validate_on_submit():
        with form.showing_refusals():
            membership.set_shops(db(), actor(), affiliation_id, form.company_ids.data or ())
            return done(_("Saved. It holds from the person's next page on."), its_page)
    return form_page(form, _("Shops of %(name)s", name=affiliation.name), lead=affiliation.label, back=its_page)


@blueprint.route("/<id:affiliation_id>/deactivate", methods=["GET", "POST"])
@allow(MANAGERS, in_own_shops=True)
def deactivate(affiliation_id: int) -> ResponseReturnValue:
    return _change(affiliation_id, AffiliationChange.DEACTIVATED, _("Deactivate the affiliation"))


@blueprint.route("/<id:affiliation_id>/reactivate", methods=["GET", "POST"])
@allow(MANAGERS, in_own_shops=True)
def reactivate(affiliation_id: int) -> ResponseReturnValue:
    return _change(affiliation_id, AffiliationChange.REACTIVATED, _("Reactivate the affiliation"), "primary")


@blueprint.route("/<id:affiliation_id>/delete", methods=["GET", "POST"])
@allow(MANAGERS, in_own_shops=True)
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
