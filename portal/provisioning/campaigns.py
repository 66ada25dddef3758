"""Applies a file's campaign. Applying it again never sends again, and overrules no stop or alarm."""

import dataclasses
import logging

from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.automations.rules import AutomationDraft
from portal.campaigns import service
from portal.campaigns.queries import campaign_named
from portal.campaigns.rules import Plan
from portal.core.actor import Actor
from portal.journeys.audience import Audience
from portal.provisioning.schema import AutomationPart

log = logging.getLogger(__name__)


def apply(session: Session, actor: Actor, part: AutomationPart, draft: AutomationDraft) -> Automation:
    audience = Audience(**part.audience.model_dump()) if part.audience else Audience()
    plan = stated = Plan(audience, part.starts_at, part.ends_at, part.per_day)
    campaign = campaign_named(session, actor.organization_id, part.name)
    if campaign and campaign.is_over:
        log.warning("Campaign “%s” is over, and was left as it is. Another name makes a new one.", part.name)
        return campaign.automation
    if campaign and campaign.started_at:
        starts_at = campaign.starts_at if campaign.fixed_at else plan.starts_at
        plan, its = dataclasses.replace(plan, audience=campaign.audience, starts_at=starts_at), campaign.automation
        if (plan, its.sender_id) != (stated, draft.sender_id):
            log.warning("Campaign “%s” has started, and keeps its audience, its start and its sender.", part.name)
        draft = dataclasses.replace(
            draft, sender_id=its.sender_id, shop_sender=its.shop_sender, company_ids=its.company_ids
        )
    campaign = service.save(session, actor, campaign, draft, plan)
    campaign.name_in_file = part.name
    if part.active and campaign.alarm:
        log.warning("Campaign “%s” has paused itself. Resume it on its page.", part.name)
    elif part.active:
        service.start(session, actor, campaign)
        service.resume(session, actor, campaign)
    elif part.active is not None:
        service.pause(session, actor, campaign)
    return campaign.automation
