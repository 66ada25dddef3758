"""Give shops a table, and say which shop each contact, reply and person belongs to"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0020"
down_revision = "0019"

TEXTS = postgresql.ARRAY(sa.Text())

SHOPS = """
INSERT INTO shops (organization_id, company_id, name)
SELECT organization_id, key, value FROM connections, jsonb_each_text(companies) ORDER BY organization_id, key
"""
# A birthday's message kept the shop that its contact had when it was scheduled.
PENDING_BIRTHDAYS = """
UPDATE sends SET company_id = contacts.company_id FROM runs JOIN contacts ON contacts.id = runs.contact_id
WHERE runs.id = sends.run_id AND runs.order_id IS NULL AND sends.state = 'scheduled'
  AND sends.company_id IS DISTINCT FROM contacts.company_id
"""
CONTACTS = """
UPDATE contacts SET company_ids = found.company_ids FROM (
    SELECT contact_id, array_agg(company_id ORDER BY company_id) FROM (
        SELECT id, company_id FROM contacts
        UNION SELECT contact_id, company_id FROM orders
        UNION SELECT contact_id, company_id FROM sends
        UNION SELECT contact_id, company_id FROM events
              WHERE type IN ('venda_convertida', 'mercadoria_liberada', 'venda_entregue')
    ) AS pairs (contact_id, company_id)
    WHERE company_id IS NOT NULL GROUP BY contact_id
) AS found (contact_id, company_ids)
WHERE contacts.id = found.contact_id
"""
REPLIES = """
UPDATE replies SET company_id = coalesce(
    (SELECT company_id FROM sends
     WHERE contact_id = replies.contact_id AND sender_id = replies.sender_id AND company_id IS NOT NULL
       AND started_at BETWEEN replies.created_at - interval '30 days' AND replies.created_at
     ORDER BY started_at DESC, id DESC LIMIT 1),
    (SELECT company_id FROM contacts WHERE id = replies.contact_id))
WHERE contact_id IS NOT NULL
"""
# An answer goes to the shop of what it answered, and takes its place in the charts along.
ANSWERS = """
WITH moved AS (
    UPDATE sends SET company_id = (
        SELECT company_id FROM replies
        WHERE contact_id = sends.contact_id AND sender_id = sends.sender_id AND created_at <= sends.created_at
        ORDER BY id DESC LIMIT 1)
    WHERE kind = 'reply' AND contact_id IS NOT NULL
    RETURNING organization_id, company_id, state, coalesce(started_at, closed_at, due_at) AS happened_at
)
INSERT INTO tallies (organization_id, day, company_id, subject, count)
SELECT organization_id, (happened_at AT TIME ZONE 'America/Sao_Paulo')::date, shop, state, change
FROM moved, LATERAL (VALUES ('', -1), (company_id, 1)) AS versions (shop, change)
WHERE company_id IS NOT NULL AND state IN ('sent', 'delivered', 'read', 'failed')
"""
ANSWERED_ELSEWHERE = """
UPDATE replies SET needs_answer = false FROM sends
WHERE sends.id = answer_id AND sends.company_id IS DISTINCT FROM replies.company_id
  AND state NOT IN ('failed', 'cancelled', 'expired')
"""
# Not marked parallel safe: PostgreSQL would start workers for a search that finds one row.
SHOP_WORDS = """
CREATE FUNCTION shop_words(shops text[], name_key text) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    words text[] := '{}';
    shop text;
BEGIN
    FOREACH shop IN ARRAY shops LOOP
        words := words || string_to_array(
            shop || ' ' || replace(rtrim(left(name_key, 500)), ' ', chr(10) || shop || ' '), chr(10));
    END LOOP;
    RETURN array_to_tsvector(words);
END $$
"""


def upgrade() -> None:
    op.create_table(
        "shops",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), sa.ForeignKey("senders.id")),
        sa.Column("address", sa.Text(), server_default="", nullable=False),
        sa.Column("review_url", sa.Text(), server_default="", nullable=False),
        sa.Column("hours", postgresql.JSONB(none_as_null=True), server_default="{}", nullable=False),
        sa.Column("closed_on", postgresql.ARRAY(sa.Date()), server_default="{}", nullable=False),
        sa.Column("holidays", TEXTS, server_default="{}", nullable=False),
        sa.Column("state", sa.Text(), server_default="", nullable=False),
        sa.Column("archived_at", sa.DateTime(timezone=True)),
        sa.Column("removed_at", sa.DateTime(timezone=True)),
        sa.UniqueConstraint("organization_id", "company_id"),
    )
    op.add_column("affiliations", sa.Column("company_ids", TEXTS, server_default="{}", nullable=False))
    op.add_column("automations", sa.Column("shop_sender", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("automations", sa.Column("shop_hours", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("consent_entries", sa.Column("company_ids", TEXTS))
    op.add_column("contacts", sa.Column("company_ids", TEXTS))
    op.add_column("imports", sa.Column("company_id", sa.Text()))
    op.add_column("imports", sa.Column("limited_to", TEXTS))
    op.add_column("notifications", sa.Column("limited_to", TEXTS))
    op.add_column("replies", sa.Column("company_id", sa.Text()))

    for statement in (SHOPS, PENDING_BIRTHDAYS, CONTACTS, REPLIES, ANSWERS, ANSWERED_ELSEWHERE):
        op.execute(statement)

    op.execute(SHOP_WORDS)
    for name, key in (("company_ids", "company_ids"), ("shop_words", sa.text("shop_words(company_ids, name_key)"))):
        op.create_index(
            f"contacts_{name}_idx",
            "contacts",
            [key],
            postgresql_using="gin",
            postgresql_where="company_ids IS NOT NULL",
        )
    for table in ("events", "replies"):
        op.create_index(f"{table}_organization_id_company_id_id_idx", table, ["organization_id", "company_id", "id"])
    happened_at = sa.text("COALESCE(started_at, closed_at, due_at)")
    op.create_index("sends_by_shop_and_time", "sends", ["organization_id", "company_id", happened_at, "id"])
    gaps = "'shop_lacks_sender', 'shop_lacks_address', 'shop_lacks_hours', 'shop_lacks_review_url', 'no_shop'"
    op.create_index("sends_awaiting_shop", "sends", ["organization_id"], postgresql_where=f"reason IN ({gaps})")
    op.execute("ANALYZE contacts (company_ids)")
