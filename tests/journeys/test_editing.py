"""What a change to an automation or a sender means for sends already scheduled."""

import dataclasses

import pytest

from portal.automations.models import Automation
from portal.automations.rules import StepDraft
from portal.contacts.models import Contact
from portal.core.errors import RefusedError
from portal.journeys.services import automations as automation_service
from portal.journeys.services import moves
from portal.messages.models import Send
from portal.senders.models import Sender
from tests.journeys.helpers import (
    DAY,
    HOUR,
    SALE,
    SENT,
    WAITING,
    activate,
    automation,
    decisions,
    due,
    edit,
    steps,
    work_at,
)
from tests.support.shop import work


@pytest.fixture
def shop(new_shop):
    """The first step went, and the second is due tomorrow."""
    shop = new_shop(automation(SALE, steps=steps(0, DAY)))
    shop.send()
    return shop


def drafts(shop):
    return shop.one(Automation).as_draft().steps


def test_wording_is_read_when_the_step_is_sent(shop, clock):
    edit(shop, steps=[dataclasses.replace(step, text="Novo {rb.order_number}") for step in drafts(shop)])
    work_at(clock, "2026-10-21 12:00")
    assert shop.texts() == ["Passo 1", "Novo A-100"]


def test_changing_offsets_moves_pending_sends_and_repeats_none(shop):
    edit(shop, steps=[dataclasses.replace(step, offset_minutes=step.offset_minutes + HOUR) for step in drafts(shop)])
    assert (shop.outcomes(), due(shop)) == ([SENT, WAITING], ["2026-10-21 13:00"])


def test_a_removed_step_is_cancelled_and_its_replacement_scheduled(shop):
    edit(shop, steps=[drafts(shop)[0], StepDraft(2 * DAY, "Outro")])
    assert shop.outcomes() == [SENT, ("cancelled", "step_removed"), WAITING]
    assert due(shop) == ["2026-10-22 12:00"]


def test_a_new_step_reaches_neither_the_past_nor_finished_runs(shop, clock):
    work_at(clock, "2026-10-20 14:00")
    edit(shop, steps=[*drafts(shop), StepDraft(HOUR, "Passado")])
    work_at(clock, "2026-10-21 12:00")
    edit(shop, steps=[*drafts(shop), StepDraft(9 * DAY, "Tarde")])
    assert shop.outcomes() == [SENT, SENT]


def test_archiving_cancels_pending_sends_for_good(shop):
    automation_service.archive(shop.db, shop.actor, shop.one(Automation))
    assert shop.outcomes() == [SENT, ("cancelled", "automation_archived")]
    with pytest.raises(RefusedError):
        activate(shop)


def test_activation_enrols_no_event_already_processed(shop):
    activate(shop, False)
    shop.send(order="101")
    activate(shop)
    work()
    assert (decisions(shop), shop.outcomes()) == (["enrolled", "no_automation"], [SENT, WAITING])


def test_wider_hours_release_a_waiting_send(new_shop):
    shop = new_shop(automation(SALE, opens_at="15:00"))
    shop.send()
    edit(shop, hours=dataclasses.replace(shop.one(Automation).hours, opens_at=None))
    work()
    assert shop.outcomes() == [SENT]


def test_moving_a_sender_takes_contacts_automations_and_pending_sends(evolution, shop, clock):
    shop.provision(senders=[shop.sender("real", "evolution")])
    sandbox, real = shop.all(Sender)
    moves.move_everything(shop.db, shop.actor, sandbox, real)
    assert [send.sender_id for send in shop.all(Send)] == [sandbox.id, real.id]
    work_at(clock, "2026-10-21 12:00")
    shop.send(order="101")
    assert evolution.texts == ["Passo 2", "Passo 1"]


def test_nothing_moves_to_a_sender_without_an_active_agent(shop):
    shop.provision(senders=[shop.sender("mudo", agent=None)])
    with pytest.raises(RefusedError):
        moves.move_everything(shop.db, shop.actor, *shop.all(Sender))
    assert shop.one(Contact).sender_id == shop.all(Sender)[0].id
