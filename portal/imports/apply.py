"""Carries out one batch. It is planned afresh under the organization's lock, since events never stop arriving."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.automations.queries import automations_of
from portal.connections import homologation
from portal.connections.rules import Case
from portal.contacts.models import Contact, shop_field
from portal.contacts.queries import contacts_by_id, contacts_with_phones
from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE, Kind
from portal.core import bulk, clock
from portal.core.database import copy_rows
from portal.imports import cutting
from portal.imports.check import ambiguity_errors
from portal.imports.effects import store_overruled, tell_journeys
from portal.imports.history import storing
from portal.imports.models import Batch, Import, Overwritten
from portal.imports.newcomers import Newcomers
from portal.imports.plan import Match, Plan, plan_batch
from portal.imports.queries import append_to_ledger, id_array, store_refused
from portal.imports.rules import Person, as_cell, name_keys, typed
from portal.journeys import reminders
from portal.journeys.facts import Facts

_SHOP_SEPARATOR = "\x1f"
# A blank cell observes nothing, so that even an older event from RB may still fill that field in.
# Subqueries are worked out once, and not for every row.
_CREATE = bulk.ColumnInsert(
    dict.fromkeys(("name", "name_key", "phone", "phone_key", "birth_date", "email", "shops", "tags"), "text"),
    f"""
    INSERT INTO contacts (
        name, name_key, phone, phone_key, birth_date, email, tags,
        organization_id, sender_id, company_id, company_ids, created_at, observed
    )
    SELECT name, coalesce(name_key, ''), phone, phone_key, birth_date::date, email, string_to_array(tags, ';'),
           :organization_id, :sender_id, coalesce(split_part(shops, '{_SHOP_SEPARATOR}', 1), :company_id),
           coalesce(string_to_array(shops, '{_SHOP_SEPARATOR}'), CAST(:company_ids AS text[])), :now,
           CASE WHEN birth_date IS NULL AND email IS NULL
                    THEN (SELECT CAST(:observed AS jsonb) - 'birth_date' - 'email')
                WHEN birth_date IS NULL THEN (SELECT CAST(:observed AS jsonb) - 'birth_date')
                WHEN email IS NULL THEN (SELECT CAST(:observed AS jsonb) - 'email')
                ELSE CAST(:observed AS jsonb) END
    FROM given
    """,
)


def apply_batch(session: Session, upload: Import, batch: Batch) -> bool:
    """Returns False if it only cut the batch, which was too much work for one turn of the lock."""
    assert batch.rows is not None
    plan = plan_batch(session, upload.organization_id, batch.rows.decode(), upload.renewed_at, upload.destination)
    automations = automations_of(session, upload.organization_id)
    newcomers, touched = Newcomers(session, upload, plan, automations), _touched(plan, automations)
    if cutting.cut_rows(session, upload, batch, _work_of(plan, automations, newcomers, touched)):
        return False
    created_ids = _create(session, upload, plan.new)
    contacts = _overwrite(session, upload, touched)

    contact_ids = dict(zip([person.line for person in plan.new], created_ids, strict=True))
    contact_ids |= {match.person.line: match.contact.id for match in plan.updates}
    grant_ids = _record_consents(session, upload, plan, contact_ids)
    added = storing.store(session, upload, {contact_ids[line]: news for line, news in plan.news.items() if news})
    _tell_journeys(session, upload, plan, contacts)
    newcomers.plan_yearly(created_ids)
    if following := reminders.following(automations):
        _remind(session, upload, plan, following, newcomers, created_ids, added, contacts)

    refused = [(error, False) for error in ambiguity_errors(plan, upload.layout, len(upload.headers))]
    store_refused(session, upload, refused, batch.number)
    batch.listed_ids = id_array([match.contact.id for match in plan.updates + plan.unchanged])
    batch.stated = plan.stated(upload.destination)
    batch.rows, batch.applied_at = None, clock.now()
    batch.created_ids, batch.grant_ids = id_array(created_ids), id_array(grant_ids)
    batch.updated_ids = id_array(match.contact.id for match in plan.updates)
    upload.counts = dict(Counter(upload.counts) + plan.counts)
    return True


def _touched(plan: Plan, automations: Sequence[Automation]) -> list[Match]:
    """The updates that change the contact or its journeys. The others only add to its history."""
    following = reminders.following(automations)
    past = reminders.last_expiry_past(following, clock.now()).isoformat() if following else "9"

    def concerns_journeys(match: Match) -> bool:
        if (news := plan.news.get(match.person.line)) is None:
            return False
        is_reminded = bool(news.expiries) or any(each.expires_on > past for each in news.prescriptions)
        return is_reminded or match.person.phone_key in plan.known_phones

    return [
        match
        for match in plan.updates
        if match.values or match.joins_shop or match.person.line in plan.entries or concerns_journeys(match)
    ]


def _work_of(plan: Plan, automations: Sequence[Automation], newcomers: Newcomers, touched: Sequence[Match]) -> float:
    greeted, reminded = newcomers.judged_alone()
    yearly_work, reminder_work = cutting.yearly_work(automations), cutting.reminder_work(automations)
    rows = sum([len(news.purchases) + len(news.prescriptions) for news in plan.news.values()])
    reminds = any(news.prescriptions or news.expiries for news in plan.news.values())
    copied = sum([bool(each.birth_date) for each in plan.new]) * yearly_work + len(plan.new) * reminder_work * reminds
    judged = len(touched) * (1 + yearly_work + reminder_work * reminds) + greeted * yearly_work
    return judged + reminded * reminder_work + cutting.IN_SQL * (len(plan.new) + copied + cutting.HISTORY_ROW * rows)


def _create(session: Session, upload: Import, people: Sequence[Person]) -> list[int]:
    """Returns their ids, which are drawn in the rows' order."""
    if not people:
        return []
    names = [each.name for each in people]
    columns = [
        names,
        name_keys(names),
        [each.phone for each in people],
        [each.phone_key for each in people],
        [each.birth_date for each in people],
        [each.email for each in people],
    ]
    if upload.has_history:
        shops_of = upload.destination.shops_of
        columns += [_SHOP_SEPARATOR.join(shops_of(each)) for each in people], [each.tags for each in people]
    return _CREATE.run_on_columns(
        session,
        columns,
        organization_id=upload.organization_id,
        sender_id=upload.sender_id,
        company_id=upload.company_id,
        company_ids=upload.company_ids,
        now=clock.now(),
        observed=json.dumps(dict.fromkeys(("name", "phone", "birth_date", "email"), upload.stamp)),
    )


