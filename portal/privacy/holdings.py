"""Finds all that is held on one contact. Export and erasure both start here, so they cannot disagree."""

import copy
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, exists, or_, select, tuple_
from sqlalchemy.orm import Session, undefer

from portal.connections.rules import EventType
from portal.contacts.directory import is_somebody_else
from portal.contacts.merges import merges_into
from portal.contacts.models import Contact, Link
from portal.contacts.queries import contacts_with_phones, links_of
from portal.core import clock, phones
from portal.core.database import among, owned
from portal.core.text import fold
from portal.imports.models import Overwritten
from portal.media.models import Media
from portal.messages.models import Send
from portal.messages.states import SendKind
from portal.orders.models import Order
from portal.privacy import search_keys
from portal.privacy.rules import Marks, mentions
from portal.providers.events import Content
from portal.rb_events import contract
from portal.rb_events.models import Event
from portal.senders.models import Conversation
from portal.whatsapp_inbound.models import PhoneMessage, Reply

IN_FLIGHT = timedelta(minutes=5)
"""Ample for an event that was received to be committed."""


class OutdatedSearchError(Exception):
    """What an earlier search went by has changed, so that it may have missed something."""


class Holdings:
    def __init__(self, session: Session, contact: Contact, earlier: "Holdings | None" = None) -> None:
        """An `earlier` search spares reading any event again, or else raises `OutdatedSearchError`."""
        self._contents: dict[int, contract.Envelope] = earlier._contents if earlier else {}
        """What the person's events and the suspects say, by id."""
        self.session, self.contact, self.organization_id = session, contact, contact.organization_id
        self.searched_at = clock.now()
        self.customers = {(link.access_version, link.customer_id) for link in links_of(session, contact)}
        """RB's ids for the person, each with its access version."""
        self.merges = merges_into(session, contact)
        self.contact_ids = [contact.id, *(each.merged_id for each in self.merges)]
        """With those of the contacts that were merged into it."""
        self.overwritten = session.scalars(
            select(Overwritten).where(among(Overwritten.contact_id, self.contact_ids))
        ).all()
        self.marks = self._known_marks()
        holders = contacts_with_phones(session, self.organization_id, self.marks.phone_keys)
        self.relatives = [other for other in holders if other is not contact]
        self.relatives_marks = Marks()
        for relative in self.relatives:
            self.relatives_marks.learn(relative.name, relative.phone, relative.email)

        self.clues = copy.deepcopy((self.marks, self.relatives_marks))
        self.suspect_ids: list[int] = []
        """The events that are nobody's yet and bear one of the clues."""
        self.cleared_ids: set[int] = set()
        """Those that bear none."""
        if earlier and earlier.clues != self.clues:
            raise OutdatedSearchError
        stray_ids = self._claim_stray_events(earlier)
        self.events = self._events(among(Event.id, stray_ids))
        self._learn_from(self.marks, self.events)
        self.marks.names -= self.relatives_marks.names - {contact.name_key}
        self.unshared_phone_keys = self.marks.phone_keys - self.relatives_marks.phone_keys
        self.phone_keys = self.unshared_phone_keys | {contact.phone_key}
        """Without the earlier phones that are somebody else's by now."""

    def sends(self, phone_keys: set[str]) -> ColumnElement[bool]:
        """All that may be the person's: their own, and the answers and tests that went to these phones."""
        to_phone = Send.run_id.is_(None) & among(Send.phone, phones.spellings(phone_keys))
        answer_ids = self.session.scalars(select(Reply.answer_id).where(self.replies(phone_keys)))
        theirs = (Send.contact_id == self.contact.id) | to_phone | among(Send.id, answer_ids)
        return (Send.organization_id == self.organization_id) & theirs

    def replies(self, phone_keys: set[str]) -> ColumnElement[bool]:
        """All that the person may have written: from these phones, or from one that they had at the time."""
        theirs = (Reply.contact_id == self.contact.id) | among(Reply.phone_key, phone_keys)
        theirs |= (Reply.content == Content.NUMBER_CHANGED) & among(Reply.text, phones.spellings(phone_keys))
        return (Reply.organization_id == self.organization_id) & (theirs | Reply.shared_by.contains([self.contact.id]))

    @property
    def phone_messages(self) -> ColumnElement[bool]:
        """All that the shop's phone may have written to the person."""
        theirs = or_(among(PhoneMessage.phone_key, self.phone_keys), PhoneMessage.contact_ids.overlap(self.contact_ids))
        return (PhoneMessage.organization_id == self.organization_id) & theirs

    @property
    def sure_phone_messages(self) -> ColumnElement[bool]:
        """Those that can have been for no other contact."""
        is_shared_now = among(PhoneMessage.phone_key, self.phone_keys - self.unshared_phone_keys)
        return and_(self.phone_messages, PhoneMessage.contact_ids.contained_by(self.contact_ids), ~is_shared_now)

    @property
    def sure_media(self) -> ColumnElement[bool]:
        """The files of the messages that are surely the person's."""
        messages = (
            (Media.reply_id, select(Reply.id).where(self.sure_replies)),
            (Media.phone_message_id, select(PhoneMessage.id).where(self.sure_phone_messages)),
            (Media.send_id, select(Send.id).where(self.sure_sends, Send.run_id.is_(None))),
        )
        return or_(*(among(column, self.session.scalars(ids)) for column, ids in messages))

    @property
    def sure_replies(self) -> ColumnElement[bool]:
        """The replies that no other contact can have written."""
        keys = self.unshared_phone_keys
        nobody_elses = Reply.contact_id.is_(None) | (Reply.contact_id == self.contact.id)
        from_former_phone = (Reply.contact_id == self.contact.id) & (Reply.phone_key != self.contact.phone_key)
        unshared = (among(Reply.phone_key, keys) & nobody_elses) | from_former_phone
        return (Reply.organization_id == self.organization_id) & Reply.shared_by.is_(None) & unshared

    @property
    def sure_sends(self) -> ColumnElement[bool]:
        """The person's sends, without the answers and tests that may have been for a relative."""
        answer_ids = select(Reply.answer_id).where(self.replies(self.phone_keys), ~self.sure_replies)
        is_unsure = among(Send.id, filter(None, self.session.scalars(answer_ids)))
        nobody_elses = Send.contact_id.is_(None) | (Send.contact_id == self.contact.id)
        shared_phones = phones.spellings(self.phone_keys - self.unshared_phone_keys)
        to_whoever_wrote = Send.kind.in_((SendKind.REPLY, SendKind.OUT_OF_HOURS)) & among(Send.phone, shared_phones)
        is_sure = nobody_elses & ~is_unsure & to_whoever_wrote.is_not(True)
        return self.sends(self.unshared_phone_keys) & is_sure

    @property
    def conversations(self) -> ColumnElement[bool]:
        """The conversations of unshared phones. A shared one's keeps the window for answering the relative."""
        ours = Conversation.organization_id == self.organization_id
        return ours & among(Conversation.phone_key, self.unshared_phone_keys)

    def is_mentioned_in(self, *texts: str) -> bool:
        return mentions(texts, self.marks, self.relatives_marks)

    def _known_marks(self) -> Marks:
        marks, contact = Marks(), self.contact
        marks.learn(contact.name, contact.phone, contact.email)
        for former in contact.former_names or ():  # Retention may have emptied the events that gave them.
            marks.learn(former["name"])
        for was in (each for merge in self.merges for each in merge.profiles):
            marks.learn(was["name"], None if phones.is_filler(was["phone"]) else was["phone"], was["email"])
        for before in self.overwritten:
            marks.learn(**{name: was for name, (was, _) in before.fields.items() if name in ("name", "email")})
        written_to = select(Send.phone).where(Send.contact_id == contact.id)
        heard_from = select(Reply.phone_key).where(Reply.contact_id == contact.id)
        moved_to = select(Reply.text).where(
            Reply.contact_id == contact.id, Reply.content == Content.NUMBER_CHANGED, Reply.shared_by.is_(None)
        )
        for phone in self.session.scalars(written_to.union(heard_from, moved_to)):
            marks.learn(phone=phone)
        self._learn_from(marks, self._events())
        return marks

    def _learn_from(self, marks: Marks, events: Sequence[Event]) -> None:
        if unread := [each.id for each in events if each.id not in self._contents]:
            bodies = select(Event.id, Event.body, Event.received_at).where(among(Event.id, unread), Event.has_body)
            self._contents.update((row.id, contract.read(*row[1:])) for row in self.session.execute(bodies))
        for event in events:
            if isinstance(content := self._contents.get(event.id), contract.MessageEvent):
                marks.learn(content.profile.name, content.profile.phone, content.profile.email)

    def _events(self, *others: ColumnElement[bool]) -> Sequence[Event]:
        """The person's events, by contact or RB's id, with cancellations that came before the order had an owner."""
        theirs = or_(
            Event.contact_id == self.contact.id,
            tuple_(Event.access_version, Event.customer_id).in_(self.customers),
            *others,
        )
        stored = owned(Event, self.organization_id).where(~Event.is_erased)
        events = self.session.scalars(stored.where(theirs)).all()
        orders = select(Order.access_version, Order.company_id, Order.number).where(Order.contact_id == self.contact.id)
        keys = {(each.access_version, each.company_id, each.order_number) for each in events if each.order_number}
        keys.update((row.access_version, row.company_id, row.number) for row in self.session.execute(orders))
        early = stored.where(Event.type == EventType.CANCELLATION, Event.contact_id.is_(None))
        early = early.where(tuple_(Event.access_version, Event.company_id, Event.order_number).in_(keys))
        return sorted({*events, *self.session.scalars(early)}, key=lambda event: event.id)

    def _claim_stray_events(self, earlier: "Holdings | None") -> list[int]:
        """Finds the person's among the events with no contact. A sale of theirs makes its CLIE_ID theirs too."""
        linked = exists().where(
            Link.organization_id == Event.organization_id,
            Link.access_version == Event.access_version,
            Link.customer_id == Event.customer_id,
        )
        stray = owned(Event, self.organization_id).where(Event.contact_id.is_(None), Event.has_body, ~linked)
        if earlier:
            is_new = Event.received_at >= earlier.searched_at - IN_FLIGHT
            has_keys = search_keys.has_keys_of(Event.search_keys, self.organization_id, self.marks)
            recent = stray.with_only_columns(Event.id).where(is_new, Event.search_keys.is_(None) | has_keys)
            ids = (set(self.session.scalars(recent)) - earlier.cleared_ids).union(earlier.suspect_ids)
        else:
            ids = set(self.session.scalars(search_keys.stray_event_ids(self.organization_id, self.marks)))
        stray = stray.where(among(Event.id, ids))
        linked_versions, claimed = {version for version, _ in self.customers}, []
        for event in self.session.scalars(stray.options(undefer(Event.body)).execution_options(yield_per=200)):
            content = self._contents.get(event.id) or event.read()
            self.cleared_ids.add(event.id)
            if not isinstance(content, contract.MessageEvent):
                if self.is_mentioned_in(search_keys.text_of(event.body)):
                    self.suspect_ids.append(event.id)
                    claimed.append(event.id)
            elif (key := phones.match_key(content.profile.phone)) in self.marks.phone_keys:
                self.suspect_ids.append(event.id)
                self._contents[event.id] = content
                # Under another name it is theirs only if processing would have taken it for theirs.
                is_sole_candidate = not self.relatives and event.access_version not in linked_versions
                if fold(content.profile.name) in self.marks.names or (
                    is_sole_candidate
                    and key == self.contact.phone_key
                    and not is_somebody_else(self.session, self.contact, content.profile)
                ):
                    self.customers.add((event.access_version, content.customer_id))
        self.cleared_ids.difference_update(self.suspect_ids)
        return claimed
