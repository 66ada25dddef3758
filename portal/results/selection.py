"""Defines each figure once, as a condition on a send joined to its run, for its count and for its rows alike."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, DateTime, Select, SQLColumnExpression, cast, exists, func, select, true, tuple_
from sqlalchemy.orm import aliased

from portal.automations.models import Automation
from portal.contacts.rules import Purpose
from portal.core import clock
from portal.core.clock import Period
from portal.core.database import during
from portal.messages.models import Run, Send
from portal.messages.states import WENT, SendState
from portal.orders.models import Order
from portal.results.rules import Figure
from portal.whatsapp_inbound.responses import follows, opted_out, replied

Query = Select[*tuple[Any, ...]]
BOUGHT_AT = func.coalesce(Order.converted_at, func.timezone(clock.SAO_PAULO.key, cast(Order.bought_on, DateTime)))
"""A purchase known only by its day stands at that day's start, so it never follows a message of the same day."""
HAS_GONE = Send.state.in_(WENT)


@dataclass(frozen=True)
class Selection:
    """The sends that went, were stopped or fall due in a period, and the `days` after each."""

    organization_id: int
    period: Period
    days: int
    company_id: str | None = None
    """Empty for the sends of no shop."""
    automation_id: int | None = None

    def sends(self, *columns: Any) -> Query:
        query: Query = select(*columns).select_from(Send).join(Send.run)
        query = query.where(Send.organization_id == self.organization_id, during(Send.happened_at, self.period))
        if self.company_id is not None:
            query = query.where(Send.company_id == (self.company_id or None))
        return query if self.automation_id is None else query.where(Run.automation_id == self.automation_id)

    def has(self, figure: Figure) -> ColumnElement[bool]:
        return {
            Figure.ENTERED: true(),
            Figure.HELD_OUT: Run.is_held_out.is_(True),
            Figure.REACHED: HAS_GONE,
            Figure.DELIVERED: Send.state.in_([SendState.DELIVERED, SendState.READ]),
            Figure.READ: Send.state == SendState.READ,
            Figure.REPLIED: HAS_GONE & replied(self.days),
            Figure.OPTED_OUT: HAS_GONE & opted_out(self.days),
            Figure.FAILED: Send.state == SendState.FAILED,
            Figure.MESSAGES: HAS_GONE,
            Figure.MARKETING_MESSAGES: HAS_GONE & self.is_marketing(),
        }[figure]

    def is_marketing(self, send: type[Send] = Send, run: type[Run] = Run) -> ColumnElement[bool]:
        """A send from before purposes were recorded has its automation's."""
        ours = select(Automation.id).where(Automation.organization_id == self.organization_id)
        marketing = ours.where(Automation.purpose == Purpose.MARKETING)
        return func.coalesce(send.purpose == Purpose.MARKETING, run.automation_id.in_(marketing))

    def purchases(self, purpose: Purpose, *columns: Any) -> Query:
        """Joins orders: each to the one marketing send that earns it, or to every service send that it followed."""
        query = self.sends(*columns).join(Order, Order.contact_id == Run.contact_id)
        query = query.where(HAS_GONE, is_new_purchase(Run.order_id, Send.started_at, self.days))
        if purpose is Purpose.SERVICE:
            return query.where(~self.is_marketing())
        # The later one may be of any period, shop or automation, so that no filter moves an order's credit.
        later, its_run = aliased(Send), aliased(Run)
        overtaken = exists().where(
            its_run.contact_id == Run.contact_id,
            later.run_id == its_run.id,
            later.state.in_(WENT) & self.is_marketing(later, its_run),
            tuple_(later.started_at, later.id) > tuple_(Send.started_at, Send.id),
            later.started_at < BOUGHT_AT,
            Order.id.is_distinct_from(its_run.order_id),
        )
        return query.where(self.is_marketing(), ~overtaken)


def is_new_purchase(
    own_order_id: SQLColumnExpression[int | None], start: SQLColumnExpression[datetime | None], days: int
) -> ColumnElement[bool]:
    return Order.id.is_distinct_from(own_order_id) & Order.cancelled_at.is_(None) & follows(BOUGHT_AT, start, days)