def _overwrite(session: Session, upload: Import, updates: Sequence[Match]) -> Sequence[Contact]:
    matches = {match.contact.id: match for match in updates}
    contacts = contacts_by_id(session, upload.organization_id, matches) if matches else []
    replaced = []
    for contact in contacts:
        match = matches[contact.id]
        before = {name: [as_cell(getattr(contact, name)), contact.observed.get(name)] for name in match.values}
        for company_id in upload.destination.shops_new_to(match.contact, match.person):
            before[shop_field(company_id)] = [None, None]
            contact.join_shop(company_id, upload.stamp)
        if before:
            replaced.append((upload.id, contact.id, json.dumps(before)))
            contact.overrule(typed(match.values), dict.fromkeys(match.values, upload.stamp))
    if replaced:
        store_overruled(session, upload.organization_id, contacts)
        copy_rows(session, Overwritten.__tablename__, ("import_id", "contact_id", "fields"), replaced)
    return contacts


def _record_consents(session: Session, upload: Import, plan: Plan, contact_ids: Mapping[int, int]) -> list[int]:
    """Returns the ids of the grants."""
    entries = defaultdict(list)
    for line, kind in plan.entries.items():
        entries[kind].append(contact_ids[line])
    grant_ids = append_to_ledger(session, upload, Kind.GRANT, upload.renewed_at, entries[Kind.GRANT])
    append_to_ledger(session, upload, Kind.REVOCATION, clock.now(), entries[Kind.REVOCATION])
    return grant_ids


def _tell_journeys(session: Session, upload: Import, plan: Plan, updated: Collection[Contact]) -> None:
    organization_id, unknown = upload.organization_id, ("", PLACEHOLDER_BIRTH_DATE.isoformat())
    born = chain((each.birth_date for each in plan.new), (each.values.get("birth_date", "") for each in plan.updates))
    if any(day not in unknown for day in born):
        homologation.note(session.connection(), organization_id, Case.BIRTHDAY_BY_IMPORT)
    consent_changed = {each.contact.id for each in plan.updates if each.person.line in plan.entries}
    # A link brings its customer's revocation along, and takes it off the relatives who share the phone.
    people = chain(plan.new, (each.person for each in plan.updates)) if plan.known_phones else ()
    linked = {each.phone_key for each in people if each.code and plan.news[each.line].code} & plan.known_phones
    relatives = contacts_with_phones(session, organization_id, linked) if linked else ()
    consent_changed.update(each.id for each in relatives)
    tell_journeys(session, organization_id, {*updated, *relatives}, consent_changed)


def _remind(
    session: Session,
    upload: Import,
    plan: Plan,
    following: Sequence[Automation],
    newcomers: Newcomers,
    created_ids: Sequence[int],
    added: Sequence[storing.Added],
    updated: Collection[Contact],
) -> None:
    now = clock.now()
    past = reminders.last_expiry_past(following, now).isoformat()
    newcomers.plan_reminders(created_ids, added, now)
    new_ids = {each.id for each in added if each.row.expires_on > past}
    new_ids.update(its_id for news in plan.news.values() for its_id in news.expiries)
    if updated and new_ids:
        reminders.follow_new(Facts(session, upload.organization_id, updated), new_ids)
    reminders.note_past(session, following, [each[:2] for each in added if "" < each.row.expires_on <= past])
