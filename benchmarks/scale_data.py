"""A year of a busy chain's history, written straight into the tables: the engine would take hours to make it."""

from benchmarks.harness import connect
from benchmarks.imports import GIVEN_NAMES, SURNAMES
from portal.core.text import fold

# Row n of each table belongs to one sale. One in fifty is still to be sent, one in a hundred is failed or uncollected,
# and one in a thousand needs a person. Each kind is spread over the shops, and the first has the rows searched for.
# Of the contacts, one in twenty has no consent, one in fifty opted out, one in a hundred revoked, and one in seven has
# a tag. Every other sale has a prescription.
_SALES = """
    CREATE TEMPORARY TABLE sale AS
    SELECT n, now() - (%(rows)s - n) * interval '365 days' / %(rows)s AS at,
           CASE WHEN n IN (1, 7, 77, 1000, %(rows)s - 96, %(rows)s - 98) THEN '1'
                ELSE (1 + (n + n / 100 + n / 1000) %% %(shops)s)::text END AS shop,
           '+55419' || (60000000 + n::bigint * 7919 %% 40000000) AS phone,
           (%(given)s::text[])[1 + n %% 11] || ' ' || (%(family)s::text[])[1 + n / 11 %% 10] || ' '
               || (%(family)s::text[])[1 + n / 110 %% 10]
               || CASE WHEN n %% (%(rows)s / 5) = 7 THEN ' zuleica' ELSE '' END AS name
    FROM generate_series(1, %(rows)s) AS n
"""
_TABLES = """
    INSERT INTO contacts (id, organization_id, name, name_key, phone, phone_key, observed, sender_id, company_id,
                          company_ids, created_at, birth_date, tags)
    SELECT n, 1, initcap(name), name, phone, phone, '{}', 1, shop, ARRAY[shop], at, date '1950-01-01' + n * 37 % 20000,
           CASE WHEN name LIKE '% zuleica' THEN ARRAY['Atacado'] WHEN n % 7 = 3 THEN ARRAY['Convênio'] END FROM sale;

    INSERT INTO contact_links (organization_id, access_version, customer_id, contact_id) SELECT 1, 1, n, n FROM sale;

    INSERT INTO consent_entries (organization_id, kind, source, observed_at, contact_id, created_at)
    SELECT 1, 'grant', 'rb', at, n, at FROM sale WHERE n % 20 <> 9;

    INSERT INTO consent_entries (organization_id, kind, source, observed_at, contact_id, phone_hash, created_at)
    SELECT 1, 'revocation', CASE WHEN n % 50 = 13 THEN 'customer' ELSE 'staff' END, at, n,
           CASE WHEN n % 50 = 13 THEN sha256(phone::bytea) END, at FROM sale WHERE n % 50 = 13 OR n % 100 = 11;

    INSERT INTO events (id, organization_id, access_version, rb_event_id, type, body, body_hash, occurred_at,
                        received_at, company_id, customer_id, order_number, state, problem, failures, contact_id)
    SELECT n, 1, 1, md5(n::text)::uuid, CASE WHEN n % 100 = 3 THEN 'pedido_cancelado' ELSE 'venda_convertida' END,
           '{}', '', at, at, shop, n, 'A-' || n, CASE WHEN n % 1000 = 0 THEN 'blocked' ELSE 'processed' END,
           CASE WHEN n % 1000 = 0 THEN 'RB_PROCESSING_FAILED' END, 0, n FROM sale;

    INSERT INTO orders (id, organization_id, access_version, company_id, rb_id, number, contact_id, total,
                        converted_at, released_at, delivered_at, observed, bought_on)
    SELECT n, 1, 1, shop, n, 'A-' || n, n, 500, at, at, CASE WHEN n % 100 > 0 THEN at END, '{}', at::date FROM sale;

    INSERT INTO prescriptions (organization_id, order_id, rb_id, contact_id, issued_on, expires_on, event_id,
                               delivered_at, observed)
    SELECT 1, n, n, n, at::date, at::date + 365, n, at, '{}' FROM sale WHERE n % 2 = 1;

    INSERT INTO runs (id, organization_id, automation_id, identity, contact_id, order_id, event_id, occurred_at,
                      anchor_at, data, created_at)
    SELECT n, 1, 1, 'order:' || n, n, n, n, at, at, '{}', at FROM sale;

    INSERT INTO sends (id, organization_id, kind, run_id, step_id, contact_id, sender_id, company_id, state, reason,
                       due_at, failures, phone, text, created_at, started_at, closed_at)
    SELECT n, 1, 'journey', n, 1, n, 1, shop,
           CASE WHEN n % 1000 = 1 THEN 'unknown' WHEN n % 100 = 2 THEN 'failed' WHEN n % 3 = 0 THEN 'delivered'
                ELSE 'read' END,
           'accepted', at, 0, phone, 'Obrigado pela compra!', at, at, at FROM sale WHERE n % 50 <> 4;

    INSERT INTO sends (id, organization_id, kind, run_id, step_id, contact_id, sender_id, company_id, state, reason,
                       due_at, next_try_at, failures, created_at)
    SELECT n, 1, 'journey', n, 1, n, 1, shop, 'scheduled', 'not_due', at + interval '366 days',
           at + interval '366 days', 0, at FROM sale WHERE n % 50 = 4;

    INSERT INTO replies (id, organization_id, sender_id, provider_message_id, contact_id, company_id, phone_key,
                         content, text, simulated, needs_answer, written_at, created_at)
    SELECT n, 1, 1, n, n, shop, phone, 'text', 'Obrigada!', true, n % 1000 = 0, at, at FROM sale WHERE n % 10 = 0;

    INSERT INTO threads (organization_id, sender_id, company_id, phone_key, last_at)
    SELECT 1, 1, shop, phone, at FROM sale WHERE n % 10 = 0 ORDER BY n;

    INSERT INTO tallies (organization_id, day, company_id, subject, count, folded)
    SELECT 1, (at AT TIME ZONE 'America/Sao_Paulo')::date, company_id, subject, count(*), true
    FROM (SELECT started_at, company_id, state FROM sends WHERE started_at IS NOT NULL
          UNION ALL SELECT received_at, company_id, 'event' FROM events) AS counted (at, company_id, subject)
    GROUP BY 2, 3, 4;
"""
# Every tenth customer has a conversation, which grows to ten replies: as many as there are sends. Nine in ten were
# answered, and so still have `needs_answer`. Every twentieth conversation waits, and as many are with the first member.
_CONVERSATIONS = """
    INSERT INTO replies (id, organization_id, sender_id, provider_message_id, contact_id, company_id, phone_key,
                         content, text, simulated, needs_answer, answer_id, written_at, created_at)
    SELECT id - back, 1, 1, id - back, contact_id, company_id, phone_key, 'text', 'Já chegou?', true, true, id,
           written_at - back * interval '1 minute', created_at - back * interval '1 minute'
    FROM replies, generate_series(1, 9) AS back;

    UPDATE replies SET needs_answer = true WHERE id % 200 = 0;
    UPDATE threads SET assignee_id = (SELECT min(id) FROM affiliations) WHERE id % 20 = 1;
"""
_FUTURE_SENDS = """
    INSERT INTO sends (organization_id, kind, sender_id, state, reason, due_at, next_try_at, failures, created_at)
    SELECT 1, 'test', 1, 'scheduled', 'not_due', at, at, 0, now()
    FROM generate_series(1, %s) AS n, LATERAL (SELECT now() + interval '1 day' + n * interval '30 s') AS due (at)
"""


def fill_history(rows: int, shops: int = 2) -> None:
    names = {"given": [fold(name) for name in GIVEN_NAMES], "family": [fold(name) for name in SURNAMES]}
    with connect() as connection:
        connection.execute("SET session_replication_role = replica")  # The rows are right by construction.
        connection.execute(_SALES, {"rows": rows, "shops": shops, **names})
        connection.execute(_TABLES)
        connection.execute("VACUUM ANALYZE")


def fill_conversations() -> None:
    """Call it after `fill_history`, once somebody has signed in."""
    with connect() as connection:
        connection.execute("SET session_replication_role = replica")
        connection.execute(_CONVERSATIONS)
        connection.execute("VACUUM ANALYZE replies, threads")


def fill_future(rows: int) -> None:
    with connect() as connection:
        connection.execute("SET session_replication_role = replica")
        connection.execute(_FUTURE_SENDS, [rows])
        connection.execute("VACUUM ANALYZE sends")


def follow_ids() -> None:
    """Lets the portal add rows after those that `fill_history` numbered."""
    with connect() as connection:
        for table in ("contacts", "events", "orders", "runs", "sends", "replies"):
            connection.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
