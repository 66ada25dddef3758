"""Applying and undoing hold the organization's lock for a bounded amount of work, and leave the worker's GIL alone."""

import threading
from datetime import timedelta

import pytest
from sqlalchemy import text

from jobs import import_process
from portal.contacts.ledger import consents_of
from portal.contacts.models import Contact
from portal.core import progress, query_plans
from portal.imports import batching, cutting, service
from portal.imports import work as steps
from portal.imports.models import Batch, Import
from portal.imports.rules import WORKING
from portal.journeys import dispatch
from portal.messages.models import Send
from tests.imports.helpers import HISTORY, row
from tests.support.shop import Shop, phone, work


def people(count, born="01/02/1990"):
    return "".join(f"Nome {who};{phone(who)};{born};S;\n" for who in range(count))


@pytest.fixture
def shop(new_shop):
    return new_shop(Shop.automation("aniversario"), Shop.automation("venda_convertida", offset=60))


def changes_by_step(shop, measure):
    """Takes the latest import's steps one by one, and returns by how much each changed the measure."""
    upload, changes = shop.all(Import)[-1], []
    while upload.state in WORKING:
        before = measure()
        steps.advance(shop.db, upload)
        changes.append(abs(measure() - before))
    return changes


def test_a_heavy_batch_is_applied_in_pieces_that_keep_a_family_together(shop, upload, monkeypatch):
    path = upload(shop, people(30) + f"Eva Luz;{phone(3)};03/04/2001;S;\n")
    monkeypatch.setattr(cutting, "MAX_WORK", 3)
    assert shop.one(Import).batches == 1
    shop.admin.post(f"{path}/confirm")
    created = changes_by_step(shop, lambda: len(shop.all(Contact)))
    assert max(created) <= 10 and sum(created) == len(shop.pending()) == 31
    assert shop.one(Import).counts == {"created": 31, "relatives": 2}


def test_a_light_batch_and_one_phones_rows_stay_whole(shop, bring, monkeypatch):
    monkeypatch.setattr(cutting, "MAX_WORK", 10)
    bring(shop, people(30, born=""))
    bring(shop, "".join(f"Nome {who};{phone(99)};01/02/1990;S;\n" for who in range(30)))
    assert [(each.batches, each.count("created")) for each in shop.all(Import)] == [(1, 30), (1, 30)]


def test_a_batch_that_was_applied_whole_is_undone_in_pieces(shop, bring, clock, monkeypatch):
    bring(shop, people(10, born="05/06/1970").replace(";S;", ";;"))
    clock.shift(60)
    path = bring(shop, people(40))
    monkeypatch.setattr(cutting, "MAX_WORK", 10)
    shop.admin.post(f"{path}/undo", confirmed="yes")
    page = shop.admin.get(path).text
    assert "Desfazendo… 0%" in page and "<progress" in page

    undone = changes_by_step(shop, lambda: shop.all(Import)[-1].count("removed", "restored"))
    assert max(undone) <= 15 and sum(undone) == 40
    left = shop.all(Contact)
    assert [str(each.birth_date) for each in left] == ["1970-06-05"] * 10
    assert {each.standing for each in consents_of(shop.db, shop.id, left).values()} == {"unknown"}
    assert shop.pending() == [] and not shop.db.query(Batch).filter(Batch.rows.is_not(None)).all()


def test_statistics_are_gathered_with_no_lock_held(shop, bring, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_ROWS", 1)
    locks, held = text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), []
    monkeypatch.setattr(query_plans, "keep_statistics_fresh", lambda session, _done: held.append(session.scalar(locks)))
    bring(shop, people(2))
    assert held == [0, 0]


def test_after_a_history_of_one_batch_the_planner_knows_its_size(shop, bring):
    """Taking an organization for empty, it would read all its prescriptions again for each contact."""
    bring(shop, "".join(row(who, f"Nome {who}") for who in range(100)), header=HISTORY)
    for table in ("contacts", "orders", "prescriptions"):
        [plan] = shop.db.scalar(text(f"EXPLAIN (FORMAT JSON) SELECT FROM {table} WHERE organization_id = {shop.id}"))
        assert plan["Plan"]["Plan Rows"] == 100, table


def test_once_an_undo_is_confirmed_nothing_starts_on_that_imports_consent(shop, upload, bring, clock):
    shop.send(who=1, changes={"customer.name": "Nome 1"})
    bring(shop, people(1, born="21/10/1990").replace("Nome 0", "Eva").replace(phone(0), phone(7)))
    clock.shift(60)
    path = bring(shop, people(2, born="21/10/1990"))
    clock.shift(60)
    bring(shop, f"Lia;{phone(8)};21/10/1990;S;\n")
    clock.shift(timedelta(days=1))
    shop.admin.post(f"{path}/undo", confirmed="yes")

    started = dispatch.start_sends(shop.db, shop.id, shop.first_sender_id, 10)
    assert {call.message.phone for call in started} == {phone(1), phone(7)}
    assert {each.contact.name for each in shop.all(Send, Send.reason == "import_undoing")} == {"Nome 0", "Lia"}
    work()
    assert [each.phone for each in shop.all(Send, Send.state == "sent")] == [phone(8)]
    assert shop.all(Contact, Contact.name == "Nome 0") == []


def test_a_child_process_does_what_is_due_unless_the_worker_is_stopping(shop, upload, clock):
    upload(shop, people(3, born=""))
    service.confirm(shop.db, shop.actor, checked := shop.one(Import))
    checked.due_at -= timedelta(days=3650)  # The child's clock is the real one.
    shop.db.commit()
    stopping = threading.Event()
    stopping.set()
    import_process.run(stopping)
    assert shop.one(Import).state == "applying"
    with progress.watched() as made:
        began = made.marked_at
        import_process.run(threading.Event())
    assert made.marked_at > began  # Or a long import would count as a hung job.
    assert (shop.one(Import).state, len(shop.all(Contact))) == ("applied", 3)
