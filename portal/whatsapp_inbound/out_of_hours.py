"""The optional answer to a customer who writes while their shop is closed."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.automations import variables
from portal.automations.hours import SendingHours
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.journeys.automatic_answers import QUIET_FOR, automatic_answers_to
from portal.journeys.services import manual
from portal.messages.models import Send
from portal.messages.states import SendKind, SendState
from portal.providers.events import Content
from portal.shops.models import shop_among
from portal.shops.queries import shops_by_id
from portal.shops.rules import opening_in_words
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import staff_wrote_since

VARIABLES = ("loja", "horario", "reabertura")
PROPOSED = "Olá! A {loja} está fechada agora. Voltamos {reabertura} e respondemos assim que possível."
MAX_LENGTH = 1000
RECENT = timedelta(minutes=30)
"""An older message gets no such answer, and staff who wrote since then are taken to be there."""


@use_case
def save(session: Session, actor: Actor, text: str) -> None:
    """An empty text turns it off."""
    lock_organization(session, actor.organization_id)
    if len(text) > MAX_LENGTH:
        raise RefusedError(_("Use at most %(most)d characters.", most=MAX_LENGTH), field="text")
    variables.check_among(text, VARIABLES, "text")
    organization = session.get_one(Organization, actor.organization_id)
    organization.out_of_hours_answer = text.strip() or None
    audit.save(session, actor, "organization", organization)


def answer_if_closed(session: Session, reply: Reply) -> None:
    """Queues it for a message that waits for a person, who still owes the answer. Hold the lock."""
    text, now = session.get_one(Organization, reply.organization_id).out_of_hours_answer, clock.now()
    is_about_consent = reply.wish is not None or reply.doubt is not None
    is_new = reply.edit_of is None and reply.content is not Content.NUMBER_CHANGED and reply.written_at > now - RECENT
    if not (text and reply.phone_key and reply.needs_answer and is_new) or is_about_consent:
        return
    shop = shop_among(shops_by_id(session, reply.organization_id), reply.company_id)
    if shop is None or not shop.hours or shop.archived_at:
        return
    opening = SendingHours(week=shop.week, closed=shop.closed).next_opening(now)
    if opening == now or _was_answered_lately(session, reply):
        return
    values = {"loja": shop.name, "horario": shop.hours_in_words, "reabertura": opening_in_words(opening, now)}
    send = Send(organization_id=reply.organization_id, kind=SendKind.OUT_OF_HOURS, sender_id=reply.sender_id)
    send.phone, send.company_id, send.text = reply.phone_key, reply.company_id, variables.render(text, values)
    send.contact_id = reply.present_author_id
    manual.queue(session, send)


def _was_answered_lately(session: Session, reply: Reply) -> bool:
    """One that did not go counts too, or each further message would add another that cannot."""
    now = clock.now()
    answers = automatic_answers_to(reply.organization_id, reply.phone_key or "")
    lately = answers.where((Send.happened_at > now - QUIET_FOR) | (Send.state == SendState.SCHEDULED))
    return bool(session.scalar(select(lately.exists()))) or staff_wrote_since(session, reply, now - RECENT)
