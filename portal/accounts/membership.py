"""Letting people in and out: invitations, the life of an affiliation, and deleting an account."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from portal.accounts import mail, queries, second_factor, service, sign_in
from portal.accounts.models import Affiliation, Organization
from portal.accounts.rules import AccountChange, AffiliationChange, Role
from portal.audit import service as audit
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _


@use_case
def invite(
    session: Session,
    actor: Actor,
    email: str,
    name: str,
    role: Role,
    organization_id: int | None,
    notice_email: str | None = None,
    company_ids: Collection[str] = (),
) -> Affiliation:
    """Gives the address's account a role, creating the account if there is none, and tells the person.

    Neither the answer nor the organization's audit record says whether the account existed.
    """
    _take_turn(session, actor)
    if role is Role.SYSTEM_ADMINISTRATOR:
        organization_id = None
    elif organization_id is None or session.get(Organization, organization_id) is None:
        raise RefusedError(_("Choose the organization."), field="organization")
    if actor.scope not in (None, organization_id):
        raise NotFoundError
    _require_reach(actor, company_ids)
    known = queries.user_by_email(session, email)
    user = known or service.create_user(session, Actor(None, actor.affiliation_id), email, name or email, None)
    affiliation = service.affiliate(session, actor, user, role, organization_id)
    affiliation.email, affiliation.invited_as = notice_email or None, name or None
    affiliation.company_ids = sorted(set(company_ids)) if organization_id else []
    (mail.affiliation_added if known else mail.account_created)(session, actor, affiliation)
    return affiliation


@use_case
def set_notice_email(session: Session, actor: Actor, affiliation_id: int, email: str) -> None:
    _take_turn(session, actor)
    affiliation = queries.managed_affiliation(session, actor, affiliation_id)
    if affiliation.email != (email or None):
        affiliation.email = email or None
        _audit(session, actor, affiliation, "notice_email_changed")


@use_case
def set_shops(session: Session, actor: Actor, affiliation_id: int, company_ids: Collection[str]) -> None:
    """Limits the affiliation to these shops. With none, it has the whole chain."""
    _take_turn(session, actor)
    affiliation = queries.managed_affiliation(session, actor, affiliation_id)
    _require_reach(actor, company_ids)
    if set(company_ids) == set(affiliation.company_ids):
        return
    if affiliation.organization_id is None:
        raise RefusedError(_("A system administrator has no shops."), field="company_ids")
    refuse_if_last_administrator(session, affiliation)
    affiliation.company_ids = sorted(set(company_ids))
    _audit(session, actor, affiliation, "shops_changed")


def _require_reach(actor: Actor, company_ids: Collection[str]) -> None:
    if not actor.reaches(company_ids):
        raise RefusedError(_("Choose among your own shops."), field="company_ids")


@use_case
def change_affiliation(session: Session, actor: Actor, affiliation_id: int, change: AffiliationChange) -> None:
    _take_turn(session, actor)
    affiliation = queries.managed_affiliation(session, actor, affiliation_id)
    active = change is AffiliationChange.REACTIVATED
    if change is not AffiliationChange.DELETED and affiliation.active == active:
        return
    if not active:
        refuse_if_last_administrator(session, affiliation)
    mail.affiliation_changed(session, actor, affiliation, change)
    _audit(session, actor, affiliation, change)
    affiliation.active = active
    if change is AffiliationChange.DELETED:
        _bury(affiliation)


@use_case
def delete_account(session: Session, actor: Actor, user_id: int) -> None:
    """Empties the account of its name and credentials. The row stays, since history refers to it."""
    _take_turn(session, actor)
    if actor.scope is not None:
        raise NotFoundError
    user = queries.get_user(session, user_id)
    mail.account_changed(session, actor, user, AccountChange.DELETED)
    for affiliation in queries.affiliations_of(session, user.id):
        refuse_if_last_administrator(session, affiliation)
        _audit(session, actor, affiliation, AffiliationChange.DELETED)
        _bury(affiliation)
    sign_in.end_all(session, user)
    second_factor.clear(user)
    user.name, user.email, user.password_hash, user.deleted_at = "", None, None, clock.now()
    audit.record(session, actor, "user.deleted", user.id)


def refuse_if_last_administrator(session: Session, affiliation: Affiliation) -> None:
    """Only those with the whole chain count, since nobody else could undo the loss."""
    administers = affiliation.active and affiliation.role in (Role.SYSTEM_ADMINISTRATOR, Role.ADMINISTRATOR)
    if not administers or affiliation.company_ids or queries.has_active_peer(session, affiliation):
        return
    if affiliation.organization is None:
        raise RefusedError(
            _("This is the last system administrator. Add another first, and wait until they have signed in.")
        )
    raise RefusedError(
        _(
            "This is the last administrator of %(organization)s. Add another first, and wait until they have "
            "signed in.",
            organization=affiliation.organization.name,
        )
    )


def _take_turn(session: Session, actor: Actor) -> None:
    """Takes the lock, and refuses an actor who lost their role while waiting for it."""
    queries.lock_people(session)
    if actor.affiliation_id and not session.get_one(Affiliation, actor.affiliation_id).active:
        raise RefusedError(_("Your affiliation is no longer active."))


def _audit(session: Session, actor: Actor, affiliation: Affiliation, verb: str) -> None:
    there = Actor(affiliation.organization_id, actor.affiliation_id)
    audit.record(session, there, f"affiliation.{verb}", affiliation.id, role=affiliation.role)


def _bury(affiliation: Affiliation) -> None:
    affiliation.active, affiliation.email, affiliation.deleted_at = False, None, clock.now()
    affiliation.invited_as = None
