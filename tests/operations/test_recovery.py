"""The guard against sending again what went after a backup. Holding back a database stands for restoring it."""

import dataclasses

import pytest

from portal.automations.models import Automation, Step
from portal.emails.models import DeliveryAttempt
from portal.messages.models import Send
from portal.operations import recovery
from portal.retention import service as retention
from tests.journeys.helpers import (
    BIRTHDAY,
    DAY,
    PRESCRIPTION,
    SALE,
    SENT,
    WAITING,
    edit,
    recipes,
    steps,
    waits,
    work_at,
)
from tests.support.browser import words
from tests.support.commands import run
from tests.support.shop import Shop, ago, work

PAGE, ASKED = "/automations/after-restore", "Passos a confirmar"
UNCONFIRMED, DUE_EARLIER = ("scheduled", "steps_unconfirmed"), ("unknown", "due_earlier")


def test_what_may_have_gone_since_the_backup_is_never_sent_again(new_shop, db, clock, smtp):
    shop = new_shop(*(Shop.automation("venda_convertida", f"Após {offset}", offset) for offset in (10, 120)))
    shop.send(order="1")
    shop.accept(order="2")
    admin = shop.admin
    shop.rotate()  # Queues an e-mail.
    clock.shift(30 * 60)

    assert "since the backup: 1." in run("hold-back").stdout
    assert "confirmed: 1." in run("confirm-steps").stdout
    shop.enable()
    doubted = shop.all(Send, Send.state == "unknown")[0]
    assert "restaurado de um backup" in words(admin.get(f"/messages/{doubted.id}"))
    clock.shift(120 * 60)
    work()
    assert shop.texts() == ["Após 120", "Após 120"]
    assert shop.one(DeliveryAttempt).failure_reason == "outcome_unknown"


@pytest.mark.parametrize("source", ["a repeated event", "the inbox of a paused connection"])
def test_what_an_event_calls_for_after_a_restore_waits_for_a_person_if_it_was_already_due(new_shop, db, clock, source):
    shop = new_shop(Shop.automation("venda_convertida", steps=steps(0, 120)))
    admin, event = shop.admin, shop.event()
    if "paused" in source:
        shop.post(event)
        shop.enable(False)
    clock.shift(60 * 60)
    recovery.hold_back(db)
    recovery.confirm_unchanged_steps(db)
    shop.enable()
    shop.post(event)
    work()
    assert shop.outcomes() == [("unknown", "restored"), WAITING]

    page = f"/messages/{shop.all(Send)[0].id}"
    assert "Passo 1" in words(admin.get(page))
    admin.post(f"{page}/resend", confirmed="yes")
    work()
    clock.shift(60 * 60)
    work()
    assert shop.outcomes() == [("unknown", "resent"), SENT, SENT]
    assert sorted(shop.texts()) == ["Passo 1", "Passo 2"]


def test_a_customer_whom_the_backup_lacks_is_not_greeted_again_that_day(new_shop, db):
    shop = new_shop(Shop.automation("aniversario", offset=9 * 60))
    recovery.hold_back(db)
    shop.enable()
    shop.send(changes={"customer.birth_date": "1990-10-20"})
    assert shop.outcomes() == [("unknown", "restored")]


def test_an_organization_that_the_backup_lacks_sends_nothing_again(new_shop, db, clock):
    sold_at = ago()
    clock.shift(3600)
    recovery.hold_back(db)
    clock.shift(60)
    shop = new_shop(Shop.automation(SALE, steps=steps(0, 120)), Shop.automation(BIRTHDAY, "Parabéns", offset=13 * 60))
    shop.send(who=2, order="new", changes={"customer.birth_date": "1990-10-21"})
    assert ASKED not in words(shop.admin.get("/"))  # It may be a new one, with nothing to confirm.

    shop.send(order="repeated", occurred_at=sold_at)
    work_at(clock, "2026-10-21 13:00")
    assert sorted(shop.outcomes()) == [UNCONFIRMED, SENT, SENT, SENT, ("unknown", "restored")]
    assert ASKED in words(shop.member("administrator").get("/"))


