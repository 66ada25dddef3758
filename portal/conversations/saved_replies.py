"""The chain's saved replies, and how each reads in one conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.automations import variables
from portal.conversations.models import SavedReply
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, owned, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _

VARIABLES = ("primeiro_nome", "nome", "rb.order_number", "loja", "endereco", "horario", "link_avaliacao", "atendente")
MOST = 100


@dataclass(frozen=True)
class Filled:
    id: int
    name: str
    text: str
    lacks: str
    """Its variables that have no value here, which keep it from being used."""


def saved_replies_of(session: Session, organization_id: int) -> Sequence[SavedReply]:
    return session.scalars(owned(SavedReply, organization_id).order_by(SavedReply.name)).all()


def named(session: Session, organization_id: int, name: str) -> SavedReply | None:
    return session.scalar(owned(SavedReply, organization_id).where(SavedReply.name == name))


def filled(saved: SavedReply, values: Mapping[str, str]) -> Filled:
    lacking = dict.fromkeys(name for name in variables.names_in(saved.text) if not values.get(name))
    return Filled(saved.id, saved.name, variables.render(saved.text, values), variables.listed(lacking))


@use_case
def save(session: Session, actor: Actor, saved: SavedReply | None, name: str, text: str) -> SavedReply:
    organization_id, saved_id = actor.organization_id, saved.id if saved else None
    lock_organization(session, organization_id)
    saved = get_owned(session, SavedReply, organization_id, saved_id) if saved_id else None  # It may be deleted by now.
    if named(session, organization_id, name) not in (None, saved):
        raise RefusedError(_("Another saved reply has this name."), field="name")
    if saved is None and len(saved_replies_of(session, organization_id)) >= MOST:
        raise RefusedError(_("There can be at most %(most)d saved replies.", most=MOST))
    if not text.strip():
        raise RefusedError(_("Write the message."), field="text")
    variables.check_among(text, VARIABLES, "text")
    saved = saved or SavedReply(organization_id=organization_id)
    saved.name, saved.text = name, text
    audit.save(session, actor, "saved_reply", saved)
    return saved


@use_case
def delete(session: Session, actor: Actor, saved_id: int) -> None:
    lock_organization(session, actor.organization_id)
    session.delete(get_owned(session, SavedReply, actor.organization_id, saved_id))
    audit.record(session, actor, "saved_reply.deleted", saved_id)
