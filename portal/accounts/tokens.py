"""Single-use, expiring tokens. Only a digest is stored."""

import secrets

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from portal.accounts.models import AccountToken, User
from portal.accounts.rules import TokenKind
from portal.core import clock, crypto
from portal.core.errors import NotFoundError


def issue(session: Session, user: User, kind: TokenKind, new_email: str | None = None) -> tuple[str, AccountToken]:
    token = secrets.token_urlsafe(32)
    stored = AccountToken(
        user=user,
        kind=kind,
        token_hash=crypto.digest(token),
        new_email=new_email,
        expires_at=clock.now() + kind.lifetime,
    )
    session.add(stored)
    return token, stored


def find(session: Session, kind: TokenKind, token: str) -> AccountToken:
    live = select(AccountToken).where(AccountToken.kind == kind, AccountToken.expires_at > clock.now())
    if (found := session.scalar(live.where(AccountToken.token_hash == crypto.digest(token)))) is None:
        raise NotFoundError
    return found


def revoke(session: Session, user: User, *kinds: TokenKind) -> None:
    """Revokes the user's tokens of the given kinds, or all of them."""
    session.execute(
        delete(AccountToken).where(AccountToken.user_id == user.id, AccountToken.kind.in_(kinds or list(TokenKind)))
    )
