import json
from datetime import timedelta

import pytest
from sqlalchemy import Text, cast, func, select

from portal.audit.models import AuditEntry
from portal.automations.wording import Wording
from portal.contacts import ledger
from portal.contacts.models import Contact
from portal.contacts.queries import loose_revocations
from portal.contacts.rules import Kind
from portal.core import clock as time
from portal.core.database import Base, lock_organization, new_session
from portal.imports import cutting
from portal.imports import work as import_work
from portal.imports.models import Batch, Import, RefusedRow
from portal.journeys import ai_text, dispatch, outcomes, stops
from portal.journeys.services import contacts as contact_service
from portal.journeys.services import manual
from portal.messages.models import Run, Send
from portal.privacy import erasure, history, holdings
from portal.privacy.models import UnfinishedErasure
from portal.providers.events import Content, ReplyEvent, Status, StatusEvent
from portal.providers.whatsapp import Outcome, Result
from portal.rb_events import contract, processing
from portal.rb_events.models import Event
from portal.senders.models import Sender
from portal.whatsapp_inbound import answers, replies, statuses
from portal.whatsapp_inbound.models import Reply
from tests.journeys.helpers import CANCELLATION, REVOCATION, SALE
from tests.support.browser import words
from tests.support.providers import completion
from tests.support.shop import Shop, ago, phone, work

pytestmark = pytest.mark.usefixtures("sweeping")

HER = {"customer.name": "Zuleica Prado", "customer.email": "zprado@example.com", "customer.birth_date": "1980-11-03"}
FORMERLY = {"customer.name": "Zuleica Antiga", "customer.phone": "+5541988887777"}
TRACES = ("zuleica", "prado", "antiga", "99990001", "88887777", "1980-11-03")
HER_ROW = "Zuleica Prado;41999990001;;S;\n"
AI_STEP = {"ai": {"instructions": "Agradeça.", "fallback": "Oi"}}


def columns_with(db, *traces):
    """Searches every column of every table."""
    found = set()
    for table in Base.metadata.tables.values():
        for column in table.columns:
            text = func.encode(column, "escape") if str(column.type) == "BLOB" else cast(column, Text)
            if db.scalar(select(func.count()).where(text.regexp_match("|".join(traces), "i"))):
                found.add(str(column))
    return found


def named(shop, name="Zuleica Prado"):
    return shop.one(Contact, Contact.name == name)


def erase(shop):
    contact = named(shop)
    shop.admin.post(f"/contacts/{contact.id}/erase", confirmed="yes")
    assert shop.one(Contact, Contact.id == contact.id).erased_at
    return contact


def standing(shop, name="Zuleica Prado"):
    contact = named(shop, name)
    return ledger.consents_of(shop.db, shop.id, [contact])[contact.id].standing


def process(shop):
    processing.process_batch(shop.db, shop.id)


@pytest.fixture
def story(new_shop, clock, model, bring, upload):
    """She changes name and phone, buys, is messaged and imported, and has more on its way."""
    shop = new_shop(
        Shop.automation(SALE, steps=[{"text": "Oi, {nome}"}, {"offset_minutes": 9000, "text": "E aí?"}]),
        Shop.automation("venda_entregue", steps=[AI_STEP]),
        Shop.automation("receita_vencida"),
        Shop.automation("aniversario"),
    )
    shop.send(CANCELLATION, order="90", customer={"name": "Zuleica Antiga"})
    shop.send(REVOCATION, who=55, customer={"name": "Zuleica Antiga", "phone": "41988887777"}, occurred_at=ago(days=9))
    shop.send(changes=FORMERLY)
    clock.shift(60)
    model.script.append(completion("Oi, Zuleica"))
    shop.send("venda_entregue", changes=HER | {"order.items.0.description": "Lente da Zuleica"})
    shop.send(who=2, order="200")
    clock.shift(60)
    bring(shop, "Zuleica P. Prado;41999990001;;;\nZuleica Antiga;123;;;\nOutro Nome;456;;;\n")
    clock.shift(60)
    bring(shop, HER_ROW)
    contact_service.record_consent(shop.db, shop.actor, named(shop), Kind.GRANT, "Zuleica assinou")
    for number in (phone(1), FORMERLY["customer.phone"]):
        replies.hear(shop.db, shop.one(Sender), ReplyEvent(number, number, f"BR{number}", Content.TEXT, "É a Zuleica"))
    statuses.note(shop.db, shop.one(Sender), StatusEvent("unmatched", Status.READ, user_id=f"BR{phone(1)}"))
    answers.answer(shop.db, shop.actor, shop.all(Reply)[0], "Olá, Zuleica")
    manual.send_test(shop.db, shop.actor, shop.one(Sender), Wording("Teste", None), "41 9999-0001")
    upload(shop, "Zuleica Prado;41999990001;;N;\n")
    shop.admin.post(upload(shop, HER_ROW + "Nova Pessoa;41999990009;;S;\n") + "/confirm")
    shop.accept(order="101", changes=HER)
    shop.accept(order="102", changes=HER, CLIE_ID="77")
    return shop


