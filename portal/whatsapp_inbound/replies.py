"""Hearing a customer: who wrote, whether it opens Meta's window, and whether it is an opt-out or an opt-in."""

import uuid
from dataclasses import replace

from sqlalchemy import ColumnElement, Select, delete, exists, select, update
from sqlalchemy.orm import Session

from portal.audit import service as audit
from portal.contacts.models import Contact
from portal.core import clock, phones
from portal.core.actor import Actor
from portal.core.database import built_once, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.sandbox import is_simulated as is_simulated  # Released under this module's name.
from portal.media import service as media
from portal.media.models import Media
from portal.messages.models import Send
from portal.providers.events import Content, DeletionEvent, NumberChangeEvent, ReplyEvent
from portal.senders import buttons
from portal.senders.models import Conversation, Sender
from portal.whatsapp_inbound import (
    attribution,
    changed_numbers,
    out_of_hours,
    phone_messages,
    score_replies,
    taps,
    threads,
    wishes,
)
from portal.whatsapp_inbound.attribution import LATELY as LATELY  # Released under this module's name.
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import in_conversation_of
from portal.whatsapp_inbound.rules import PREFERENCES, Doubt, calls_for_answer, may_ask_to_stop, time_of, wish_in


@use_case
def hear(session: Session, sender: Sender, event: ReplyEvent) -> None:
    """Stores a reply and applies its wish. An edit is a reply of its own, so what the original asked for stands."""
    lock_organization(session, sender.organization_id)
    if _stored(session, sender, event.message_id) or phone_messages.take_edit(session, sender, event):
        return
    if original := _stored(session, sender, event.edit_of) if event.edit_of else None:
        event = replace(event, phone=event.phone or original.phone_key, user_id=event.user_id or original.user_id)
        original.needs_answer &= original.wish is not None or original.is_in_doubt
    if not (event.phone or event.user_id):
        return  # An edit of something that no customer wrote.
    phone_key = (
        phones.match_key(event.phone) if event.phone else attribution.phone_behind(session, sender, event.user_id)
    )
    if event.phone and phone_key and event.user_id:
        recognise(session, sender, phone_key, event.user_id)
    now = clock.now()
    reply = Reply(
        organization_id=sender.organization_id,
        sender_id=sender.id,
        provider_message_id=event.message_id,
        spelling=event.phone,
        user_id=event.user_id,
        content=event.content,
        text=event.text,
        edit_of=event.edit_of,
        wish=wish_in(event.content, event.text, event.payload),
        simulated=sender.is_sandbox,
        written_at=time_of(event.at, now),
        created_at=now,
    )
    if reply.wish is None and calls_for_answer(event.content) and may_ask_to_stop(event.text, event.payload):
        reply.doubt = Doubt.OPEN
    # Without a phone, even an opt-out needs a person: it cannot be applied to anybody.
    reply.needs_answer = calls_for_answer(event.content) or bool(reply.wish and reply.wish.is_refusal)
    reply.company_id = attribution.shop_with_number(session, sender)
    if chosen := taps.find(session, sender, event, phone_key):
        reply.tapped_send_id, reply.choice = chosen[0].id, chosen[1]
    session.add(reply)
    if phone_key:
        _attribute(session, sender, reply, phone_key)
    session.flush()
    media.expect(session, sender, event.content, event.attachment, reply_id=reply.id)
    score_replies.read(session, sender, reply, event.replies_to, original)
    if phone_messages.is_answered_already(session, reply):
        reply.needs_answer = False
    threads.note_message(session, reply, reply.company_id, now, reopens=reply.needs_answer)
    out_of_hours.answer_if_closed(session, reply)


@use_case
def note_deletion(session: Session, sender: Sender, event: DeletionEvent) -> None:
    """Empties a message and its edits. One that asked, or may have asked, for something keeps its words."""
    lock_organization(session, sender.organization_id)
    if (original := _stored(session, sender, event.message_id)) is None:
        phone_messages.note_deletion(session, sender, event.message_id)
        return
    session.execute(delete(Media).where(Media.reply_id == original.id))
    edits = select(Reply).where(in_conversation_of(original), Reply.edit_of == event.message_id)
    for reply in (original, *session.scalars(edits)):
        reply.deleted_at = reply.deleted_at or clock.now()
        if reply.wish is None and not reply.is_in_doubt:
            reply.text, reply.needs_answer = "", False


@use_case
def note_number_change(session: Session, sender: Sender, event: NumberChangeEvent) -> None:
    """Shows the change in the old number's conversation, and learns the person's new user id."""
    lock_organization(session, sender.organization_id)
    if _stored(session, sender, event.message_id):
        return
    old_phone = event.old_phone or attribution.phone_behind(session, sender, event.old_user_id)
    new_phone = event.new_phone or ""
    # With the old number hidden, what the person wrote from it can only be laid to the new one.
    known_as = old_phone or event.new_phone
    notice = ReplyEvent(event.message_id, known_as, event.old_user_id, Content.NUMBER_CHANGED, new_phone, event.at)
    hear(session, sender, notice)
    if event.new_user_id and (phone := new_phone or old_phone):
        recognise(session, sender, phones.match_key(phone), event.new_user_id)
    elif event.new_user_id:
        hidden = update(Reply).where(_hidden_behind(sender.id, event.old_user_id))
        session.execute(hidden.values(user_id=event.new_user_id))
        phone_messages.rename_hidden(session, sender, event.old_user_id, user_id=event.new_user_id)
        threads.rename_hidden(session, sender, event.old_user_id, user_id=event.new_user_id)


