"""Has a model write a send's words, and stores them. The send starts later, after its last recheck."""

import uuid
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.automations import ai
from portal.core.database import lock_organization, use_case
from portal.journeys.models import Send
from portal.journeys.reasons import Reason
from portal.providers.llm import Unusable


@dataclass(frozen=True)
class Commission:
    organization_id: int
    send_id: int
    token: uuid.UUID
    request: ai.Request


def fulfil(session: Session, commission: Commission) -> None:
    store(session, commission, ai.write(commission.request))


@use_case
def store(session: Session, commission: Commission, written: str | Unusable) -> None:
    lock_organization(session, commission.organization_id)
    send = session.scalar(select(Send).where(Send.id == commission.send_id, Send.attempt_id == commission.token))
    if send is None or send.reason is not Reason.WRITING:
        return  # Cancelled meanwhile, or given to another worker.
    send.ai_text, send.ai_unusable = (None, written) if isinstance(written, Unusable) else (written, None)
    send.wait(Reason.NOT_DUE, send.due_at)
