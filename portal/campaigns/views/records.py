from flask import abort

from portal.accounts.guards import actor, organization_id
from portal.campaigns.models import Campaign
from portal.core.database import get_owned
from portal.web.requests import db


def campaign_to_read(campaign_id: int) -> Campaign:
    return get_owned(db(), Campaign, organization_id(), campaign_id)


def campaign_to_change(campaign_id: int) -> Campaign:
    campaign = campaign_to_read(campaign_id)
    return campaign if actor().reaches(campaign.automation.company_ids) else abort(403)