def test_no_column_of_the_database_keeps_her_name_phone_or_email(story, db):
    assert columns_with(db, *TRACES) >= {
        "consent_notes.text",
        "contacts.email",
        "conversations.phone_key",
        "early_receipts.user_id",
        "events.body",
        "import_batches.rows",
        "import_file_parts.data",
        "import_overwritten.fields",
        "import_refused_rows.cells",
        "imports.samples",
        "prescriptions.data",
        "replies.text",
        "runs.data",
        "sends.ai_text",
        "sends.phone",
        "sends.text",
    }
    her = erase(story)
    assert columns_with(db, *TRACES) == set()
    work()
    assert columns_with(db, *TRACES) == set()
    assert [each.name for each in story.all(Contact)] == ["", "Marina Lopes", "Nova Pessoa"]
    assert [row.cells[0] for row in db.scalars(select(RefusedRow))] == ["Outro Nome"]
    assert {send.reason for send in story.all(Send, Send.contact_id == her.id)} == {"sandbox", "erased"}
    assert story.one(AuditEntry, AuditEntry.action == "contact.erased").target_id == her.id


def test_pages_undoing_and_birthdays_cope_with_an_erased_contact(story, clock):
    her = erase(story)
    work()
    paths = ["/", "/contacts", f"/contacts/{her.id}", "/contacts?q=A-100", "/events", "/contacts/revocations"]
    with story.app.test_request_context() as context:
        build = context.url_adapter.build
        rules = story.app.url_map.iter_rules()
        paths += [
            rule.rule for rule in rules if rule.endpoint.startswith(("overview.", "replies.")) and not rule.arguments
        ]
        paths += [build("messages.sends"), build("senders.chat", {"sender_id": story.first_sender_id})]
        paths += [build("messages.send", {"send_id": send.id}) for send in story.all(Send)]
    paths += [f"/events/{event.id}" for event in story.all(Event)]
    for path in paths:
        assert "None" not in words(story.admin.get(path)), path
    went = story.all(Send, Send.contact_id == her.id, Send.reason == "sandbox")[0]
    assert "Os dados do cliente foram apagados" in words(story.admin.get(f"/messages/{went.id}"))
    assert "Zuleica" not in story.admin.get("/audit").text
    assert len(story.admin.get("/contacts/export.csv").text.splitlines()) == 3
    assert f'/contacts/{her.id}"' not in story.admin.get("/contacts").text
    for action in ("edit", "consent", "erase", "data.json"):
        story.admin.get(f"/contacts/{her.id}/{action}", status=404)
    for done in story.all(Import):
        story.admin.post(f"/contacts/imports/{done.id}/undo", confirmed="yes")
    before = len(story.all(Send, Send.contact_id == her.id))
    clock.shift(timedelta(days=400))
    work()
    assert len(story.all(Send, Send.contact_id == her.id)) == before
    assert {each.state for each in story.all(Import)} == {"undone"}


