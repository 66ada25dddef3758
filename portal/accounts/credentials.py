"""What only an account's owner changes: password, address and name."""

from sqlalchemy.orm import Session

from portal.accounts import mail, queries, service, sign_in, tokens
from portal.accounts.models import AccountToken, User
from portal.accounts.passwords import hash_password
from portal.accounts.rules import AccountChange, TokenKind
from portal.audit import service as audit
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.errors import NotFoundError


@use_case
def request_recovery(session: Session, email: str, address: str) -> None:
    """Answers and throttles alike whether or not the account exists."""
    sign_in.count_link_request(session, email, address)
    queries.lock_people(session)
    if user := queries.user_by_email(session, email):
        mail.recovery_link(session, *tokens.issue(session, user, TokenKind.RECOVERY))


@use_case
def recover(session: Session, token: str, password: str) -> None:
    """Signs nobody in, so a second factor is still asked for."""
    password_hash = hash_password(password)
    queries.lock_people(session)
    user = tokens.find(session, TokenKind.RECOVERY, token).user
    user.password_hash = password_hash
    sign_in.end_all(session, user)
    sign_in.forget_failures(session, str(user.email))
    audit.record(session, queries.as_themselves(session, user), "user.password_recovered", user.id)


@use_case
def change_password(session: Session, actor: Actor, user: User, password: str, this_session: str) -> None:
    password_hash = hash_password(password)
    queries.lock_user(session, user)
    user.password_hash = password_hash
    sign_in.end_all(session, user, but=this_session)
    mail.account_changed(session, actor, user, AccountChange.PASSWORD_CHANGED)
    audit.record(session, actor, "user.password_changed", user.id)


@use_case
def request_email_change(session: Session, user: User, email: str, address: str) -> None:
    sign_in.count_link_request(session, str(user.email), address)
    queries.lock_user(session, user)
    email = service.free_address(session, email)
    tokens.revoke(session, user, TokenKind.NEW_EMAIL)
    mail.confirmation_link(session, *tokens.issue(session, user, TokenKind.NEW_EMAIL, email))


def email_change(session: Session, user: User, token: str) -> AccountToken:
    """The link serves its own user alone: one sent to a mistyped address gives a stranger nothing."""
    if (found := tokens.find(session, TokenKind.NEW_EMAIL, token)).user_id != user.id:
        raise NotFoundError
    return found


@use_case
def confirm_email_change(session: Session, actor: Actor, user: User, token: str) -> None:
    queries.lock_user(session, user)
    old_email = user.email
    user.email = service.free_address(session, str(email_change(session, user, token).new_email))
    tokens.revoke(session, user)  # Recovery links sent to the old address too.
    mail.email_changed(session, actor, user, old_email)
    audit.record(session, actor, "user.email_changed", user.id)


@use_case
def rename(session: Session, actor: Actor, user: User, name: str) -> None:
    queries.lock_user(session, user)
    user.name = name
    audit.save(session, actor, "user", user)
