"""What staff write on the shop's own phone. It joins the conversation, and answers what came before it."""

from datetime import timedelta

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from portal.core import clock, phones
from portal.core.database import lock_organization, use_case
from portal.media import service as media
from portal.media.models import Media
from portal.messages.models import Send, SendAttempt
from portal.messages.states import SendState
from portal.providers.events import PhoneMessageEvent, ReplyEvent
from portal.senders.models import Sender
from portal.whatsapp_inbound import attribution, threads, wishes
from portal.whatsapp_inbound.models import PhoneMessage, Reply
from portal.whatsapp_inbound.queries import NOT_IN_DOUBT, UNANSWERED, in_conversation_of, sent_in
from portal.whatsapp_inbound.rules import calls_for_answer, time_of

OWN_FOR = timedelta(minutes=5)
"""After this, the same text is somebody typing again a message whose outcome is unknown."""


@use_case
def note(session: Session, sender: Sender, event: PhoneMessageEvent) -> None:
    lock_organization(session, sender.organization_id)
    if event.edit_of:
        take_edit(session, sender, event)
        return
    if not calls_for_answer(event.content) or _stored(session, sender, event.message_id):
        return
    now = clock.now()
    phone_key = (
        phones.match_key(event.phone) if event.phone else attribution.phone_behind(session, sender, event.user_id)
    )
    message = PhoneMessage(
        organization_id=sender.organization_id,
        sender_id=sender.id,
        provider_message_id=event.message_id,
        phone_key=phone_key,
        user_id=event.user_id,
        content=event.content,
        text=event.text,
        written_at=time_of(event.at, now),
    )
    if _is_the_portals_own(session, message):
        return
    message.company_id, message.contact_ids = _shop_of(session, sender, message), _whose(session, sender, phone_key)
    session.add(message)
    session.flush()
    media.expect(session, sender, event.content, event.attachment, phone_message_id=message.id)
    threads.note_message(session, message, message.company_id, now, reopens=False)
    before = update(Reply).where(in_conversation_of(message), Reply.written_at <= message.written_at)
    # An opt-out from a hidden number stays on the list, since it is not in force.
    session.execute(before.where(UNANSWERED, NOT_IN_DOUBT, Reply.wish.is_(None)).values(needs_answer=False))


def take_edit(session: Session, sender: Sender, event: PhoneMessageEvent | ReplyEvent) -> bool:
    """Returns whether it edits a phone message. Evolution's notice of an edit does not say whose it is."""
    message = _stored(session, sender, event.edit_of) if event.edit_of else None
    if message and not message.deleted_at:
        message.text = event.text
    return message is not None


def note_deletion(session: Session, sender: Sender, message_id: str) -> None:
    if message := _stored(session, sender, message_id):
        message.text, message.deleted_at = "", message.deleted_at or clock.now()
        session.execute(delete(Media).where(Media.phone_message_id == message.id))


def is_answered_already(session: Session, reply: Reply) -> bool:
    """Whether the answer's webhook overtook the reply's."""
    if not reply.needs_answer or reply.wish or reply.is_in_doubt:
        return False
    later = exists().where(in_conversation_of(reply, PhoneMessage), PhoneMessage.written_at > reply.written_at)
    return bool(session.scalar(select(later)))


def rename_hidden(session: Session, sender: Sender, hidden_id: str | None, **known_as: str) -> None:
    """Gives what was written to a hidden number its `phone_key` or its new `user_id`."""
    hidden = PhoneMessage(organization_id=sender.organization_id, sender_id=sender.id, user_id=hidden_id)
    for message in session.scalars(select(PhoneMessage).where(in_conversation_of(hidden, PhoneMessage))).all():
        message.phone_key, message.user_id = known_as.get("phone_key"), known_as.get("user_id", hidden_id)
        message.contact_ids = _whose(session, sender, message.phone_key)


def _whose(session: Session, sender: Sender, phone_key: str | None) -> list[int]:
    if phone_key is None or phones.is_filler(phone_key):
        return []
    holders = wishes.holders_of(session, sender, phone_key) or wishes.merged_away_from(session, sender, phone_key)
    return sorted({each.id for each in holders} | attribution.written_to_lately(session, sender, phone_key))


def _stored(session: Session, sender: Sender, message_id: str) -> PhoneMessage | None:
    return session.scalar(select(PhoneMessage).filter_by(sender_id=sender.id, provider_message_id=message_id))


def _is_the_portals_own(session: Session, message: PhoneMessage) -> bool:
    """Evolution may report our sends too, even before it answers the call that gives us their id."""
    by_id = select(SendAttempt).filter_by(sender_id=message.sender_id, provider_message_id=message.provider_message_id)
    unsettled = Send.state.in_((SendState.SENDING, SendState.UNKNOWN)) & (Send.started_at > clock.now() - OWN_FOR)
    by_text = exists().where(sent_in(message), unsettled, Send.text == message.text)
    return bool(session.scalar(select(by_id.exists() | by_text)))


def _shop_of(session: Session, sender: Sender, message: PhoneMessage) -> str | None:
    """The shop of the conversation's latest thread; else the number's, or the customer's."""
    if known := threads.threads_of(session, message):
        return known[0].company_id
    own = attribution.shop_with_number(session, sender)
    if own or message.phone_key is None:
        return own
    of_holders = (each.company_id for each in wishes.holders_of(session, sender, message.phone_key))
    return attribution.shop_that_wrote(session, sender, message.phone_key) or next(of_holders, None)
