"""Check contacts and consents by the statement, and remember whom an import listed"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0012"
down_revision = "0011"

# For each table, its references besides the organization.
REFERENCES = {"contacts": ("sender_id", "senders"), "consent_entries": ("affiliation_id", "affiliations")}
CHECK_REFERENCES = """
CREATE FUNCTION check_references_of_{table}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (SELECT DISTINCT organization_id, {column} FROM written) AS used
        WHERE NOT EXISTS (SELECT FROM organizations WHERE id = used.organization_id)
           OR used.{column} IS NOT NULL AND NOT EXISTS (SELECT FROM {target} WHERE id = used.{column})
    ) THEN
        RAISE foreign_key_violation USING MESSAGE = '{table} refers to a row missing from organizations or {target}';
    END IF;
    RETURN NULL;
END $$
"""
UNCOMPRESSED = {"import_file_parts": ["data"], "import_batches": ["rows", "created_ids", "grant_ids", "listed_ids"]}


def upgrade() -> None:
    for table, (column, target) in REFERENCES.items():
        op.drop_constraint(f"{table}_organization_id_fkey", table)
        op.drop_constraint(f"{table}_{column}_fkey", table)
        op.execute(CHECK_REFERENCES.format(table=table, column=column, target=target))
    for table, change in (("contacts", "insert"), ("contacts", "update"), ("consent_entries", "insert")):
        op.execute(
            f"CREATE TRIGGER check_references_on_{change} AFTER {change} ON {table} REFERENCING NEW TABLE AS written "
            f"FOR EACH STATEMENT EXECUTE FUNCTION check_references_of_{table}()"
        )
    for table in ("organizations", "senders", "affiliations"):
        op.execute(
            f"CREATE TRIGGER never_deleted BEFORE UPDATE OF id OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )

    op.create_index("erased_identities_contact_id_idx", "erased_identities", ["contact_id"])
    op.drop_index("contacts_name_words_idx")
    op.alter_column("contacts", "phone_key", type_=sa.Text(collation="C"))
    words = "array_to_tsvector(string_to_array(rtrim(left(name_key, 500)), ' '))"
    op.create_index("contacts_name_words_idx", "contacts", [sa.text(words)], postgresql_using="gin")

    op.add_column("import_batches", sa.Column("listed_ids", postgresql.ARRAY(sa.BigInteger())))
    op.add_column("import_batches", sa.Column("stated", postgresql.JSONB()))
    op.add_column("import_batches", sa.Column("applied_at", sa.DateTime(timezone=True)))
    op.execute("UPDATE import_batches SET applied_at = imports.applied_at FROM imports WHERE imports.id = import_id")
    op.create_index(
        "import_batches_listed_ids_idx",
        "import_batches",
        ["listed_ids"],
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    # These live briefly, and compressing them costs more than writing them.
    for table, columns in UNCOMPRESSED.items():
        for column in columns:
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")
