from datetime import date, datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.automations.models import Automation
from portal.campaigns.rules import Alarm, Plan, Stage
from portal.core.database import Json, Owned
from portal.journeys.audience import Audience


class Campaign(Owned):
    """The audience and the pace of an automation that has them. It is paused while that automation is inactive."""

    __tablename__ = "campaigns"
    __table_args__ = (Index(None, "look_at", postgresql_where="look_at IS NOT NULL"),)

    automation_id: Mapped[int] = mapped_column(ForeignKey("automations.id"), unique=True)
    name_in_file: Mapped[str | None]
    """What a provisioning file calls it. Were it found only by a name that people can change, it would go twice."""
    filters: Mapped[Json]
    starts_at: Mapped[datetime | None]
    per_day: Mapped[int | None]
    is_pace_chosen: Mapped[bool] = mapped_column(default=False)
    """Whether somebody has set its pace, if only to none. Until then its page proposes one."""
    started_at: Mapped[datetime | None]
    """When a person started it. It then waits for `starts_at`."""
    fixed_at: Mapped[datetime | None]
    """When its audience was written down, as decisions."""
    finished_at: Mapped[datetime | None]
    look_at: Mapped[datetime | None]
    """When a worker should next look at it."""
    counted_day: Mapped[date | None]
    entered_that_day: Mapped[int] = mapped_column(default=0)
    alarm: Mapped[Alarm | None]
    watched_since: Mapped[datetime | None]
    """Its start, or its resuming after an alarm. Only later messages can raise the next."""
    watch_at: Mapped[datetime | None]
    """When to count its opt-outs and failures again."""
    red_sender_ids: Mapped[list[int]] = mapped_column(default=list)
    """The numbers whose low quality an administrator has accepted, by resuming."""

    automation: Mapped[Automation] = relationship(lazy="joined", innerjoin=True)

    @property
    def audience(self) -> Audience:
        return Audience.model_validate(self.filters)

    @property
    def plan(self) -> Plan:
        return Plan(self.audience, self.starts_at, self.automation.ends_at, self.per_day)

    @property
    def cautious_per_day(self) -> int | None:
        return min(filter(None, (each.provider.cautious_per_day for each in self.automation.senders)), default=None)

    @property
    def is_over(self) -> bool:
        return self.stage in (Stage.FINISHED, Stage.STOPPED)

    @property
    def stage(self) -> Stage:
        if self.automation.archived_at:
            return Stage.STOPPED
        if self.finished_at:
            return Stage.FINISHED
        if self.started_at is None:
            return Stage.DRAFT
        if not self.automation.active:
            return Stage.PAUSED
        return Stage.UNDER_WAY if self.fixed_at else Stage.SCHEDULED
