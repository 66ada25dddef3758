"""Pages say what the records show, or what the engine's own rule will do."""

import dataclasses
from datetime import timedelta

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.contacts.rules import Kind, Source
from portal.messages.models import Send
from portal.rb_events.models import Event
from tests.journeys.helpers import (
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    REVOCATION,
    SALE,
    activate,
    add_contact,
    add_entry,
    automation,
    edit,
    local,
    recipes,
    steps,
)
from tests.support.browser import count_rows, words
from tests.support.providers import HANG_UP, completion
from tests.support.shop import ago, work

WEEKDAYS = {"opens_at": "09:00", "closes_at": "18:00", "weekdays": [0, 1, 2, 3, 4]}


@pytest.mark.parametrize("stop", [CANCELLATION, REVOCATION])
def test_a_stop_event_says_how_many_messages_it_stopped(new_shop, clock, stop):
    shop = new_shop(automation(SALE, steps=steps(0, HOUR, DAY)))
    shop.send()
    for said in ("Interrompeu 2 mensagens pendentes", "Não havia mensagem pendente"):
        clock.shift(1)
        shop.send(stop)
        assert said in words(shop.admin.get(f"/events/{shop.all(Event)[-1].id}"))


@pytest.mark.parametrize("stop", [CANCELLATION, REVOCATION])
def test_a_stop_that_took_effect_in_a_pause_does_not_say_that_it_stopped_nothing(new_shop, stop):
    shop = new_shop(automation(SALE, offset=HOUR))
    shop.send()
    shop.enable(False)
    event = shop.event(stop)
    assert shop.post(event).status_code == 503
    shop.enable()
    assert shop.post(event).status_code == 202
    assert "mensagem pendente" not in words(shop.admin.get(f"/events/{shop.all(Event)[-1].id}"))


@pytest.mark.parametrize(
    ("now", "shown", "today"),
    [
        ("2026-10-24 14:48", "26/10/2026 09:00", 0),
        ("2026-10-23 17:30", "26/10/2026 09:00", 0),
        ("2026-10-23 06:00", "23/10/2026 09:00", 1),
        ("2026-10-23 14:48", "23/10/2026 15:48", 1),
    ],
)
def test_a_message_is_listed_for_when_it_will_go(new_shop, clock, now, shown, today):
    shop = new_shop(automation(SALE, offset=HOUR, **WEEKDAYS))
    clock.move_to(local(now).timestamp())
    shop.send()
    assert count_rows(shop.admin.get("/messages/today")) == today
    for path in ("/messages/scheduled", f"/messages/{shop.one(Send).id}", f"/contacts/{shop.one(Contact).id}"):
        assert shown in words(shop.admin.get(path))
    while shop.pending():
        clock.move_to(shop.one(Send).next_try_at.timestamp())
        work()
    assert shown in words(shop.admin.get("/messages")) and shop.texts() == ["Oi"]


def test_a_contact_s_page_orders_coming_messages_by_the_time_that_it_shows(new_shop, clock):
    shop = new_shop(automation(SALE, offset=HOUR, **WEEKDAYS), automation(SALE, offset=DAY))
    clock.move_to(local("2026-10-24 14:48").timestamp())
    shop.send()
    page = words(shop.admin.get(f"/contacts/{shop.one(Contact).id}"))
    assert page.index("25/10/2026 14:48") < page.index("26/10/2026 09:00")


def test_a_message_that_will_lapse_or_is_held_says_so_beforehand(new_shop, clock):
    shop = new_shop(
        automation(SALE, steps=[{"offset_minutes": 4 * DAY, "lateness_minutes": HOUR, "text": "Oi"}], **WEEKDAYS)
    )
    admin = shop.admin
    shop.send()
    assert "Não será enviada" in words(admin.get("/messages/scheduled"))
    activate(shop, False)
    assert "a automação está inativa" in words(admin.get("/messages/scheduled"))


