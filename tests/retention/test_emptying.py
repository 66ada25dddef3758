import dataclasses
import json
from datetime import timedelta

from jobs import tasks
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.journeys.services.automations import enrol_stored_prescriptions
from portal.media.models import Media
from portal.merging.service import merge
from portal.messages.models import Run, Send
from portal.providers.events import NumberChangeEvent, Status, StatusEvent
from portal.rb_events import control
from portal.rb_events.models import Event
from portal.retention import service
from portal.senders.models import Sender
from portal.whatsapp_inbound import replies, statuses, wishes
from portal.whatsapp_inbound.models import Reply, Thread
from tests.journeys.helpers import CANCELLATION, DAY, DELIVERY, PRESCRIPTION, SALE, automation, edit, standings
from tests.retention.story import hear, tables_with, tell_story
from tests.support.browser import words
from tests.support.providers import HANG_UP
from tests.support.records import namesake
from tests.support.shop import phone, work

EMPTIED = "Conteúdo apagado pela retenção"
LATER = timedelta(days=40)
SET_UP = {"steps"}
"""Where the shop's own wording lives."""


def keep_a_month(shop):
    service.set_months(shop.db, shop.actor, 1)
    tasks.apply_retention()


def test_what_was_said_goes_every_page_says_so_and_no_figure_changes(new_shop, db, clock, meta, model, monkeypatch):
    monkeypatch.setattr(service, "BATCH", 2)
    other = new_shop()
    other.send(CANCELLATION, note="alheio")
    shop = tell_story(new_shop, model)
    receipt_of = shop.all(Send)[-1].provider_message_id
    clock.shift(LATER)
    assert tables_with(db, "sigilo") == {"events", "sends", "replies", "phone_messages", *SET_UP}
    figures = ("/?days=90", "/results?days=90", "/results/export.csv?days=90", "/senders/prices")
    before = [words(shop.admin.get(each)) for each in figures]
    scores = words(shop.admin.get("/scores?days=90&commented=1"))

    keep_a_month(shop)
    assert (tables_with(db, "sigilo"), tables_with(db, "alheio"), shop.all(Media)) == (SET_UP, {"events"}, [])
    statuses.note(db, shop.one(Sender), StatusEvent(receipt_of, Status.FAILED, error_code=131000))
    assert shop.pending() == []
    assert [words(shop.admin.get(each)) for each in figures] == before
    assert words(shop.admin.get("/scores?days=90&commented=1")) == scores.replace(
        "“Nota 4, em sigilo”", f"[Editada] [{EMPTIED}]"
    )
    contact, sale = shop.one(Contact), shop.all(Event)[0]
    for path, times in {
        f"/events/{sale.id}": 2,
        "/messages": 3,
        f"/messages/{shop.all(Send)[0].id}": 1,
        "/conversations?list=all": 1,
        f"/conversations/{shop.all(Thread)[0].id}": 8,
        f"/contacts/{contact.id}": 7,
    }.items():
        assert words(shop.admin.get(path)).count(EMPTIED) == times, path

    rehearsal = words(shop.admin.get(f"/automations/{shop.all(Automation)[0].id}/rehearsal?first=2026-10-01"))
    assert "recebidos depois de 20/10/2026 12:00" in rehearsal and "a retenção apagou seu conteúdo: 1." in rehearsal
    exported = json.loads(shop.admin.get(f"/contacts/{contact.id}/data.json").text)
    records = [*exported["events"], *exported["messages"], *exported["replies"]]
    assert [each["emptied_by_retention_at"] for each in records] == ["2026-11-29T12:00:00-03:00"] * 9

    merged = merge(db, shop.actor, contact, db.get_one(Contact, namesake(shop)), {"name": contact})
    shop.admin.post(f"/contacts/{merged.id}/erase", confirmed="yes")
    assert tables_with(db, "Marina|99990001") == set()
    assert {(each.emptied_at, each.text_hash) for each in shop.all(Send)} == {(None, None)}
    assert shop.all(Event, Event.contact_id.is_not(None)) == []
    assert "Os dados do cliente foram apagados" in words(shop.admin.get(f"/events/{sale.id}"))


