from portal.connections.rules import EventType
from portal.core.i18n import lazy
from portal.orders.events import OrderEvent
from portal.orders.models import Order
from portal.triggers.base import OrderTrigger, StopRule


class Release(OrderTrigger):
    code = "mercadoria_liberada"
    label = lazy("Goods released")
    occasion = lazy("When an order is ready for pick-up")
    anchor = lazy("Counts from when the glasses are ready. Each release enters.")
    event_types = (EventType.RELEASE,)
    stop_rules = (StopRule.DELIVERY,)

    def identity(self, event: OrderEvent, order: Order) -> str:
        """Each release is its own run, since an order may be released in parts."""
        return f"order:{order.id}:release:{event.rb_event_id}"
