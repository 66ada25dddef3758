"""Puts a report's figures beside the automations that they are of."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.campaigns.models import Campaign
from portal.contacts.rules import Purpose
from portal.core.database import among, owned
from portal.results.questions import Report
from portal.results.rules import Cost, Counts, Purchases, Trial


@dataclass(frozen=True)
class Line:
    automation: Automation
    counts: Counts
    cost: Cost
    trial: Trial | None

    @property
    def purpose(self) -> Purpose:
        """That of the messages which went: a template may have made marketing of a service automation's step."""
        if not self.counts.messages:
            return self.automation.purpose
        return Purpose.MARKETING if self.counts.marketing_messages else Purpose.SERVICE

    @property
    def purchases(self) -> Purchases:
        return self.counts.credited if self.purpose is Purpose.MARKETING else self.counts.after_service


def line_of(automation: Automation, report: Report) -> Line:
    counts, cost = report.by_automation.get(automation.id, Counts()), report.costs.get(automation.id, Cost())
    return Line(automation, counts, cost, report.trials.get(automation.id))


def lines_of(session: Session, organization_id: int, report: Report) -> list[Line]:
    """The greatest revenue first. What is archived, or a campaign not under way, comes only if it has figures."""
    is_idle = Campaign.started_at.is_(None) | Campaign.finished_at.is_not(None)
    idle = select(Campaign.automation_id).where(Campaign.organization_id == organization_id, is_idle)
    is_in_use = Automation.archived_at.is_(None) & Automation.id.not_in(idle)
    has_figures = among(Automation.id, {*report.by_automation, *report.trials})
    shown = owned(Automation, organization_id).where(is_in_use | has_figures)
    lines = [line_of(each, report) for each in session.scalars(shown.order_by(Automation.id.desc()))]
    return sorted(lines, key=lambda line: (-line.purchases.revenue, -line.counts.reached))
