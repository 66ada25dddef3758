import html
import re
from datetime import date

from portal.core import clock
from portal.orders.models import Order, Prescription
from tests.support.browser import words


def _day(text):
    return text and date.fromisoformat(text)


def imported_purchase(shop, contact, day, **fields):
    shared = {"organization_id": shop.id, "contact_id": contact.id, "number": "", "observed": {}}
    shop.db.add(Order(**shared, bought_on=_day(day), **fields))
    shop.db.commit()


def imported_prescription(shop, contact, expiry, **fields):
    shared = {"organization_id": shop.id, "contact_id": contact.id, "observed": {}, "import_id": 1}
    shop.db.add(Prescription(**shared, entered_at=clock.now(), expires_on=_day(expiry), **fields))
    shop.db.commit()


def panel(page, name):
    """What a person reads in one section of a contact's page."""
    section = page.text.partition(f'id="{name}">')[2].partition("</section>")[0]
    return words(type("Part", (), {"text": section}))


def listed(visitor, query):
    """The names on every page of the list, in order."""
    names, path = [], f"/contacts?{query}"
    while path:
        page = visitor.get(path).text
        names += re.findall(r'<a href="/contacts/\d+">([^<]+)</a>', page)
        path = (older := re.search(r'href="([^"]+)" rel="next"', page)) and html.unescape(older[1])
    return names
