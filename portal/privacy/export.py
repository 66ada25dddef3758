"""All that is held on a contact, as one document that its subject can read."""

import json
import zipfile
from datetime import date, datetime
from typing import IO, Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, undefer

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.calls.models import Call
from portal.contacts import ledger
from portal.contacts.models import Contact, Note
from portal.contacts.rules import consent_from
from portal.core import clock, query_plans
from portal.core.actor import Actor
from portal.core.database import Json, OwnedT, among, use_case
from portal.core.text import clean
from portal.imports.models import Batch, Import
from portal.imports.rules import UNCONFIRMED, State
from portal.journeys.models import Decision
from portal.media.models import Media
from portal.media.rules import MediaState
from portal.messages.models import Run, Send
from portal.orders.models import Order, Prescription
from portal.privacy import import_data
from portal.privacy.holdings import Holdings
from portal.rb_events import contract
from portal.rb_events.models import Event
from portal.scores.models import Score
from portal.senders.models import Conversation
from portal.whatsapp_inbound.models import PhoneMessage, Reply


@use_case
def export(session: Session, actor: Actor, contact: Contact) -> str:
    contact.require_present()
    query_plans.prefer_indexes(session)
    held = Holdings(session, contact)
    document = {
        "organization": session.get_one(Organization, contact.organization_id).name,
        "exported_at": clock.now(),
        "contact": _fields(contact, "name phone email birth_date company_id company_ids tags former_names created_at"),
        "merges": [_fields(each, "created_at profiles") for each in held.merges],
        "rb_customer_ids": sorted({customer_id for _, customer_id in held.customers}),
        "consent": _consent(held),
        "notes": [
            _fields(each, "created_at company_id text") for each in _rows(held, Note, Note.contact_id == contact.id)
        ],
        **_purchases(held),
        **_journeys(held),
        **_conversations(held),
        "events": [
            _fields(
                each,
                "rb_event_id type state occurred_at received_at",
                payload=contract.decode(each.body) if each.body else None,
            )
            for each in _rows(held, Event, among(Event.id, (each.id for each in held.events)))
        ],
        "imports": _imports(held),
    }
    audit.record(session, actor, "contact.data_exported", contact.id)
    return clean(json.dumps(document, ensure_ascii=False, indent=2, default=_as_text))


def export_with_files(session: Session, actor: Actor, contact: Contact, into: IO[bytes]) -> None:
    """Writes a ZIP of the document and the files that it lists, holding one file in memory at a time."""
    document = export(session, actor, contact)
    with zipfile.ZipFile(into, "w") as archive:
        archive.writestr("dados.json", document)
        for listed in json.loads(document)["files"]:
            stored = select(Media.content).where(Media.id == listed["id"])
            if listed["path"] and (content := session.scalar(stored)):
                archive.writestr(listed["path"], content)


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(clock.SAO_PAULO).isoformat(timespec="seconds")
    return value.isoformat() if isinstance(value, date) else str(value)


def _fields(record: object, names: str, **more: Any) -> Json:
    if emptied_at := getattr(record, "emptied_at", None):
        more["emptied_by_retention_at"] = emptied_at
    return {name: getattr(record, name) for name in names.split()} | more


def _rows(held: Holdings, model: type[OwnedT], which: ColumnElement[bool]) -> list[OwnedT]:
    return list(held.session.scalars(select(model).where(which).order_by(model.id).options(undefer("*"))))


def _consent(held: Holdings) -> Json:
    entries = ledger.entries_about(held.session, held.organization_id, [held.contact])[held.contact.id]
    consent = consent_from(entries)
    return {
        "standing": consent.standing.label,
        "refuses_offers": consent.refuses_offers,
        "history": [
            _fields(each, "kind source observed_at written_at created_at by_merge", note=each.note and each.note.text)
            for each in sorted(entries, key=lambda each: each.id)
        ],
    }


