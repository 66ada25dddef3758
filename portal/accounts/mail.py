"""What the portal writes to people about their account, each message in its reader's language."""

import uuid
from collections.abc import Sequence
from urllib.parse import urlencode

from sqlalchemy.orm import Session

from portal.accounts import queries
from portal.accounts.models import AccountToken, Affiliation, User
from portal.accounts.rules import AccountChange, AffiliationChange
from portal.core.actor import Actor
from portal.core.i18n import _, speaking
from portal.core.settings import settings
from portal.emails.compose import compose
from portal.emails.private import send_privately
from portal.emails.rules import Content, Purpose, Scope
from portal.emails.service import request_deliveries


def account_created(session: Session, actor: Actor, affiliation: Affiliation) -> None:
    """Leads to recovery instead of carrying a token, because this message is kept for ever."""
    user = affiliation.user
    with speaking(user.language):
        content = compose(
            "account_created",
            _("Your Jornadas account was created"),
            _("You now have an account, with this affiliation: %(affiliation)s.", affiliation=affiliation.label),
            _("To choose your password, open the page below and ask for the link."),
            button=(_("Choose my password"), _url(f"/password/forgot?{urlencode({'email': user.email})}")),
        )
    _log(session, actor, Purpose.ACCOUNT_CREATED, [user.email], content, user, [affiliation])


def affiliation_added(session: Session, actor: Actor, affiliation: Affiliation) -> None:
    user = affiliation.user
    with speaking(user.language):
        content = compose(
            "new_affiliation",
            _("You have a new affiliation in Jornadas"),
            _("This affiliation was added to your account: %(affiliation)s.", affiliation=affiliation.label),
            _("Sign in as usual, and choose it at the top of the menu."),
            button=(_("Sign in"), _url("/login")),
        )
    _log(session, actor, Purpose.NEW_AFFILIATION, [user.email, affiliation.email], content, user, [affiliation])


def affiliation_changed(session: Session, actor: Actor, affiliation: Affiliation, change: AffiliationChange) -> None:
    user = affiliation.user
    with speaking(user.language):
        content = compose(
            f"affiliation_{change}",
            change.label,
            _("An administrator changed this affiliation of yours: %(affiliation)s.", affiliation=affiliation.label),
            change.consequence,
        )
    _log(session, actor, Purpose.ADMINISTRATIVE_CHANGE, [user.email, affiliation.email], content, user, [affiliation])


def account_changed(session: Session, actor: Actor, user: User, change: AccountChange) -> None:
    with speaking(user.language):
        content = compose(f"account_{change}", change.label, f"{change.label}.", _if_unexpected())
    held = queries.affiliations_of(session, user.id)
    _log(session, actor, Purpose.ADMINISTRATIVE_CHANGE, [user.email], content, user, held)


def email_changed(session: Session, actor: Actor, user: User, old_email: str | None) -> None:
    with speaking(user.language):
        content = compose(
            "account_email_changed",
            _("Your account's e-mail was changed"),
            _("You now sign in to Jornadas with %(new)s, instead of %(old)s.", new=user.email, old=old_email),
            _if_unexpected(),
        )
    held = queries.affiliations_of(session, user.id)
    _log(session, actor, Purpose.ACCOUNT_EMAIL_CHANGED, [old_email, user.email], content, user, held)


def recovery_link(session: Session, token: str, stored: AccountToken) -> None:
    with speaking(stored.user.language):
        content = compose(
            "password_recovery",
            _("Choose your Jornadas password"),
            _link_terms(),
            button=(_("Choose my password"), _url(f"/password/reset/{token}")),
        )
    send_privately(session, str(stored.user.email), content, stored.expires_at)


def confirmation_link(session: Session, token: str, stored: AccountToken) -> None:
    with speaking(stored.user.language):
        content = compose(
            "email_confirmation",
            _("Confirm your new e-mail in Jornadas"),
            _link_terms(),
            button=(_("Confirm this address"), _url(f"/security/email/{token}")),
        )
    send_privately(session, str(stored.new_email), content, stored.expires_at)


def _link_terms() -> str:
    return _(
        "The link below works once, for one hour. If you did not ask for it, ignore this message: nothing changes."
    )


def _if_unexpected() -> str:
    return _("If you did not expect this, tell the portal's administrator at once.")


def _url(path: str) -> str:
    return settings().public_url + path


def _log(
    session: Session,
    actor: Actor,
    purpose: Purpose,
    addresses: Sequence[str | None],
    content: Content,
    user: User,
    affected: Sequence[Affiliation],
) -> None:
    scope = Scope(
        user_id=user.id,
        affiliation_ids=[each.id for each in affected],
        affiliation_types=[each.role for each in affected],
        campus_ids=[each.organization_id for each in affected if each.organization_id],
    )
    # Each caller commits a change that cannot happen twice, so every call is a new occasion.
    occasion = f"users/{user.id}/{uuid.uuid4()}"
    request_deliveries(session, occasion, purpose, filter(None, addresses), content, scope, actor.affiliation_id)
