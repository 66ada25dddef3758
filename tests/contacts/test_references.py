"""The tables that an import fills have triggers where other tables have foreign keys."""

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError, OperationalError

from portal.app import all_tables
from portal.contacts.models import Contact
from portal.core.database import engine
from portal.core.references import is_checked_by_statement
from tests.journeys.helpers import DELIVERY, PRESCRIPTION, add_contact, automation

CONTACT = """INSERT INTO contacts (organization_id, sender_id, name, name_key, phone, phone_key, observed, created_at)
    SELECT organization_id, sender_id, name, name_key, phone, phone_key, observed, created_at FROM contacts
    UNION ALL SELECT {}, name, name_key, phone, phone_key, observed, created_at FROM contacts"""
ENTRY = """INSERT INTO consent_entries (organization_id, affiliation_id, kind, source, created_at)
    SELECT {}, kind, source, created_at FROM consent_entries"""


@pytest.mark.parametrize(
    "statement",
    [
        CONTACT.format("0, NULL"),
        CONTACT.format("organization_id, 0"),
        "UPDATE contacts SET organization_id = 0",
        "UPDATE contacts SET sender_id = 0",
        ENTRY.format("0, NULL"),
        ENTRY.format("organization_id, 0"),
    ],
    ids=["organization", "sender", "new organization", "new sender", "entry's organization", "entry's author"],
)
def test_a_reference_to_nothing_is_refused(shop, statement):
    shop.send()
    with pytest.raises(IntegrityError, match="refers to a row missing"):
        shop.db.execute(text(statement))


@pytest.mark.parametrize("table", ["organizations", "senders", "affiliations"])
@pytest.mark.parametrize("statement", ["UPDATE {} SET id = 0", "DELETE FROM {}"])
def test_what_they_refer_to_never_goes_away(db, table, statement):
    with pytest.raises(IntegrityError, match=f"is not allowed on {table}"):
        db.execute(text(statement.format(table)))


def test_every_foreign_key_of_the_models_is_checked_one_way_or_the_other(db):
    names = set(db.scalars(text("SELECT conname FROM pg_constraint UNION ALL SELECT tgname FROM pg_trigger")))
    keys = [key for table in all_tables().tables.values() for key in table.foreign_key_constraints]
    for key in filter(is_checked_by_statement, keys):
        start = f"{key.table.name}_{key.column_keys[0]}"
        triggers = {f"{start}_check_{change}" for change in ("inserted", "updated", "deleted")}
        assert triggers <= names or f"{start}_fkey" in names, start
    assert sum(map(is_checked_by_statement, keys)) > 30


COPY_OF_A_RUN = """INSERT INTO runs (organization_id, automation_id, identity, contact_id, anchor_at, data, created_at)
    SELECT organization_id, automation_id, copy, {}, anchor_at, data, created_at
    FROM runs, generate_series(1, 200) AS copy"""


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (COPY_OF_A_RUN.format("contact_id - copy + 1"), "runs.contact_id refers to a row missing"),
        (COPY_OF_A_RUN.format("0"), "runs.contact_id refers to a row missing"),
        ("UPDATE sends SET run_id = 0", "sends.run_id refers to a row missing"),
        ("UPDATE events SET contact_id = 0", "events.contact_id refers to a row missing"),
        ("DELETE FROM contacts", "refers to a row deleted from contacts"),
        ("DELETE FROM orders", "refers to a row deleted from orders"),
        ("DELETE FROM prescriptions", "refers to a row deleted from prescriptions"),
        ("DELETE FROM runs", "sends.run_id refers to a row deleted"),
        ("UPDATE runs SET id = 0", "is not allowed on runs"),
    ],
)
def test_a_statement_cannot_leave_a_reference_to_nothing(new_shop, statement, message):
    shop = new_shop(automation(PRESCRIPTION))
    shop.send(DELIVERY)
    with pytest.raises(IntegrityError, match=message):
        shop.db.execute(text(statement))


def test_a_row_that_an_open_transaction_refers_to_cannot_be_deleted_meanwhile(shop):
    add_contact(shop)
    link = "INSERT INTO contact_links SELECT 1, organization_id, 1, '7', id FROM contacts"
    shop.db.execute(text(link))
    with engine().connect() as rival, pytest.raises(OperationalError, match="lock timeout"):
        rival.execute(text("SET LOCAL lock_timeout = '1ms'"))
        rival.execute(Contact.__table__.delete())
