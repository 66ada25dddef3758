from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Select, exists, func, select, true
from sqlalchemy.orm import Session

from portal.accounts.models import AccountToken, Affiliation, Organization, User
from portal.accounts.rules import Role, TokenKind
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import among, run_rechecks
from portal.core.errors import NotFoundError

_PEOPLE_LOCK = 7
WHOLE_CHAIN = func.cardinality(Affiliation.company_ids) == 0


def organization_by_slug(session: Session, slug: str) -> Organization | None:
    return session.scalar(select(Organization).where(Organization.slug == slug))


def user_by_email(session: Session, email: str) -> User | None:
    return session.scalar(select(User).where(User.email == email.strip().lower()))


def any_user_exists(session: Session) -> bool:
    return bool(session.scalar(select(exists().select_from(User))))


def affiliations_of(session: Session, user_id: int) -> Sequence[Affiliation]:
    current = select(Affiliation).where(Affiliation.user_id == user_id, Affiliation.deleted_at.is_(None))
    return session.scalars(current.order_by(Affiliation.id)).all()


def active_affiliations_of(session: Session, user_id: int) -> list[Affiliation]:
    return [affiliation for affiliation in affiliations_of(session, user_id) if affiliation.active]


def names_of(session: Session, affiliation_ids: Iterable[int | None]) -> dict[int | None, str]:
    return {
        each.id: each.name
        for each in session.scalars(select(Affiliation).where(among(Affiliation.id, affiliation_ids)))
    }


def lock_people(session: Session) -> None:
    """Changes to accounts and affiliations take turns, so two administrators cannot each remove the other.

    One lock serves the whole portal, because an account spans organizations and such changes are rare.
    """
    session.flush()
    session.execute(select(func.pg_advisory_xact_lock(_PEOPLE_LOCK, 0)))
    session.expire_all()  # What was read while waiting may be stale.
    run_rechecks(session)


def lock_user(session: Session, user: User) -> None:
    """Takes `lock_people`, and refuses an account that was deleted meanwhile."""
    lock_people(session)
    if user.deleted_at:
        raise NotFoundError


def get_user(session: Session, user_id: int) -> User:
    if (user := session.get(User, user_id)) is None or user.deleted_at:
        raise NotFoundError
    return user


def as_themselves(session: Session, user: User) -> Actor:
    """Names a person who acts with no affiliation selected, by their latest."""
    return Actor(None, session.scalar(select(func.max(Affiliation.id)).where(Affiliation.user_id == user.id)))


def awaited_email(session: Session, user: User) -> str | None:
    live = select(AccountToken.new_email).where(AccountToken.user_id == user.id, AccountToken.expires_at > clock.now())
    return session.scalar(live.where(AccountToken.kind == TokenKind.NEW_EMAIL))


def managed_by(actor: Actor) -> Select[Affiliation]:
    """A limited administrator manages only those who are limited to their shops, or to some of them."""
    current = select(Affiliation).where(Affiliation.deleted_at.is_(None))
    if actor.company_ids:
        current = current.where(~WHOLE_CHAIN, Affiliation.company_ids.contained_by(list(actor.company_ids)))
    return current if actor.scope is None else current.where(Affiliation.organization_id == actor.scope)


def managed_affiliation(session: Session, actor: Actor, affiliation_id: int) -> Affiliation:
    if (found := session.scalar(managed_by(actor).where(Affiliation.id == affiliation_id))) is None:
        raise NotFoundError
    return found


def has_active_peer(session: Session, affiliation: Affiliation) -> bool:
    """Whether another could take its place. One that nobody has used is no match for one that somebody has."""
    peer = exists().where(
        Affiliation.id != affiliation.id,
        Affiliation.active,
        Affiliation.role == affiliation.role,
        WHOLE_CHAIN,
        Affiliation.organization_id.is_not_distinct_from(affiliation.organization_id),
    )
    return bool(
        session.scalar(select(peer.where(Affiliation.entered_at.is_not(None)) if affiliation.entered_at else peer))
    )


def find_affiliations(
    actor: Actor, text: str, role: Role | None, organization_id: int | None, company_id: str = ""
) -> Select[Affiliation]:
    by_account = Affiliation.user.has(_called(text))
    as_invited = Affiliation.invited_as.icontains(text, autoescape=True) | Affiliation.user.has(
        User.email.icontains(text, autoescape=True)
    )
    is_known = true() if actor.scope is None else Affiliation.entered_at.is_not(None)
    query = managed_by(actor).where((is_known & by_account) | as_invited)
    if role:
        query = query.where(Affiliation.role == role)
    if company_id:
        query = query.where(WHOLE_CHAIN | Affiliation.company_ids.contains([company_id]))
    if organization_id:
        query = query.where(Affiliation.organization_id == organization_id)
    return query


def find_users(text: str) -> Select[User]:
    return select(User).where(User.deleted_at.is_(None), _called(text))


def _called(text: str) -> ColumnElement[bool]:
    return User.name.icontains(text, autoescape=True) | User.email.icontains(text, autoescape=True)


def find_organizations(text: str) -> Select[Organization]:
    name, slug = Organization.name, Organization.slug
    return select(Organization).where(name.icontains(text, autoescape=True) | slug.icontains(text, autoescape=True))


def organization_names(session: Session) -> dict[int, str]:
    return {each.id: each.name for each in session.scalars(select(Organization).order_by(Organization.name))}


def count_affiliations(session: Session, organization_ids: Iterable[int]) -> Counter[int | None]:
    current = select(Affiliation.organization_id).where(Affiliation.deleted_at.is_(None))
    return Counter(session.scalars(current.where(among(Affiliation.organization_id, organization_ids))))
