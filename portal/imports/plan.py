"""What one batch would do to the contacts as they are now. The check reports it, and applying carries it out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy.orm import Session

from portal.contacts import ledger, many_consents, merges
from portal.contacts.models import shop_field
from portal.contacts.rules import Consent, Kind, Standing, first_names_differ
from portal.core import clock
from portal.imports.batching import people_in
from portal.imports.history import rules as history
from portal.imports.history.queries import codes_known, stored_on
from portal.imports.queries import holders_of
from portal.imports.relatives import mark_relatives
from portal.imports.rules import (
    NO_SHOP,
    Destination,
    Holder,
    Person,
    Refusal,
    changes_to,
    entry_for,
    has_too_many_tags,
    matches_among,
)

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
    refused: list[tuple[Person, Refusal]] = field(default_factory=list)
    """For any other cause than being ambiguous."""
    news: dict[int, history.News] = field(default_factory=dict)
    """What each person's history cells add, by line."""
    known_phones: set[str] = field(default_factory=set)
    """The keys of those that the ledger speaks of, itself or through a row's RB code."""

    @property
    def refusals(self) -> Iterator[tuple[Person, Refusal]]:
        yield from ((person, Refusal.AMBIGUOUS) for person in self.ambiguous)
        yield from self.refused

    def stated(self, destination: Destination) -> dict[str, list[int]]:
        """For each thing that a row can say, the known contacts, purchases or prescriptions of which one says it."""
        matches = self.updates + self.unchanged
        stated = {
            "birth_date": [match.contact.id for match in matches if match.person.birth_date],
            "email": [match.contact.id for match in matches if match.person.email],
            "consent": [match.contact.id for match in matches if match.person.consent],
        }
        if self.news:
            stated |= {
                "tags": [match.contact.id for match in matches if match.person.tags],
                "code": [match.contact.id for match in matches if match.person.code],
                "purchase": [its_id for news in self.news.values() for its_id in news.listed_purchases],
                "prescription": [its_id for news in self.news.values() for its_id in news.listed_prescriptions],
            }
        for match in matches if destination.company_id or self.news else ():
            for company_id in destination.shops_of(match.person):
                stated.setdefault(shop_field(company_id), []).append(match.contact.id)
        return stated


def plan_batch(
    session: Session, organization_id: int, batch: str, renewed_at: datetime | None, destination: Destination = NO_SHOP
) -> Plan:
    return _Planner(session, organization_id, people_in(batch), renewed_at, destination).plan()


