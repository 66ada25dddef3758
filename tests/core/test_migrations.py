"""Rows of the first release's schema, taken through the later migrations."""

import uuid

import pytest
from alembic import command
from sqlalchemy import MetaData, select, text

from portal.automations.rules import StepDraft
from portal.core.database import engine
from portal.core.schema import alembic_config
from tests.support.shop import START

FILLERS = {"str": "", "int": 1, "bool": False, "datetime": START, "dict": {}, "bytes": b""}


@pytest.fixture
def upgraded(servers):
    """Stores rows under schema 0013, migrates, and returns a reader. It all happens in one discarded transaction."""
    with engine().connect() as database:
        database.execute(text("CREATE SCHEMA released; SET LOCAL search_path = released"))
        database.execute(text("SET LOCAL session_replication_role = replica"))  # The rows refer to nothing.
        command.upgrade(alembic_config(database), "0013")

        def tables():
            (metadata := MetaData()).reflect(database, schema="released")
            return {table.name: table for table in metadata.tables.values()}

        def upgrade(**rows):
            old = tables()
            for name, its_rows in rows.items():
                needed = (each for each in old[name].columns if not each.nullable and each.server_default is None)
                filled = {each.name: FILLERS.get(each.type.python_type.__name__, {}) for each in needed}
                for number, row in enumerate(its_rows, 1):
                    database.execute(old[name].insert().values(filled | {"id": number} | row))
            command.upgrade(alembic_config(database), "head")
            new = tables()
            return lambda name, *columns: database.execute(select(new[name].c[columns]).order_by(new[name].c.id)).all()

        yield upgrade


def test_a_send_s_latest_call_becomes_its_attempt_and_an_ai_text_gets_its_key(upgraded):
    sent, retried, writing = (uuid.uuid4() for _ in range(3))
    called = {"started_at": START, "run_id": 1, "step_id": 1}
    read = upgraded(
        steps=[{"ai_instructions": " Agradeça\r\n a compra. "}],
        sends=[
            called | {"state": "read", "attempt_id": sent, "provider_message_id": "m1", "ai_text": "Obrigada!"},
            called | {"state": "scheduled", "attempt_id": retried, "provider_message_id": "m2", "step_id": 2},
            {"state": "scheduled", "reason": "writing", "attempt_id": writing},
        ],
    )
    attempts = read("send_attempts", "send_id", "token", "state", "provider_message_id")
    assert attempts == [(1, sent, "read", "m1"), (2, retried, "failed", "m2")]
    key = StepDraft(0, "", ai_instructions="Agradeça a compra.").wording_key(by_ai=True)
    assert read("sends", "wording_key") == [(key,), (None,), (None,)]


def test_replies_become_conversations_and_a_lost_answer_still_leaves_its_customer_waiting(upgraded):
    people = [{"phone_key": "+1", "user_id": "BR.1"}, {"phone_key": "+1"}, {"user_id": "BR.2"}]
    read = upgraded(
        sends=[{"kind": "reply", "state": state} for state in ("read", "failed")],
        replies=[
            person | {"provider_message_id": str(number), "answer_id": answer_id}
            for number, (person, answer_id) in enumerate(zip(people, (1, 2, None), strict=True))
        ],
    )
    assert set(read("threads", "phone_key", "user_id", "last_at")) == {("+1", None, START), (None, "BR.2", START)}
    assert read("replies", "answer_lost") == [(False,), (True,), (False,)]


def test_first_entries_are_inferred_and_shared_phones_are_marked(upgraded):
    staff = {"role": "staff"}
    read = upgraded(
        users=[{"name": "Ana", "password_hash": "x", "last_affiliation_id": 2}, {"name": "Eva"}],
        affiliations=[
            *({"organization_id": each, **staff} for each in (1, 2, 3)),
            {"organization_id": 1, "user_id": 2, **staff},
        ],
        contacts=[{"phone_key": "+1"}, {"phone_key": "+1"}, {"phone_key": "+2"}],
        replies=[{"phone_key": key, "provider_message_id": key} for key in ("+1", "+2")],
    )
    entries = read("affiliations", "entered_at", "invited_as")
    assert entries == [(START, "Ana"), (START, None), (None, None), (None, "Eva")]
    assert read("replies", "shared_by") == [([1, 2],), (None,)]


def test_diagnostics_follow_revocations_and_active_automations(upgraded):
    undated = {"issued_on": START, "delivered_at": START, "event_id": 1}
    read = upgraded(
        connections=[{"public_id": uuid.uuid4(), "companies": {"": "Loja"}}],
        automations=[{"trigger": "receita_vencida", "active": True, "sender_id": 1, "company_ids": [], "weekdays": []}],
        contacts=[{"sender_id": 1}, {"sender_id": 1}, {"sender_id": 2}],
        orders=[{}],
        prescriptions=[{"rb_id": str(each), "contact_id": each, **undated} for each in (1, 2, 3)],
        consent_entries=[{"contact_id": 1, "kind": "revocation", "observed_at": START}],
        diagnostics=[{"id": 9, "prescription_id": 1}],
    )
    assert [(each, bool(resolved)) for each, resolved in read("diagnostics", "prescription_id", "resolved_at")] == [
        (2, False),
        (1, True),
    ]


def test_shops_come_from_the_connection_and_records_get_theirs(upgraded):
    went = {"contact_id": 1, "state": "sent", "started_at": START}
    read = upgraded(
        connections=[{"public_id": uuid.uuid4(), "companies": {"1": "Centro", "2": "Sul"}}],
        contacts=[{"company_id": "1"}, {}],
        orders=[{"contact_id": 1, "company_id": "2"}],
        runs=[{"contact_id": 1}],
        sends=[
            went | {"company_id": "2"},
            went | {"kind": "reply"},
            {"contact_id": 1, "run_id": 1, "state": "scheduled", "company_id": "2"},
        ],
        replies=[{"contact_id": 1}, {"provider_message_id": "stranger"}],
    )
    assert read("shops", "company_id", "name") == [("1", "Centro"), ("2", "Sul")]
    assert read("contacts", "company_ids") == [(["1", "2"],), (None,)]
    assert read("replies", "company_id") == [("2",), (None,)]
    assert read("sends", "company_id") == [("2",), ("2",), ("1",)]
    assert sorted(read("tallies", "company_id", "count")) == [("", -1), ("2", 1)]


def test_an_order_gets_its_day_from_its_sale_else_its_issue_else_its_first_event(upgraded):
    said = {"data": {"rb.order_issued_at": "05/10/2026"}}
    read = upgraded(
        orders=[
            {"rb_id": "1", "converted_at": START},
            {"rb_id": "2", "delivered_at": START},
            {"rb_id": "3", "released_at": START},
            {},
        ],
        runs=[{"order_id": 1, **said}],
        prescriptions=[{"order_id": 2, "issued_on": START, **said}],
    )
    days = [tuple(day and day.day for day in each) for each in read("orders", "issued_on", "bought_on")]
    assert days == [(5, 20), (5, 5), (None, 20), (None, None)]
