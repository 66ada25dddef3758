"""What the engine asks of the thanks for a score and of the out-of-hours answer."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import Select, func
from sqlalchemy.orm import Session

from portal.automations import variables
from portal.automations.models import Step
from portal.contacts.rules import Purpose
from portal.core import phones
from portal.core.database import among, owned
from portal.journeys.facts import Facts
from portal.messages.models import Run, Send
from portal.messages.states import AUTOMATIC_ANSWERS, MAY_HAVE_GONE, SendKind
from portal.providers.whatsapp import MAX_TEXT_LENGTH
from portal.reasons import Reason
from portal.shops.models import shop_among

QUIET_FOR = timedelta(hours=12)
"""Between two automatic answers to a phone, so that two machines cannot loop."""
LATENESS_MINUTES = {SendKind.THANKS: 24 * 60, SendKind.OUT_OF_HOURS: 30}
REVIEW_LINK = "link_avaliacao"
INVITATION = "Se quiser, deixe também a sua avaliação: {link_avaliacao}"


def automatic_answers_to(organization_id: int, phone: str) -> Select[Send]:
    """From any of the organization's numbers."""
    spellings = phones.spellings([phones.match_key(phone)])
    return owned(Send, organization_id).where(among(Send.phone, spellings), Send.kind.in_(AUTOMATIC_ANSWERS))


def quiet_until(session: Session, send: Send) -> datetime | None:
    went = automatic_answers_to(send.organization_id, send.phone or "").where(Send.state.in_(MAY_HAVE_GONE))
    latest = session.scalar(went.with_only_columns(func.max(Send.started_at)))
    return latest and latest + QUIET_FOR


def thanks_of(run: Run, step: Step) -> str:
    """The step's thanks, which may be empty, with the shop's review link if it has one. No score changes it."""
    thanks, shop = step.score_thanks or "", shop_among(run.automation.shops, run.company_id)
    lacks_link = shop is not None and shop.review_url and REVIEW_LINK not in variables.names_in(thanks)
    return f"{thanks}\n\n{INVITATION}".strip() if lacks_link else thanks


def thanked_for(send: Send) -> tuple[Run, Step] | None:
    """The run and the step whose question these thanks follow."""
    question = send.question if send.question_id else None
    return (question.run, question.step) if question and question.run and question.step else None


def gap_in_thanks(send: Send) -> Reason | None:
    """What the shop lacks for these thanks to go."""
    if (asked := thanked_for(send)) is None:
        return None
    shop = shop_among(asked[0].automation.shops, asked[0].company_id)
    return next(iter(variables.missing_at(shop, [thanks_of(*asked)])), None)


def reason_to_stop_thanks(facts: Facts, send: Send) -> Reason | None:
    """What would end the run, but for the stop rules and refusals of offers that are about its own messages."""
    if (asked := thanked_for(send)) is None or not (thanks := thanks_of(*asked)):
        return Reason.STEP_REMOVED
    run = asked[0]
    stop = dataclasses.replace(
        facts.stop_facts(run.automation, run),
        purpose=Purpose.SERVICE,
        stopped_by_delivery=False,
        stopped_by_prescription=False,
        lacks_values=bool(variables.missing_from(run.data, [thanks])),
    )
    return stop.reason_to_stop or (run.automation.trigger.when_archived if run.automation.archived_at else None)


def word_thanks(run: Run, step: Step, values: Mapping[str, str]) -> str:
    return variables.render(thanks_of(run, step), values)[:MAX_TEXT_LENGTH]