def test_the_export_holds_her_story_and_nobody_elses(story):
    reply = story.admin.get(f"/contacts/{named(story).id}/data.json")
    data = reply.json
    assert (data["contact"]["birth_date"], data["rb_customer_ids"]) == ("1980-11-03", ["1", "77"])
    texts = [each["text"] for each in data["messages"] if each["text"]]
    assert texts == ["Oi, Zuleica Antiga", "Oi, Zuleica", "Olá, Zuleica", "Teste"]
    assert [each["wording"] for each in data["replies"]] == ["É a Zuleica"] * 2
    assert (len(data["events"]), data["consent"]["history"][-1]["note"]) == (6, "Zuleica assinou")
    assert data["exported_at"] == "2026-10-20T12:03:00-03:00"
    assert "Marina" not in reply.text and "Nova Pessoa" not in reply.text
    assert story.one(AuditEntry, AuditEntry.action == "contact.data_exported")


def test_asking_erases_nothing_and_names_the_uploads_at_stake(story):
    assert "clientes.csv" in words(story.admin.post(f"/contacts/{named(story).id}/erase"))
    assert named(story).erased_at is None


def test_a_file_being_checked_postpones_the_erasure(story):
    her = named(story)
    with new_session() as checker:
        checker.execute(select(Import).with_for_update())
        story.admin.post(f"/contacts/{her.id}/erase", confirmed="yes")
    assert named(story).erased_at is None


def before_the_lock(monkeypatch, action):
    def lock(session, organization_id):
        monkeypatch.setattr(erasure, "lock_organization", lock_organization)
        action()
        lock_organization(session, organization_id)

    monkeypatch.setattr(erasure, "lock_organization", lock)


def test_under_the_lock_nothing_is_read_that_was_found_to_be_somebody_elses(shop, db, clock, bring, monkeypatch):
    shop.send(changes=HER)
    for name in ("Zuleica Prado", "Outra Pessoa"):
        shop.send(CANCELLATION, order=name[0], customer={"name": name})
        bring(shop, f"{name};123;;;\nNova Pessoa;41999990009;;;\n")
    clock.shift(timedelta(hours=1))
    read, mentions = [], holdings.mentions
    monkeypatch.setattr(holdings, "mentions", lambda texts, *marks: read.extend(texts) or mentions(texts, *marks))
    before_the_lock(monkeypatch, read.clear)
    erase(shop)
    assert "Zuleica" in str(read) and "Outra Pessoa" not in str(read)
    assert columns_with(db, *TRACES) == set()


@pytest.mark.parametrize("news", ["a stop", "a sheet", "another name"])
def test_what_arrives_during_the_search_is_erased_too(shop, db, clock, bring, monkeypatch, news):
    shop.send(changes=HER)
    if news == "another name":
        shop.send(CANCELLATION, order="900", customer={"name": "Zuleica Antiga"})
        bring(shop, "Zuleica Antiga;123;;;\nOutro Nome;41999990009;;;\n")
    clock.shift(timedelta(hours=1))
    arrivals = {
        "a stop": lambda: shop.send(CANCELLATION, order="901", customer={"name": "Zuleica Prado"}),
        "a sheet": lambda: bring(shop, "Zuleica Prado;123;;;\nOutro Nome;41999990009;;;\n"),
        "another name": lambda: shop.send(order="101", changes=FORMERLY),
    }
    before_the_lock(monkeypatch, arrivals[news])
    with new_session() as session:
        erasure.erase(session, shop.actor, session.get_one(Contact, named(shop).id))
    assert columns_with(db, *TRACES) == set()


def test_repeats_conflicts_and_run_identities_outlive_the_erasure(new_shop, clock):
    shop = new_shop(Shop.automation(SALE), Shop.automation("receita_vencida"))
    event = shop.send(changes=HER)
    shop.send("venda_entregue", changes=HER)
    her = erase(shop)
    assert shop.post(event).json["duplicate"] is True
    assert shop.post(event, raw=json.dumps(event, indent=1).encode()).status_code == 409
    clock.shift(60)
    shop.send(changes=HER)
    shop.send("venda_entregue", changes=HER)
    assert (len(shop.all(Run)), shop.pending()) == (2, [])
    shop.send(order="101", changes=HER)
    assert shop.all(Run)[-1].contact_id == named(shop).id != her.id


