from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.merging import service
from tests.support.shop import phone

SAME_PHONE = {"customer.phone": phone(1)}


def present(shop):
    return shop.all(Contact, PRESENT)


def merge(shop, **keeping):
    """Merges the first two contacts. Each keyword gives a field the value of the one with that index."""
    pair = present(shop)[:2]
    return service.merge(shop.db, shop.actor, *pair, {field: pair[index] for field, index in keeping.items()})


def path_of(one, other):
    return f"/contacts/{one.id}/merge/{other.id}"
