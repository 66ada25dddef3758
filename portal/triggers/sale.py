from portal.connections.rules import EventType
from portal.core.i18n import lazy
from portal.triggers.base import OrderTrigger, StopRule


class Sale(OrderTrigger):
    code = "venda_convertida"
    label = lazy("Sale converted")
    occasion = lazy("When a sale is made")
    anchor = lazy("Counts from the sale. Each order enters once.")
    event_types = (EventType.SALE,)
    stop_rules = (StopRule.DELIVERY,)
