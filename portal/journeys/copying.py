"""Gives new contacts the runs, sends and decisions that the engine gave to one just like them.

So thousands enter in a few statements, and the engine still takes every decision.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core import bulk
from portal.core.database import Record, among
from portal.journeys.models import Decision
from portal.messages.models import Run, Send


class Copy(NamedTuple):
    """All in which a contact's entry differs from its model's. The model has at most one run in each automation."""

    model_id: int
    contact_id: int
    identity: str
    anchor_at: str
    data: str = ""
    order_id: int | None = None
    prescription_id: int | None = None


_GIVEN = dict(zip(Copy._fields, ("bigint", "bigint", "text", "timestamptz", "jsonb", "bigint", "bigint"), strict=True))


def _insert(model: type[Record], **differences: str) -> str:
    """Every other column is taken from the row called `model`."""
    names = [each.name for each in model.__table__.columns if each.name != "id" or "id" in differences]
    values = (differences.get(name, f"model.{name}") for name in names)
    return f"INSERT INTO {model.__tablename__} ({', '.join(names)}) SELECT {', '.join(values)}"


_OWN = {name: f"copies.{name}" for name in ("id", "contact_id", "identity", "anchor_at", "order_id", "prescription_id")}
_SHIFTED = {name: f"model.{name} + shift" for name in ("due_at", "next_try_at")}
# The `+ 0` keeps PostgreSQL from reading the index of all of an automation's runs.
_RUNS = bulk.ColumnStatement(
    _GIVEN,
    f"""
    , model_runs AS MATERIALIZED (
        SELECT * FROM runs WHERE contact_id = ANY (:model_ids) AND automation_id + 0 = ANY (:automation_ids)
    )
    , model_sends AS MATERIALIZED (SELECT * FROM sends WHERE contact_id = ANY (:model_ids))
    , copies AS MATERIALIZED (
        SELECT given.*, nextval((SELECT pg_get_serial_sequence('runs', 'id')::regclass)) AS id,
               model.id AS model_run_id, given.anchor_at - model.anchor_at AS shift
        FROM given JOIN model_runs AS model ON model.contact_id = model_id
    ), runs_added AS (
        {_insert(Run, **_OWN, data="coalesce(copies.data, model.data)", renew_at="model.renew_at + shift")}
        FROM copies JOIN model_runs AS model ON model.id = model_run_id
    )
    {_insert(Send, **_SHIFTED, run_id="copies.id", contact_id="copies.contact_id")}
    FROM copies JOIN model_sends AS model ON model.run_id = model_run_id
    """,
)
_DECISIONS = bulk.ColumnStatement(
    _GIVEN,
    f"""
    , model AS MATERIALIZED (SELECT * FROM decisions WHERE id = ANY (:decision_ids))
    {_insert(Decision, contact_id="given.contact_id", prescription_id="given.prescription_id")}
    FROM given JOIN model ON model.contact_id = model_id
    """,
)
_SENDERS = bulk.ColumnStatement(
    _GIVEN,
    """
    UPDATE contacts SET sender_id = (SELECT sender_id FROM contacts AS model WHERE model.id = model_id)
    FROM given WHERE contacts.id = given.contact_id AND contacts.sender_id IS NULL
    """,
)


def copy_entries(
    session: Session, automations: Collection[Automation], copies: Sequence[Sequence[object]], *, had_no_sender: bool
) -> None:
    """Call it once the models have been put to these automations, and before any other decision on them is noted.

    Each copy has the values of a `Copy`, or only those that have no default.
    """
    if not copies:
        return
    session.flush()
    columns, automation_ids = list(zip(*copies, strict=True)), [each.id for each in automations]
    model_ids = list(set(columns[0]))
    _RUNS.execute(session, columns, model_ids=model_ids, automation_ids=automation_ids)
    noted = select(Decision.id).where(
        among(Decision.contact_id, model_ids), among(Decision.automation_id, automation_ids)
    )
    if decision_ids := list(session.scalars(noted)):
        _DECISIONS.execute(session, columns, decision_ids=decision_ids)
    served = select(Contact.id).where(among(Contact.id, model_ids), Contact.sender_id.is_not(None))
    if had_no_sender and (served_ids := set(session.scalars(served))):
        theirs = [each[:2] for each in copies if each[0] in served_ids]
        _SENDERS.execute(session, list(zip(*theirs, strict=True)))