def _purchases(held: Holdings) -> Json:
    return {
        "orders": [
            _fields(
                each,
                "number company_id total bought_on converted_at released_at delivered_at cancelled_at",
                items=_items(each),
            )
            for each in _rows(held, Order, Order.contact_id == held.contact.id)
        ],
        "prescriptions": [
            _fields(
                each,
                "rb_id issued_on expires_on delivered_at entered_at company_id data",
                order=each.order and each.order.number,
            )
            for each in _rows(held, Prescription, Prescription.contact_id == held.contact.id)
        ],
    }


def _items(order: Order) -> list[Json]:
    return [{"description": item["description"], "total": item["total"]} for item in order.items or ()]


def _journeys(held: Holdings) -> Json:
    """What came from a shared phone, or answered it, is only counted: it may be a relative's."""
    unsure = select(func.count()).where(held.replies(held.phone_keys), ~held.sure_replies)
    return {
        "journeys": [
            _fields(each, "created_at anchor_at data drawn_at is_held_out", automation=each.automation.name)
            for each in _rows(held, Run, Run.contact_id == held.contact.id)
        ],
        "decisions": [
            _fields(each, "created_at", automation=each.automation and each.automation.name, why=each.explanation)
            for each in _rows(held, Decision, Decision.contact_id == held.contact.id)
        ],
        "messages": [
            _fields(
                each,
                "kind state explanation detail phone text template ai_text due_at started_at delivered_at read_at",
                purpose=each.purpose,
                picture=each.picture,
                buttons=each.buttons,
                attempts=[_fields(attempt, "started_at state fault detail") for attempt in each.attempts],
            )
            for each in _rows(held, Send, held.sure_sends)
        ],
        "replies": [
            _fields(each, "written_at company_id phone_key wording choice")
            for each in _rows(held, Reply, held.sure_replies)
        ],
        "replies_withheld_from_a_shared_phone": held.session.scalar(unsure),
        "conversations": [
            _fields(each, "phone_key user_id last_heard_at last_asked_at")
            for each in _rows(held, Conversation, held.conversations)
        ],
    }


def _conversations(held: Holdings) -> Json:
    files = held.session.scalars(select(Media).where(held.sure_media).order_by(Media.id))
    questions = held.session.scalars(select(Send.id).where(Send.contact_id == held.contact.id))
    scores = _rows(held, Score, among(Score.send_id, questions))
    return {
        "messages_from_the_shops_phone": [
            _fields(each, "written_at company_id phone_key wording")
            for each in _rows(held, PhoneMessage, held.sure_phone_messages)
        ],
        "files": [
            _fields(
                each,
                "id created_at kind state name media_type size",
                sent_by="customer" if each.reply_id else "shop",
                path=f"arquivos/{each.id}-{each.file_name}" if each.state is MediaState.STORED else None,
            )
            for each in files
        ],
        "scores": [
            _fields(each, "given_at company_id value", order=each.order and each.order.number) for each in scores
        ],
        "calls": [
            _fields(each, "created_at company_id outcome note again_on")
            for each in _rows(held, Call, Call.contact_id == held.contact.id)
        ],
    }


def _imports(held: Holdings) -> Json:
    """What imports hold on the person. A refused row with the name alone may be a namesake's, and is left out."""
    refused = import_data.refused_rows(held, held.session.scalars(import_data.upload_ids(held)).all())
    rows = ((cells, " ; ".join(cells)) for cells in refused.values())
    unapplied = held.session.scalars(
        import_data.upload_ids(held).where(Import.state.in_((*UNCONFIRMED, State.APPLYING)))
    )
    waiting = import_data.waiting_rows(held, among(Batch.import_id, unapplied))
    return {
        "replaced_values": [{name: was for name, (was, _) in each.fields.items()} for each in held.overwritten],
        "refused_rows": [cells for cells, text in rows if held.marks.phone_is_in(text) or held.marks.email_is_in(text)],
        "waiting_rows": [line.split("\t")[1:] for _, lines in waiting for line in lines],
    }
