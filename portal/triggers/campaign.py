from datetime import datetime

from portal.contacts.models import Contact
from portal.core.i18n import lazy
from portal.reasons import Reason
from portal.triggers.base import Entrant, Trigger


class CampaignTurn(Trigger):
    """Starts when a person's turn comes in a campaign's audience. `portal.campaigns` says who is next."""

    code = "campanha"
    label = lazy("Campaign")
    occasion = lazy("When each person's turn comes")
    anchor = lazy("Counts from each person's entry into the campaign.")
    offset_days = (0, 365)
    has_audience = True
    when_archived = Reason.CAMPAIGN_STOPPED

    def entrant(self, contact: Contact, at: datetime, fixed_at: datetime, shop_id: str | None = None) -> Entrant:
        """A refusal or a purchase counts from the moment at which the audience was fixed."""
        return Entrant(contact, f"contact:{contact.id}", at, occurred_at=fixed_at, shop_id=shop_id)


CAMPAIGN = CampaignTurn()
