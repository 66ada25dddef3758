from portal.core.registry import Registry
from portal.triggers import birthday, campaign, delivery, prescription, release, sale
from portal.triggers.base import Trigger

TRIGGERS: Registry[Trigger] = Registry(
    sale.Sale(),
    release.Release(),
    delivery.Delivery(),
    prescription.PrescriptionExpiry(),
    birthday.Birthday(),
    campaign.CAMPAIGN,
)
