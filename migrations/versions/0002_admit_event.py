"""The webhook's one database call, and the triggers that keep history append-only."""

from alembic import op

revision = "0002"
down_revision = "0001"

ADMIT_EVENT = """
CREATE FUNCTION admit_event(
    p_connection_id bigint, p_access_version bigint, p_rb_event_id uuid, p_type text, p_body bytea,
    p_body_hash bytea, p_occurred_at timestamptz, p_company_id text, p_customer_id text, p_order_number text,
    p_now timestamptz, p_limit bigint, OUT outcome text, OUT event_id bigint
) LANGUAGE plpgsql AS $$
DECLARE
    target record;
    stored_hash bytea;
    opens_window boolean;
BEGIN
    -- The row lock serializes one connection's requests, which makes the count and the deduplication exact.
    SELECT organization_id, access_version, active AND enabled AS is_open, window_opened_at, window_count
    INTO STRICT target FROM connections WHERE id = p_connection_id FOR NO KEY UPDATE;
    -- The "+ 0" leaves the planner only the unique index. On an empty table it would settle on any other.
    SELECT id, body_hash INTO event_id, stored_hash
    FROM events WHERE rb_event_id = p_rb_event_id AND organization_id + 0 = target.organization_id;
    opens_window := coalesce(p_now >= target.window_opened_at + interval '1 minute', true);

    outcome := CASE
        WHEN target.access_version <> p_access_version THEN 'access_changed'
        WHEN stored_hash <> p_body_hash THEN 'conflict'
        WHEN NOT target.is_open THEN 'paused'
        WHEN NOT opens_window AND target.window_count >= p_limit THEN 'rate_limited'
        WHEN event_id IS NOT NULL THEN 'duplicate'
        ELSE 'accepted'
    END;
    IF outcome NOT IN ('accepted', 'duplicate') THEN
        RETURN;
    END IF;

    UPDATE connections SET
        window_opened_at = CASE WHEN opens_window THEN p_now ELSE window_opened_at END,
        window_count = CASE WHEN opens_window THEN 1 ELSE window_count + 1 END,
        last_received_at = CASE WHEN outcome = 'accepted' THEN p_now ELSE last_received_at END,
        last_event_type = CASE WHEN outcome = 'accepted' THEN p_type ELSE last_event_type END
    WHERE id = p_connection_id;
    IF outcome = 'accepted' THEN
        INSERT INTO events (
            organization_id, access_version, rb_event_id, type, body, body_hash, occurred_at, received_at,
            company_id, customer_id, order_number, state, failures, next_try_at
        ) VALUES (
            target.organization_id, p_access_version, p_rb_event_id, p_type, p_body, p_body_hash, p_occurred_at,
            p_now, p_company_id, p_customer_id, p_order_number, 'pending', 0, p_now
        ) RETURNING id INTO event_id;
    END IF;
END $$
"""

REFUSE_CHANGE = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING MESSAGE = TG_OP || ' is not allowed on ' || TG_TABLE_NAME, ERRCODE = 'restrict_violation';
END $$
"""


def upgrade() -> None:
    op.execute(ADMIT_EVENT)
    op.execute(REFUSE_CHANGE)
    for table in ("consent_entries", "audit_entries"):
        op.execute(
            f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
