"""Reads what the portal says of each event, message and imported person."""

from collections import defaultdict

from drill.database import Database
from drill.evidence import Key, Person, Records, Send
from drill.people import Customer
from drill.spreadsheet import FIRST_NUMBER

_SENDS = """
    SELECT slug, automations.name, offset_minutes,
           CASE WHEN prescription_id IS NULL THEN coalesce(orders.number, contacts.name) ELSE contacts.name END,
           sends.state, sends.reason
    FROM sends JOIN runs ON runs.id = run_id JOIN steps ON steps.id = step_id
    JOIN automations ON automations.id = runs.automation_id
    JOIN organizations ON organizations.id = sends.organization_id
    JOIN contacts ON contacts.id = runs.contact_id LEFT JOIN orders ON orders.id = order_id
    ORDER BY sends.due_at
"""
_DECISIONS = """
    SELECT slug, automations.name, contacts.name, order_number, reason
    FROM decisions JOIN automations ON automations.id = automation_id
    JOIN contacts ON contacts.id = decisions.contact_id
    JOIN organizations ON organizations.id = decisions.organization_id LEFT JOIN events ON events.id = event_id
"""
_IMPORTED = """
    SELECT slug, contacts.name, phone,
           (SELECT count(*) FROM orders WHERE contact_id = contacts.id),
           (SELECT count(*) FROM prescriptions WHERE contact_id = contacts.id),
           (SELECT count(*) FROM consent_entries WHERE contact_id = contacts.id AND source = 'import')
    FROM contacts JOIN organizations ON organizations.id = organization_id WHERE phone > %s
"""


def read(database: Database) -> Records:
    database.rows("ANALYZE")  # A restore brings no statistics.
    sends: dict[Key, list[Send]] = defaultdict(list)
    for *key, state, reason in database.rows(_SENDS):
        sends[Key(*key)].append(Send(state, reason))
    decisions: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for chain, automation, name, order, reason in database.rows(_DECISIONS):
        for subject in filter(None, (name, order)):
            decisions[chain, automation, subject].append(reason)
    events = dict(database.rows("SELECT rb_event_id::text, body FROM events WHERE state = 'processed'"))
    imported = [Person(*row) for row in database.rows(_IMPORTED, Customer("", FIRST_NUMBER).phone)]
    return Records(events, dict(sends), dict(decisions), imported)
