"""Finds the contact behind each of RB's customers, for a batch of events at once."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlalchemy.orm import Session

from portal.contacts import merges, queries
from portal.contacts.models import Contact, Link
from portal.contacts.rules import Profile, first_names_differ, is_greeted
from portal.core import bulk, phones
from portal.core.text import fold


class AmbiguousContactError(Exception):
    """Several contacts could be this customer, and only a person can tell which."""


def is_somebody_else(session: Session, contact: Contact, profile: Profile) -> bool:
    """Whether a contact with the customer's phone is a relative. Another first name alone may be a nickname."""
    if not first_names_differ(contact.name, profile.name):
        return False
    has_other_birth = is_greeted(contact.birth_date) and contact.birth_date != profile.birth_date
    return has_other_birth or queries.has_history(session, contact)


def observe_profile(contact: Contact, profile: Profile, observed_at: datetime, received_at: datetime) -> None:
    """Takes in what an event says of the person. In any order of events, a real phone outranks a filler."""
    values = vars(profile)
    if phones.is_filler(profile.phone):
        contact.phone = contact.phone or profile.phone
        values = values | {"phone": None}
    elif contact.phone and phones.is_filler(contact.phone):
        contact.overrule({}, {"phone": None})
    contact.observe(values, observed_at, received_at)


class Directory:
    """Use it under the organization's lock, or two workers could create one customer twice."""

    def __init__(
        self, session: Session, organization_id: int, access_version: int, customers: Collection[tuple[str, Profile]]
    ) -> None:
        self._session, self._organization_id, self._access_version = session, organization_id, access_version
        self._linked = queries.linked_contacts(session, organization_id, access_version, (id for id, _ in customers))
        unlinked = (profile.phone for customer_id, profile in customers if customer_id not in self._linked)
        numbers = [phone for phone in unlinked if not phones.is_filler(phone)]
        self._unlinked: dict[str, list[Contact]] = defaultdict(list)
        for contact in queries.contacts_with_phones(session, organization_id, numbers, unlinked_in=access_version):
            self._unlinked[contact.phone_key].append(contact)
        former = merges.by_former_identity(session, organization_id, map(phones.match_key, numbers)) if numbers else {}
        free = queries.without_link(session, set(former.values()), access_version)
        self._merged = {identity: contact for identity, contact in former.items() if contact in free}
        """The unlinked contacts that had a customer's phone and name before a merge."""
        self._new_links: dict[str, Contact] = {}

    def find(self, customer_id: str, profile: Profile) -> Contact | None:
        """Finds the customer by link; else as the only unlinked contact with the phone; else by the full name."""
        if contact := self._linked.get(customer_id):
            return contact
        holders, name_key = self.candidates(profile), fold(profile.name)
        merged = self._merged.get((phones.match_key(profile.phone), name_key))
        if merged and all(each.name_key != name_key for each in holders):
            return merged
        candidates = [contact for contact in holders if not is_somebody_else(self._session, contact, profile)]
        # On a phone that is known to be a family's, another first name is too little to go by.
        is_doubtful = len(holders) > 1 and any(first_names_differ(each.name, profile.name) for each in candidates)
        if len(candidates) > 1 or is_doubtful:
            candidates = [contact for contact in candidates if contact.name_key == name_key]
            if len(candidates) != 1:
                raise AmbiguousContactError
        return candidates[0] if candidates else None

    def candidates(self, profile: Profile) -> list[Contact]:
        return self._unlinked[phones.match_key(profile.phone)]

    @property
    def relatives(self) -> list[Contact]:
        """The candidates left over. A link takes the customer's revocation off the phone that they share."""
        return [contact for contacts in self._unlinked.values() for contact in contacts]

    def link(self, customer_id: str, contact: Contact | None) -> Contact:
        """Ties the customer to that contact, or to a new one whose profile the caller fills in before `store`."""
        if customer_id not in self._linked:
            if contact is None:
                contact = Contact(organization_id=self._organization_id)
            else:
                holders = self._unlinked[contact.phone_key]
                self._unlinked[contact.phone_key] = [each for each in holders if each is not contact]
                self._merged = {identity: each for identity, each in self._merged.items() if each is not contact}
            self._linked[customer_id] = self._new_links[customer_id] = contact
        return self._linked[customer_id]

    def store(self) -> None:
        bulk.add_records(self._session, [contact for contact in self._new_links.values() if contact.id is None])
        scope = {"organization_id": self._organization_id, "access_version": self._access_version}
        links = [{**scope, "customer_id": rb_id, "contact_id": each.id} for rb_id, each in self._new_links.items()]
        bulk.insert_rows(self._session, Link, links)
        self._new_links.clear()
