"""A restored database has forgotten what was sent since its backup. This keeps it from sending that again."""

from datetime import datetime, timedelta

from sqlalchemy import delete, func, literal, select, update
from sqlalchemy.orm import Session

from portal.accounts.models import Organization, Restore
from portal.automations.models import Step
from portal.campaigns import service as campaigns
from portal.campaigns.models import Campaign
from portal.campaigns.rules import Alarm
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.emails.models import DeliveryAttempt, PrivateMail
from portal.emails.rules import Status
from portal.journeys.outcomes import give_up_attempts
from portal.journeys.services.restores import confirm_steps
from portal.messages.models import Send
from portal.messages.states import PENDING, SendState
from portal.reasons import Reason
from portal.retention.models import Retention

RETENTION_WAITS = timedelta(days=7)


@use_case
def hold_back(session: Session, backed_up_at: datetime | None = None) -> int:
    """Returns how many messages became unknown. No worker may be running. `journeys.restores` guards the later ones."""
    now = clock.now()
    for organization_id in session.scalars(select(Organization.id).order_by(Organization.id)).all():
        lock_organization(session, organization_id)
    # Queued and repeated events will schedule more of what the lost portal sent. The dispatcher doubts those.
    session.execute(update(Organization).values(restored_at=now, steps_unconfirmed=True))
    session.add(Restore(restored_at=now, backed_up_at=backed_up_at))  # For the organizations that the backup lacks.
    # A step that is then given a later time must not take its messages out of doubt.
    due_by_now = now - Step.offset_minutes * literal(timedelta(minutes=1))
    session.execute(update(Step).values(doubted_before=func.greatest(Step.doubted_before, due_by_now)))
    # Revocations and cancellations since the backup are gone too. Somebody must enter them before anything is sent.
    for connection in session.scalars(select(Connection)).all():
        connections.set_enabled(session, Actor(connection.organization_id), connection, False)
    _pause_planned_campaigns(session, now)
    # Retention may have been lengthened or turned off since, and what it empties is gone.
    session.execute(update(Retention).where(Retention.due_at.is_not(None)).values(due_at=now + RETENTION_WAITS))
    # A worker treats a started e-mail whose lease is over as one that may have gone.
    session.execute(
        update(DeliveryAttempt)
        .where(DeliveryAttempt.status == Status.QUEUED, DeliveryAttempt.started_at.is_(None))
        .values(started_at=now)
    )
    session.execute(delete(PrivateMail))
    give_up_attempts(session)
    doubted = session.scalars(
        update(Send)
        .where(Send.state.in_(PENDING), Send.due_at <= now)
        .values(state=SendState.UNKNOWN, reason=Reason.RESTORED, fault=None, next_try_at=None, closed_at=now)
        .returning(Send.id)
    )
    return len(doubted.all())


def _pause_planned_campaigns(session: Session, now: datetime) -> None:
    """Their start may have been brought forward since. One whose start has passed closes its audience by itself."""
    planned = select(Campaign).where(Campaign.started_at.is_not(None), Campaign.starts_at >= now)
    for campaign in session.scalars(planned).all():
        if not campaign.is_over:
            campaigns.pause(session, Actor(campaign.organization_id), campaign)
            campaign.alarm = Alarm.RESTORED


def confirm_unchanged_steps(session: Session) -> int:
    """Says for each organization which has not answered that no step was brought forward. Returns how many."""
    unconfirmed = session.scalars(select(Organization.id).where(Organization.steps_unconfirmed)).all()
    for organization_id in unconfirmed:
        confirm_steps(session, Actor(organization_id), {})
    return len(unconfirmed)
