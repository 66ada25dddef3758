import html
import re
from datetime import timedelta

from sqlalchemy import text

from portal.contacts.models import Contact
from portal.contacts.rules import Kind, Source
from portal.core import clock
from portal.orders.models import Order, Prescription
from tests.journeys.helpers import add_entry
from tests.support.shop import phone

LENSES = [{"description": "LENTES DE CONTATO mensais"}]


def day(days):
    return clock.day_of(clock.now()) + timedelta(days=days)


def customer(shop, name, number=None, *, at="1", consents=True, bought=(), lenses=(), expires=()):
    """`bought`, `lenses` and `expires` are days from today."""
    number = number or phone(len(shop.all(Contact)) + 100)
    contact = Contact(organization_id=shop.id, name=name, phone=number, observed={}, company_id=at, company_ids=[at])
    shop.db.add(contact)
    shop.db.flush()
    theirs = {"organization_id": shop.id, "contact_id": contact.id, "company_id": at, "observed": {}}
    shop.db.add_all(Order(**theirs, number="", bought_on=day(each)) for each in bought)
    shop.db.add_all(Order(**theirs, number="", bought_on=day(each), items=LENSES) for each in lenses)
    shop.db.add_all(Prescription(**theirs, entered_at=clock.now(), expires_on=day(each)) for each in expires)
    shop.db.commit()
    if consents:
        add_entry(shop, Kind.GRANT, Source.STAFF, contact_id=contact.id, observed_at=clock.now() - timedelta(days=9))
    return contact


def tangled_history(shop, chance, people=150):
    """People of several shops or none, with cancelled orders, and prescriptions that were sold, entered or both."""
    shops = ["1", "2", "3", None]
    for number in range(people):
        own = chance.sample(shops[:3], chance.choice([0, 1, 2, 3, 3]))
        contact = Contact(organization_id=shop.id, name=f"Ana {number}", phone=phone(number // 2), observed={})
        contact.company_ids, contact.company_id = own or None, own[0] if own else None
        contact.tags = chance.choice([None, ["Convênio"], ["VIP", "convenio"], ["vip"]])
        contact.erased_at = clock.now() if number % 40 == 0 else None
        shop.db.add(contact)
        shop.db.flush()
        theirs = {"organization_id": shop.id, "contact_id": contact.id, "observed": {}}
        orders = [
            Order(
                **theirs,
                number="",
                company_id=chance.choice(shops),
                bought_on=chance.choice([None, *[day(-chance.randrange(0, 900, 30))] * 9]),
                cancelled_at=chance.choice([clock.now(), None, None, None]),
                items=chance.choice([None, LENSES, [{"description": "Armação"}, {"description": "Estojo de contato"}]]),
                total=chance.choice([None, 100, 900]),
            )
            for _ in range(chance.randrange(4))
        ]
        shop.db.add_all(orders)
        for serial in range(chance.randrange(4)):
            order = chance.choice([None, *orders])
            is_from_rb = order and chance.random() < 0.6
            origin = {"rb_id": str(serial)} if is_from_rb else {"company_id": chance.choice(shops)}
            expiry = chance.choice([None, *[day(chance.randrange(-150, 420, 15))] * 9])
            shop.db.add(Prescription(**theirs, **origin, order=order, expires_on=expiry))
    shop.db.flush()
    shop.db.execute(text("ANALYZE contacts, orders, prescriptions"))  # Or they may be planned for as if still empty.
    shop.db.commit()


def names_in(visitor, path):
    """On every page of a list, in order."""
    names = []
    while path:
        page = visitor.get(path).text
        names += re.findall(r'<a href="/contacts/\d+">([^<]+)</a>', page)
        path = (older := re.search(r'href="([^"]+)" rel="next"', page)) and html.unescape(older[1])
    return names


def rows_of(page):
    """Each figure's markup, by its key."""
    return dict(re.findall(r'<li id="([^"]+)">(.*?)</li>', page.text, re.DOTALL))


def totals(page):
    """The figures that have somebody."""
    found = {key: int(re.search(r'class="total"[^>]*>(\d+)', row)[1]) for key, row in rows_of(page).items()}
    return {key: total for key, total in found.items() if total}


def link(row, path):
    return (found := re.search(rf'href="({path}\?[^"]+)"', row)) and html.unescape(found[1])
