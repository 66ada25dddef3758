"""What one batch would do to the contacts as they are now. The check reports it, and applying carries it out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy.orm import Session

from portal.contacts import ledger
from portal.contacts.rules import Consent, Kind, Standing, first_names_differ
from portal.imports.batching import people_in
from portal.imports.queries import holders_of, listed_by, refusals_of
from portal.imports.rules import NO_SHOP, Destination, Holder, Person, changes_to, entry_for, matches_among

_NO_CONSENT = Consent(Standing.UNKNOWN)


@dataclass(slots=True)
class Match:
    contact: Holder
    person: Person
    values: dict[str, str]
    """Those that differ from the contact's."""
    standing: Standing
    joins_shop: bool = False
    is_hidden: bool = False
    """Whether only other shops have the contact. It is then reported as new, and only its blanks are filled."""


@dataclass
class Plan:
    new: list[Person] = field(default_factory=list)
    entries: dict[int, Kind] = field(default_factory=dict)
    """What each person's consent cell adds to the ledger, by line."""
    updates: list[Match] = field(default_factory=list)
    unchanged: list[Match] = field(default_factory=list)
    ambiguous: list[Person] = field(default_factory=list)
    stay_revoked: list[Person] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def plan_batch(
    session: Session, organization_id: int, batch: str, renewed_at: datetime | None, destination: Destination = NO_SHOP
) -> Plan:
    people, plan = people_in(batch), Plan()
    phone_keys = [person.phone_key for person in people]
    contacts = holders_of(session, organization_id, phone_keys)
    if destination.limited_to:
        contacts = _within_reach(contacts, people, destination)
    consents = ledger.consents_of(session, organization_id, contacts)
    inherited = ledger.consents_of_phones(session, organization_id, phone_keys)
    holders: dict[str, dict[str, list[Holder]]] = defaultdict(lambda: defaultdict(list))
    for contact in contacts:
        holders[contact.phone_key][contact.name_key or contact.name].append(contact)
    _recall_relatives(session, organization_id, people, holders)

    for person in people:
        found = matches_among(person, holders[person.phone_key]) if person.phone_key in holders else ()
        if len(found) > 1:
            plan.ambiguous.append(person)
            continue
        consent = consents[found[0].id] if found else inherited.get(person.phone_key, _NO_CONSENT)
        entry = entry_for(person.consent, consent, renewed_at)
        if found:
            match = _match(found[0], person, consent.standing, destination)
            (plan.updates if match.values or entry or match.joins_shop else plan.unchanged).append(match)
        else:
            plan.new.append(person)
        if entry:
            plan.entries[person.line] = entry
        elif person.consent and consent.is_refused:
            plan.stay_revoked.append(person)
        if person.later_lines:
            plan.counts["merged"] += len(person.later_lines)

    hidden = sum(each.is_hidden for each in plan.updates)
    plan.counts.update(
        created=len(plan.new) + hidden,
        updated=len(plan.updates) - hidden,
        unchanged=len(plan.unchanged),
        errors=sum(1 + len(person.later_lines) for person in plan.ambiguous),
        revoked=list(plan.entries.values()).count(Kind.REVOCATION),
        stay_revoked=len(plan.stay_revoked),
        relatives=sum([person.has_relatives for person in people]),
        renamed=sum(map(_changes_first_name, plan.updates)),
    )
    return plan


def _within_reach(contacts: Sequence[Holder], people: Sequence[Person], destination: Destination) -> list[Holder]:
    """The uploader's own contacts, and of other shops' only one with a row's very name and phone."""
    own = [each for each in contacts if not destination.hides(each.company_ids)]
    wanted = {(each.phone_key, each.name_key) for each in people} - {(each.phone_key, each.name_key) for each in own}
    others = {(each.phone_key, each.name_key): each for each in sorted(contacts, key=lambda each: -each.id)}
    return own + [each for key, each in others.items() if key in wanted and each.name_key]


def _match(contact: Holder, person: Person, standing: Standing, destination: Destination) -> Match:
    values, is_hidden = changes_to(contact, person), destination.hides(contact.company_ids)
    if is_hidden:
        values = {name: value for name, value in values.items() if not getattr(contact, name)}
    return Match(contact, person, values, standing, destination.is_new_to(contact), is_hidden)


def _recall_relatives(
    session: Session, organization_id: int, people: Sequence[Person], holders: Mapping[str, Mapping[str, list[Holder]]]
) -> None:
    """Marks a mended row as a relative's, if the file that refused it brought somebody else with its phone."""
    strangers = [
        person
        for person in people
        if person.phone_key in holders and (person.name_key or person.name) not in holders[person.phone_key]
    ]
    if not (refusals := refusals_of(session, organization_id, strangers) if strangers else {}):
        return
    ids = {key: {each.id for named in by_name.values() for each in named} for key, by_name in holders.items()}
    listed = listed_by(session, set().union(*refusals.values()), set().union(*ids.values()))
    for person in strangers:
        import_ids = set(refusals.get(person.name_key, ()))
        names = (named[0].name for named in holders[person.phone_key].values())
        if all(first_names_differ(name, person.name) for name in names):  # The name may be what was mended.
            import_ids.update(refusals.get(person.phone_key, ()))
        person.has_relatives |= any(listed[each] & ids[person.phone_key] for each in import_ids)


def _changes_first_name(match: Match) -> bool:
    return "name" in match.values and first_names_differ(match.contact.name, match.person.name)
