from collections.abc import Collection, Iterable, Mapping
from datetime import date, timedelta

from portal.connections.rules import EventType
from portal.core.i18n import lazy
from portal.orders.events import MILESTONES, OrderEvent
from portal.orders.models import Order, Prescription
from portal.orders.variables import ORDER_LABELS, PRESCRIPTION_LABELS, of_prescription, of_purchase, sample_order
from portal.reasons import CONSENT_REASONS, Reason
from portal.triggers.base import Entrant, StopRule, Trigger
from portal.triggers.dates import anchor_of


class PrescriptionExpiry(Trigger):
    code = "receita_vencida"
    label = lazy("Prescription expired")
    occasion = lazy("Around the expiry of each prescription")
    anchor = lazy("Counts from the expiry of each prescription that was delivered, imported or typed.")
    has_order = True
    variables = ORDER_LABELS | PRESCRIPTION_LABELS
    offset_days = (-730, 1825)
    counts_from_a_date = True
    stop_rules = (StopRule.NEW_PRESCRIPTION,)
    event_types = tuple(MILESTONES)  # Any event may correct the expiry of a delivered prescription.
    revived_by_entry = CONSENT_REASONS | {Reason.EXPIRY_CORRECTED, Reason.NEWER_PRESCRIPTION, Reason.VALUE_MISSING}
    follows_prescriptions = True

    def sample(self, today: date) -> Mapping[str, str]:
        dates = of_prescription(today - timedelta(days=335), today + timedelta(days=30))
        return sample_order(EventType.DELIVERY, today) | dates

    def entrants(self, event: OrderEvent, order: Order, prescriptions: Collection[Prescription]) -> Iterable[Entrant]:
        delivered = [self.stored_entrant(each) for each in prescriptions if each.delivered_at]
        if event.type is EventType.DELIVERY and not delivered:
            return [Entrant(event.contact, None, order=order, lacks=Reason.NO_PRESCRIPTION)]
        return delivered

    def stored_entrant(self, prescription: Prescription) -> Entrant:
        entrant = Entrant(
            prescription.contact,
            prescription.run_identity,
            order=prescription.order,
            prescription=prescription,
            event_id=prescription.event_id,
            occurred_at=prescription.known_since,
        )
        if prescription.expires_on is None:
            entrant.lacks = Reason.EXPIRY_MISSING
        else:
            entrant.anchor_at = anchor_of(prescription.expires_on)
            of_order = prescription.data or (of_purchase(prescription.order) if prescription.order else {})
            entrant.data = of_order | of_prescription(prescription.issued_on, prescription.expires_on)
        return entrant
