"""Contacts and the ledger have triggers where other tables have foreign keys."""

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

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
