"""What the pages and the monthly summary ask. In a large organization a worker answers."""

from decimal import Decimal
from typing import ClassVar

from pydantic import BaseModel
from sqlalchemy.orm import Session

from portal.figures.service import Question
from portal.messages.models import Run, Send
from portal.results.counting import costs_by_automation, counts_by
from portal.results.groups import drawn_lately, trials_of
from portal.results.rules import Cost, Counts, Purchases, Trial, period_of
from portal.results.selection import Selection
from portal.results.taps import Choice, choices_by_step
from portal.visibility.limits import limit_of


class Report(BaseModel):
    by_automation: dict[int, Counts]
    by_shop: dict[str, Counts] = {}
    """The empty key has the contacts with no shop."""
    costs: dict[int, Cost] = {}
    trials: dict[int, Trial] = {}
    choices: dict[int, list[Choice]] = {}

    @property
    def credited(self) -> Purchases:
        """Without its buyers, who may be in several rows."""
        rows = [each.credited for each in self.by_automation.values()]
        return Purchases(0, sum(each.orders for each in rows), sum((each.revenue for each in rows), Decimal(0)))

    def total(self, figure: str) -> int:
        return sum(getattr(each, figure) for each in self.by_automation.values())


class Results(Question[Report]):
    code: ClassVar[str] = "results"
    answer_type: ClassVar[type[BaseModel]] = Report

    span: str
    days: int
    company_id: str | None = None
    automation_id: int | None = None
    compares_shops: bool = False

    def selection(self, organization_id: int) -> Selection:
        return Selection(organization_id, period_of(self.span), self.days, self.company_id, self.automation_id)

    def answer(self, session: Session, organization_id: int) -> Report:
        selection = self.selection(organization_id)
        counts = counts_by(session, selection, Run.automation_id)
        of_all_shops = Selection(organization_id, selection.period, self.days)
        by_shop = counts_by(session, of_all_shops, Send.company_id) if self.compares_shops else {}
        with_trials = [self.automation_id] if self.automation_id else {*counts, *drawn_lately(session, organization_id)}
        return Report(
            by_automation=counts,
            by_shop={company_id or "": each for company_id, each in by_shop.items()},
            costs={} if limit_of(session) else costs_by_automation(session, selection),
            trials=trials_of(session, selection, with_trials),
            choices=choices_by_step(session, organization_id, selection.period, self.company_id or ""),
        )


class MonthInCounts(Question[Report]):
    code: ClassVar[str] = "results_of_month"
    answer_type: ClassVar[type[BaseModel]] = Report
    is_kept_ready: ClassVar[bool] = False

    span: str
    days: int

    def answer(self, session: Session, organization_id: int) -> Report:
        selection = Selection(organization_id, period_of(self.span), self.days)
        return Report(by_automation=counts_by(session, selection, Run.automation_id))
