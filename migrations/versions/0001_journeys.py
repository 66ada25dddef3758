"""Organizations, connections, events, contacts and journeys"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "organizations",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("daily_message_cap", sa.BigInteger(), nullable=True),
        sa.Column("sealed_phone_key", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("organizations_pkey")),
        sa.UniqueConstraint("slug", name=op.f("organizations_slug_key")),
    )
    op.create_table(
        "sign_in_failures",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("account_hash", sa.LargeBinary(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("sign_in_failures_pkey")),
    )
    op.create_index(op.f("sign_in_failures_account_hash_idx"), "sign_in_failures", ["account_hash"], unique=False)
    op.create_index(op.f("sign_in_failures_address_idx"), "sign_in_failures", ["address"], unique=False)
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("last_affiliation_id", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("email = lower(email)", name=op.f("users_email_is_lower_case")),
        sa.PrimaryKeyConstraint("id", name=op.f("users_pkey")),
        sa.UniqueConstraint("email", name=op.f("users_email_key")),
    )
    op.create_table(
        "affiliations",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=True),
        sa.Column("role", sa.String(64), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "(role = 'system_administrator') = (organization_id IS NULL)", name=op.f("affiliations_role_fits_scope")
        ),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("affiliations_organization_id_fkey")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("affiliations_user_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("affiliations_pkey")),
    )
    op.create_index(
        "affiliations_one_per_role",
        "affiliations",
        ["user_id", sa.literal_column("coalesce(organization_id, 0)"), "role"],
        unique=True,
        postgresql_where="deleted_at IS NULL",
    )
    op.create_index(op.f("affiliations_organization_id_idx"), "affiliations", ["organization_id"], unique=False)
    op.create_table(
        "agents",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("instructions", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("agents_organization_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("agents_pkey")),
    )
    op.create_table(
        "connections",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("public_id", sa.Uuid(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("sealed_token", sa.Text(), nullable=True),
        sa.Column("rb_aces_id", sa.Text(), nullable=False),
        sa.Column("companies", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("technical_contact_name", sa.Text(), nullable=False),
        sa.Column("technical_contact_email", sa.Text(), nullable=False),
        sa.Column("access_version", sa.BigInteger(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("sealed_secret", sa.Text(), nullable=True),
        sa.Column("sealed_previous_secret", sa.Text(), nullable=True),
        sa.Column("previous_secret_expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("window_opened_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("window_count", sa.BigInteger(), nullable=False),
        sa.Column("last_received_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_event_type", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("connections_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("connections_pkey")),
        sa.UniqueConstraint("organization_id", name=op.f("connections_organization_id_key")),
        sa.UniqueConstraint("public_id", name=op.f("connections_public_id_key")),
    )
    op.create_table(
        "refused_requests",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("refusal", sa.String(64), nullable=False),
        sa.Column("fields", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("refused_requests_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("refused_requests_pkey")),
    )
    op.create_index(
        op.f("refused_requests_organization_id_id_idx"), "refused_requests", ["organization_id", "id"], unique=False
    )
    op.create_table(
        "sign_ins",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("token_hash", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("sign_ins_user_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("sign_ins_pkey")),
        sa.UniqueConstraint("token_hash", name=op.f("sign_ins_token_hash_key")),
    )
    op.create_index(op.f("sign_ins_user_id_idx"), "sign_ins", ["user_id"], unique=False)
    op.create_table(
        "audit_entries",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=True),
        sa.Column("affiliation_id", sa.BigInteger(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("target_id", sa.BigInteger(), nullable=True),
        sa.Column("details", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["affiliation_id"], ["affiliations.id"], name=op.f("audit_entries_affiliation_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("audit_entries_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_entries_pkey")),
    )
    op.create_index(
        op.f("audit_entries_organization_id_id_idx"), "audit_entries", ["organization_id", "id"], unique=False
    )
    op.create_table(
        "consent_entries",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(64), nullable=False),
        sa.Column("source", sa.String(64), nullable=False),
        sa.Column("observed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("contact_id", sa.BigInteger(), nullable=True),
        sa.Column("access_version", sa.BigInteger(), nullable=True),
        sa.Column("customer_id", sa.Text(), nullable=True),
        sa.Column("phone_hash", sa.LargeBinary(), nullable=True),
        sa.Column("rb_event_id", sa.Uuid(), nullable=True),
        sa.Column("refers_to_id", sa.BigInteger(), nullable=True),
        sa.Column("affiliation_id", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["affiliation_id"], ["affiliations.id"], name=op.f("consent_entries_affiliation_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("consent_entries_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("consent_entries_pkey")),
    )
    op.create_index(op.f("consent_entries_contact_id_idx"), "consent_entries", ["contact_id"], unique=False)
    op.create_index(
        "consent_entries_one_per_revocation",
        "consent_entries",
        ["organization_id", "customer_id", "access_version", "rb_event_id", "observed_at"],
        unique=True,
        postgresql_where="customer_id IS NOT NULL",
    )
    op.create_index(
        op.f("consent_entries_phone_hash_idx"),
        "consent_entries",
        ["phone_hash"],
        unique=False,
        postgresql_where="phone_hash IS NOT NULL",
    )
    op.create_table(
        "senders",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("public_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("provider", sa.String(64), nullable=False),
        sa.Column("agent_id", sa.BigInteger(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("gap_seconds", sa.Double(), nullable=False),
        sa.Column("options", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("sealed_credentials", sa.Text(), nullable=False),
        sa.Column("next_send_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("fault", sa.String(64), nullable=True),
        sa.Column("down_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name=op.f("senders_agent_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("senders_organization_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("senders_pkey")),
        sa.UniqueConstraint("organization_id", "name", name=op.f("senders_organization_id_name_key")),
        sa.UniqueConstraint("public_id", name=op.f("senders_public_id_key")),
    )
    op.create_table(
        "automations",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("trigger", sa.String(64), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("company_ids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("opens_at", sa.Time(), nullable=True),
        sa.Column("closes_at", sa.Time(), nullable=True),
        sa.Column("weekdays", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("skip_holidays", sa.Boolean(), nullable=False),
        sa.Column("stop_on_delivery", sa.Boolean(), nullable=False),
        sa.Column("stop_on_new_prescription", sa.Boolean(), nullable=False),
        sa.Column("planning_after", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("archived_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("automations_organization_id_fkey")
        ),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("automations_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("automations_pkey")),
    )
    op.create_index(
        op.f("automations_organization_id_name_idx"),
        "automations",
        ["organization_id", "name"],
        unique=True,
        postgresql_where="archived_at IS NULL",
    )
    op.create_table(
        "consent_notes",
        sa.Column("entry_id", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["entry_id"], ["consent_entries.id"], name=op.f("consent_notes_entry_id_fkey")),
        sa.PrimaryKeyConstraint("entry_id", name=op.f("consent_notes_pkey")),
    )
    op.create_table(
        "contacts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("name_key", sa.Text(), nullable=False),
        sa.Column("phone", sa.Text(), nullable=False),
        sa.Column("phone_key", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("birth_date", sa.Date(), nullable=True),
        sa.Column("company_id", sa.Text(), nullable=True),
        sa.Column("sender_id", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("observed", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("contacts_organization_id_fkey")),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("contacts_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("contacts_pkey")),
    )
    op.create_index(
        "contacts_name_words_idx",
        "contacts",
        [sa.literal_column("to_tsvector('simple'::regconfig, name_key)")],
        unique=False,
        postgresql_using="gin",
    )
    op.create_index(op.f("contacts_organization_id_id_idx"), "contacts", ["organization_id", "id"], unique=False)
    op.create_index(
        op.f("contacts_organization_id_phone_key_idx"), "contacts", ["organization_id", "phone_key"], unique=False
    )
    op.create_table(
        "contact_links",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("access_version", sa.BigInteger(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("contact_links_contact_id_fkey")),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("contact_links_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("contact_links_pkey")),
        sa.UniqueConstraint(
            "organization_id",
            "customer_id",
            "access_version",
            name=op.f("contact_links_organization_id_customer_id_access_version_key"),
        ),
    )
    op.create_index(op.f("contact_links_contact_id_idx"), "contact_links", ["contact_id"], unique=False)
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("access_version", sa.BigInteger(), nullable=False),
        sa.Column("rb_event_id", sa.Uuid(), nullable=False),
        sa.Column("type", sa.String(64), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("body_hash", sa.LargeBinary(), nullable=False),
        sa.Column("occurred_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=True),
        sa.Column("order_number", sa.Text(), nullable=True),
        sa.Column("state", sa.String(64), nullable=False),
        sa.Column("problem", sa.String(64), nullable=True),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("next_try_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("lease_token", sa.Uuid(), nullable=True),
        sa.Column("contact_id", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("events_contact_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("events_organization_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("events_pkey")),
        sa.UniqueConstraint("rb_event_id", "organization_id", name=op.f("events_rb_event_id_organization_id_key")),
    )
    op.create_index(
        op.f("events_contact_id_idx"), "events", ["contact_id"], unique=False, postgresql_where="contact_id IS NOT NULL"
    )
    op.create_index(
        op.f("events_organization_id_customer_id_idx"), "events", ["organization_id", "customer_id"], unique=False
    )
    op.create_index(op.f("events_organization_id_id_idx"), "events", ["organization_id", "id"], unique=False)
    op.create_index(
        op.f("events_organization_id_next_try_at_idx"),
        "events",
        ["organization_id", "next_try_at"],
        unique=False,
        postgresql_where="next_try_at IS NOT NULL",
    )
    op.create_index(
        op.f("events_organization_id_order_number_idx"), "events", ["organization_id", "order_number"], unique=False
    )
    op.create_index(
        op.f("events_organization_id_state_id_idx"),
        "events",
        ["organization_id", "state", "id"],
        unique=False,
        postgresql_where="state <> 'processed'",
    )
    op.create_index(
        op.f("events_organization_id_type_id_idx"), "events", ["organization_id", "type", "id"], unique=False
    )
    op.create_table(
        "orders",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("access_version", sa.BigInteger(), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=False),
        sa.Column("rb_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Text(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=True),
        sa.Column("total", sa.Numeric(precision=17, scale=2), nullable=True),
        sa.Column("converted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("released_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("cancelled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("observed", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("orders_contact_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("orders_organization_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("orders_pkey")),
        sa.UniqueConstraint(
            "organization_id",
            "rb_id",
            "company_id",
            "access_version",
            name=op.f("orders_organization_id_rb_id_company_id_access_version_key"),
        ),
    )
    op.create_index(op.f("orders_contact_id_idx"), "orders", ["contact_id"], unique=False)
    op.create_index(op.f("orders_organization_id_number_idx"), "orders", ["organization_id", "number"], unique=False)
    op.create_table(
        "steps",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("automation_id", sa.BigInteger(), nullable=False),
        sa.Column("offset_minutes", sa.BigInteger(), nullable=False),
        sa.Column("lateness_minutes", sa.BigInteger(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["automation_id"], ["automations.id"], name=op.f("steps_automation_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("steps_pkey")),
    )
    op.create_index(op.f("steps_automation_id_idx"), "steps", ["automation_id"], unique=False)
    op.create_table(
        "event_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
        sa.Column("problem", sa.String(64), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("event_attempts_event_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("event_attempts_pkey")),
    )
    op.create_index(op.f("event_attempts_event_id_idx"), "event_attempts", ["event_id"], unique=False)
    op.create_table(
        "prescriptions",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("rb_id", sa.Text(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False),
        sa.Column("issued_on", sa.Date(), nullable=False),
        sa.Column("expires_on", sa.Date(), nullable=True),
        sa.Column("event_id", sa.BigInteger(), nullable=True),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("data", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.Column("observed", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("prescriptions_contact_id_fkey")),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("prescriptions_event_id_fkey")),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("prescriptions_order_id_fkey")),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("prescriptions_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("prescriptions_pkey")),
        sa.UniqueConstraint("order_id", "rb_id", name=op.f("prescriptions_order_id_rb_id_key")),
    )
    op.create_index(op.f("prescriptions_contact_id_idx"), "prescriptions", ["contact_id"], unique=False)
    op.create_table(
        "decisions",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=True),
        sa.Column("automation_id", sa.BigInteger(), nullable=True),
        sa.Column("prescription_id", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.String(64), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["automation_id"], ["automations.id"], name=op.f("decisions_automation_id_fkey")),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("decisions_contact_id_fkey")),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("decisions_event_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("decisions_organization_id_fkey")),
        sa.ForeignKeyConstraint(["prescription_id"], ["prescriptions.id"], name=op.f("decisions_prescription_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("decisions_pkey")),
    )
    op.create_index(op.f("decisions_contact_id_idx"), "decisions", ["contact_id"], unique=False)
    op.create_index(op.f("decisions_event_id_idx"), "decisions", ["event_id"], unique=False)
    op.create_table(
        "diagnostics",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("prescription_id", sa.BigInteger(), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("resolved_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("diagnostics_event_id_fkey")),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("diagnostics_organization_id_fkey")
        ),
        sa.ForeignKeyConstraint(
            ["prescription_id"], ["prescriptions.id"], name=op.f("diagnostics_prescription_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("diagnostics_pkey")),
        sa.UniqueConstraint("prescription_id", name=op.f("diagnostics_prescription_id_key")),
    )
    op.create_index(
        op.f("diagnostics_organization_id_id_idx"),
        "diagnostics",
        ["organization_id", "id"],
        unique=False,
        postgresql_where="resolved_at IS NULL",
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("automation_id", sa.BigInteger(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("prescription_id", sa.BigInteger(), nullable=True),
        sa.Column("event_id", sa.BigInteger(), nullable=True),
        sa.Column("occurred_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("anchor_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("data", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("renew_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["automation_id"], ["automations.id"], name=op.f("runs_automation_id_fkey")),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("runs_contact_id_fkey")),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("runs_event_id_fkey")),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name=op.f("runs_order_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("runs_organization_id_fkey")),
        sa.ForeignKeyConstraint(["prescription_id"], ["prescriptions.id"], name=op.f("runs_prescription_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("runs_pkey")),
        sa.UniqueConstraint("automation_id", "identity", name=op.f("runs_automation_id_identity_key")),
    )
    op.create_index(op.f("runs_contact_id_idx"), "runs", ["contact_id"], unique=False)
    op.create_index(
        op.f("runs_event_id_idx"), "runs", ["event_id"], unique=False, postgresql_where="event_id IS NOT NULL"
    )
    op.create_index(
        op.f("runs_order_id_idx"), "runs", ["order_id"], unique=False, postgresql_where="order_id IS NOT NULL"
    )
    op.create_index(
        op.f("runs_renew_at_idx"), "runs", ["renew_at"], unique=False, postgresql_where="renew_at IS NOT NULL"
    )
    op.create_table(
        "sends",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(64), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=True),
        sa.Column("step_id", sa.BigInteger(), nullable=True),
        sa.Column("contact_id", sa.BigInteger(), nullable=True),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.String(64), nullable=False),
        sa.Column("reason", sa.String(64), nullable=False),
        sa.Column("fault", sa.String(64), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("next_try_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("attempt_id", sa.Uuid(), nullable=True),
        sa.Column("phone", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("provider_message_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["contact_id"], ["contacts.id"], name=op.f("sends_contact_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("sends_organization_id_fkey")),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("sends_run_id_fkey")),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("sends_sender_id_fkey")),
        sa.ForeignKeyConstraint(["step_id"], ["steps.id"], name=op.f("sends_step_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("sends_pkey")),
    )
    op.create_index(op.f("sends_contact_id_idx"), "sends", ["contact_id"], unique=False)
    op.create_index(
        "sends_due", "sends", ["sender_id", "next_try_at"], unique=False, postgresql_where="state = 'scheduled'"
    )
    op.create_index("sends_leased", "sends", ["next_try_at"], unique=False, postgresql_where="state = 'sending'")
    op.create_index(
        "sends_one_per_step", "sends", ["run_id", "step_id"], unique=True, postgresql_where="kind = 'journey'"
    )
    op.create_index(op.f("sends_organization_id_id_idx"), "sends", ["organization_id", "id"], unique=False)
    op.create_index(
        op.f("sends_organization_id_state_id_idx"), "sends", ["organization_id", "state", "id"], unique=False
    )
    op.create_index(op.f("sends_run_id_idx"), "sends", ["run_id"], unique=False)
    op.create_index(
        "sends_started", "sends", ["sender_id", "started_at"], unique=False, postgresql_where="started_at IS NOT NULL"
    )
    op.create_index(
        "sends_waiting",
        "sends",
        ["organization_id"],
        unique=False,
        postgresql_where="state = 'scheduled' AND reason <> 'not_due'",
    )