@use_case
def simulate(session: Session, actor: Actor, sender: Sender, contact: Contact, text: str) -> None:
    lock_organization(session, sender.organization_id)
    if not sender.is_sandbox or not is_simulated(session, contact):
        raise RefusedError(_("Replies can be simulated only for the contacts of this sandbox."))
    hear(session, sender, ReplyEvent(uuid.uuid4().hex, contact.phone, None, Content.TEXT, text))
    audit.record(session, actor, "contact.reply_simulated", contact.id)


@use_case
def simulate_tap(session: Session, actor: Actor, send: Send, label: str) -> None:
    lock_organization(session, send.organization_id)
    button = next((each for each in buttons.loaded(send.buttons) if each.is_answer and each.label == label), None)
    if button is None or not send.sender.is_sandbox or not (send.contact and is_simulated(session, send.contact)):
        raise RefusedError(_("Replies can be simulated only for the contacts of this sandbox."))
    payload = buttons.payload_of(send.id, button)
    hear(session, send.sender, ReplyEvent(uuid.uuid4().hex, send.phone, None, Content.TEXT, label, payload=payload))
    audit.record(session, actor, "contact.reply_simulated", send.contact_id)


def is_recognised(session: Session, sender: Sender, phone_key: str, user_id: str) -> bool:
    """Whether `recognise` would have nothing to do."""
    return bool(session.scalar(*_whether_recognised(sender.id, phone_key, user_id)))


@built_once
def _whether_recognised(sender_id: int, phone_key: str, user_id: str) -> Select[bool]:
    its_own = (Conversation.sender_id == sender_id) & (Conversation.phone_key == phone_key)
    has_hidden_replies = exists().where(_hidden_behind(sender_id, user_id))
    return select(exists().where(its_own, Conversation.user_id == user_id) & ~has_hidden_replies)


def recognise(session: Session, sender: Sender, phone_key: str, user_id: str) -> None:
    """Learns whose user id this is. What they wrote while their number was hidden takes effect now."""
    conversation = _conversation(session, sender, phone_key)
    if conversation.user_id != user_id:
        if (earlier_key := attribution.phone_behind(session, sender, user_id)) and earlier_key != phone_key:
            changed_numbers.carry_refusals(session, sender.organization_id, earlier_key, phone_key)
        conversation.user_id = user_id
        phone_messages.rename_hidden(session, sender, user_id, phone_key=phone_key)
        threads.rename_hidden(session, sender, user_id, phone_key=phone_key)
    for reply in session.scalars(select(Reply).where(_hidden_behind(sender.id, user_id)).order_by(Reply.id)).all():
        _attribute(session, sender, reply, phone_key)
        threads.note_message(session, reply, reply.company_id, reply.created_at, reopens=reply.needs_answer)


def _stored(session: Session, sender: Sender, message_id: str) -> Reply | None:
    return session.scalar(select(Reply).where(Reply.sender_id == sender.id, Reply.provider_message_id == message_id))


def _hidden_behind(sender_id: int, user_id: str | None) -> ColumnElement[bool]:
    return (Reply.sender_id == sender_id) & (Reply.user_id == user_id) & Reply.phone_key.is_(None)


def _conversation(session: Session, sender: Sender, phone_key: str) -> Conversation:
    its_own = select(Conversation).where(Conversation.sender_id == sender.id, Conversation.phone_key == phone_key)
    if (conversation := session.scalar(its_own)) is None:
        conversation = Conversation(organization_id=sender.organization_id, sender_id=sender.id, phone_key=phone_key)
        session.add(conversation)
    return conversation


def _attribute(session: Session, sender: Sender, reply: Reply, phone_key: str) -> None:
    holders = wishes.holders_of(session, sender, phone_key)
    authors = holders or wishes.merged_away_from(session, sender, phone_key)
    reply.phone_key, reply.contact_id = phone_key, attribution.likeliest_author(session, sender, authors)
    of_author = next((each.company_id for each in authors if each.id == reply.contact_id), None)
    reply.company_id = attribution.shop_that_wrote(session, sender, phone_key) or reply.company_id or of_author
    if reply.tapped_send_id and (tapped := session.get(Send, reply.tapped_send_id)):
        reply.company_id = tapped.company_id or reply.company_id
        if tapped.contact in authors:  # Of the relatives on a phone, it is about the one to whom that message went.
            reply.contact_id = tapped.contact_id
    possible_authors = {contact.id for contact in authors} | attribution.written_to_lately(session, sender, phone_key)
    reply.shared_by = (
        sorted(possible_authors) if len(possible_authors) > 1 and not phones.is_filler(phone_key) else None
    )
    earliest = min(reply.written_at, reply.created_at)
    if reply.content is Content.NUMBER_CHANGED:
        changed_numbers.follow(session, reply)
    elif reply.content not in PREFERENCES and reply.edit_of is None:  # Only a new message opens the window.
        conversation = _conversation(session, sender, phone_key)
        conversation.last_heard_at = max(conversation.last_heard_at or reply.written_at, reply.written_at)
        if reply.wish is None and calls_for_answer(reply.content):
            conversation.last_asked_at = max(conversation.last_asked_at or earliest, earliest)
    wishes.apply(session, sender, reply, holders)
