"""Replaces a foreign key by triggers that give the same guarantee for a whole statement at once.

PostgreSQL checks a foreign key with a query for each row, which was most of the time of a large import or undo.
Released migrations call this, so what it creates must never change.
"""

from alembic import op

# As a foreign key does, it locks the rows referred to. Those that this transaction wrote need no lock.
_FUNCTION = """
CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    ids bigint[];
    is_whole boolean;
BEGIN
    IF TG_OP = 'DELETE' THEN
        ids := ARRAY(SELECT id FROM deleted);
        IF ids <> '{{}}' THEN
            {on_delete};
        END IF;
        RETURN NULL;
    ELSIF TG_LEVEL = 'ROW' THEN
        PERFORM FROM {parent} WHERE id = NEW.{column} FOR KEY SHARE;
        is_whole := FOUND;
    ELSE
        ids := ARRAY(SELECT DISTINCT {column} FROM written WHERE {column} IS NOT NULL);
        IF ids = '{{}}' OR cardinality(ids) > 100 AND cardinality(ids) = (
            SELECT count(*) FROM {parent} WHERE id = ANY (ids) AND xmin = (SELECT pg_current_xact_id()::xid)
        ) THEN
            RETURN NULL;
        END IF;
        is_whole := cardinality(ids) = (
            SELECT count(*) FROM (SELECT FROM {parent} WHERE id = ANY (ids) FOR KEY SHARE) AS locked
        );
    END IF;
    IF NOT is_whole THEN
        RAISE foreign_key_violation USING MESSAGE = '{table}.{column} refers to a row missing from {parent}';
    END IF;
    RETURN NULL;
END $$
"""
_ON_DELETE = {
    None: """IF EXISTS (SELECT FROM {table} WHERE {column} = ANY (ids)) THEN
                RAISE foreign_key_violation USING MESSAGE = '{table}.{column} refers to a row deleted from {parent}';
            END IF""",
    "CASCADE": "DELETE FROM {table} WHERE {column} = ANY (ids)",
    "SET NULL": "UPDATE {table} SET {column} = NULL WHERE {column} = ANY (ids)",
}
_TRIGGERS = {
    "deleted": "AFTER DELETE ON {parent} REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT",
    "updated": """AFTER UPDATE OF {column} ON {table}
        FOR EACH ROW WHEN (NEW.{column} IS NOT NULL AND NEW.{column} IS DISTINCT FROM OLD.{column})""",
}
_INSERTED = {
    True: "AFTER INSERT ON {table} REFERENCING NEW TABLE AS written FOR EACH STATEMENT",
    False: "AFTER INSERT ON {table} FOR EACH ROW WHEN (NEW.{column} IS NOT NULL)",
}


def check_by_statement(
    table: str, column: str, parent: str, on_delete: str | None = None, in_bulk: bool = True
) -> None:
    """Without `in_bulk`, new rows are still checked one by one, which suits a table that gets them so."""
    name = f"{table}_{column}_check"
    names = {"name": name, "table": table, "column": column, "parent": parent}
    op.execute(f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {table}_{column}_fkey")
    op.execute(_FUNCTION.format(on_delete=_ON_DELETE[on_delete].format(**names), **names))
    for change, when in {**_TRIGGERS, "inserted": _INSERTED[in_bulk]}.items():
        op.execute(f"CREATE TRIGGER {name}_{change} {when.format(**names)} EXECUTE FUNCTION {name}()")
    op.execute(
        f"CREATE OR REPLACE TRIGGER keeps_its_ids BEFORE UPDATE OF id OR TRUNCATE ON {parent} "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
    )