def test_resuming_says_what_will_become_of_the_overdue_messages(new_shop, clock):
    late = [{"offset_minutes": HOUR, "lateness_minutes": HOUR, "text": "Oi"}]
    shop = new_shop(
        automation(SALE, offset=HOUR), automation(SALE, offset=HOUR, **WEEKDAYS), automation(SALE, steps=late)
    )
    admin = shop.admin
    shop.send()
    shop.enable(False)
    clock.shift(timedelta(days=4))
    page = words(admin.post("/connections/rb/journeys/resume"))
    for said in ("assim que você retomar", "próximo horário de envio em 26/10/2026 09:00", "não haverá envio"):
        assert said in page
    assert page.count("1 mensagem está atrasada") == 3
    admin.post("/connections/rb/journeys/resume", confirmed="yes")
    work()
    assert [reason for _, reason in shop.outcomes()] == ["sandbox", "outside_hours", "too_late"]


def test_resuming_an_inactive_connection_does_not_call_the_journeys_active(new_shop, clock):
    shop = new_shop(automation(SALE, offset=HOUR))
    shop.send()
    shop.enable(False)
    shop.provision(connection=shop.setup["connection"] | {"active": False})
    clock.shift(7200)
    assert "nada sai enquanto a conexão estiver inativa" in words(shop.admin.post("/connections/rb/journeys/resume"))
    page = words(shop.admin.post("/connections/rb/journeys/resume", confirmed="yes"))
    assert "nada anda enquanto a conexão estiver inativa" in page and "estão ativas" not in page


@pytest.mark.parametrize(
    ("instruction", "promised", "sent"),
    [
        ("Agradeça.", "com este texto: “Primeiro”", "Primeiro"),
        ("Elogie.", "A IA escreve de novo", "Segundo"),
        (None, "com este texto: “Oi”", "Oi"),
    ],
)
def test_a_resend_of_an_ai_step_sends_what_its_page_promised(new_shop, evolution, model, instruction, promised, sent):
    shop = new_shop(
        automation(SALE, steps=[{"ai": {"instructions": "Agradeça.", "fallback": "Oi"}}]), provider="evolution"
    )
    admin = shop.admin
    model.script += [completion("Primeiro"), completion("Segundo")]
    evolution.script.append(HANG_UP)
    shop.send()
    [step] = shop.one(Automation).as_draft().steps
    edit(shop, steps=[dataclasses.replace(step, ai_instructions=instruction)])
    path = f"/messages/{shop.one(Send).id}/resend"
    assert promised in words(admin.get(path))
    admin.open(path).submit()
    work()
    assert shop.texts() == [sent]


def test_a_diagnostic_opens_with_a_later_activation_and_ends_with_a_revocation(new_shop, clock):
    shop = new_shop(automation(PRESCRIPTION, active=False), automation(DELIVERY))
    admin = shop.admin
    for who in (1, 2):
        shop.send(DELIVERY, who=who, order=str(who), changes=recipes(None), occurred_at=ago(hours=1))
    assert "Nenhuma automação ativa está esperando" in words(admin.get("/events/diagnostics"))
    activate(shop)
    assert count_rows(admin.get("/events/diagnostics")) == 2
    shop.send(REVOCATION, who=1)
    add_entry(shop, Kind.REVOCATION, Source.STAFF, contact_id=shop.all(Contact)[1].id)
    shop.send(DELIVERY, who=2, order="3", changes=recipes(None))
    assert (shop.settings()["status"], count_rows(admin.get("/events/diagnostics"))) == ("receiving", 0)


def test_staff_are_told_whom_to_ask_and_see_no_raw_event(new_shop, evolution):
    shop = new_shop(automation(SALE), provider="evolution")
    admin, staff = shop.admin, shop.member("staff")
    evolution.script.append(HANG_UP)
    shop.send(who=2, order="2")
    for name in ("Caio", "Bia"):
        add_contact(shop, name)
    shop.send()
    blocked = f"/events/{shop.all(Event)[-1].id}"
    for path in (blocked, f"/messages/{shop.one(Send).id}"):
        assert "Peça a Ana administrator" in words(staff.get(path))
        assert "Peça a" not in words(admin.get(path))
    assert "Peça a Ana administrator" in words(staff.get("/senders", 403))
    assert "whatsapp_consent" in admin.get(blocked).text and "whatsapp_consent" not in staff.get(blocked).text
