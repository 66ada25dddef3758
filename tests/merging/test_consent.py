import random
from datetime import timedelta

import pytest
from sqlalchemy import select

from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, Contact, Link
from portal.contacts.rules import LIFTED_BY, OFFER_REFUSALS, Kind, Source, consent_from, revocations_in
from portal.contacts.standing import has_standing
from portal.core import clock as time
from portal.journeys.services import contacts as contact_service
from portal.merging import service
from portal.merging.rules import stricter
from tests.journeys.helpers import DAY, REVOCATION, SALE, add_contact, automation, customer_says, standings
from tests.merging.helpers import SAME_PHONE, merge, path_of, present
from tests.shops.helpers import write_to
from tests.support.browser import words
from tests.support.shop import phone, work
from tests.support.thorough import first_of

SAYINGS = [
    *((kind, source) for kind in (Kind.GRANT, Kind.GRANT, Kind.REVOCATION) for source in Source),
    *((kind, Source.CUSTOMER) for kind in (*OFFER_REFUSALS, Kind.OFFERS_ON)),
]


def standing(shop):
    return standings(shop)[shop.all(Contact).index(present(shop)[0])]


def random_contact(shop, chance, number, code):
    """With entries in its own name, of its RB customer, of an unlinked one, and of its phone."""
    db, hashed = shop.db, ledger.phone_hasher(shop.db, shop.id)(number)
    db.add(contact := Contact(organization_id=shop.id, name="Ana Luz", phone=number, observed={}))
    db.flush()
    if chance.random() < 0.5:
        db.add(Link(organization_id=shop.id, access_version=1, customer_id=code, contact_id=contact.id))
    for _ in range(chance.randrange(6)):
        (kind, source), at = chance.choice(SAYINGS), time.now() + timedelta(hours=chance.randrange(-6, 2))
        about = {"contact_id": contact.id}
        if source is Source.CUSTOMER:
            about = chance.choice([about, {"phone_hash": hashed}]) | {"written_at": chance.choice([at, None])}
        elif (kind, source) == (Kind.REVOCATION, Source.RB):
            about = {"access_version": 1, "customer_id": chance.choice([code, f"x{code}"]), "phone_hash": hashed}
        is_imported = (kind, source) == (Kind.GRANT, Source.IMPORT)
        at = None if is_imported and chance.random() < 0.5 else at
        db.add(entry := ConsentEntry(organization_id=shop.id, kind=kind, source=source, observed_at=at, **about))
        db.flush()
        if is_imported and chance.random() < 0.3:
            undone = {"kind": Kind.WITHDRAWAL, "source": source, "refers_to_id": entry.id, "observed_at": time.now()}
            db.add(ConsentEntry(organization_id=shop.id, contact_id=contact.id, **undone))
    db.commit()
    return contact


@pytest.mark.parametrize("seed", first_of(range(4)))
def test_any_ledgers_merge_into_the_stricter(shop, seed):
    chance = random.Random(seed)
    for case in range(0, 120, 3):
        numbers = [phone(case + chance.randrange(2)) for _ in range(3)]
        kept, *others = (random_contact(shop, chance, number, str(case + n)) for n, number in enumerate(numbers))
        for other in others:  # The second merge reads what the first one wrote.
            pair, keys = [kept, other], {kept.phone_key, other.phone_key}
            ledgers = ledger.entries_about(shop.db, shop.id, pair)
            before = {its_id: consent_from(entries) for its_id, entries in ledgers.items()}
            in_force = {each.source for its in ledgers.values() for each, by in revocations_in(its) if not by}

            kept = service.merge(shop.db, shop.actor, *pair, {"phone": chance.choice(pair)})
            entries = ledger.entries_about(shop.db, shop.id, [kept])[kept.id]
            after = consent_from(entries)
            own, other_s = before.pop(kept.id), *before.values()
            promised = stricter(own, other_s, len(keys) == 1)
            assert (after.standing, after.refuses_offers) == (promised.standing, promised.refuses_offers)
            for each in (own, other_s):
                assert not (each.last_revoked_at and after.covers(each.last_revoked_at))
                assert not each.offers_refused_at or after.stops_offers(each.offers_refused_at)
            for source in Source:
                later = ConsentEntry(id=0, kind=Kind.GRANT, source=source, observed_at=time.now() + timedelta(days=1))
                is_lifted = all(source in LIFTED_BY[each] for each in in_force)
                assert consent_from([*entries, later]).is_refused is not is_lifted
            in_sql = select(has_standing(shop.db, shop.id, after.standing)).select_from(Contact)
            assert shop.db.scalar(in_sql.where(Contact.id == kept.id))