def test_a_message_that_an_earlier_time_may_have_sent_waits_for_a_persons_word(new_shop, db, clock):
    shop = new_shop(Shop.automation(SALE, offset=10 * DAY))
    shop.send(who=1, order="1")
    clock.shift(2 * 86400)
    shop.send(who=2, order="2")
    clock.shift(2 * 86400)  # The lost portal made it 3 days, and so sent the first.
    recovery.hold_back(db)
    shop.enable()
    clock.shift(60)
    shop.send(who=3, order="3")
    clock.shift(10 * 86400)
    work()
    assert shop.outcomes() == [UNCONFIRMED, UNCONFIRMED, SENT] and waits(shop) == ["steps_unconfirmed"] * 2

    admin, field, first = shop.admin, f"step_{db.query(Step).one().id}", f"/messages/{shop.all(Send)[0].id}"
    assert "confirma os passos" in words(admin.get(first)) and PAGE in admin.get("/").text
    assert "restaurado de um backup em 24/10/2026 12:00" in words(admin.get(PAGE))
    for faulty in ("", "-1", "10000"):
        assert "is-invalid" in admin.post(PAGE, {field: faulty}).text
    admin.open(PAGE).submit({field: "7"})
    admin.open(PAGE).submit({field: "0"})  # A second answer takes no doubt back.
    work()
    assert shop.outcomes() == [DUE_EARLIER, SENT, SENT] and ASKED not in words(admin.get("/"))

    assert "marcado para mais cedo" in words(admin.get(first))
    admin.post(f"{first}/resend", confirmed="yes")
    work()
    assert shop.outcomes() == [("unknown", "resent"), SENT, SENT, SENT]


def test_a_step_that_is_put_off_after_a_restore_does_not_send_again(new_shop, db, clock):
    shop = new_shop(Shop.automation(SALE))
    went = shop.event()
    clock.shift(3600)
    recovery.hold_back(db)
    assert ASKED not in words(shop.admin.get("/"))  # A step that goes at once has no earlier time.
    edit(shop, steps=[dataclasses.replace(shop.one(Automation).steps[0].as_draft(), offset_minutes=DAY)])
    recovery.confirm_unchanged_steps(db)
    shop.enable()
    shop.post(went)
    shop.send(who=2, order="2")
    clock.shift(86400)
    work()
    assert shop.outcomes() == [DUE_EARLIER, SENT]


def test_nor_does_one_that_the_backup_lacks_and_is_put_off_after_the_confirmation(new_shop, db, clock):
    sold_at = ago()
    clock.shift(3600)
    recovery.hold_back(db)
    shop = new_shop(Shop.automation(SALE))
    recovery.confirm_unchanged_steps(db)
    edit(shop, steps=[dataclasses.replace(shop.one(Automation).steps[0].as_draft(), offset_minutes=DAY)])
    shop.send(occurred_at=sold_at)
    clock.shift(86400)
    work()
    assert shop.outcomes() == [DUE_EARLIER]


def test_retention_waits_a_week_after_a_restore(shop, db, clock):
    shop.send()
    clock.shift(400 * 86400)
    retention.set_months(db, shop.actor, 6)
    recovery.hold_back(db)
    for days, text in ((6, "Pedido A-100"), (1, None)):
        clock.shift(days * 86400)
        work()
        assert shop.one(Send).text == text


def test_the_widest_answer_spares_what_came_after_the_restore(new_shop, db, clock):
    shop = new_shop(Shop.automation(PRESCRIPTION, offset=9 * 60))
    shop.send("venda_entregue", who=1, order="1", changes=recipes("2026-10-25"))
    clock.shift(3600)
    recovery.hold_back(db)
    shop.enable()
    shop.admin.open(PAGE).submit({f"step_{db.query(Step).one().id}": "9999"})
    shop.send("venda_entregue", who=2, order="2", changes=recipes("2026-10-25"))
    work_at(clock, "2026-10-25 09:00")
    assert shop.outcomes() == [DUE_EARLIER, SENT]
