"""Finds the contact behind each of RB's customers, for a batch of events at once."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy.orm import Session

from portal.contacts import queries
from portal.contacts.models import Contact, Link
from portal.contacts.rules import Profile
from portal.core import bulk, phones
from portal.core.text import fold


class AmbiguousContactError(Exception):
    """Several contacts could be this customer, and only a person can tell which."""


class Directory:
    """Use it under the organization's lock, or two workers could create one customer twice."""

    def __init__(
        self, session: Session, organization_id: int, access_version: int, customers: Collection[tuple[str, Profile]]
    ) -> None:
        self._session, self._organization_id, self._access_version = session, organization_id, access_version
        self._linked = queries.linked_contacts(session, organization_id, access_version, (id for id, _ in customers))
        numbers = [profile.phone for customer_id, profile in customers if customer_id not in self._linked]
        self._unlinked: dict[str, list[Contact]] = defaultdict(list)
        for contact in queries.contacts_with_phones(session, organization_id, numbers, unlinked_in=access_version):
            self._unlinked[contact.phone_key].append(contact)
        self._new_links: dict[str, Contact] = {}

    def find(self, customer_id: str, profile: Profile) -> Contact | None:
        """By link; else the only unlinked contact with the phone; else the only one of them with the name."""
        if contact := self._linked.get(customer_id):
            return contact
        candidates = self.candidates(profile)
        if len(candidates) > 1:
            candidates = [contact for contact in candidates if contact.name_key == fold(profile.name)]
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
                self._unlinked[contact.phone_key].remove(contact)
            self._linked[customer_id] = self._new_links[customer_id] = contact
        return self._linked[customer_id]

    def store(self) -> None:
        bulk.add_records(self._session, [contact for contact in self._new_links.values() if contact.id is None])
        scope = {"organization_id": self._organization_id, "access_version": self._access_version}
        links = [{**scope, "customer_id": rb_id, "contact_id": each.id} for rb_id, each in self._new_links.items()]
        bulk.insert_rows(self._session, Link, links)
        self._new_links.clear()