@pytest.mark.parametrize("keeps", [0, 1])
def test_a_revocation_outranks_the_other_s_later_sale_and_stops_its_messages(new_shop, clock, keeps):
    shop = new_shop(automation(SALE, offset=DAY))
    shop.send()
    shop.send(REVOCATION)
    clock.shift(60)
    shop.send(who=2, order="200")
    clock.shift(60)
    kept = merge(shop, phone=keeps)
    assert (standing(shop), shop.pending()) == ("revoked", [])
    assert "Continua valendo após a união: O RB" in words(shop.admin.get(f"/contacts/{kept.id}"))
    clock.shift(60)
    shop.send(who=2, order="300")
    assert (standing(shop), [each.run.order.rb_id for each in shop.pending()]) == ("granted", ["300"])


@pytest.mark.parametrize("who", [1, 2])
def test_later_events_and_revocations_find_the_result_under_either_code(shop, clock, who):
    shop.send()
    shop.send(who=2, order="200", changes=SAME_PHONE)
    kept = merge(shop)
    clock.shift(60)
    shop.send(who=who, order="300", changes=SAME_PHONE)
    assert present(shop) == [kept] and len(shop.texts()) == 3
    shop.send(REVOCATION, who)
    assert standing(shop) == "revoked"


@pytest.mark.parametrize(("keeps", "expected"), [(0, "granted"), (1, "unknown")])
def test_a_consent_counts_only_for_its_own_phone(shop, keeps, expected):
    consenting = add_contact(shop)
    shop.db.add(silent := Contact(organization_id=shop.id, name="Marina", phone=phone(2), observed={}))
    shop.db.commit()
    tab = shop.admin.open(path_of(consenting, silent))
    assert "99999-0001: Autorizado Com o telefone (41) 99999-0002: Sem consentimento" in tab.words
    page = tab.submit(phone=(consenting, silent)[keeps].id)
    assert standing(shop) == expected and ("deixou de valer" in page.words) is bool(keeps)


def test_the_dropped_phone_keeps_its_refusal_for_a_newcomer_and_not_for_a_relative(shop, clock):
    _, refusing, _ = add_contact(shop), add_contact(shop, number=phone(2)), add_contact(shop, "Rui", phone(2))
    contact_service.record_consent(shop.db, shop.actor, refusing, Kind.REVOCATION, "Pediu no balcão")
    kept = merge(shop, phone=0)
    add_contact(shop, number=phone(2))
    assert [standings(shop)[n] for n in (0, 2, 3)] == ["revoked", "granted", "revoked"]
    assert "Pediu no balcão" in words(shop.admin.get(f"/contacts/{kept.id}"))


def test_an_opt_out_of_the_dropped_phone_is_lifted_by_the_customer_and_not_by_rb(shop, clock):
    shop.send()
    shop.send(who=2, order="200")
    customer_says(shop, Kind.REVOCATION, phone(2))
    merge(shop, phone=0)
    clock.shift(60)
    shop.send(order="300")
    assert standing(shop) == "opted_out"
    write_to(shop, "principal", "VOLTAR")
    work()
    assert standing(shop) == "granted"


def test_a_request_to_stop_from_the_dropped_phone_stops_the_result(shop, clock):
    shop.send()
    shop.send(who=2, order="200")
    merge(shop, phone=0)
    clock.shift(60)
    for word in ("SAIR", "VOLTAR"):  # Only the phone that would get the messages may ask for them again.
        assert write_to(shop, "principal", word, who=2).contact is present(shop)[0]
        assert standing(shop) == "opted_out"
        clock.shift(60)
