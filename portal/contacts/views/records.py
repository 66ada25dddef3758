"""The contact that a page is about."""

from flask import url_for

from portal.accounts.guards import organization_id
from portal.contacts.models import Contact
from portal.contacts.queries import get_present
from portal.web.requests import db


def get_contact(contact_id: int) -> Contact:
    return get_present(db(), organization_id(), contact_id)


def page_of(contact: Contact) -> str:
    return url_for("contacts.show", contact_id=contact.id)
