"""E-mail messages, their attempts, and notifications"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"

GUARD_ATTEMPT = """
CREATE FUNCTION guard_email_attempt() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    outcome text[] := ARRAY['status', 'provider_message_id', 'failure_reason', 'failure_code', 'due_at',
                            'started_at', 'sent_at', 'failed_at'];
    allowed boolean;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        -- Only a queued attempt changes, only in its outcome, and it starts once.
        allowed := OLD.status = 'queued' AND to_jsonb(NEW) - outcome = to_jsonb(OLD) - outcome
            AND (OLD.started_at IS NULL OR NEW.started_at IS NOT DISTINCT FROM OLD.started_at);
    ELSIF NEW.attempt_number = 1 THEN
        allowed := NEW.status = 'queued' AND EXISTS (
            SELECT FROM email_messages
            WHERE (id, idempotency_key, purpose) = (NEW.email_message_id, NEW.delivery_key, NEW.purpose));
    ELSE
        -- A further attempt repeats the one before it, which must have failed.
        allowed := NEW.status = 'queued' AND EXISTS (
            SELECT FROM email_delivery_attempts
            WHERE (delivery_key, attempt_number, status) = (NEW.delivery_key, NEW.attempt_number - 1, 'failed')
              AND (email_message_id, purpose, recipient_email, scope_context)
                = (NEW.email_message_id, NEW.purpose, NEW.recipient_email, NEW.scope_context));
    END IF;
    IF NOT allowed THEN
        RAISE EXCEPTION USING MESSAGE = TG_OP || ' breaks the rules of an attempt', ERRCODE = 'restrict_violation';
    END IF;
    RETURN NEW;
END $$
"""
TRIGGERS = (
    "append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON email_messages EXECUTE FUNCTION refuse_change()",
    "never_removed BEFORE DELETE OR TRUNCATE ON email_delivery_attempts EXECUTE FUNCTION refuse_change()",
    "guarded BEFORE INSERT OR UPDATE ON email_delivery_attempts FOR EACH ROW EXECUTE FUNCTION guard_email_attempt()",
)


def upgrade() -> None:
    op.create_table(
        "notifications",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("notifiable_type", sa.Text(), nullable=False),
        sa.Column("notifiable_id", sa.BigInteger(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("data", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("notifications_pkey")),
    )
    op.create_index(
        op.f("notifications_notifiable_type_notifiable_id_position_idx"),
        "notifications",
        ["notifiable_type", "notifiable_id", "position"],
        unique=False,
    )
    op.create_table(
        "private_mail",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("token", sa.Uuid(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("private_mail_pkey")),
    )
    op.create_index(op.f("private_mail_due_at_idx"), "private_mail", ["due_at"], unique=False)
    op.create_table(
        "email_messages",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("notification_id", sa.Uuid(), nullable=True),
        sa.Column("purpose", sa.String(64), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("html", sa.Text(), nullable=False),
        sa.Column("template_id", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["notification_id"], ["notifications.id"], name=op.f("email_messages_notification_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("email_messages_pkey")),
        sa.UniqueConstraint("idempotency_key", name=op.f("email_messages_idempotency_key_key")),
    )
    op.create_table(
        "notice_occasions",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("notice_occasions_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("notice_occasions_pkey")),
    )
    op.create_index(
        op.f("notice_occasions_organization_id_key_idx"),
        "notice_occasions",
        ["organization_id", "key"],
        unique=True,
        postgresql_where="ended_at IS NULL",
    )
    op.create_table(
        "email_delivery_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("email_message_id", sa.BigInteger(), nullable=False),
        sa.Column("delivery_key", sa.Uuid(), nullable=False),
        sa.Column("attempt_number", sa.BigInteger(), nullable=False),
        sa.Column("purpose", sa.String(64), nullable=False),
        sa.Column("recipient_email", sa.Text(), nullable=False),
        sa.Column("scope_context", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("requested_by_affiliation_id", sa.BigInteger(), nullable=True),
        sa.Column("status", sa.String(64), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("provider_message_id", sa.Text(), nullable=True),
        sa.Column("failure_reason", sa.String(64), nullable=True),
        sa.Column("failure_code", sa.BigInteger(), nullable=True),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sent_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "status IN ('queued', 'sent', 'failed') AND (status = 'sent') = (sent_at IS NOT NULL)"
            " AND (status = 'failed') = (failed_at IS NOT NULL AND failure_reason IS NOT NULL)",
            name=op.f("email_delivery_attempts_status_fits_times"),
        ),
        sa.CheckConstraint("attempt_number BETWEEN 1 AND 3", name=op.f("email_delivery_attempts_at_most_three")),
        sa.ForeignKeyConstraint(
            ["email_message_id"], ["email_messages.id"], name=op.f("email_delivery_attempts_email_message_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["requested_by_affiliation_id"],
            ["affiliations.id"],
            name=op.f("email_delivery_attempts_requested_by_affiliation_id_fkey"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("email_delivery_attempts_pkey")),
        sa.UniqueConstraint(
            "delivery_key", "attempt_number", name=op.f("email_delivery_attempts_delivery_key_attempt_number_key")
        ),
        sa.UniqueConstraint(
            "email_message_id",
            "attempt_number",
            name=op.f("email_delivery_attempts_email_message_id_attempt_number_key"),
        ),
    )
    op.create_index(
        op.f("email_delivery_attempts_due_at_idx"),
        "email_delivery_attempts",
        ["due_at"],
        unique=False,
        postgresql_where="status = 'queued'",
    )
    op.create_index(
        op.f("email_delivery_attempts_scope_context_idx"),
        "email_delivery_attempts",
        ["scope_context"],
        unique=False,
        postgresql_using="gin",
    )
    op.execute(GUARD_ATTEMPT)
    for trigger in TRIGGERS:
        op.execute(f"CREATE TRIGGER {trigger}")
