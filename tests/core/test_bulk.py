from datetime import date, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import IntegrityError

from portal.accounts.models import Organization
from portal.contacts.models import Contact
from portal.core import bulk
from portal.orders.models import Order, Prescription
from tests.support.shop import START

NAMES = ["Ótica\tAurora", "linha\nnova", "\\N", '"null"', "100% {x} :rows", "", "😎\u2028"]


def organization(slug, name="Aurora"):
    return {"slug": slug, "name": name, "sealed_phone_key": ""}


def order(shop, **more):
    return Order(
        organization_id=shop.id, access_version=1, company_id="1", rb_id="7", number="A-7", observed={}, **more
    )


def test_rows_keep_their_text_and_get_their_ids_in_order(db):
    ids = bulk.insert_rows(db, Organization, [organization(f"loja-{turn}", name) for turn, name in enumerate(NAMES)])
    stored = db.execute(select(Organization.id, Organization.name).order_by(Organization.id)).all()
    assert stored == list(zip(ids, NAMES, strict=True))


def test_a_broken_constraint_is_the_usual_error(db):
    with pytest.raises(IntegrityError):
        bulk.insert_rows(db, Organization, [organization("same"), organization("same")])


def test_an_update_changes_only_the_rows_and_columns_that_it_names(db):
    first, _, third = bulk.insert_rows(db, Organization, [organization(slug) for slug in "abc"])
    bulk.update_rows(db, Organization, [{"id": third, "name": "Sul"}, {"id": first, "name": "Norte"}])
    stored = db.execute(select(Organization.slug, Organization.name).order_by(Organization.id)).all()
    assert stored == [("a", "Norte"), ("b", "Aurora"), ("c", "Sul")]


def test_records_keep_their_values_and_point_to_their_parents(db, shop):
    instant, amount, stamps = START + timedelta(microseconds=1), Decimal("999999999999999.99"), {"name": [1.000001, 2]}
    contact = Contact(organization_id=shop.id, name="Zé", phone="+5541999990001", observed=stamps)
    sale = order(shop, contact=contact, total=amount, converted_at=instant)
    recipe = Prescription(
        organization_id=shop.id, order=sale, contact=contact, rb_id="1", issued_on=date(987, 1, 2), observed={}
    )
    for record in (contact, sale, recipe):
        bulk.insert_records(db, [record])

    stored = db.get_one(Prescription, recipe.id)
    assert stored is not recipe
    assert (stored.issued_on, stored.order.total, stored.order.converted_at) == (date(987, 1, 2), amount, instant)
    assert (stored.order.contact.name_key, stored.contact.observed) == ("ze", stamps)
    assert stored.contact.created_at == contact.created_at
    assert db.scalar(select(Prescription.data.is_(None))) is True


def test_an_added_record_needs_no_loading_and_its_changes_are_saved(db, shop):
    bulk.add_records(db, [sale := order(shop)])
    queries = []
    event.listen(db, "do_orm_execute", queries.append)
    assert (sale.cancelled_at, db.get(Order, sale.id), queries) == (None, sale, [])

    sale.number = "A-8"
    assert db.scalars(select(Order.number)).all() == ["A-8"]
