"""Puts into effect what a reply asks for: at once if it is plain, or when staff have read it."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts.merges import former_holders
from portal.contacts.models import Contact
from portal.contacts.queries import contacts_with_phones
from portal.core import clock, phones
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys import doubts, stops
from portal.journeys.sandbox import is_simulated
from portal.senders.models import Sender
from portal.whatsapp_inbound import changed_numbers
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import IN_DOUBT
from portal.whatsapp_inbound.rules import Doubt, Wish, may_mean_the_order


def holders_of(session: Session, sender: Sender, phone_key: str) -> list[Contact]:
    """The contacts for whom a reply from that phone speaks. Whoever really owns a filler speaks for none."""
    holders = () if phones.is_filler(phone_key) else contacts_with_phones(session, sender.organization_id, [phone_key])
    return [contact for contact in holders if not sender.is_sandbox or is_simulated(session, contact)]


def merged_away_from(session: Session, sender: Sender, phone_key: str) -> list[Contact]:
    """The contacts that lost the phone in a merge, and for whom a refusal from it still speaks."""
    others = former_holders(session, sender.organization_id, phone_key)
    return [contact for contact in others if not sender.is_sandbox or is_simulated(session, contact)]


def apply(
    session: Session, sender: Sender, reply: Reply, holders: Collection[Contact], heard_at: datetime | None = None
) -> None:
    """Records the reply's wish, if it has one and its phone is known. Hold the lock."""
    if (wish := reply.wish) is None or reply.phone_key is None:
        return
    reply.needs_answer = reply.doubt is None and may_mean_the_order(reply.text)
    if wish in (Wish.OPT_OUT, Wish.OPT_IN):
        _overtake_doubts(session, reply, holders)
    if phones.is_filler(reply.phone_key):
        return
    only = None
    if sender.is_sandbox:
        only = [*holders, *(merged_away_from(session, sender, reply.phone_key) if wish.is_refusal else ())]
    # Against the shop's records, a refusal counts as late as it may and its lifting as early.
    observed_at = heard_at or (reply.created_at if wish.is_refusal else min(reply.written_at, reply.created_at))
    stops.hear_customer(session, reply.organization_id, reply.phone_key, wish.kind, observed_at, only, reply.written_at)
    if wish.is_refusal:
        changed_numbers.follow(session, reply)  # It may have been overtaken by the news of a change.


@use_case
def decide(session: Session, actor: Actor, reply: Reply, wish: Wish | None) -> None:
    """Takes staff's reading of a reply in doubt, and ends its hold. The same reading again changes nothing."""
    lock_organization(session, reply.organization_id)
    if reply.doubt is Doubt.DECIDED and reply.wish is wish:
        return
    if not reply.is_in_doubt:
        raise RefusedError(_("This reply no longer waits for a decision, so nothing was done."))
    reply.wish, now = wish, clock.now()
    _close(reply, Doubt.DECIDED)
    audit.record(session, actor, "contact.reply_decided", reply.contact_id)
    if reply.phone_key is None:
        return  # The wish takes effect when the portal learns whose it is.
    covered = holders_of(session, reply.sender, reply.phone_key)
    apply(session, reply.sender, reply, covered, now)
    # Their phone may have changed since they wrote.
    if reply.contact and reply.contact not in covered and not reply.simulated:
        covered.append(reply.contact)
        if wish:
            stops.hear_customer(
                session, reply.organization_id, reply.phone_key, wish.kind, now, [reply.contact], reply.written_at
            )
    _release(session, reply, covered)


def _overtake_doubts(session: Session, reply: Reply, holders: Collection[Contact]) -> None:
    """Closes the doubts that this later, plain word of the same phone answers."""
    earlier = select(Reply).where(
        Reply.organization_id == reply.organization_id,
        Reply.phone_key == reply.phone_key,
        Reply.simulated == reply.simulated,
        Reply.written_at <= reply.written_at if reply.wish is Wish.OPT_OUT else Reply.written_at < reply.written_at,
        IN_DOUBT,
    )
    if overtaken := session.scalars(earlier).all():
        for each in overtaken:
            _close(each, Doubt.OVERTAKEN)
        _release(session, reply, holders)


def _release(session: Session, reply: Reply, holders: Collection[Contact]) -> None:
    merged = former_holders(session, reply.organization_id, reply.phone_key) if reply.phone_key else ()
    doubts.release(session, [*holders, *merged])


def _close(reply: Reply, doubt: Doubt) -> None:
    reply.doubt = doubt
    if reply.deleted_at and reply.wish is None:  # Its words were kept only for the decision.
        reply.text, reply.needs_answer = "", False
