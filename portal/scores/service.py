"""Records a score against the message that asked for it, and queues the thanks."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.automations.models import Step
from portal.core import phones
from portal.core.database import among, owned
from portal.journeys.automatic_answers import thanks_of
from portal.journeys.services import manual
from portal.messages.models import Send, SendAttempt
from portal.messages.states import MAY_HAVE_GONE, SendKind
from portal.scores.models import Score
from portal.scores.rules import ANSWERED_WITHIN
from portal.senders.models import Sender

CLOCKS_DIFFER_BY = timedelta(minutes=1)


def open_question(
    session: Session, sender: Sender, phone_key: str, written_at: datetime, quoted_id: str | None = None
) -> Send | None:
    """The question that a reply quotes, or else the latest to its phone. None if that run has its score."""
    questions = owned(Send, sender.organization_id).join(Step).where(Step.score_thanks.is_not(None))
    questions = questions.where(
        among(Send.phone, phones.spellings([phone_key])),
        Send.sender_id == sender.id,
        Send.state.in_(MAY_HAVE_GONE),
        Send.started_at.between(written_at - ANSWERED_WITHIN, written_at + CLOCKS_DIFFER_BY),
    )
    candidates = session.scalars(questions.order_by(Send.started_at.desc(), Send.id.desc())).all()
    if quoted_id and candidates:
        attempt = select(SendAttempt.send_id).filter_by(sender_id=sender.id, provider_message_id=quoted_id)
        if quoted_send_id := session.scalar(attempt):
            candidates = [each for each in candidates if each.id == quoted_send_id]
    if not candidates:
        return None
    is_scored = select(Score).join(Score.question).where(Send.run_id == candidates[0].run_id).exists()
    return None if session.scalar(select(is_scored)) else candidates[0]


def record(session: Session, question: Send, value: int, given_at: datetime) -> Score:
    """Hold the lock."""
    shared = {"organization_id": question.organization_id, "company_id": question.company_id}
    score = Score(**shared, question=question, value=value, simulated=question.sender.is_sandbox, given_at=given_at)
    session.add(score)
    session.flush()
    if question.run and question.step and thanks_of(question.run, question.step):
        thanks = Send(**shared, kind=SendKind.THANKS, question_id=question.id, sender_id=question.sender_id)
        thanks.contact_id, thanks.phone = question.contact_id, question.phone
        manual.queue(session, thanks)
    return score
