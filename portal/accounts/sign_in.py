"""Checking credentials, throttling guesses, and the sessions that follow."""

import hmac
import secrets
from collections.abc import Callable

from sqlalchemy import delete, func, or_, select
from sqlalchemy.orm import Session

from portal.accounts import passwords, queries, rules, tokens
from portal.accounts.models import AccountToken, Affiliation, SignIn, SignInFailure, User
from portal.core import clock, crypto
from portal.core.database import use_case
from portal.core.errors import NotFoundError, RefusedError
from portal.core.i18n import _
from portal.core.settings import settings


class ThrottledError(RefusedError):
    pass


def authenticate(session: Session, email: str, password: str, address: str) -> User:
    user = queries.user_by_email(session, email)
    stored = user.password_hash if user else None
    if not guess(session, email, address, lambda: passwords.matches(password, stored)) or user is None:
        raise RefusedError(_("Wrong e-mail or password."))
    return user


def confirm_password(session: Session, user: User, password: str, address: str) -> None:
    """Checks the password before a grave change. Call it outside a use case, whose rollback would forget a failure."""
    if not guess(session, str(user.email), address, lambda: passwords.matches(password, user.password_hash)):
        raise RefusedError(_("This is not your password."), field="current_password")


def count_link_request(session: Session, email: str, address: str) -> None:
    """Links by e-mail have the limits of failed guesses, counted apart, so that asking locks nobody out."""
    try:
        guess(session, f"link:{email}", f"link:{address}", lambda: False)
    except ThrottledError:
        raise ThrottledError(_("Too many links were requested. Check your spam folder, or wait 15 minutes.")) from None


def forget_failures(session: Session, account: str) -> None:
    session.execute(delete(SignInFailure).where(SignInFailure.account_hash == _account_hash(account)))


def _account_hash(account: str) -> bytes:
    return hmac.digest(settings().secret_key.get_secret_value().encode(), account.strip().lower().encode(), "sha256")


@use_case
def guess(session: Session, account: str, address: str, is_right: Callable[[], bool]) -> bool:
    """Tries a credential, unless too many tries have failed lately. Only failures count."""
    account_hash = _account_hash(account)
    # Guesses at one account take turns, or a burst of them would all pass the count.
    session.execute(select(func.pg_advisory_xact_lock(1, func.hashtext(account_hash.hex()))))
    same_account, same_address = SignInFailure.account_hash == account_hash, SignInFailure.address == address
    count = func.count()
    both, by_account, by_address = session.execute(
        select(count.filter(same_account & same_address), count.filter(same_account), count.filter(same_address))
        .where(or_(same_account, same_address))
        .where(SignInFailure.created_at > clock.now() - rules.FAILURE_WINDOW)
    ).one()
    if (
        both >= rules.FAILURES_PER_ACCOUNT_AND_ADDRESS
        or by_account >= rules.FAILURES_PER_ACCOUNT
        or by_address >= rules.FAILURES_PER_ADDRESS
    ):
        raise ThrottledError(_("Too many failed attempts. Wait 15 minutes and try again."))
    if is_right():
        session.execute(delete(SignInFailure).where(same_account, same_address))
        return True
    session.add(SignInFailure(account_hash=account_hash, address=address))
    return False


@use_case
def start(session: Session, user: User) -> str:
    token = secrets.token_urlsafe(32)
    expires_at = clock.now() + rules.SIGN_IN_LIFETIME
    session.add(SignIn(user_id=user.id, token_hash=crypto.digest(token), expires_at=expires_at))
    return token


def user_of(session: Session, token: str) -> User | None:
    found = session.scalar(
        select(SignIn).where(SignIn.token_hash == crypto.digest(token), SignIn.expires_at > clock.now())
    )
    return found.user if found else None


@use_case
def end(session: Session, token: str) -> None:
    session.execute(delete(SignIn).where(SignIn.token_hash == crypto.digest(token)))


def end_all(session: Session, user: User, but: str = "") -> None:
    """Ends every session except the one whose token is given, and every link or half-done sign-in."""
    session.execute(delete(SignIn).where(SignIn.user_id == user.id, SignIn.token_hash != crypto.digest(but)))
    tokens.revoke(session, user)


def default_affiliation(session: Session, user: User) -> Affiliation | None:
    """The only one, or the one last used."""
    choices = queries.active_affiliations_of(session, user.id)
    return next((choice for choice in choices if len(choices) == 1 or choice.id == user.last_affiliation_id), None)


@use_case
def choose_affiliation(session: Session, user: User, affiliation_id: int) -> None:
    if affiliation_id not in {choice.id for choice in queries.active_affiliations_of(session, user.id)}:
        raise NotFoundError
    user.last_affiliation_id = affiliation_id


@use_case
def note_first_entry(session: Session, affiliation: Affiliation) -> None:
    affiliation.entered_at = clock.now()


@use_case
def choose_language(session: Session, user: User, code: str) -> None:
    user.language = code


@use_case
def forget_expired(session: Session) -> None:
    session.execute(delete(SignIn).where(SignIn.expires_at <= clock.now()))
    session.execute(delete(AccountToken).where(AccountToken.expires_at <= clock.now()))
    session.execute(delete(SignInFailure).where(SignInFailure.created_at <= clock.now() - rules.FAILURE_WINDOW))
