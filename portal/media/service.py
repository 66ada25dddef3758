"""Records a message's file, fetches it from the provider, and deletes it when it is old."""

import hashlib
from datetime import datetime, timedelta

from sqlalchemy import Select, exists, literal, select, update
from sqlalchemy.orm import Session, undefer

from portal.core import clock, deadlines
from portal.core.database import use_case
from portal.core.queue import Job, wake_after_commit
from portal.core.retries import wait_after
from portal.core.text import one_line
from portal.media.models import Media
from portal.media.rules import KEPT_FOR, KEPT_TYPES, MAX_NAME_LENGTH, File, MediaState, type_of
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.providers.events import Attachment, Content
from portal.providers.whatsapp import MAX_MEDIA_BYTES, Document, Fault, Image, MediaTooLargeError, ProviderError
from portal.senders.models import Sender

TRIES = 3
LEASE = timedelta(seconds=deadlines.PROVIDER_SECONDS + deadlines.MEDIA_SECONDS + deadlines.RECORDING_SECONDS)
EXPIRED_AT_ONCE = 500


def expect(session: Session, sender: Sender, kind: Content, attachment: Attachment | None, **message_id: int) -> None:
    """Has a worker fetch the file of a reply or a phone message, if it has one of a kind that is kept."""
    if attachment is None or kind not in KEPT_TYPES:
        return
    media = Media(organization_id=sender.organization_id, sender_id=sender.id, kind=kind, **message_id)
    media.media_type, media.name = attachment.media_type[:200], one_line(attachment.name)[:MAX_NAME_LENGTH]
    if (attachment.size or 0) > MAX_MEDIA_BYTES:
        media.state = MediaState.TOO_LARGE
    else:
        media.state, media.reference, media.due_at = MediaState.AWAITED, attachment.reference, clock.now()
        wake_after_commit(session, Job.FETCH_MEDIA)
    session.add(media)


def attach(session: Session, send: Send, file: File) -> None:
    media = Media(organization_id=send.organization_id, sender_id=send.sender_id, send_id=send.id, **file._asdict())
    media.state, media.size = MediaState.STORED, len(file.content)
    session.add(media)


def attached_to(session: Session, send: Send) -> Image | Document | None:
    media = session.scalar(select(Media).where(Media.send_id == send.id).options(undefer(Media.content)))
    if media is None or media.content is None:
        return None
    if media.kind is Content.IMAGE:
        return Image(hashlib.sha256(media.content).hexdigest(), media.content)
    return Document(media.file_name, media.content)


def due(now: datetime) -> Select[Media]:
    return select(Media).where(Media.due_at <= now)


def fetch_next(session: Session) -> bool:
    """Returns whether there was a file to fetch. No transaction is open during the download."""
    if (leased := _lease(session)) is None:
        return False
    media_id, reference, sender = leased
    try:
        store(session, media_id, sender.provider.fetch_media(sender.provider_settings(), reference))
    except MediaTooLargeError:
        _refuse_as_too_large(session, media_id)
    except ProviderError as error:
        _note_failure(session, media_id, error.fault)
    return True


@use_case
def _lease(session: Session) -> tuple[int, str, Sender] | None:
    """Spends a try before anything can fail, so that no file keeps its place ahead of the others."""
    now = clock.now()
    while media := session.scalar(due(now).order_by(Media.due_at, Media.id).limit(1).with_for_update(skip_locked=True)):
        if media.tries < TRIES:
            media.due_at, media.tries = now + LEASE, media.tries + 1
            return media.id, media.reference or "", session.get_one(Sender, media.sender_id)
        media.state, media.due_at = MediaState.FAILED, None  # The worker of its last try never reported.
    return None


def _awaited(session: Session, media_id: int) -> Media | None:
    """Locks the row, unless its message was deleted or another worker has finished meanwhile."""
    awaited = select(Media).where(Media.id == media_id, Media.state == MediaState.AWAITED)
    return session.scalar(awaited.with_for_update().execution_options(populate_existing=True))


@use_case
def store(session: Session, media_id: int, content: bytes) -> None:
    if len(content) > MAX_MEDIA_BYTES:
        _refuse_as_too_large(session, media_id)
    elif media := _awaited(session, media_id):
        media_type = type_of(media.kind, media.media_type, content)
        _finish(media, MediaState.STORED if media_type else MediaState.MISTYPED)
        if media_type:
            media.media_type, media.content, media.size = media_type, content, len(content)


@use_case
def _refuse_as_too_large(session: Session, media_id: int) -> None:
    if media := _awaited(session, media_id):
        _finish(media, MediaState.TOO_LARGE)


def _finish(media: Media, state: MediaState) -> None:
    media.state, media.reference, media.due_at, media.fault = state, None, None, None


@use_case
def _note_failure(session: Session, media_id: int, fault: Fault) -> None:
    if media := _awaited(session, media_id):
        media.fault, media.due_at = fault, clock.now() + wait_after(media.tries)
        if media.tries >= TRIES or fault is Fault.REJECTED or fault.stops_sender:
            media.state, media.due_at = MediaState.FAILED, None


@use_case
def retry(session: Session, media: Media) -> None:
    failed = update(Media).where(Media.id == media.id, Media.state == MediaState.FAILED)
    session.execute(failed.values(state=MediaState.AWAITED, tries=0, fault=None, due_at=clock.now()))
    wake_after_commit(session, Job.FETCH_MEDIA)


@use_case
def expire_old(session: Session) -> None:
    """Empties a batch of old files, but none that is yet to be sent. The row stays, so that its line can say so."""
    is_kept = Media.state != literal(MediaState.EXPIRED.value, literal_execute=True)  # Or the index would not match.
    is_to_go = exists().where(Send.id == Media.send_id, Send.state == SendState.SCHEDULED)
    old = select(Media.id).where(is_kept, Media.created_at <= clock.now() - KEPT_FOR, ~is_to_go)
    batch = old.limit(EXPIRED_AT_ONCE).with_for_update(skip_locked=True)
    emptied = {"content": None, "reference": None, "due_at": None, "name": ""}
    session.execute(update(Media).where(Media.id.in_(batch)).values(state=MediaState.EXPIRED, **emptied))
