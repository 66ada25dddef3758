"""The migration that mends phones stored with their carrier code, run on rows as earlier releases left them."""

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.queries import loose_revocations
from portal.contacts.rules import Kind, Profile
from portal.core import phones
from portal.core.schema import alembic_config
from portal.journeys.services.contacts import save_contact
from portal.messages.models import Send
from tests.journeys.helpers import HOUR, RELEASE, REVOCATION, SALE, add_contact, automation, customer_says, standings
from tests.support.shop import ago, phone, work

WRITTEN, WRONG, MEANT = "015 41 99999-0001", "+1541999990001", phone(1)


@pytest.fixture
def shop(new_shop, clock, monkeypatch):
    """It reads phones by the earlier rule until `upgrade`."""
    shop = new_shop(automation(SALE, offset=HOUR))
    scripts = ScriptDirectory.from_config(alembic_config(shop.db.connection())).walk_revisions()
    [migration] = (each.module for each in scripts if each.path.endswith("_mend_phones.py"))
    today = phones.normalize
    monkeypatch.setattr(phones, "normalize", migration._as_stored)

    def upgrade():
        monkeypatch.setattr(phones, "normalize", today)
        with Operations.context(MigrationContext.configure(shop.db.connection())):
            migration.upgrade()
        shop.db.commit()

    shop.upgrade = upgrade
    return shop


def test_only_what_an_event_proves_is_mended(shop):
    cases = [
        (WRITTEN, MEANT, MEANT),
        ("0 21 41 3333-0002", "+554133330002", "+554133330002"),
        ("+55 041 8888-0003", "+554188880003", "+5541988880003"),
        ("41999990004.0", phone(4), phone(4)),
        *((number, number, number) for number in ("+15415550102", "+1541999990005", phone(6))),
        ("0044 7977 123456", "+447977123456", "+447977123456"),
    ]
    for who, (written, *_) in enumerate(cases):
        shop.send(who=who, order=str(who), changes={"customer.phone": written})
    assert shop.all(Contact)[0].phone == WRONG
    shop.upgrade()
    assert [(each.phone, each.phone_key) for each in shop.all(Contact)] == [case[1:] for case in cases]


def test_a_phone_that_has_changed_since_is_left_alone(shop):
    for who in (1, 2):
        shop.send(who=who, order=str(who), changes={"customer.phone": WRITTEN}, occurred_at=ago(days=1))
    save_contact(shop.db, shop.actor, shop.all(Contact)[0], Profile("Marina Lopes", "+351912000112"))
    shop.send(RELEASE, who=2, order="2", changes={"customer.phone": WRONG})
    shop.upgrade()
    assert [each.phone for each in shop.all(Contact)] == ["+351912000112", WRONG]


def test_a_pending_send_goes_to_the_mended_phone(shop, clock):
    shop.send(changes={"customer.phone": WRITTEN})
    shop.upgrade()
    clock.shift(3600)
    work()
    assert (shop.one(Send).state, shop.one(Send).phone) == ("sent", MEANT)


@pytest.mark.parametrize("number", [WRONG, MEANT])
def test_an_opt_out_under_either_phone_holds(shop, clock, number):
    shop.send(changes={"customer.phone": WRITTEN})
    customer_says(shop, Kind.REVOCATION, number)
    shop.upgrade()
    clock.shift(3600)
    work()
    assert (standings(shop), shop.outcomes()) == (["opted_out"], [("cancelled", "opted_out")])


def test_an_opt_out_that_was_lifted_stays_lifted(shop, clock):
    shop.send(changes={"customer.phone": WRITTEN})
    for kind in (Kind.REVOCATION, Kind.GRANT):
        clock.shift(1)
        customer_says(shop, kind, WRONG)
    shop.upgrade()
    assert standings(shop) == ["granted"]


def test_rbs_revocation_reaches_the_unlinked_contact_that_it_meant_and_is_listed_once(shop):
    add_contact(shop)
    shop.send(REVOCATION, who=7, customer={"phone": WRITTEN})
    assert standings(shop) == ["granted"]
    shop.upgrade()
    assert standings(shop) == ["revoked"]
    assert shop.db.scalars(loose_revocations(shop.id)).all() == shop.all(ConsentEntry)[-1:]
