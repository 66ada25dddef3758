"""Whom a conversation is with, and what the counter needs to know of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.accounts.models import Affiliation
from portal.automations import variables
from portal.contacts.models import Contact
from portal.contacts.queries import contacts_with_phones
from portal.contacts.rules import first_name
from portal.conversations.writing import Addressee
from portal.core import phones
from portal.core.actor import Actor
from portal.messages.models import Send
from portal.orders import history
from portal.orders.models import Order, Prescription
from portal.senders.models import Sender
from portal.shops.models import shop_among
from portal.shops.queries import senders_for, shops_by_id
from portal.whatsapp_inbound.models import Reply, Thread
from portal.whatsapp_inbound.queries import in_conversation_of, latest_sends
from portal.whatsapp_inbound.threads import threads_of

SHOWN = 3
"""Of the relatives, and of each one's orders and prescriptions. The contact's page has the rest."""


@dataclass(frozen=True)
class Customer:
    contact: Contact
    open_orders: Sequence[Order]
    prescriptions: Sequence[Prescription]


def holders_of(session: Session, thread: Thread) -> Sequence[Contact]:
    is_somebodys = thread.phone_key is not None and not phones.is_filler(thread.phone_key)
    return contacts_with_phones(session, thread.organization_id, [thread.phone_key or ""]) if is_somebodys else ()


def addressee_in(session: Session, thread: Thread, contact_id: int | None = None, shop: str = "") -> Addressee:
    """The thread if it is the chosen shop's, else the latest; with the phone's chosen holder, else the likeliest."""
    if thread.company_id != shop:
        thread = next(iter(threads_of(session, thread)), thread)
    holders: dict[int | None, Contact] = {each.id: each for each in holders_of(session, thread)}
    if contact_id not in holders and len(holders) > 1:
        wrote = select(Reply.contact_id).where(in_conversation_of(thread)).order_by(Reply.id.desc()).limit(1)
        contact_id = session.scalar(wrote) or session.scalar(latest_sends(thread, 1).with_only_columns(Send.contact_id))
    return Addressee(thread, holders.get(contact_id) or next(iter(holders.values()), None))


def senders_to(session: Session, actor: Actor, contact: Contact) -> list[Sender]:
    """The numbers from which the actor may write, the one that the customer knows first, and sandboxes last."""
    shop = shop_among(shops_by_id(session, actor.organization_id), _shop_of(actor, contact))
    known = shop.sender_id if shop else None, contact.sender_id
    active = (each for each in senders_for(session, actor) if each.active)
    return sorted(active, key=lambda each: (each.id != known[0], each.id != known[1], each.is_sandbox))


def addressee_for(session: Session, actor: Actor, contact: Contact, sender: Sender) -> Addressee:
    new = Thread(organization_id=contact.organization_id, sender_id=sender.id, sender=sender)
    new.phone_key, new.company_id = contact.phone_key, _shop_of(actor, contact)
    return Addressee(next(iter(threads_of(session, new)), new), contact)


def _shop_of(actor: Actor, contact: Contact) -> str | None:
    shops = (contact.company_id, *(contact.company_ids or ()))
    return next((each for each in shops if each and actor.reaches([each])), None)


def customers_in(session: Session, to: Addressee) -> list[Customer]:
    """The addressee first. Nobody knows which relative holds the phone, so theirs are shown too."""

    def customer(contact: Contact) -> Customer:
        orders = history.open_orders(contact).order_by(Order.released_at.is_(None), Order.id.desc())
        prescriptions = history.prescriptions(contact).order_by(Prescription.expires_on.desc().nulls_last())
        return Customer(
            contact, session.scalars(orders.limit(SHOWN)).all(), session.scalars(prescriptions.limit(SHOWN)).all()
        )

    holders = sorted(holders_of(session, to.thread), key=lambda each: each is not to.contact)
    return [customer(each) for each in holders[:SHOWN]]


def values_in(session: Session, author: Affiliation, thread: Thread, customer: Customer | None) -> dict[str, str]:
    """What the variables of a saved reply stand for. The order is the shop's first of those shown."""
    shop = shop_among(shops_by_id(session, thread.organization_id), thread.company_id)
    shop_name = shop.name if shop else author.organization.name if author.organization else ""
    values = {"loja": shop_name, "atendente": first_name(author.name), **variables.of_shop(shop)}
    if customer:
        values |= variables.of_person(customer.contact.name, shop_name)
        here = (each.number for each in customer.open_orders if thread.company_id in (None, each.company_id))
        values["rb.order_number"] = next(here, "")
    return values
