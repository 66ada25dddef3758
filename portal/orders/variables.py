"""The `{variables}` that an order and a prescription supply, written as Brazilian customers read them."""

import textwrap
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from portal.core.i18n import lazy
from portal.orders.models import Order

MAX_ITEMS_LENGTH = 1000
ORDER_LABELS = {
    "rb.order_number": lazy("Order number"),
    "rb.order_total": lazy("Order total"),
    "rb.order_issued_at": lazy("Order date"),
    "rb.items": lazy("Items"),
    "rb.event_type": lazy("Event type"),
    "rb.company_id": lazy("Shop code"),
}
ONLY_FROM_RB = frozenset({"rb.order_number", "rb.event_type"})
PRESCRIPTION_LABELS = {
    "rb.recipe_date": lazy("Prescription date"),
    "rb.recipe_expiry": lazy("Prescription expiry"),
}


def money(amount: Decimal) -> str:
    return "R$ " + f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


def _day(day: date) -> str:
    return f"{day:%d/%m}/{day.year:04}"


def in_one_line(items: Iterable[str]) -> str:
    listed = ", ".join(items)
    if len(listed) > MAX_ITEMS_LENGTH:
        listed = textwrap.shorten(listed[: 2 * MAX_ITEMS_LENGTH], MAX_ITEMS_LENGTH, placeholder="…")
    return listed


def of_order(
    event_type: str, company_id: str, number: str, total: Decimal, issued_on: date, items: Sequence[str]
) -> dict[str, str]:
    return {
        "rb.order_number": number,
        "rb.order_total": money(total),
        "rb.order_issued_at": _day(issued_on),
        "rb.items": in_one_line(items),
        "rb.event_type": event_type,
        "rb.company_id": company_id,
    }


def of_purchase(order: Order) -> dict[str, str]:
    """Those that a stored order has a value for."""
    values = {
        "rb.order_number": order.number,
        "rb.order_total": None if order.total is None else money(order.total),
        "rb.order_issued_at": _day(day) if (day := order.issued_on or order.bought_on) else None,
        "rb.items": in_one_line(item["description"] for item in order.items or ()),
        "rb.company_id": order.company_id,
    }
    return {name: value for name, value in values.items() if value}


def of_prescription(issued_on: date | None, expires_on: date) -> dict[str, str]:
    return ({"rb.recipe_date": _day(issued_on)} if issued_on else {}) | {"rb.recipe_expiry": _day(expires_on)}


def sample_order(event_type: str, today: date) -> dict[str, str]:
    """Invented values for previews and test sends."""
    return of_order(event_type, "1", "A-1024", Decimal("1234.50"), today, ["Armação", "Lentes multifocais"])
