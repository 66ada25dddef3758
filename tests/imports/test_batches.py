from datetime import timedelta

import pytest
from sqlalchemy import event, text
from sqlalchemy.orm import Session

from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Profile, Source
from portal.core.text import fold
from portal.imports import batching
from portal.imports.batching import batches_of, people_in
from portal.imports.models import Import
from portal.journeys.services import contacts as contact_service
from portal.senders.models import Sender
from tests.support.sheets import table
from tests.support.shop import phone, work


@pytest.mark.parametrize(
    "name",
    [
        "D'Ávila, João",
        "Ana - Loja 2",
        "Ana\tMaria",
        "Ana\nMaria",
        "Ana\u2028Maria\x1cLuz",
        "\\N {a} \\t",
        "❤",
        "㌀" * 200,
    ],
)
def test_a_batch_keeps_each_value_whole_and_keys_names_as_contacts_do(shop, bring, name):
    bring(shop, f'"{name}";{phone(1)};;;ana@example.com\n')
    contact = shop.one(Contact)
    assert (contact.name_key, contact.name, contact.email) == (fold(name), " ".join(name.split()), "ana@example.com")
    assert (contact.birth_date, sorted(contact.observed)) == (None, ["email", "name", "phone"])


def test_a_new_contact_has_observed_only_its_filled_cells(shop, bring):
    cells = [";;", "01/02/1990;;", ";;a@example.com", "01/02/1990;;a@example.com"]
    bring(shop, "".join(f"Eva;{phone(who)};{filled}\n" for who, filled in enumerate(cells)))
    observed = [sorted(each.observed.keys() - {"name", "phone"}) for each in shop.all(Contact)]
    assert observed == [[], ["birth_date"], ["email"], ["birth_date", "email"]]


def test_the_rows_of_a_phone_share_a_batch_and_the_last_wins(db, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_ROWS", 1)
    rows = "Eva;41999990001;a@example.com\nIvo;41999990000;\nEva;4199990001;b@example.com\nLia;47999990001;\n"
    batches = batches_of(db, table(f"nome;telefone;email\n{rows}"), pytest.fail)
    assert [[(each.line, each.later_lines, each.email) for each in people_in(batch)] for batch in batches] == [
        [(3, (), "")],
        [(2, (4,), "b@example.com")],
        [(5, (), "")],
    ]


def test_a_batch_of_known_contacts_loads_none_of_them_as_an_object(shop, bring):
    """That made a repeated import four times slower than the first."""
    rows, loaded = "".join(f"Eva;{phone(who)};01/02/1990;S;\n" for who in range(5)), []
    bring(shop, rows)

    def note(session, instance):
        loaded.append(type(instance))

    event.listen(Session, "loaded_as_persistent", note)
    try:
        bring(shop, rows)
    finally:
        event.remove(Session, "loaded_as_persistent", note)
    assert Import in loaded and not {Contact, ConsentEntry} & set(loaded)
    assert shop.all(Import)[-1].counts == {"unchanged": 5}


def test_a_relative_whose_name_has_no_letter_is_not_created_twice(shop, bring):
    for name in ("Eva", "❤"):
        contact_service.save_contact(shop.db, shop.actor, None, Profile(name, phone(1)))
    bring(shop, f"Eva;{phone(1)};;;\n❤;{phone(1)};;;\n")
    assert [each.name for each in shop.all(Contact)] == ["Eva", "❤"]


def test_a_renewal_older_than_the_revocation_is_reported_as_staying_revoked(shop, upload, clock):
    shop.send()
    path = upload(shop, f"Marina Lopes;{phone(1)};;S;\n", consented_again="y")
    clock.shift(timedelta(minutes=1))
    shop.send("consentimento_revogado")
    shop.admin.post(f"{path}/confirm")
    work()
    assert shop.one(Import).counts == {"unchanged": 1, "stay_revoked": 1}
    assert shop.all(ConsentEntry, ConsentEntry.source == Source.IMPORT) == []


def test_undo_keeps_a_contact_since_moved_to_another_sender(shop, bring):
    path = bring(shop, f"Eva;{phone(1)};;;\nIvo;{phone(2)};;;\n")
    shop.provision(senders=[shop.sender("segundo")])
    eva, target = shop.one(Contact, Contact.name == "Eva"), shop.one(Sender, Sender.name == "segundo")
    contact_service.move_contact(shop.db, shop.actor, eva, target)
    shop.admin.post(f"{path}/undo", confirmed="yes")
    work()
    assert [each.name for each in shop.all(Contact)] == ["Eva"]


def test_the_planner_learns_of_the_new_contacts_during_the_import(shop, bring, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_ROWS", 1)
    bring(shop, "".join(f"Eva;{phone(who)};;S;\n" for who in range(1, 8)))
    assert shop.db.scalar(text("SELECT reltuples FROM pg_class WHERE oid = 'contacts'::regclass")) == 4
