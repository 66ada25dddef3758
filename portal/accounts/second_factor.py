"""The optional second factor: an authenticator app's codes (TOTP), and recovery codes for a lost phone."""

import contextlib
import hmac
import secrets

import pyotp
from sqlalchemy.orm import Session

from portal.accounts import mail, queries, sign_in, tokens
from portal.accounts.models import User
from portal.accounts.rules import RECOVERY_CODES, AccountChange, TokenKind
from portal.audit import service as audit
from portal.core import clock, crypto
from portal.core.actor import Actor
from portal.core.database import use_case
from portal.core.errors import RefusedError, SetupError
from portal.core.i18n import _
from portal.core.text import fold


def propose(user: User, earlier: str | None = None) -> str:
    """Proposes a sealed secret: the earlier one, unless its key is gone. It is stored once the app holds it."""
    if earlier:
        with contextlib.suppress(SetupError):
            return crypto.reseal(earlier, user.totp_place)
    return crypto.seal(pyotp.random_base32(), user.totp_place)


def generator(user: User, sealed_secret: str) -> pyotp.TOTP:
    return pyotp.TOTP(crypto.unseal(sealed_secret, user.totp_place), name=user.email, issuer="Jornadas")


@use_case
def turn_on(session: Session, actor: Actor, user: User, proposal: str, code: str, this_session: str) -> list[str]:
    queries.lock_user(session, user)
    if user.has_second_factor:
        raise RefusedError(_("Two-step verification is already on."))
    if (step := _step_of(generator(user, proposal), _plain(code), after=0)) is None:
        raise _wrong_code()
    user.sealed_totp_secret, user.totp_last_step = proposal, step
    sign_in.end_all(session, user, but=this_session)
    _report(session, actor, user, AccountChange.SECOND_FACTOR_ON)
    return _new_recovery_codes(user)


@use_case
def turn_off(session: Session, actor: Actor, user: User) -> None:
    queries.lock_user(session, user)
    clear(user)
    _report(session, actor, user, AccountChange.SECOND_FACTOR_OFF)


@use_case
def renew_recovery_codes(session: Session, actor: Actor, user: User) -> list[str]:
    queries.lock_user(session, user)
    audit.record(session, actor, "user.recovery_codes_renewed", user.id)
    return _new_recovery_codes(user)


@use_case
def reset(session: Session, email: str) -> None:
    """The operator's remedy for someone who lost both the phone and the recovery codes."""
    queries.lock_people(session)
    user = queries.user_by_email(session, email)
    if user is None or not user.has_second_factor:
        raise RefusedError(f"No account with the address {email} has a second factor.")
    clear(user)
    sign_in.end_all(session, user)
    _report(session, Actor(None), user, AccountChange.SECOND_FACTOR_RESET)


def clear(user: User) -> None:
    user.sealed_totp_secret, user.totp_last_step, user.recovery_code_hashes = None, None, []


@use_case
def challenge(session: Session, user: User) -> str:
    """Stands for a right password until the code is typed."""
    return tokens.issue(session, user, TokenKind.SECOND_STEP)[0]


def answer(session: Session, challenge_token: str, code: str) -> User:
    user = tokens.find(session, TokenKind.SECOND_STEP, challenge_token).user
    check(session, user, code)
    _close_challenges(session, user)
    return user


def check(session: Session, user: User, code: str) -> None:
    """Spends a code. Call it outside any use case, whose rollback would forget the failure."""
    # One allowance for all addresses together: six digits would not withstand one for each.
    key = f"second-factor:{user.id}"
    if not sign_in.guess(session, key, key, lambda: _spend(session, user, _plain(code))):
        raise _wrong_code()


@use_case
def _close_challenges(session: Session, user: User) -> None:
    tokens.revoke(session, user, TokenKind.SECOND_STEP)


def _spend(session: Session, user: User, code: str) -> bool:
    queries.lock_user(session, user)
    if user.sealed_totp_secret is None:
        return False
    if step := _step_of(generator(user, user.sealed_totp_secret), code, after=user.totp_last_step or 0):
        user.totp_last_step = step
        return True
    if (digest := crypto.digest(code).hex()) not in user.recovery_code_hashes:
        return False
    user.recovery_code_hashes = [other for other in user.recovery_code_hashes if other != digest]
    audit.record(session, queries.as_themselves(session, user), "user.recovery_code_used", user.id)
    return True


def _step_of(totp: pyotp.TOTP, code: str, after: int) -> int | None:
    """The half minute whose code this is. The phone's clock may be one off; a step already used is refused."""
    now = totp.timecode(clock.now())
    unused = (step for step in (now + 1, now, now - 1) if step > after)
    return next((step for step in unused if hmac.compare_digest(totp.generate_otp(step).encode(), code.encode())), None)


def _new_recovery_codes(user: User) -> list[str]:
    """Makes codes of eighty random bits each, so a plain digest is enough to keep them."""
    codes = [secrets.token_bytes(10).hex("-", 2) for _each in range(RECOVERY_CODES)]
    user.recovery_code_hashes = [crypto.digest(_plain(code)).hex() for code in codes]
    return codes


def _plain(code: str) -> str:
    return fold(code).replace(" ", "")


def _wrong_code() -> RefusedError:
    return RefusedError(_("This code is wrong or was already used. Wait for the app's next one."), field="code")


def _report(session: Session, actor: Actor, user: User, change: AccountChange) -> None:
    mail.account_changed(session, actor, user, change)
    audit.record(session, actor, f"user.{change}", user.id)
