"""A change to many rows counts at once, and a worker applies it in batches. Here a batch is two rows."""

import dataclasses

import pytest

from jobs import tasks
from jobs.send_pool import send_pool
from portal.automations.models import Automation
from portal.automations.rules import StepDraft
from portal.contacts.models import Contact
from portal.core.database import new_session
from portal.core.errors import RefusedError
from portal.journeys import bulk_changes
from portal.journeys.models import BulkChange
from portal.journeys.services import automations as automation_service
from portal.journeys.services import contacts as contact_service
from portal.journeys.services import moves
from portal.messages.models import Send
from portal.rb_events import control
from portal.senders.models import Sender
from tests.journeys.helpers import DAY, SALE, SENT, automation, due, edit, events, process, steps
from tests.support.browser import words
from tests.support.shop import work

PEOPLE = 7


@pytest.fixture(autouse=True)
def tiny_batches(monkeypatch):
    monkeypatch.setattr(bulk_changes, "MOST_READ", 5)
    for each in bulk_changes._PASSES.values():
        monkeypatch.setattr(each, "batch", 2)


@pytest.fixture
def shop(new_shop):
    """Has a message that is due and not yet looked at for each of its people."""
    shop = new_shop(automation(SALE, steps=steps(0)))
    shop.provision(senders=[shop.sender("principal"), shop.sender("nova")])
    assert shop.admin  # Made now, since that provisions the automation again.
    for who in range(1, PEOPLE + 1):
        shop.accept(who=who, order=str(who))
    process(shop)
    return shop


def everything_but_the_change():
    for _ in range(3):
        tasks.process_events()
        tasks.dispatch_sends()
        send_pool.wait_until_idle()


def one_batch(shop):
    with new_session() as session:
        bulk_changes.advance(session, shop.id)


def edit_steps(shop, change):
    edit(shop, steps=change(shop.one(Automation).as_draft().steps))


@pytest.mark.parametrize(
    ("decide", "reason"),
    [
        (lambda shop: automation_service.archive(shop.db, shop.actor, shop.one(Automation)), "automation_archived"),
        (lambda shop: edit(shop, steps=[StepDraft(0, "Outro")]), "step_removed"),
        (lambda shop: shop.provision(connection={"rb_aces_id": "71", "companies": {"1": "A"}}), "access_changed"),
        (lambda shop: control.set_enabled(shop.db, shop.actor, shop.connection, True, True), "dropped_on_resume"),
    ],
)
@pytest.mark.parametrize("dispatches_first", [True, False])
def test_nothing_that_a_change_stops_goes_before_its_batch(shop, decide, reason, dispatches_first):
    decide(shop)
    assert shop.all(BulkChange) and len(shop.pending()) >= PEOPLE - 2
    if dispatches_first:
        everything_but_the_change()
    tasks.apply_changes()
    assert (shop.outcomes(), shop.all(BulkChange)) == ([("cancelled", reason)] * PEOPLE, [])


def test_a_send_that_an_edit_puts_off_does_not_go_at_its_old_time(shop):
    edit_steps(shop, lambda old: [dataclasses.replace(old[0], offset_minutes=DAY), StepDraft(2 * DAY, "Depois")])
    everything_but_the_change()
    assert "Aguardando a aplicação de uma mudança" in words(shop.admin.get("/messages/scheduled"))
    work()
    assert (shop.texts(), due(shop)) == ([], ["2026-10-21 12:00"] * PEOPLE + ["2026-10-22 12:00"] * PEOPLE)


def test_every_run_gets_the_step_that_replaces_a_due_one(shop):
    edit(shop, steps=[StepDraft(DAY, "Outro")])
    everything_but_the_change()
    work()
    assert (shop.texts(), due(shop)) == ([], ["2026-10-21 12:00"] * PEOPLE)


def test_a_move_shows_its_progress_and_loses_no_event_or_message_meanwhile(shop):
    old, new = shop.all(Sender)
    moves.move_everything(shop.db, shop.actor, old, new)
    shop.accept(who=PEOPLE, order="again")
    shop.accept("consentimento_revogado", who=PEOPLE - 1)
    everything_but_the_change()
    assert {send.sender_id for send in shop.all(Send) if send.started_at} == {new.id}
    assert events(shop)[-2:] == [("pending", None), ("processed", None)]
    with pytest.raises(RefusedError):
        contact_service.move_contact(shop.db, shop.actor, shop.all(Contact)[0], old)

    one_batch(shop)
    assert "Ver o andamento" in words(shop.admin.get("/contacts"))
    assert "Registros concluídos: 4 de cerca de " in words(shop.admin.get("/changes"))
    work()
    assert {each.sender_id for each in (*shop.all(Contact), *shop.all(Send)) if getattr(each, "text", 1)} == {new.id}
    assert shop.outcomes() == [SENT] * (PEOPLE - 2) + [("cancelled", "consent_revoked"), SENT, SENT]
    assert "Todas as mudanças foram aplicadas." in words(shop.admin.get("/changes"))


def test_changes_are_applied_in_their_order(shop):
    old, new = shop.all(Sender)
    moves.move_everything(shop.db, shop.actor, old, new)
    moves.move_everything(shop.db, shop.actor, new, old)
    assert "Aguardando a mudança acima." in words(shop.admin.get("/changes"))
    work()
    assert {each.sender_id for each in (*shop.all(Contact), *shop.all(Send), *shop.all(Automation))} == {old.id}
    assert shop.outcomes() == [SENT] * PEOPLE


def test_no_event_of_the_earlier_access_is_processed_under_the_new_one(shop):
    for who in range(11, 16):
        shop.accept(who=who, order=str(who))
    shop.provision(connection={"rb_aces_id": "71", "companies": {"1": "A"}})
    shop.accept(who=20, order="20", ACES_ID="71")
    process(shop)
    work()
    assert events(shop)[PEOPLE:] == [("closed", "RB_ACCESS_CHANGED")] * 5 + [("processed", None)]
    assert len(shop.texts()) == 1


def test_a_batch_that_fails_is_done_again_and_a_change_that_stays_stuck_is_shown(shop, monkeypatch, clock):
    automation_service.archive(shop.db, shop.actor, shop.one(Automation))
    with monkeypatch.context() as patch:
        patch.setattr(bulk_changes.holds, "release", lambda *_: 1 / 0)  # After the last batch's rows are written.
        tasks.apply_changes()
    clock.shift(601)
    assert "Mudanças que pararam no meio 1" in words(shop.admin.get("/"))
    tasks.apply_changes()
    assert (shop.outcomes(), shop.all(BulkChange)) == ([("cancelled", "automation_archived")] * PEOPLE, [])


def test_a_change_leaves_other_organizations_alone(shop, new_shop):
    other = new_shop(automation(SALE))
    other.accept()
    process(other)
    control.set_enabled(shop.db, shop.actor, shop.connection, True, drop_overdue=True)
    assert "Ver o andamento" not in words(other.admin.get("/"))
    work()
    assert other.outcomes() == [SENT]
