from portal.connections.rules import EventType
from portal.core.i18n import lazy
from portal.triggers.base import OrderTrigger


class Delivery(OrderTrigger):
    code = "venda_entregue"
    label = lazy("Sale delivered")
    occasion = lazy("When an order is delivered")
    anchor = lazy("Counts from when the whole order is delivered. Each order enters once.")
    event_types = (EventType.DELIVERY,)
