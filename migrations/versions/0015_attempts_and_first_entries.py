"""Keep every attempt, first entries, former names and when customers wrote"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0015"
down_revision = "0014"

# Until now a send remembered only its latest call.
LATEST_ATTEMPTS = """
    INSERT INTO send_attempts (send_id, token, sender_id, state, fault, detail, provider_message_id, started_at)
    SELECT id, attempt_id, sender_id,
           CASE WHEN reason = 'settled_as_not_sent' THEN 'unknown'
                WHEN state IN ('sending', 'sent', 'delivered', 'read', 'unknown') THEN state ELSE 'failed' END,
           fault, detail, provider_message_id, coalesce(started_at, due_at)
    FROM sends WHERE started_at IS NOT NULL OR provider_message_id IS NOT NULL ORDER BY id
"""
# What a model wrote cannot be recognised by its text. Only runs that are still under way can repeat it.
AI_WORDINGS = r"""
    UPDATE sends SET wording_key = left(encode(sha256(convert_to(
        btrim(regexp_replace('ai ' || steps.ai_instructions, '\s+', ' ', 'g')), 'UTF8')), 'hex'), 32)
    FROM steps
    WHERE steps.id = sends.step_id AND sends.ai_text IS NOT NULL
      AND sends.run_id IN (SELECT run_id FROM sends WHERE state IN ('scheduled', 'sending'))
"""
# No entry was recorded, so it is inferred: from a trace of use, or from a password with nowhere else to go.
FIRST_ENTRIES = """
    UPDATE affiliations AS own SET entered_at = own.created_at
    FROM users
    WHERE users.id = own.user_id AND (
        users.last_affiliation_id = own.id
        OR own.id IN (
            SELECT affiliation_id FROM audit_entries WHERE action NOT LIKE 'user.%'
            UNION SELECT affiliation_id FROM consent_entries
            UNION SELECT affiliation_id FROM imports)
        OR users.password_hash IS NOT NULL
           AND own.id = (SELECT min(id) FROM affiliations WHERE user_id = users.id))
"""
INVITED_NAMES = """
    UPDATE affiliations AS own SET invited_as = users.name
    FROM users
    WHERE users.id = own.user_id AND own.deleted_at IS NULL
      AND own.id = (SELECT min(id) FROM affiliations WHERE user_id = users.id)
"""
# A diagnostic stayed open for a customer who had revoked, and none opened on a later activation.
REVOKED = """EXISTS (
    SELECT FROM consent_entries
    WHERE contact_id = prescriptions.contact_id AND kind = 'revocation' AND observed_at >= prescriptions.delivered_at)
"""
NEEDLESS_DIAGNOSTICS = f"""
    UPDATE diagnostics SET resolved_at = now() FROM prescriptions
    WHERE prescriptions.id = prescription_id AND resolved_at IS NULL AND {REVOKED}
"""
MISSING_DIAGNOSTICS = f"""
    INSERT INTO diagnostics (organization_id, prescription_id, event_id, created_at)
    SELECT prescriptions.organization_id, prescriptions.id, prescriptions.event_id, now()
    FROM prescriptions
    JOIN orders ON orders.id = order_id AND cancelled_at IS NULL
    JOIN contacts ON contacts.id = prescriptions.contact_id
    JOIN connections ON connections.organization_id = orders.organization_id
     AND connections.access_version = orders.access_version AND jsonb_exists(companies, orders.company_id)
    WHERE expires_on IS NULL AND prescriptions.delivered_at IS NOT NULL AND NOT {REVOKED} AND EXISTS (
        SELECT FROM automations
        WHERE sender_id = contacts.sender_id AND trigger = 'receita_vencida' AND active
          AND (cardinality(company_ids) = 0 OR orders.company_id = ANY (company_ids)))
    ON CONFLICT DO NOTHING
"""
SHARED_PHONES = """
    UPDATE replies SET shared_by = families.ids
    FROM (SELECT organization_id, phone_key, array_agg(id ORDER BY id) AS ids FROM contacts
          GROUP BY organization_id, phone_key HAVING count(*) > 1) AS families
    WHERE (replies.organization_id, replies.phone_key) = (families.organization_id, families.phone_key)
"""


def upgrade() -> None:
    op.create_table(
        "send_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("send_id", sa.BigInteger(), nullable=False),
        sa.Column("token", sa.Uuid(), nullable=True),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.String(64), nullable=False),
        sa.Column("fault", sa.String(64), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("provider_message_id", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["send_id"], ["sends.id"], name=op.f("send_attempts_send_id_fkey"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("send_attempts_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("send_attempts_pkey")),
        sa.UniqueConstraint("token", name=op.f("send_attempts_token_key")),
    )
    op.create_index(op.f("send_attempts_send_id_idx"), "send_attempts", ["send_id"], unique=False)
    op.create_index(
        op.f("send_attempts_sender_id_provider_message_id_idx"),
        "send_attempts",
        ["sender_id", "provider_message_id"],
        unique=False,
        postgresql_where="provider_message_id IS NOT NULL",
    )
    op.add_column("affiliations", sa.Column("invited_as", sa.Text(), nullable=True))
    op.add_column("affiliations", sa.Column("entered_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("consent_entries", sa.Column("written_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column(
        "contacts", sa.Column("former_names", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True)
    )
    op.add_column("events", sa.Column("stopped_sends", sa.BigInteger(), nullable=True))
    op.add_column("import_refused_rows", sa.Column("name_key", sa.Text(), nullable=True))
    op.add_column("import_refused_rows", sa.Column("phone_key", sa.Text(), nullable=True))
    op.add_column("replies", sa.Column("shared_by", postgresql.ARRAY(sa.BigInteger()), nullable=True))
    op.create_index(
        op.f("replies_shared_by_idx"),
        "replies",
        ["shared_by"],
        unique=False,
        postgresql_using="gin",
        postgresql_where="shared_by IS NOT NULL",
    )
    op.add_column("sends", sa.Column("wording_key", sa.Text(), nullable=True))
    op.create_index(
        op.f("sends_organization_id_phone_idx"),
        "sends",
        ["organization_id", "phone"],
        postgresql_where="phone IS NOT NULL",
    )
    op.drop_index(op.f("sends_attempt_id_idx"), table_name="sends", postgresql_where="(attempt_id IS NOT NULL)")
    op.drop_index(
        op.f("sends_sender_id_provider_message_id_idx"),
        table_name="sends",
        postgresql_where="(provider_message_id IS NOT NULL)",
    )
    for statement in (LATEST_ATTEMPTS, AI_WORDINGS, FIRST_ENTRIES, INVITED_NAMES, SHARED_PHONES):
        op.execute(statement)
    op.execute(NEEDLESS_DIAGNOSTICS)
    op.execute(MISSING_DIAGNOSTICS)
