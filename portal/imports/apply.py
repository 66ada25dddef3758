"""Carries out one batch. It is planned afresh under the organization's lock, since events never stop arriving."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date

from sqlalchemy import or_, text
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.automations.queries import automations_of
from portal.connections import homologation
from portal.connections.rules import Case
from portal.contacts.models import Contact, shop_field
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import Kind, is_greeted
from portal.core import clock
from portal.core.database import among, copy_rows, owned
from portal.imports import cutting
from portal.imports.check import ambiguity_errors
from portal.imports.effects import store_overruled, tell_journeys
from portal.imports.models import Batch, Import, Overwritten
from portal.imports.plan import Match, Plan, plan_batch
from portal.imports.queries import append_to_ledger, id_array, store_refused
from portal.imports.reading import Column
from portal.imports.rules import Person, typed
from portal.journeys import yearly

# Faster than COPY, which would parse the shared values again for every row. Each column travels as one text.
# A blank cell observes nothing, so that even an older event from RB may still fill that field in.
# Subqueries are worked out once, and not for every row.
_CREATE = text(r"""
    WITH people AS (
        SELECT unnest(string_to_array(:name, E'\t')) AS name,
               unnest(string_to_array(:name_key, E'\t')) AS name_key,
               unnest(string_to_array(:phone, E'\t')) AS phone,
               unnest(string_to_array(:phone_key, E'\t')) AS phone_key,
               unnest(string_to_array(:birth_date, E'\t', '')) AS birth_date,
               unnest(string_to_array(:email, E'\t', '')) AS email
    ), added AS (
        INSERT INTO contacts (
            name, name_key, phone, phone_key, birth_date, email,
            organization_id, sender_id, company_id, company_ids, created_at, observed
        )
        SELECT name, coalesce(name_key, ''), phone, phone_key, birth_date::date, email,
               :organization_id, :sender_id, :company_id, CAST(:company_ids AS text[]), :now,
               CASE WHEN birth_date IS NULL AND email IS NULL
                        THEN (SELECT CAST(:observed AS jsonb) - 'birth_date' - 'email')
                    WHEN birth_date IS NULL THEN (SELECT CAST(:observed AS jsonb) - 'birth_date')
                    WHEN email IS NULL THEN (SELECT CAST(:observed AS jsonb) - 'email')
                    ELSE CAST(:observed AS jsonb) END
        FROM people
        RETURNING id
    )
    SELECT array_agg(id) FROM added
""")


def apply_batch(session: Session, upload: Import, batch: Batch) -> bool:
    """Returns False if it only cut the batch, which was too much work for one turn of the lock."""
    assert batch.rows is not None
    plan = plan_batch(session, upload.organization_id, batch.rows.decode(), upload.renewed_at, upload.destination)
    automations = automations_of(session, upload.organization_id)
    if cutting.cut_rows(session, upload, batch, _work_of(plan, automations)):
        return False
    created_ids = _create(session, upload, plan.new)
    updated = _overwrite(session, upload, plan.updates)

    contact_ids = dict(zip([person.line for person in plan.new], created_ids, strict=True))
    contact_ids |= {match.person.line: match.contact.id for match in plan.updates}
    entries = defaultdict(list)
    for line, kind in plan.entries.items():
        entries[kind].append(contact_ids[line])
    grant_ids = append_to_ledger(session, upload, Kind.GRANT, upload.renewed_at, entries[Kind.GRANT])
    append_to_ledger(session, upload, Kind.REVOCATION, clock.now(), entries[Kind.REVOCATION])
    _tell_journeys(session, upload, plan, automations, created_ids, updated)

    columns = {Column(name): index for name, index in (upload.columns or {}).items()}
    refused = [(error, False) for error in ambiguity_errors(plan, columns, len(upload.headers))]
    store_refused(session, upload, refused, batch.number)
    _remember_listed(upload, batch, plan.updates + plan.unchanged)
    batch.rows, batch.applied_at = None, clock.now()
    batch.created_ids, batch.grant_ids = id_array(created_ids), id_array(grant_ids)
    batch.updated_ids = id_array(contact.id for contact in updated)
    upload.counts = dict(Counter(upload.counts) + plan.counts)
    return True


def _work_of(plan: Plan, automations: Sequence[Automation]) -> float:
    dated = sum(1 for each in plan.new if each.birth_date) if yearly.having_a_date(automations) else 0
    return len(plan.updates) + (len(plan.updates) + dated) * cutting.yearly_work(automations)


def _create(session: Session, upload: Import, people: Sequence[Person]) -> list[int]:
    """Returns their ids, which are drawn in the rows' order."""
    if not people:
        return []
    columns = {
        "name": [each.name for each in people],
        "name_key": [each.name_key for each in people],
        "phone": [each.phone for each in people],
        "phone_key": [each.phone_key for each in people],
        "birth_date": [each.birth_date for each in people],
        "email": [each.email for each in people],
    }
    shared = {
        "organization_id": upload.organization_id,
        "sender_id": upload.sender_id,
        "company_id": upload.company_id,
        "company_ids": upload.company_ids,
        "now": clock.now(),
        "observed": json.dumps(dict.fromkeys(("name", "phone", "birth_date", "email"), upload.stamp)),
    }
    return sorted(session.scalar(_CREATE, shared | {name: "\t".join(values) for name, values in columns.items()}))


def _overwrite(session: Session, upload: Import, updates: Sequence[Match]) -> Sequence[Contact]:
    matches = {match.contact.id: match for match in updates}
    contacts = contacts_by_id(session, upload.organization_id, matches) if matches else []
    replaced = []
    for contact in contacts:
        values = matches[contact.id].values
        before = {
            name: [getattr(contact, name) and str(getattr(contact, name)), contact.observed.get(name)]
            for name in values
        }
        if matches[contact.id].joins_shop and upload.company_id:
            before[shop_field(upload.company_id)] = [None, None]
            contact.join_shop(upload.company_id, upload.stamp)
        if before:
            replaced.append((upload.id, contact.id, json.dumps(before)))
            contact.overrule(typed(values), dict.fromkeys(values, upload.stamp))
    if replaced:
        store_overruled(session, upload.organization_id, contacts)
        copy_rows(session, Overwritten.__tablename__, ("import_id", "contact_id", "fields"), replaced)
    return contacts


def _tell_journeys(
    session: Session,
    upload: Import,
    plan: Plan,
    automations: Sequence[Automation],
    created_ids: list[int],
    updated: Sequence[Contact],
) -> None:
    organization_id, touched = upload.organization_id, list(updated)
    born = [person.birth_date for person in plan.new] + [each.values.get("birth_date", "") for each in plan.updates]
    if any(is_greeted(date.fromisoformat(day)) for day in born if day):
        homologation.note(session.connection(), organization_id, Case.BIRTHDAY_BY_IMPORT)
    if dated := yearly.having_a_date(automations):
        touched += session.scalars(owned(Contact, organization_id).where(among(Contact.id, created_ids), or_(*dated)))
    consent_changed = {each.contact.id for each in plan.updates if each.person.line in plan.entries}
    tell_journeys(session, organization_id, touched, consent_changed)


def _remember_listed(upload: Import, batch: Batch, matches: Sequence[Match]) -> None:
    batch.listed_ids = id_array(match.contact.id for match in matches)
    batch.stated = {
        name: [match.contact.id for match in matches if getattr(match.person, name)]
        for name in ("birth_date", "email", "consent")
    }
    if upload.company_id:
        batch.stated[shop_field(upload.company_id)] = [match.contact.id for match in matches]
