"""Add threads, media, scores, calls and saved replies"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

from migrations.references import check_by_statement

revision = "0032"
down_revision = "0031"


LOST = "('failed', 'cancelled', 'expired')"
FOLLOW_ANSWERS = f"""
CREATE FUNCTION follow_answer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE replies SET answer_lost = NEW.state IN {LOST} WHERE answer_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER follow_answer AFTER UPDATE OF state ON sends FOR EACH ROW
WHEN (NEW.kind IN ('reply', 'opening') AND (NEW.state IN {LOST}) <> (OLD.state IN {LOST}))
EXECUTE FUNCTION follow_answer();
UPDATE replies SET answer_lost = true FROM sends WHERE sends.id = answer_id AND sends.state IN {LOST}
"""
THREADS_OF_REPLIES = """
INSERT INTO threads (organization_id, sender_id, company_id, phone_key, user_id, last_at)
SELECT organization_id, sender_id, company_id, phone_key, CASE WHEN phone_key IS NULL THEN user_id END, max(created_at)
FROM replies GROUP BY 1, 2, 3, 4, 5 ORDER BY 6
"""


def upgrade() -> None:
    op.create_table(
        "saved_replies",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("saved_replies_organization_id_fkey")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("saved_replies_pkey")),
        sa.UniqueConstraint("organization_id", "name", name=op.f("saved_replies_organization_id_name_key")),
    )
    op.create_table(
        "phone_messages",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("provider_message_id", sa.Text(), nullable=False),
        sa.Column("contact_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=True),
        sa.Column("phone_key", sa.Text(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("content", sa.String(64), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("written_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name=op.f("phone_messages_organization_id_fkey")
        ),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("phone_messages_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("phone_messages_pkey")),
        sa.UniqueConstraint(
            "sender_id", "provider_message_id", name=op.f("phone_messages_sender_id_provider_message_id_key")
        ),
    )
    op.create_index(
        "phone_messages_by_conversation",
        "phone_messages",
        ["sender_id", sa.literal_column("COALESCE(phone_key, user_id)"), "id"],
    )
    op.create_index(
        op.f("phone_messages_organization_id_phone_key_idx"),
        "phone_messages",
        ["organization_id", "phone_key"],
    )
    op.create_index("phone_messages_contact_ids_idx", "phone_messages", ["contact_ids"], postgresql_using="gin")
    op.create_table(
        "threads",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=True),
        sa.Column("phone_key", sa.Text(), nullable=True),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("assignee_id", sa.BigInteger(), nullable=True),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["assignee_id"], ["affiliations.id"], name=op.f("threads_assignee_id_fkey"), ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("threads_organization_id_fkey")),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("threads_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("threads_pkey")),
    )
    op.create_index(
        op.f("threads_assignee_id_last_at_id_idx"),
        "threads",
        ["assignee_id", "last_at", "id"],
        postgresql_where="assignee_id IS NOT NULL",
    )
    op.create_index(
        "threads_one_per_shop",
        "threads",
        [
            "sender_id",
            sa.literal_column("COALESCE(phone_key, user_id)"),
            sa.literal_column("COALESCE(company_id, ''::text)"),
        ],
        unique=True,
    )
    op.create_index(
        op.f("threads_organization_id_company_id_last_at_id_idx"),
        "threads",
        ["organization_id", "company_id", "last_at", "id"],
    )
    op.create_index(op.f("threads_organization_id_last_at_id_idx"), "threads", ["organization_id", "last_at", "id"])
    op.create_index(op.f("threads_organization_id_phone_key_idx"), "threads", ["organization_id", "phone_key"])
    op.create_table(
        "scores",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("send_id", sa.BigInteger(), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=True),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("given_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("value BETWEEN 0 AND 10", name=op.f("scores_value_in_range")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("scores_organization_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("scores_pkey")),
        sa.UniqueConstraint("send_id", name=op.f("scores_send_id_key")),
    )
    op.create_index(
        op.f("scores_organization_id_company_id_given_at_idx"),
        "scores",
        ["organization_id", "company_id", "given_at"],
    )
    op.create_index(op.f("scores_organization_id_given_at_idx"), "scores", ["organization_id", "given_at"])
    op.create_table(
        "calls",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("contact_id", sa.BigInteger(), nullable=False),
        sa.Column("company_id", sa.Text(), nullable=True),
        sa.Column("order_id", sa.BigInteger(), nullable=True),
        sa.Column("send_id", sa.BigInteger(), nullable=True),
        sa.Column("score_id", sa.BigInteger(), nullable=True),
        sa.Column("outcome", sa.String(64), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("again_on", sa.Date(), nullable=True),
        sa.Column("revocation_id", sa.BigInteger(), nullable=True),
        sa.Column("affiliation_id", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("num_nonnulls(order_id, send_id, score_id) = 1", name=op.f("calls_about_one_thing")),
        sa.ForeignKeyConstraint(["affiliation_id"], ["affiliations.id"], name=op.f("calls_affiliation_id_fkey")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("calls_organization_id_fkey")),
        sa.ForeignKeyConstraint(["score_id"], ["scores.id"], name=op.f("calls_score_id_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("calls_pkey")),
    )
    op.create_index(op.f("calls_contact_id_idx"), "calls", ["contact_id"])
    op.create_index(op.f("calls_order_id_idx"), "calls", ["order_id"], postgresql_where="order_id IS NOT NULL")
    op.create_index(
        op.f("calls_organization_id_again_on_idx"),
        "calls",
        ["organization_id", "again_on"],
        postgresql_where="again_on IS NOT NULL",
    )
    op.create_index(op.f("calls_organization_id_id_idx"), "calls", ["organization_id", "id"])
    op.create_index(op.f("calls_score_id_idx"), "calls", ["score_id"], postgresql_where="score_id IS NOT NULL")
    op.create_index(op.f("calls_send_id_idx"), "calls", ["send_id"], postgresql_where="send_id IS NOT NULL")
    op.create_table(
        "media",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organization_id", sa.BigInteger(), nullable=False),
        sa.Column("reply_id", sa.BigInteger(), nullable=True),
        sa.Column("phone_message_id", sa.BigInteger(), nullable=True),
        sa.Column("send_id", sa.BigInteger(), nullable=True),
        sa.Column("sender_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(64), nullable=False),
        sa.Column("state", sa.String(64), nullable=False),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=True),
        sa.Column("content", sa.LargeBinary(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("tries", sa.BigInteger(), nullable=False),
        sa.Column("fault", sa.String(64), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("num_nonnulls(reply_id, phone_message_id, send_id) = 1", name=op.f("media_of_one_message")),
        sa.ForeignKeyConstraint(["organization_id"], ["organizations.id"], name=op.f("media_organization_id_fkey")),
        sa.ForeignKeyConstraint(
            ["phone_message_id"], ["phone_messages.id"], name=op.f("media_phone_message_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["reply_id"], ["replies.id"], name=op.f("media_reply_id_fkey"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["sender_id"], ["senders.id"], name=op.f("media_sender_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("media_pkey")),
    )
    op.create_index(op.f("media_created_at_idx"), "media", ["created_at"], postgresql_where="state <> 'expired'")
    op.create_index(op.f("media_due_at_idx"), "media", ["due_at"], postgresql_where="due_at IS NOT NULL")
    op.create_index(
        op.f("media_phone_message_id_idx"),
        "media",
        ["phone_message_id"],
        unique=True,
        postgresql_where="phone_message_id IS NOT NULL",
    )
    op.create_index(
        op.f("media_reply_id_idx"), "media", ["reply_id"], unique=True, postgresql_where="reply_id IS NOT NULL"
    )
    op.create_index(
        op.f("media_send_id_idx"), "media", ["send_id"], unique=True, postgresql_where="send_id IS NOT NULL"
    )
    op.add_column("organizations", sa.Column("out_of_hours_answer", sa.Text(), nullable=True))
    op.add_column("replies", sa.Column("spelling", sa.Text(), nullable=True))
    op.add_column("replies", sa.Column("answer_lost", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("replies", sa.Column("score_id", sa.BigInteger(), nullable=True))
    op.add_column("replies", sa.Column("gives_score", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("replies", sa.Column("is_comment", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("replies", sa.Column("read_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("replies", sa.Column("awaits_read_mark", sa.Boolean(), server_default="false", nullable=False))
    op.drop_index(op.f("replies_needing_answer"), table_name="replies", postgresql_where="needs_answer")
    op.create_index(
        "replies_by_conversation",
        "replies",
        ["sender_id", sa.literal_column("COALESCE(phone_key, user_id)"), "id"],
    )
    op.create_index(op.f("replies_score_id_idx"), "replies", ["score_id"], postgresql_where="score_id IS NOT NULL")
    op.create_index("replies_to_mark_read", "replies", ["id"], postgresql_where="awaits_read_mark")
    op.create_index(
        "replies_unanswered",
        "replies",
        ["organization_id", "id"],
        postgresql_where="needs_answer AND (doubt = 'open' OR answer_id IS NULL OR answer_lost)",
    )
    op.create_index(
        "replies_unanswered_by_shop",
        "replies",
        ["organization_id", "company_id", "id"],
        postgresql_where="needs_answer AND (doubt = 'open' OR answer_id IS NULL OR answer_lost)",
    )
    op.create_foreign_key(op.f("replies_score_id_fkey"), "replies", "scores", ["score_id"], ["id"], ondelete="SET NULL")
    op.add_column("sends", sa.Column("author_id", sa.BigInteger(), nullable=True))
    op.add_column("sends", sa.Column("question_id", sa.BigInteger(), nullable=True))
    op.add_column("steps", sa.Column("score_thanks", sa.Text(), nullable=True))
    for table, column, parent in (
        ("calls", "contact_id", "contacts"),
        ("calls", "order_id", "orders"),
        ("calls", "send_id", "sends"),
        ("media", "send_id", "sends"),
        ("scores", "send_id", "sends"),
    ):
        check_by_statement(table, column, parent, "CASCADE", in_bulk=False)
    op.execute(FOLLOW_ANSWERS)
    op.execute(THREADS_OF_REPLIES)