@pytest.mark.parametrize("known_to_rb", [True, False])
def test_a_late_event_does_not_bring_her_back(shop, db, clock, bring, known_to_rb):
    shop.send(changes=HER) if known_to_rb else bring(shop, HER_ROW)
    erase(shop)
    clock.shift(60)
    shop.send(order="101", changes=FORMERLY if known_to_rb else HER, occurred_at=ago(hours=1))
    assert (shop.all(Event)[-1].state, shop.all(Event)[-1].problem) == ("closed", "RB_CUSTOMER_ERASED")
    shop.send(CANCELLATION, order="101", customer={"name": "Zuleica Prado"})
    if known_to_rb:
        shop.send(REVOCATION, customer={"name": "Zuleica Prado", "phone": phone(1)})
    assert columns_with(db, *TRACES) == set()


@pytest.mark.parametrize(
    ("refusal", "way_back", "expected"),
    [
        ("rb", "sheet", "revoked"),
        ("staff", "sheet", "revoked"),
        ("own", "sheet", "opted_out"),
        ("own", "rb with another phone", "opted_out"),
        ("staff", "rb with another phone", "revoked"),
        ("rb", "rb with another phone", "granted"),
        (None, "sheet", "granted"),
    ],
)
def test_a_refusal_awaits_her_return(shop, db, clock, bring, refusal, way_back, expected):
    shop.send(changes=HER)
    clock.shift(60)
    if refusal == "rb":
        shop.send(REVOCATION)
    elif refusal == "staff":
        contact_service.record_consent(db, shop.actor, named(shop), Kind.REVOCATION, "")
    elif refusal == "own":
        stops.hear_customer(db, shop.id, phone(1), Kind.REVOCATION, time.now())
    erase(shop)
    assert db.scalars(loose_revocations(shop.id)).all() == []
    clock.shift(60)
    bring(shop, HER_ROW) if way_back == "sheet" else shop.send(order="101", changes=HER | {"customer.phone": phone(8)})
    assert standing(shop) == expected


def test_relatives_on_her_phone_keep_their_data_consent_and_messages(new_shop, db, clock, bring):
    shop = new_shop(Shop.automation(SALE, "Oi, {nome}", offset=60))
    shop.send(REVOCATION, customer={"phone": phone(1)})
    shop.send(changes=HER)
    shop.send(who=2, order="200", changes={"customer.name": "Davi Reis", "customer.phone": phone(1)})
    bring(shop, HER_ROW + "Lia Reis;41999990001;;S;\nLia Reis;41999990001;31/02/2000;S;\n")
    shop.accept(who=3, order="300", changes={"customer.name": "Lia Reis", "customer.phone": phone(1)})
    assert "Davi Reis, Lia Reis" in words(shop.admin.get(f"/contacts/{named(shop).id}/erase"))
    erase(shop)
    assert (standing(shop, "Davi Reis"), standing(shop, "Lia Reis")) == ("granted", "granted")
    work()
    clock.shift(3600)
    work()
    assert shop.texts() == ["Oi, Davi Reis", "Oi, Lia Reis"]
    assert [row.cells[0] for row in db.scalars(select(RefusedRow))] == ["Lia Reis"]
    assert columns_with(db, "zuleica") == set()


def test_a_call_in_flight_writes_nothing_back(shop, db):
    shop.accept(changes=HER)
    process(shop)
    [call] = dispatch.start_sends(db, shop.id, shop.first_sender_id, 1)
    erase(shop)
    outcomes.record(db, call, Outcome(Result.ACCEPTED, message_id=phone(1), detail="Zuleica"))
    assert (shop.outcomes(), columns_with(db, *TRACES)) == ([("unknown", "erased_while_sending")], set())