class _Planner:
    def __init__(
        self,
        session: Session,
        organization_id: int,
        people: Sequence[Person],
        renewed_at: datetime | None,
        destination: Destination,
    ) -> None:
        self._people, self._renewed_at, self._destination = people, renewed_at, destination
        phone_keys = [person.phone_key for person in people]
        contacts = holders_of(session, organization_id, phone_keys)
        if destination.limited_to:
            contacts = _within_reach(contacts, people, destination)
        self._inherited = ledger.consents_of_phones(session, organization_id, phone_keys)
        self._consents = many_consents.consents_of(session, organization_id, contacts, self._inherited)
        merged = merges.by_former_identity(session, organization_id, phone_keys)
        self._merged = {key: each.id for key, each in merged.items() if not destination.hides(each.company_ids)}
        self._families: dict[str, dict[str, list[Holder]]] = {}
        for contact in contacts:
            family = self._families.setdefault(contact.phone_key, {})
            family.setdefault(contact.name_key or contact.name, []).append(contact)
        if contacts:
            mark_relatives(session, organization_id, people, self._families)

        with_past = [person for person in people if person.histories]
        self._by_id = {contact.id: contact for contact in contacts} if with_past else {}
        self._stored = stored_on(session, organization_id, self._by_id, destination.limited_to)
        codes = codes_known(session, organization_id, {each.code for each in with_past} - {""}, self._by_id)
        self._linked, self._revoked_codes = codes.contact_ids, codes.revoked
        self._linked_ids = set(codes.contact_ids.values())
        self._relinked = {each.phone_key for each in with_past if each.code and each.code not in self._linked}
        self._taken: set[int | str] = set()
        """The contacts and the codes that a person of this batch already has."""
        self._messageable: set[int] = set()
        self._plan = Plan(known_phones={each.phone_key for each in with_past if each.code in codes.revoked})
        self._plan.known_phones.update(self._inherited)

    def plan(self) -> Plan:
        plan, people = self._plan, self._people
        if self._linked or self._relinked:  # A code is surer than a name, so its person chooses first.
            people = sorted(people, key=lambda each: (each.code not in self._linked, not each.code))
        for person in self._without_strangers(people):
            self._add(person)
        hidden = sum([each.is_hidden for each in plan.updates])
        refused = [person for person, _refusal in plan.refusals]
        repeats = sum([len(person.later_lines) for person in people if person.later_lines])
        refused_repeats = sum(len(person.later_lines) for person in refused)
        plan.counts.update(
            created=len(plan.new) + hidden,
            updated=len(plan.updates) - hidden,
            unchanged=len(plan.unchanged),
            merged=repeats - refused_repeats,
            errors=len(refused) + refused_repeats,
            revoked=list(plan.entries.values()).count(Kind.REVOCATION),
            stay_revoked=len(plan.stay_revoked),
            relatives=sum([person.has_relatives for person in people]),
            renamed=sum(map(_changes_first_name, plan.updates)),
        )
        found = ((news, line in self._messageable) for line, news in plan.news.items())
        plan.counts += history.count(found, clock.day_of(clock.now()))
        return plan

    def _without_strangers(self, people: Sequence[Person]) -> Sequence[Person]:
        """Adds at once those of whom neither the file's history nor the portal has more to say. Returns the others."""
        known = self._families.keys() | self._inherited.keys() | {phone_key for phone_key, _ in self._merged}
        strangers = [each for each in people if not (each.histories or each.phone_key in known)]
        kinds = {said: entry_for(said, _NO_CONSENT, self._renewed_at) for said in (True, False, None)}
        self._plan.new += strangers
        self._plan.entries |= {each.line: kind for each in strangers if (kind := kinds[each.consent])}
        return (
            [each for each in people if each.histories or each.phone_key in known]
            if len(strangers) < len(people)
            else ()
        )

    def _add(self, person: Person) -> None:
        plan = self._plan
        contact = self._contact_of(person) if person.histories or person.phone_key in self._families else None
        if self._merged and self._was_merged_away(person, contact):
            contact = Refusal.MERGED
        if isinstance(contact, Refusal):
            if contact is Refusal.AMBIGUOUS:
                plan.ambiguous.append(person)
            else:
                plan.refused.append((person, contact))
            return
        consent = self._consents[contact.id] if contact else self._inherited.get(person.phone_key, _NO_CONSENT)
        entry = entry_for(person.consent, consent, self._renewed_at)
        is_refused, news = consent is not _NO_CONSENT and consent.is_refused, None
        if person.histories:
            stored = self._stored.get(contact.id, history.NOTHING) if contact else history.NOTHING
            code = "" if person.code in self._linked else person.code
            news = plan.news[person.line] = history.news_in(person.histories.values(), code, stored)
            is_refused |= person.code in self._revoked_codes
        if is_refused and not entry and person.phone_key in self._relinked and person.phone_key in self._inherited:
            # A link may take a relative's revocation off the phone, and the row's own word must then stand.
            entry = entry_for(person.consent, _NO_CONSENT, None)
        if entry:
            plan.entries[person.line] = entry
        if is_refused and person.consent and not (entry and self._renewed_at):
            plan.stay_revoked.append(person)
        elif news and (entry is Kind.GRANT or (consent.stands and not entry and not is_refused)):
            self._messageable.add(person.line)
        if contact:
            match = _match(contact, person, consent.standing, self._destination)
            (plan.updates if match.values or entry or match.joins_shop or news else plan.unchanged).append(match)
        else:
            plan.new.append(person)

    def _was_merged_away(self, person: Person, match: Holder | Refusal | None) -> bool:
        """Whether the row is a merged contact's old self, and would bring it back or take over a relative."""
        if (merged_id := self._merged.get((person.phone_key, person.name_key))) is None:
            return False
        return not (isinstance(match, Holder) and (match.id == merged_id or match.name_key == person.name_key))

    def _contact_of(self, person: Person) -> Holder | Refusal | None:
        """None means a new contact."""
        if person.code in self._taken:
            return Refusal.CODE_REPEATED
        if person.code in self._linked:
            contact = self._by_id.get(self._linked[person.code])
            if not contact or contact.phone_key != person.phone_key or first_names_differ(contact.name, person.name):
                return Refusal.CODE_OF_ANOTHER
            found: Sequence[Holder] = [contact]
        else:
            found = matches_among(person, self._candidates(person))
        if len(found) > 1 or (found and found[0].id in self._taken):
            return Refusal.AMBIGUOUS
        if person.histories:
            if has_too_many_tags(found[0].tags if found else "", person):
                return Refusal.TOO_MANY_TAGS
            if person.code:
                self._taken.update([person.code, *(each.id for each in found)])
        return found[0] if found else None

    def _candidates(self, person: Person) -> Mapping[str, list[Holder]]:
        """A contact linked to another of RB's customers is no match for a code, as it is none for an event."""
        family = self._families.get(person.phone_key, {})
        if not (person.code and family):
            return family
        free = {
            key: [each for each in named if each.id not in self._linked_ids and each.id not in self._taken]
            for key, named in family.items()
        }
        person.has_relatives |= free != family
        return free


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
    return Match(contact, person, values, standing, bool(destination.shops_new_to(contact, person)), is_hidden)


def _changes_first_name(match: Match) -> bool:
    return "name" in match.values and first_names_differ(match.contact.name, match.person.name)
