"""How far a campaign has got, and what its people did."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select, true
from sqlalchemy.orm import Session

from portal.campaigns import queries
from portal.campaigns.models import Campaign
from portal.journeys.models import Decision
from portal.messages.models import Run, Send
from portal.messages.states import PENDING, WENT, SendState
from portal.reasons import Reason
from portal.whatsapp_inbound.responses import opted_out, replied

FOLLOWED_DAYS = 30


class Responses(NamedTuple):
    """People: those to whom a message went or failed, and how many of them did each thing."""

    tried: int
    failed: int
    opted_out: int
    replied: int


@dataclass(frozen=True)
class Progress:
    audience: Counter[Reason]
    messages: Counter[tuple[SendState, Reason]]
    responses: Responses
    steps: int

    @property
    def entered(self) -> int:
        return self.audience[Reason.ENROLLED]

    @property
    def awaiting(self) -> int:
        return self.audience[Reason.AWAITING_TURN]

    @property
    def left_out(self) -> list[tuple[Reason, int]]:
        return [each for each in self.audience.most_common() if each[0] not in (Reason.ENROLLED, Reason.AWAITING_TURN)]

    def count(self, *states: SendState) -> int:
        return sum(count for (state, _), count in self.messages.items() if state in states)

    @property
    def went(self) -> int:
        return self.count(*WENT)

    @property
    def to_come(self) -> int:
        return self.count(*PENDING) + self.awaiting * self.steps

    @property
    def total(self) -> int:
        return self.messages.total() + self.awaiting * self.steps

    def reasons_for(self, *states: SendState) -> list[tuple[Reason, int]]:
        return [(reason, count) for (state, reason), count in self.messages.most_common() if state in states]


def progress_of(session: Session, campaign: Campaign) -> Progress:
    audience = select(Decision.reason, func.count()).where(queries.in_audience(campaign.automation_id))
    messages = select(Send.state, Send.reason, func.count()).join(Send.run).group_by(Send.state, Send.reason)
    rows = session.execute(messages.where(Run.automation_id == campaign.automation_id))
    return Progress(
        Counter(dict(session.execute(audience.group_by(Decision.reason)).all())),
        Counter({(state, reason): count for state, reason, count in rows}),
        responses_to(session, campaign),
        len(campaign.automation.steps),
    )


def responses_to(session: Session, campaign: Campaign, since: datetime | None = None) -> Responses:
    """To the messages that started since then, or to all."""
    people, failed = func.count(Send.contact_id.distinct()), Send.state == SendState.FAILED
    refused, wrote = (people.filter(~failed & each(FOLLOWED_DAYS)) for each in (opted_out, replied))
    counts = select(people, people.filter(failed), refused, wrote).select_from(Send).join(Send.run)
    counts = counts.where(Run.automation_id == campaign.automation_id, Send.state.in_(WENT) | failed)
    return Responses(*session.execute(counts.where(Send.happened_at >= since if since else true())).one())
