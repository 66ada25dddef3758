"""Add purposes, conditions, order items and tags"""

import json
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

from portal.core.text import one_line

revision = "0016"
down_revision = "0015"

BATCH = 200
"""Of events, each of up to 1 MiB."""
JSON = postgresql.JSONB(none_as_null=True)

PURPOSES = "UPDATE automations SET purpose = 'marketing' WHERE trigger IN ('receita_vencida', 'aniversario')"
# Only a sync tells a template's category, so the next one must not wait its hour.
SYNC_TEMPLATES = "UPDATE senders SET templates_synced_at = templates_synced_at - interval '1 hour'"
EVENTS = sa.text("""
    SELECT id, organization_id, access_version, company_id, type, body, occurred_at, received_at FROM events
    WHERE id > :after AND state = 'processed' AND octet_length(body) > 0
      AND type IN ('venda_convertida', 'mercadoria_liberada', 'venda_entregue')
    ORDER BY id LIMIT :most
""")
# An erased customer's order has no contact, and gets no items.
ORDERS = sa.text("""
    SELECT id, organization_id, access_version, company_id, rb_id, items, observed -> 'items' AS whole_at
    FROM json_to_recordset(CAST(:keys AS json))
         AS wanted (organization_id bigint, access_version bigint, company_id text, rb_id text)
    JOIN orders USING (organization_id, access_version, company_id, rb_id)
    WHERE contact_id IS NOT NULL
""")
STORE = sa.text("""
    UPDATE orders SET items = found.items,
                      observed = observed || jsonb_strip_nulls(jsonb_build_object('items', found.whole_at))
    FROM json_to_recordset(CAST(:rows AS json)) AS found (id bigint, items jsonb, whole_at jsonb)
    WHERE orders.id = found.id
""")
KEY = ("organization_id", "access_version", "company_id", "rb_id")


def upgrade() -> None:
    op.add_column("automations", sa.Column("purpose", sa.String(64), server_default="service", nullable=False))
    op.alter_column("automations", "purpose", server_default=None)
    op.add_column("automations", sa.Column("conditions", JSON, server_default="{}", nullable=False))
    op.add_column("automations", sa.Column("skip_repeats", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("automations", sa.Column("latest_step_only", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("contacts", sa.Column("tags", postgresql.ARRAY(sa.Text()), nullable=True))
    op.add_column("conversations", sa.Column("last_asked_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("decisions", sa.Column("condition", JSON, nullable=True))
    op.add_column("orders", sa.Column("items", JSON, nullable=True))
    op.add_column("sends", sa.Column("condition", JSON, nullable=True))
    op.add_column("sends", sa.Column("twin_sent_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("sends", sa.Column("purpose", sa.String(64), nullable=True))
    op.add_column("steps", sa.Column("conditions", JSON, server_default="{}", nullable=False))
    op.add_column("templates", sa.Column("category", sa.Text(), nullable=True))
    op.execute(PURPOSES)
    op.execute(SYNC_TEMPLATES)
    database, after = op.get_bind(), 0
    while events := database.execute(EVENTS, {"after": after, "most": BATCH}).all():
        _fill_items(database, events)
        after = events[-1].id


def _fill_items(database: sa.Connection, events: Any) -> None:
    """Bodies are read here, since one may hold text or a number that PostgreSQL's JSON refuses."""
    bodies = [json.loads(bytes(event.body), parse_int=str, parse_float=str) for event in events]
    keys = [
        (event.organization_id, event.access_version, event.company_id, one_line(body["ATEN_ID"]))
        for event, body in zip(events, bodies, strict=True)
    ]
    wanted = json.dumps([dict(zip(KEY, key, strict=True)) for key in set(keys)])
    orders = {
        tuple(row[name] for name in KEY): {"id": row["id"], "items": row["items"], "whole_at": row["whole_at"]}
        for row in database.execute(ORDERS, {"keys": wanted}).mappings()
    }
    for event, body, key in zip(events, bodies, keys, strict=True):
        stamp = [event.occurred_at.timestamp(), event.received_at.timestamp()]
        listed = [
            {"description": description, "total": _total(item.get("total_amount")), "at": stamp}
            for item in body["order"]["items"]
            if (description := one_line(item.get("description") or ""))
        ]
        if listed and key in orders:
            _merge(orders[key], listed, stamp, is_whole=event.type != "mercadoria_liberada")
    database.execute(STORE, {"rows": json.dumps(list(orders.values()))})


def _total(amount: str | None) -> str | None:
    return None if amount is None else f"{abs(Decimal(amount)):.2f}"


def _merge(order: dict[str, Any], listed: list[dict[str, Any]], stamp: list[float], is_whole: bool) -> None:
    """Keeps the items of the latest sale or delivery, and those of the releases since."""
    if is_whole:
        order["whole_at"] = max(order["whole_at"] or [], stamp)
    known = order["items"] or []
    newer = {item["description"] for item in known if item["at"] > stamp}
    fresh = [item for item in listed if item["description"] not in newer]
    replaced = {item["description"] for item in fresh}
    merged = [item for item in known if item["description"] not in replaced] + fresh
    order["items"] = [item for item in merged if item["at"] >= (order["whole_at"] or [])]
