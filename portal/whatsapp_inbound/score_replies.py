"""Ties a reply to the score that it gives, corrects or comments on."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from portal.core.database import among
from portal.messages.models import Send
from portal.providers.events import Content
from portal.scores import service as scores
from portal.scores.models import Score
from portal.scores.rules import COMMENTED_WITHIN, Given, score_in
from portal.senders.models import Sender
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import in_conversation_of, staff_wrote_since

_IS_COMMENT = Reply.is_comment & ((Reply.text != "") | Reply.emptied_at.is_not(None))
HAS_COMMENT = exists().where(Reply.score_id == Score.id, _IS_COMMENT)


def read(session: Session, sender: Sender, reply: Reply, quoted_id: str | None, original: Reply | None) -> None:
    """A bare score needs no answer. With a comment, it waits for somebody to read it. Hold the lock."""
    if reply.content is not Content.TEXT or reply.wish or reply.phone_key is None:
        return
    given = score_in(reply.choice or reply.text)  # "1" may be the number of a choice, whose label is what it says.
    if original and original.score:
        reply.score, original.is_comment = original.score, False
        if given and original.gives_score:
            original.score.value, reply.gives_score = given.value, True
    elif given and (question := _question_of(session, sender, reply, given, quoted_id)):
        reply.score, reply.gives_score = scores.record(session, question, given.value, reply.written_at), True
    if not (original or reply.score or reply.choice):
        reply.score = _just_given(session, reply)
    if reply.score:
        reply.is_comment = given is None or given.has_comment
        reply.company_id = reply.score.company_id or reply.company_id
    if reply.gives_score and reply.score:
        reply.needs_answer = reply.is_comment or reply.is_in_doubt
        if reply.score.question.contact_id in (reply.shared_by or ()):  # Of the relatives, the one who was asked.
            reply.contact_id = reply.score.question.contact_id


def _question_of(session: Session, sender: Sender, reply: Reply, given: Given, quoted_id: str | None) -> Send | None:
    """Once staff have written, a bare number may answer them: "How many boxes?" It is left for them to read."""
    question = scores.open_question(session, sender, reply.phone_key or "", reply.written_at, quoted_id)
    if question is None or reply.tapped_send_id not in (None, question.id):
        return None
    is_explicit = given.is_named or reply.tapped_send_id or (quoted_id and quoted_id == question.provider_message_id)
    return question if is_explicit or not staff_wrote_since(session, reply, question.happened_at) else None


def _just_given(session: Session, reply: Reply) -> Score | None:
    """The score that this phone gave a moment ago, unless staff have joined the conversation since."""
    lately = Reply.written_at.between(reply.written_at - COMMENTED_WITHIN, reply.written_at)
    giving = select(Reply).where(in_conversation_of(reply), Reply.gives_score, lately)
    latest = session.scalar(giving.order_by(Reply.id.desc()).limit(1))
    return latest.score if latest and not staff_wrote_since(session, reply, latest.created_at) else None


def comments_on(session: Session, given: Iterable[Score]) -> dict[int | None, list[Reply]]:
    """By score, the oldest first."""
    found = defaultdict(list)
    comments = select(Reply).where(among(Reply.score_id, (each.id for each in given)), _IS_COMMENT)
    for reply in session.scalars(comments.order_by(Reply.id)):
        found[reply.score_id].append(reply)
    return found
