"""A person's word on the times that steps had, between a backup and its restore."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.automations.queries import automations_of
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.journeys import bulk_changes, passes
from portal.journeys.models import ChangeKind
from portal.journeys.restores import earliest_offset


@use_case
def confirm_steps(session: Session, actor: Actor, days_earlier: Mapping[int, int]) -> None:
    """Ends the wait of the messages that cannot have gone. `days_earlier` is by step id; others were never earlier.

    A further answer can only put more messages in doubt.
    """
    lock_organization(session, actor.organization_id)
    organization = session.get_one(Organization, actor.organization_id)
    if (restored_at := organization.restored_at) is None:
        return
    for automation in automations_of(session, organization.id, with_campaigns=True):
        for step in automation.steps:  # Also those that nobody was asked about, which may be put off later.
            offset = max(step.offset - timedelta(days=days_earlier.get(step.id, 0)), earliest_offset(automation))
            step.doubted_before = max(filter(None, (step.doubted_before, restored_at - offset)))
    organization.steps_unconfirmed = False
    bulk_changes.begin(session, organization.id, ChangeKind.AUTOMATION, [passes.JudgeWaitingAgain()])
    earlier = sum(map(bool, days_earlier.values()))
    audit.record(session, actor, "organization.steps_confirmed", organization.id, earlier=earlier)