def test_a_model_at_work_writes_nothing_back(new_shop, db, model):
    shop = new_shop(Shop.automation(SALE, steps=[AI_STEP]))
    shop.accept(changes=HER)
    process(shop)
    [commission] = dispatch.start_sends(db, shop.id, shop.first_sender_id, 1)
    erase(shop)
    ai_text.store(db, commission, "Oi, Zuleica")
    assert (shop.outcomes(), columns_with(db, *TRACES)) == ([("cancelled", "erased")], set())


def test_an_event_that_a_worker_has_claimed_is_not_processed(shop, db):
    shop.send(changes=HER)
    shop.accept(order="101", changes=HER)
    [lease] = processing.claim(db, shop.id)
    erase(shop)
    processing.process(db, lease)
    assert (len(shop.all(Run)), columns_with(db, *TRACES)) == (1, set())


@pytest.mark.parametrize("way_back", ["rb", "sheet"])
def test_a_refusal_that_staff_lifted_stays_lifted_for_her_alone(shop, db, clock, bring, way_back):
    shop.send(changes=HER)
    shop.send(who=2, order="200", changes={"customer.name": "Pedro Melo", "customer.phone": phone(1)})
    stops.hear_customer(db, shop.id, phone(1), Kind.REVOCATION, time.now())
    clock.shift(60)
    contact_service.record_consent(db, shop.actor, named(shop), Kind.GRANT, "No balcão")
    erase(shop)
    clock.shift(60)
    shop.send(order="101", changes=HER) if way_back == "rb" else bring(shop, f"{HER_ROW}Pedro Melo;{phone(1)};;;\n")
    assert (standing(shop), standing(shop, "Pedro Melo")) == ("granted", "opted_out")
    assert "Uma recusa anterior foi desfeita" in words(shop.admin.get(f"/contacts/{named(shop).id}"))


@pytest.mark.parametrize("moves_away", [False, True])
def test_a_reply_from_a_shared_phone_is_exported_as_nobody_s_and_erased_with_either(shop, db, clock, moves_away):
    shop.send(changes=HER)
    clock.shift(60)
    shop.send(who=2, order="200", changes={"customer.name": "Pedro Melo", "customer.phone": phone(1)})
    replies.hear(db, shop.one(Sender), ReplyEvent("m1", phone(1), None, Content.TEXT, "Aqui é a Zuleica"))
    answers.answer(db, shop.actor, shop.one(Reply), "Oi, Zuleica")
    work()
    assert "Pedro Melo ou um familiar" in words(shop.admin.get("/replies/all"))
    if moves_away:
        shop.send(order="101", changes=HER | {"customer.phone": phone(7)})
    for name in ("Zuleica Prado", "Pedro Melo"):
        document = shop.admin.get(f"/contacts/{named(shop, name).id}/data.json").json
        assert (document["replies"], document["replies_withheld_from_a_shared_phone"]) == ([], 1)
    assert "Zuleica" not in json.dumps(document)
    erase(shop)
    assert columns_with(db, "zuleica") == set()
    assert "Pedido A-200" in shop.texts()


def test_a_reply_from_the_phone_that_she_has_just_left_may_be_hers(shop, db):
    shop.send(changes=HER)
    shop.send(who=2, order="200", changes={"customer.name": "Pedro Melo", "customer.phone": phone(1)})
    shop.admin.post(f"/contacts/{named(shop).id}/edit", name="Zuleica Prado", phone=phone(7))
    replies.hear(db, shop.one(Sender), ReplyEvent("m1", phone(1), None, Content.TEXT, "Aqui é a Zuleica"))
    assert shop.admin.get(f"/contacts/{named(shop, 'Pedro Melo').id}/data.json").json["replies"] == []
    erase(shop)
    assert columns_with(db, "zuleica") == set()


