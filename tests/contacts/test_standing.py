"""The SQL that filters by consent says what the ledger says."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import select

from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, Contact, ErasedIdentity, Link
from portal.contacts.rules import Kind, Source, Standing
from portal.journeys.audience import Audience
from portal.visibility.limits import limited_to
from tests.support.shop import START
from tests.support.thorough import first_of

FAMILIES = 250
KINDS = [Kind.GRANT] * 4 + [Kind.REVOCATION] * 4 + [Kind.WITHDRAWAL, *Kind]


def add_family(shop, draw, number):
    """Relatives on one phone, with entries about them, their customers in RB and the phone, at times that tie."""
    ours, spellings = {"organization_id": shop.id}, (f"+554198888{number:04}", f"+55418888{number:04}")
    if number % 10 == 0:  # Strangers on a filler.
        spellings = (f"+55{11 + number // 10}9{draw.choice(['99999999', '00000000', '12345678'])}",)
    family = [
        Contact(**ours, name="Lia", phone=draw.choice(spellings), observed={}, company_ids=["1", "2"])
        for _ in range(draw.randint(1, 3))
    ]
    shop.db.add_all(family)
    shop.db.flush()
    ids, entry_ids = [each.id for each in family], []
    customers = [{"access_version": version, "customer_id": f"{number}-{n}"} for version in (1, 2) for n in (1, 2)]

    def instant():
        return START + timedelta(hours=draw.randrange(3))

    for customer in customers:
        if (chance := draw.random()) < 0.3:
            shop.db.add(Link(**ours, **customer, contact_id=draw.choice(ids)))
        elif chance < 0.6:
            shop.db.add(ErasedIdentity(**ours, **customer, contact_id=draw.choice(ids), erased_at=instant()))
    phone_hash = ledger.phone_hasher(shop.db, shop.id)(spellings[0])
    for _ in range(draw.randrange(9)):
        entry = ConsentEntry(
            **ours,
            **draw.choice([{}, draw.choice(customers)]),
            kind=draw.choice(KINDS),
            source=draw.choice(list(Source)),
            observed_at=draw.choice([None, instant(), instant(), instant()]),
            written_at=draw.choice([None, instant()]),
            contact_id=draw.choice([None, *ids]),
            phone_hash=draw.choice([None, phone_hash]),
            spared_ids=draw.choice([None, None, [], ids[:1]]),
            refers_to_id=draw.choice(entry_ids or [None]),
            company_ids=["1"],
            created_at=instant(),
        )
        shop.db.add(entry)
        shop.db.flush()
        entry_ids.append(entry.id)
    return family


@pytest.mark.parametrize("seed", first_of([1, 2, 3]))
def test_the_filter_agrees_with_generated_ledgers_for_anybody_who_asks(shop, seed):
    draw = random.Random(seed)
    contacts = [each for number in range(FAMILIES) for each in add_family(shop, draw, number)]
    expected = {key: consent.standing for key, consent in ledger.consents_of(shop.db, shop.id, contacts).items()}
    assert min(Counter(expected.values())[each] for each in Standing) > 20
    for limit in ((), ("2",)):
        with limited_to(shop.db, limit):
            for standing in Standing:
                found = select(Contact.id).where(*Audience(consent=standing).conditions(shop.db, shop.id))
                assert set(shop.db.scalars(found)) == {key for key, its in expected.items() if its is standing}
