"""Keep notes on contacts, and serve the list's search and filters"""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"

# `core.text.fold`. It names the punctuation and symbols, since what counts as a letter depends on the server's locale.
TAG_KEYS = r"""
CREATE FUNCTION tag_keys(tags text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    keys text[] := '{}';
    tag text;
BEGIN
    FOREACH tag IN ARRAY tags LOOP
        tag := regexp_replace(normalize(tag, NFKD), '[\u0300-\u036f''\u2019]', '', 'g');
        tag := regexp_replace(
            tag, '[ -/:-@\[-`{-\u00bf\u00d7\u00f7\u2000-\u2bff\ufe00-\ufe0f\U0001f000-\U0001ffff]+', ' ', 'g');
        keys := keys || lower(btrim(tag));
    END LOOP;
    RETURN keys;
END $$
"""
WHOLE_LEDGER = """
CREATE VIEW whole_ledger AS
SELECT id, organization_id, kind, source, observed_at, written_at, contact_id, access_version, customer_id, phone_hash,
       spared_ids, refers_to_id, created_at
FROM consent_entries
"""


def upgrade() -> None:
    op.create_table(
        "contact_notes",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("organization_id", sa.BigInteger(), sa.ForeignKey("organizations.id"), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), sa.ForeignKey("contacts.id"), nullable=False),
        sa.Column("company_id", sa.Text()),
        sa.Column("affiliation_id", sa.BigInteger(), sa.ForeignKey("affiliations.id")),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("contact_notes_contact_id_idx", "contact_notes", ["contact_id"])
    for statement in (TAG_KEYS, WHOLE_LEDGER):
        op.execute(sa.text(statement.replace(":", r"\:")))
    op.create_index("contacts_phone_end_idx", "contacts", [sa.text('"right"(phone_key, 4)')])
    op.create_index(
        "contacts_tag_keys_idx",
        "contacts",
        [sa.text("tag_keys(tags)")],
        postgresql_using="gin",
        postgresql_where="tags IS NOT NULL",
    )
    op.create_index(
        "consent_entries_beyond_grants", "consent_entries", ["contact_id"], postgresql_where="kind <> 'grant'"
    )
    op.create_index("orders_by_day", "orders", ["organization_id", "bought_on", "contact_id"])
    op.create_index("prescriptions_by_expiry", "prescriptions", ["organization_id", "expires_on", "contact_id"])
