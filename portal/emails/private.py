"""Mail that carries a secret link. It leaves no message, no attempt and no log line that names anyone."""

import json
import logging
import uuid
from datetime import datetime, timedelta

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from portal.core import clock, crypto
from portal.core.database import use_case
from portal.core.queue import Job, wake_after_commit
from portal.emails.models import PrivateMail
from portal.emails.rules import Content
from portal.emails.transport import as_mail, hand_over

log = logging.getLogger(__name__)
RETRY_AFTER = timedelta(minutes=1)


@use_case
def send_privately(
    session: Session, recipient: str, content: Content, expires_at: datetime, due_at: datetime | None = None
) -> None:
    mail = PrivateMail(token=uuid.uuid4(), due_at=due_at or clock.now(), expires_at=expires_at)
    mail.sealed = crypto.seal(json.dumps([recipient, vars(content)]), mail.place)
    session.add(mail)
    wake_after_commit(session, Job.SEND_MAIL)


def due_mail(now: datetime) -> Select[PrivateMail]:
    return select(PrivateMail).where(PrivateMail.due_at <= now)


def send_next(session: Session) -> bool:
    """Returns whether there was anything to do. If the worker dies meanwhile, the person asks for a new link."""
    now, taken = clock.now(), _take(session)
    if taken and now < taken.expires_at:
        recipient, parts = json.loads(crypto.unseal(taken.sealed, taken.place))
        if error := hand_over(as_mail(recipient, Content(**parts), taken.token, now)):
            log.warning("A private mail was not sent: %s", error.trouble)
            if error.trouble.is_temporary:
                send_privately(session, recipient, Content(**parts), taken.expires_at, now + RETRY_AFTER)
    return taken is not None


@use_case
def _take(session: Session) -> PrivateMail | None:
    mail = session.scalar(due_mail(clock.now()).order_by(PrivateMail.id).limit(1).with_for_update(skip_locked=True))
    if mail:
        session.delete(mail)
    return mail