def test_repeats_runs_refusals_and_later_journeys_outlive_the_emptying(new_shop, db, clock):
    steps = [{"text": "A"}, {"offset_minutes": 50 * DAY, "text": "B"}]
    shop = new_shop(automation(SALE, steps=steps))
    sale = shop.send()
    shop.send(DELIVERY)
    shop.send(DELIVERY, who=2, order="200")
    hear(shop, "stop", "SAIR", who=2)
    shop.all(Send)[0].wording_key = None  # As the first release left it, so that only its text tells.
    db.commit()
    clock.shift(LATER)
    keep_a_month(shop)
    assert shop.all(Event, Event.has_body) == [] and shop.texts() == [None] and shop.one(Reply).text == ""

    assert shop.post(sale).json["duplicate"] is True
    assert shop.post(sale | {"note": "other"}).status_code == 409
    hear(shop, "stop", "SAIR", who=2)
    shop.send()
    assert (len(shop.all(Run)), shop.one(Reply).text, standings(shop)) == (1, "", ["granted", "opted_out"])

    first, second = shop.one(Automation).as_draft().steps
    edit(shop, steps=[dataclasses.replace(first, text="B"), dataclasses.replace(second, text="A")])
    shop.provision(automations=[automation(PRESCRIPTION, "Pedido {rb.order_number}: {rb.items}")])
    assert enrol_stored_prescriptions(db, shop.all(Automation)[-1]) == 1
    clock.shift(timedelta(days=11))
    work()
    assert shop.outcomes()[1] == ("cancelled", "already_received")
    assert "Pedido A-100: Lente" in words(shop.admin.get(f"/messages/{shop.pending()[0].id}"))
    assert f"[{EMPTIED}]" in words(shop.admin.get(f"/senders/{shop.first_sender_id}/chat"))


def test_an_emptied_event_does_not_pass_for_an_erased_customers(shop, clock):
    shop.send()
    clock.shift(LATER)
    keep_a_month(shop)
    shop.send(CANCELLATION, ATEN_ID="101")
    assert shop.all(Event)[-1].body


def test_what_is_still_needed_stays_until_it_is_dealt_with(new_shop, db, clock, evolution):
    shop = new_shop(provider="evolution")
    shop.send(who=9, order="900")
    shop.provision(automations=[automation(SALE, "Pedido {rb.order_number}")])
    evolution.script += [HANG_UP, (400, {"response": {"message": [{"exists": False}]}})]
    shop.send(who=1)
    shop.send(who=2, order="200")
    assert [state for state, _reason in shop.outcomes()] == ["unknown", "failed"]
    doubt = hear(shop, "doubt", "Pode parar?")
    replies.note_number_change(db, shop.one(Sender), NumberChangeEvent("moved", phone(2), None, phone(3), None))
    assert doubt.is_in_doubt
    clock.shift(LATER)
    keep_a_month(shop)
    unknown, failed = shop.all(Send)
    assert (unknown.text, failed.text, failed.detail) == ("Pedido A-100", None, None)
    assert [each.state for each in shop.all(Event, Event.has_body)] == ["blocked"]
    assert [bool(each.text) for each in shop.all(Reply)] == [True, True]

    again = shop.admin.open(f"/messages/{failed.id}/resend")
    assert "“Pedido A-200”" in again.words
    again.submit()
    shop.admin.post(f"/messages/{unknown.id}/settle", went="yes")
    control.retry_blocked(db, shop.actor, shop.connection)
    wishes.decide(db, shop.actor, shop.all(Reply)[0], None)
    work()
    assert sorted(filter(None, shop.texts())) == ["Pedido A-100", "Pedido A-200", "Pedido A-900"]
    clock.shift(timedelta(days=1))
    work()
    assert (shop.all(Send)[0].text, shop.all(Event, Event.has_body)) == (None, [])
    assert [each.text for each in shop.all(Reply)] == ["", phone(3)]
