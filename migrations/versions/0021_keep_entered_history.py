"""Keep purchases and prescriptions that were imported or typed"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

ADDED: dict[str, dict[str, sa.types.TypeEngine[Any]]] = {
    "orders": {"import_id": sa.BigInteger(), "issued_on": sa.Date(), "bought_on": sa.Date()},
    "prescriptions": {"entered_at": sa.DateTime(timezone=True), "company_id": sa.Text(), "import_id": sa.BigInteger()},
    "contact_links": {"import_id": sa.BigInteger()},
    "imports": {"validity_months": sa.BigInteger(), "columns_chosen_at": sa.DateTime(timezone=True)},
}
OPTIONAL = {"orders": ("access_version", "company_id", "rb_id"), "prescriptions": ("order_id", "rb_id", "issued_on")}
# The day of issue was kept only among the variables of runs and prescriptions.
ISSUED_ON = """
UPDATE orders SET issued_on = to_date(day, 'DD/MM/YYYY') FROM (
    SELECT order_id, max(data ->> 'rb.order_issued_at')
    FROM (SELECT order_id, data FROM runs UNION ALL SELECT order_id, data FROM prescriptions) AS said GROUP BY order_id
) AS issued (order_id, day) WHERE id = order_id AND day IS NOT NULL
"""
BOUGHT_ON = """
UPDATE orders SET bought_on = coalesce(
    (converted_at AT TIME ZONE 'America/Sao_Paulo')::date,
    issued_on,
    (coalesce(released_at, delivered_at) AT TIME ZONE 'America/Sao_Paulo')::date
)
"""


def upgrade() -> None:
    for table, columns in ADDED.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    for table, names in OPTIONAL.items():
        for name in names:
            op.alter_column(table, name, nullable=True)
    op.execute(ISSUED_ON)
    op.execute(BOUGHT_ON)
    for table in ("runs", "decisions"):
        op.create_index(
            f"{table}_prescription_id_idx", table, ["prescription_id"], postgresql_where="prescription_id IS NOT NULL"
        )
