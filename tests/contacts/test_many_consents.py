import random
import uuid
from datetime import timedelta

from portal.contacts import ledger, many_consents
from portal.contacts.models import ConsentEntry, Contact, Link
from portal.contacts.rules import Kind, Source
from tests.support.shop import START, phone


def test_it_agrees_with_the_ledger_on_generated_entries(shop):
    chance, scope = random.Random(7), {"organization_id": shop.id}
    contacts = [Contact(name="Eva", phone=phone(who // 2), observed={}, **scope) for who in range(2, 400)]
    shop.db.add_all(contacts)
    shop.db.flush()
    hash_of = ledger.phone_hasher(shop.db, shop.id)
    for contact in contacts:
        customer = {"access_version": 1, "customer_id": str(contact.id)}
        if chance.random() < 0.5:
            shop.db.add(Link(contact_id=contact.id, **customer, **scope))
        for _ in range(chance.choice([0, 1, 1, 1, 2])):
            said = chance.choice(
                [{"kind": Kind.GRANT, "source": source, "contact_id": contact.id} for source in Source] * 3
                + [
                    {"kind": Kind.REVOCATION, "source": Source.STAFF, "contact_id": contact.id},
                    {"kind": Kind.OFFERS_REFUSAL, "source": Source.CUSTOMER, "phone_hash": hash_of(contact.phone)},
                    {"kind": Kind.REVOCATION, "source": Source.RB, "rb_event_id": uuid.uuid4(), **customer},
                ]
            )
            shop.db.add(ConsentEntry(observed_at=START + timedelta(hours=chance.randrange(99)), **said, **scope))
    shop.db.flush()

    known_phones = ledger.consents_of_phones(shop.db, shop.id, [each.phone_key for each in contacts])
    found = many_consents.consents_of(shop.db, shop.id, contacts, known_phones)
    assert found == ledger.consents_of(shop.db, shop.id, contacts)
    assert {each.standing for each in found.values()} == {"granted", "unknown", "revoked"}
