"""Creating organizations, users and affiliations."""

import secrets

from itsdangerous import BadSignature, TimestampSigner
from sqlalchemy.orm import Session

from portal.accounts import queries
from portal.accounts.models import Affiliation, Organization, Restore, User
from portal.accounts.passwords import hash_password
from portal.accounts.rules import SETUP_LINK_LIFETIME, Role
from portal.audit import service as audit
from portal.core import crypto
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _, language
from portal.core.settings import settings
from portal.core.text import fold, is_email


@use_case
def create_organization(session: Session, actor: Actor, name: str, slug: str | None = None) -> Organization:
    slug = slug or fold(name).encode("ascii", "ignore").decode().strip().replace(" ", "-")[:60] or secrets.token_hex(4)
    if queries.organization_by_slug(session, slug):
        raise RefusedError(_("An organization with this name already exists."), field="name")
    organization = Organization(slug=slug, name=name, sealed_phone_key="")
    if restore := session.scalar(Restore.newest_first().limit(1)):
        organization.restored_at, organization.steps_unconfirmed = restore.restored_at, True
    session.add(organization)
    session.flush()
    organization.sealed_phone_key = crypto.seal(secrets.token_hex(32), organization.phone_key_place)
    audit.record(session, Actor(organization.id, actor.affiliation_id), "organization.created", organization.id)
    return organization


@use_case
def rename_organization(session: Session, actor: Actor, organization: Organization, name: str) -> None:
    lock_organization(session, organization.id)
    organization.name = name
    audit.save(session, Actor(organization.id, actor.affiliation_id), "organization", organization)


def free_address(session: Session, email: str) -> str:
    """The address as accounts store it, provided that none has it."""
    if not is_email(email := email.strip().lower()):
        raise RefusedError(_("This is not an e-mail address."), field="email")
    if queries.user_by_email(session, email):
        raise RefusedError(_("An account with this address already exists."), field="email")
    return email


@use_case
def create_user(session: Session, actor: Actor, email: str, name: str, password: str | None) -> User:
    password_hash = None if password is None else hash_password(password)
    queries.lock_people(session)
    user = User(email=free_address(session, email), name=name, password_hash=password_hash)
    audit.save(session, actor, "user", user)
    return user


@use_case
def affiliate(session: Session, actor: Actor, user: User, role: Role, organization_id: int | None) -> Affiliation:
    queries.lock_user(session, user)
    held = queries.affiliations_of(session, user.id)
    if any((other.organization_id, other.role) == (organization_id, role) for other in held):
        advice = _("To change their shops, ask an administrator of the whole chain.") if actor.company_ids else ""
        held_already = _("This person already has this role.")
        raise RefusedError(f"{held_already} {advice}".strip(), field="role")
    affiliation = Affiliation(user_id=user.id, organization_id=organization_id, role=role)
    session.add(affiliation)
    session.flush()
    audit.record(session, Actor(organization_id, actor.affiliation_id), "affiliation.added", affiliation.id, role=role)
    return affiliation


@use_case
def create_system_administrator(session: Session, email: str, name: str, password: str) -> Affiliation:
    user = create_user(session, Actor(None), email, name, password)
    return affiliate(session, Actor(None), user, Role.SYSTEM_ADMINISTRATOR, None)


def _setup_signer() -> TimestampSigner:
    return TimestampSigner(settings().secret_key.get_secret_value(), salt="first-run")


def setup_link() -> str:
    return f"{settings().public_url}/setup/{_setup_signer().sign(secrets.token_urlsafe(16)).decode()}"


def check_setup_token(session: Session, token: str) -> None:
    try:
        _setup_signer().unsign(token, max_age=int(SETUP_LINK_LIFETIME.total_seconds()))
    except BadSignature:
        raise NotFoundError from None
    if queries.any_user_exists(session):
        raise NotFoundError


@use_case
def set_up_portal(session: Session, token: str, organization_name: str, email: str, name: str, password: str) -> User:
    """The first organization, and a user with both administrator roles."""
    queries.lock_people(session)  # Two browsers may hold the link.
    check_setup_token(session, token)
    founder = create_system_administrator(session, email, name, password)
    organization = create_organization(session, founder.actor, organization_name)
    administrator = affiliate(session, founder.actor, founder.user, Role.ADMINISTRATOR, organization.id)
    founder.user.last_affiliation_id, founder.user.language = administrator.id, language.get()
    return founder.user
