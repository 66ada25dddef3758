from datetime import date

from sqlalchemy import Date, Select, cast, func
from sqlalchemy.orm import Session, selectinload

from portal.core import clock
from portal.core.database import during, owned
from portal.messages.models import Run, Send
from portal.scores.models import Score
from portal.scores.rules import HIGHEST_LOW, LOWEST_HIGH, Tally
from portal.senders.queries import senders_of

_MONTH = cast(func.date_trunc("month", func.timezone(clock.SAO_PAULO.key, Score.given_at)), Date)


def scores(organization_id: int) -> Select[Score]:
    """With what a list shows of each."""
    about = selectinload(Send.contact), selectinload(Send.run).joinedload(Run.order)
    return owned(Score, organization_id).options(selectinload(Score.question).options(*about))


def scores_of(organization_id: int, contact_id: int) -> Select[Score]:
    return scores(organization_id).join(Score.question).where(Send.contact_id == contact_id)


def counted(session: Session, organization_id: int) -> Select[Score]:
    """Scores typed in a sandbox count only until the organization has a real number."""
    is_trying_out = all(each.is_sandbox for each in senders_of(session, organization_id))
    return scores(organization_id) if is_trying_out else scores(organization_id).where(~Score.simulated)


def tallies(session: Session, query: Select[Score], period: clock.Period) -> dict[tuple[str | None, date], Tally]:
    """By shop and month."""
    bands = (
        Score.value <= HIGHEST_LOW,
        Score.value.between(HIGHEST_LOW + 1, LOWEST_HIGH - 1),
        Score.value >= LOWEST_HIGH,
    )
    counts = query.with_only_columns(
        Score.company_id, _MONTH.label("month"), *(func.count().filter(each) for each in bands)
    )
    rows = session.execute(counts.where(during(Score.given_at, period)).group_by(Score.company_id, "month"))
    return {(company_id, month): Tally(*in_bands) for company_id, month, *in_bands in rows}
