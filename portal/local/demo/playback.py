"""Lives through the story with the real engine, standing in for RB, the worker and WhatsApp."""

import io
import json
import uuid
from datetime import timedelta

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.calls import service as calls
from portal.campaigns import entry, fixing
from portal.connections.models import Connection
from portal.contacts import notes
from portal.conversations import assignment
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import owned
from portal.imports import service as imports
from portal.imports import work as import_work
from portal.journeys import dispatch, outcomes, yearly
from portal.local.demo.attachments import prescription_photo
from portal.local.demo.story import Called, Noted, RbEvent, Said, Spreadsheet, Story
from portal.local.demo.win_back import WinBack
from portal.media import service as media
from portal.orders.models import Order
from portal.providers.events import Attachment, Content, ReplyEvent, Status, StatusEvent
from portal.rb_events import intake, processing
from portal.senders.models import Sender
from portal.shops.queries import shops_by_id
from portal.whatsapp_inbound import answers, replies, statuses
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.threads import threads_of

RECEIPTS = {Status.READ: 72, Status.DELIVERED: 24, None: 4}
"""How far a hundred messages get."""


class Playback:
    def __init__(
        self, session: Session, connection: Connection, actor: Actor, story: Story, win_back: WinBack | None = None
    ) -> None:
        self._session, self._connection, self._actor, self._story = session, connection, actor, story
        self._win_back = win_back
        shops = shops_by_id(session, connection.organization_id).values()
        self._senders = {shop.company_id: shop.sender for shop in shops if shop.sender}

    def run(self) -> None:
        agenda = self._story.agenda
        while agenda:  # It grows with what the campaign brings about.
            with clock.stopped_at(moment := min(agenda)):
                for happening in agenda.pop(moment):
                    match happening:
                        case RbEvent(body):
                            raw = json.dumps(body, ensure_ascii=False, default=str)
                            intake.admit(self._session, self._connection, raw.encode())
                        case Said():
                            self._converse(happening)
                        case Called(number, outcome, note):
                            calls.record(self._session, self._actor, self._order(number), outcome, note)
                        case Noted(number, words):
                            contact = self._order(number).contact
                            assert contact  # Every order of the story has its customer.
                            notes.add(self._session, self._actor, contact, words)
                        case Spreadsheet():
                            import_spreadsheet(self._session, self._actor, happening)
                if self._win_back:
                    self._win_back.act()
                self._work()
                if self._win_back:
                    self._win_back.react()

    def _order(self, number: str) -> Order:
        return self._session.scalars(owned(Order, self._actor.organization_id).where(Order.number == number)).one()

    def _work(self) -> None:
        session, organization_id = self._session, self._actor.organization_id
        while session.scalar(processing.organizations_with_work(clock.now())):
            for lease in processing.claim(session, organization_id):
                processing.process(session, lease)
        while yearly.organizations_with_work(session):
            yearly.plan_batch(session, organization_id)
        for campaign_id in session.scalars(fixing.due(clock.now())).all():
            fixing.fix_audience(session, campaign_id)
        for campaign_id in session.scalars(entry.due(clock.now())).all():
            while turn := entry.look_at(session, campaign_id):
                turn.take(session, organization_id)
        while busy := session.execute(dispatch.senders_with_work(clock.now())).first():
            sender = session.get_one(Sender, busy.id)
            for call in dispatch.start_sends(session, organization_id, sender.id, dispatch.SWEEP_SIZE):
                assert isinstance(call, dispatch.StartedSend)  # No ready-made journey is written by a model.
                self._deliver(sender, call)

    def _deliver(self, sender: Sender, call: dispatch.StartedSend) -> None:
        mishap, chance = self._story.mishaps.get(call.message.phone), self._story.chance
        outcomes.record(self._session, call, mishap or call.transport.send(call.message))
        [status] = chance.choices(list(RECEIPTS), list(RECEIPTS.values()))
        if status and not mishap:
            with clock.stopped_at(min(clock.now() + timedelta(minutes=chance.randint(1, 30)), self._story.now)):
                attempt_id = uuid.UUID(call.message.attempt_id)
                statuses.note(self._session, sender, StatusEvent(attempt_id.hex, status, attempt_id=attempt_id))

    def _converse(self, said: Said) -> None:
        session, message_id = self._session, uuid.uuid4().hex
        content, photo = (Content.IMAGE, Attachment(message_id)) if said.with_photo else (Content.TEXT, None)
        with clock.stopped_at(clock.now() - timedelta(minutes=5)):
            event = ReplyEvent(message_id, said.phone, None, content, said.text, attachment=photo)
            replies.hear(session, self._senders[said.shop], event)
        heard = owned(Reply, self._actor.organization_id).where(Reply.provider_message_id == message_id)
        if photo:
            media.store(session, session.scalars(media.due(clock.now())).one().id, prescription_photo())
        if said.answer:
            reply = session.scalars(heard).one()
            answers.answer(session, self._actor, reply, said.answer)
            assignment.close(session, self._actor, threads_of(session, reply)[0], reply.id)


def import_spreadsheet(session: Session, actor: Actor, sheet: Spreadsheet) -> None:
    """Gives its people their shop's number, since a sandbox hears only the replies of its own contacts."""
    file, shop = io.BytesIO(sheet.text.encode()), shops_by_id(session, actor.organization_id)[sheet.shop]
    upload = imports.receive(session, actor, file, sheet.name, shop.sender_id, False, sheet.shop)
    import_work.advance(session, upload)
    session.flush()
    session.execute(text("DISCARD TEMP"))  # The check leaves its table for a commit to drop, and none comes yet.
    imports.confirm(session, actor, upload)
    while upload.due_at:
        import_work.advance(session, upload)
