"""Lives through the story with the real engine, standing in for RB, the worker and WhatsApp."""

import io
import json
import uuid
from datetime import timedelta

from sqlalchemy.orm import Session

from portal.connections.models import Connection
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import owned
from portal.imports import service as imports
from portal.imports import work as import_work
from portal.journeys import dispatch, outcomes, yearly
from portal.local.demo.story import RbEvent, Said, Spreadsheet, Story
from portal.providers.events import Content, ReplyEvent, Status, StatusEvent
from portal.rb_events import intake, processing
from portal.senders.models import Sender
from portal.shops.queries import shops_by_id
from portal.whatsapp_inbound import answers, replies, statuses
from portal.whatsapp_inbound.models import Reply

RECEIPTS = {Status.READ: 72, Status.DELIVERED: 24, None: 4}
"""How far a hundred messages get."""


class Playback:
    def __init__(self, session: Session, connection: Connection, actor: Actor, story: Story) -> None:
        self._session, self._connection, self._actor, self._story = session, connection, actor, story
        shops = shops_by_id(session, connection.organization_id).values()
        self._senders = {shop.company_id: shop.sender for shop in shops if shop.sender}

    def run(self) -> None:
        for moment, happenings in sorted(self._story.agenda.items()):
            with clock.stopped_at(moment):
                for happening in happenings:
                    match happening:
                        case RbEvent(body):
                            text = json.dumps(body, ensure_ascii=False, default=str)
                            intake.admit(self._session, self._connection, text.encode())
                        case Said():
                            self._converse(happening)
                        case Spreadsheet():
                            self._import(happening)
                self._work()

    def _work(self) -> None:
        session, organization_id = self._session, self._actor.organization_id
        while session.scalar(processing.organizations_with_work(clock.now())):
            for lease in processing.claim(session, organization_id):
                processing.process(session, lease)
        while yearly.organizations_with_work(session):
            yearly.plan_batch(session, organization_id)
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
        message_id = uuid.uuid4().hex
        with clock.stopped_at(clock.now() - timedelta(minutes=5)):
            replies.hear(
                self._session,
                self._senders[said.shop],
                ReplyEvent(message_id, said.phone, None, Content.TEXT, said.text),
            )
        if said.answer:
            heard = owned(Reply, self._actor.organization_id).where(Reply.provider_message_id == message_id)
            answers.answer(self._session, self._actor, self._session.scalars(heard).one(), said.answer)

    def _import(self, sheet: Spreadsheet) -> None:
        file = io.BytesIO(sheet.text.encode())
        upload = imports.receive(self._session, self._actor, file, sheet.name, None, False, sheet.shop)
        import_work.advance(self._session, upload)
        self._session.flush()
        imports.confirm(self._session, self._actor, upload)
        while upload.due_at:
            import_work.advance(self._session, upload)
