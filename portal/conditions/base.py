"""What a condition declares, and what it is judged on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar

from sqlalchemy.orm import Session

from portal.conditions.values import ValueKind
from portal.contacts.models import Contact
from portal.core.registry import Member
from portal.orders.models import Order


@dataclass(frozen=True)
class Case:
    """One person in one journey. In a rehearsal `now` is past, so a condition ignores what it loaded of later times."""

    now: datetime
    contact: Contact
    order: Order | None
    items: Sequence[str]
    """The descriptions of the order's items."""
    total: Decimal
    began_at: datetime
    first_message_at: datetime | None
    orders: Sequence[Order]
    """All of the contact's, if the condition `reads_orders`."""
    loaded: Any
    """What the condition's own `load` returned."""


class Condition(Member):
    """Its code is its key in a provisioning file. `value` below is what its `kind` stored."""

    label: ClassVar[str]
    """Of its form field."""
    hint: ClassVar[str] = ""
    kind: ClassVar[ValueKind]
    on_steps_only: ClassVar[bool] = False
    needs_order: ClassVar[bool] = False
    reads_orders: ClassVar[bool] = False

    def load(self, session: Session, organization_id: int, contacts: Collection[Contact]) -> Any:
        """Reads, once for a batch of contacts, whatever it needs beyond the rest of a `Case`."""
        return None

    def holds(self, value: Any, case: Case) -> bool:
        raise NotImplementedError

    def clause(self, value: Any) -> str:
        """What it asks, to follow "if" in a sentence."""
        raise NotImplementedError

    def reason(self, value: Any) -> str:
        """The sentence for when it does not hold."""
        raise NotImplementedError