def test_her_name_goes_from_a_relative_who_once_had_it_by_mistake(shop, db, bring):
    bring(shop, f"Clara Luz;{phone(1)};;;\n")
    for name in ("Zuleica Prado", "Clara Luz"):
        shop.admin.post(f"/contacts/{shop.one(Contact).id}/edit", name=name, phone=phone(1))
    bring(shop, f"Clara Luz;{phone(1)};;;\n{HER_ROW}")
    erase(shop)
    assert columns_with(db, "zuleica") == set()


def test_a_long_history_goes_in_batches_that_a_worker_resumes_and_nothing_is_sent_meanwhile(new_shop, db, monkeypatch):
    shop = new_shop(Shop.automation("receita_vencida", "Oi, {nome}"))
    recipes = [{"id": number, "issued_at": "2020-01-01", "expires_at": "2021-01-01"} for number in range(1, 8)]
    items = [{"description": "Lente de Zuleica"}]
    shop.accept("venda_entregue", changes=HER | {"order.recipes": recipes, "order.items": items})
    process(shop)
    monkeypatch.setattr(history, "BATCH", 2)
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "_finish", lambda *_: None)  # As if killed after the first commit.
        erase(shop)
    assert len(shop.pending()) == 5 and shop.one(Contact).erased_at
    assert dispatch.start_sends(db, shop.id, shop.first_sender_id, 10) == []
    assert columns_with(db, "zuleica")
    assert "Ver o andamento" in shop.admin.get("/contacts").text
    assert "Registros concluídos: 8 de cerca de 28." in shop.admin.get("/changes").text
    work()
    assert "Ver o andamento" not in shop.admin.get("/contacts").text
    assert (columns_with(db, *TRACES), shop.all(UnfinishedErasure)) == (set(), [])
    assert shop.outcomes() == [("cancelled", "erased")] * 7


def test_under_the_lock_no_event_and_no_row_of_an_import_under_way_is_read_again(shop, db, upload, monkeypatch):
    shop.send(changes=HER)
    path = upload(shop, f"Outra Pessoa;123;;;\nNova Pessoa;41999990009;;;\n{HER_ROW}")
    shop.admin.post(f"{path}/confirm")
    shop.accept(who=2, order="200")
    read, mentions, read_event = [], holdings.mentions, contract.read
    monkeypatch.setattr(holdings, "mentions", lambda texts, *marks: read.extend(texts) or mentions(texts, *marks))
    monkeypatch.setattr(contract, "read", lambda *given: read.append("an event") or read_event(*given))
    before_the_lock(monkeypatch, read.clear)
    erase(shop)
    assert not {"an event", "Outra Pessoa"} & set(read)
    assert columns_with(db, *TRACES) == set()


@pytest.mark.parametrize("steps", [1, 9])
def test_what_an_import_cuts_or_refuses_during_the_search_is_erased_too(shop, db, bring, upload, monkeypatch, steps):
    bring(shop, f"{HER_ROW}Ana;{phone(5)};;;\nBia;{phone(5)};;;\nIvo;{phone(0)};;;\n")
    path = upload(shop, f"Ivo;{phone(0)};;S;\nZuleica Prado;{phone(1)};;N;\nZuleica Prado;{phone(5)};;;\n")
    shop.admin.post(f"{path}/confirm")
    monkeypatch.setattr(cutting, "MAX_WORK", 1)

    def go_on():
        with new_session() as session:
            for _step in range(steps):
                import_work.advance(session, session.get_one(Import, int(path.rpartition("/")[2])))

    before_the_lock(monkeypatch, go_on)
    erase(shop)
    waiting = b"".join(filter(None, db.scalars(select(Batch.rows)))).decode()
    assert (phone(1) in waiting, db.scalars(select(RefusedRow)).all()) == (False, [])
    assert shop.all(Import)[-1].batches == 3


def test_a_cancellation_that_names_her_by_number_is_erased_too(shop):
    shop.send(changes=HER, CLIE_ID=1.0)
    erase(shop)
    shop.accept("pedido_cancelado", order="another", CLIE_ID=1.0, customer={"name": "Zuleica Prado"})
    assert [event.is_erased for event in shop.all(Event)] == [True, True]
