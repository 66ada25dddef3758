"""Values that the webhook refuses in each field of a sale, and values that it reads. `...` leaves a field out."""

from datetime import date
from decimal import Decimal

BAD_IDS = [..., None, "", " ", "\x00", True, 1.5, 1e-300, 2**53, 1e300, [], "9" * 129]
BAD_AMOUNTS = [None, "-1.00", -1, "1,50", "1.234", 1.234, "1.", ".5", "1e2", " 1", "1\n", "١", True, 10**15]
BAD_VALUES = {
    "event_type": [..., None, "VENDA_CONVERTIDA", "aniversario", [], {}],
    "occurred_at": [
        *(..., 1792508400, "2026-10-20", "2026-10-20T12:00:00", "2026-02-30T12:00:00Z", "2026-10-20T12:00:00+24:00"),
        *("2026-10-21T15:00:01Z", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"),
    ],
    **dict.fromkeys(["ACES_ID", "EMP_ID", "CLIE_ID", "ATEN_ID", "ATEN_NO", "order.recipes.0.id"], BAD_IDS),
    "customer": [..., None, "Marina", []],
    "customer.name": [..., None, "", " \x00 ", 7],
    "customer.phone": [..., None, "419999000", "1" * 16, "sem telefone", "٤١٩٩٩٩٩٠٠٠٠"],
    "customer.email": [7, []],
    "customer.birth_date": ["1899-12-31", "2026-10-21", "02/01/1990", "19900102", "1990-01-02T00:00:00Z", "2025-02-29"],
    "customer.whatsapp_consent": [..., None, False, "true", 1],
    "order": [..., None, []],
    "order.total_amount": [..., *BAD_AMOUNTS],
    "order.issued_at": [..., None, "19/10/2026", "2026-10-19T10:00:00"],
    "order.items": [..., None, {}, "Lente"],
    "order.items.0": [None, "Lente"],
    "order.items.0.total_amount": BAD_AMOUNTS[1:],
    "order.recipes": [..., None, {}],
    "order.recipes.0.issued_at": [..., None, "ontem"],
    "order.recipes.0.expires_at": [..., "", "2027-13-01", 20271001],
}
# The field, its value, and where and how the event that is read holds it.
GOOD_VALUES = [
    ("CLIE_ID", 2**53 - 1, "customer_id", "9007199254740991"),
    ("CLIE_ID", "007", "customer_id", "007"),
    ("ACES_ID", 70, "access_id", "70"),
    ("ACES_ID", 70.0, "access_id", "70"),
    ("EMP_ID", 2, "company_id", "2"),
    ("occurred_at", "2026-10-21T12:00:00-03:00", "occurred_at.hour", 15),
    ("occurred_at", "2026-10-20T12:00:00.1234567Z", "occurred_at.microsecond", 123456),
    ("customer.name", " Ana\x00 \ud800Lú\n", "customer.name", "Ana Lú"),
    ("customer.phone", "(41) 99999-0000", "customer.phone", "+5541999990000"),
    ("customer.phone", "+1 202 555 0100", "customer.phone", "+12025550100"),
    ("customer.email", None, "customer.email", None),
    ("customer.email", "não tem", "customer.email", None),
    ("customer.birth_date", None, "customer.birth_date", None),
    ("customer.birth_date", "1900-01-01", "customer.birth_date", date(1900, 1, 1)),
    ("customer.birth_date", "2026-10-20", "customer.birth_date", date(2026, 10, 20)),
    ("order.total_amount", 19.99, "order.total_amount", Decimal("19.99")),
    ("order.total_amount", 0, "order.total_amount", Decimal("0.00")),
    ("order.total_amount", "125.5", "order.total_amount", Decimal("125.50")),
    ("order.issued_at", "2026-10-20T01:00:00Z", "order.issued_at", date(2026, 10, 19)),
    ("order.items", [], "order.items", []),
    ("order.recipes", [], "order.recipes", []),
]
