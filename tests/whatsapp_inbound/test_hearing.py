import pytest

from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Source
from portal.messages.models import Send
from portal.providers.events import Content
from portal.providers.evolution import webhook as evolution_webhooks
from portal.providers.meta import webhook as meta_webhooks
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import unanswered
from portal.whatsapp_inbound.rules import wish_in
from tests.journeys.helpers import add_contact, add_entry, offers, standings
from tests.support.browser import words
from tests.support.shop import ago, work
from tests.whatsapp_inbound.hooks import MARINA, batch, change, meta_message, post, update, upsert


@pytest.fixture
def shop(on_evolution, clock):
    on_evolution.send()
    clock.shift(600)
    return on_evolution


@pytest.mark.parametrize(
    ("text", "wish"),
    [
        *((text, "opt_out") for text in ("SAIR", " sair!! ", "*Parar*", "cancelar.", "S T O P", "Saír 🙏")),
        ("Voltar", "opt_in"),
        *((text, None) for text in ("vou sair às 18h", "cancelar o pedido", "não parar", "")),
    ],
)
def test_only_the_word_by_itself_is_a_wish(text, wish):
    assert wish_in(Content.TEXT, text) == wish


@pytest.mark.parametrize(
    ("body", "read"),
    [
        (upsert(jid=f"{MARINA}:12@s.whatsapp.net"), (f"+{MARINA}", None, "text", "Oi")),
        (upsert(jid="14155550100@s.whatsapp.net"), ("+14155550100", None, "text", "Oi")),
        (upsert(jid="884412345678@lid"), (None, "884412345678", "text", "Oi")),
        (upsert(jid="88@lid", remoteJidAlt=f"{MARINA}@s.whatsapp.net"), (f"+{MARINA}", "88", "text", "Oi")),
        (upsert(message={"extendedTextMessage": {"text": "a\x00b"}}), (f"+{MARINA}", None, "text", "ab")),
        (upsert(message={"imageMessage": {"caption": "Receita"}}), (f"+{MARINA}", None, "image", "Receita")),
        (upsert(message={"pollCreationMessage": {"name": "?"}}), (f"+{MARINA}", None, "other", "")),
        (upsert(message={"protocolMessage": {"type": 0}}), None),
        (upsert(jid="1203@g.us", remoteJidAlt=f"{MARINA}@s.whatsapp.net"), None),
        (upsert(jid="status@broadcast"), None),
    ],
)
def test_reading_evolutions_messages(body, read):
    found = [(news.phone, news.user_id, news.content, news.text) for news in evolution_webhooks.read(body)]
    assert found == ([read] if read else [])


@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"type": "button", "button": {"text": "Parar", "payload": "x"}}, [("text", "Parar")]),
        ({"type": "interactive", "interactive": {"list_reply": {"title": "Sim"}}}, [("text", "Sim")]),
        ({"type": "audio", "audio": {"id": "1"}}, [("audio", "")]),
        ({"type": "reaction", "reaction": {"emoji": "👍"}}, [("reaction", "👍")]),
        ({"type": "unsupported"}, [("other", "")]),
        ({"type": "system"}, []),
        ({"group_id": "g1"}, []),
    ],
)
def test_reading_metas_messages(fields, read):
    found = meta_webhooks.read(batch(change(messages=[meta_message(**fields)])))
    assert [(news.content, news.text) for _, news in found] == read


@pytest.mark.parametrize("number", [MARINA, "554199990001"])
def test_an_opt_out_covers_the_family_before_the_webhook_answers(shop, evolution, number):
    add_contact(shop, "Rui Lopes")
    add_contact(shop, "Outra Pessoa", "+5541999990002")
    post(shop, upsert("Sair.", f"{number}@s.whatsapp.net"))
    assert standings(shop) == ["opted_out", "opted_out", "granted"]
    assert shop.outcomes() == [("sent", "accepted"), ("cancelled", "opted_out")]
    work()
    assert evolution.texts == ["Obrigada"] and shop.db.scalars(unanswered(shop.id)).all() == []


def test_an_opt_out_of_a_stranger_awaits_their_first_sale(on_evolution, evolution, clock):
    post(on_evolution, upsert("STOP"))
    clock.shift(60)
    on_evolution.send()
    assert (standings(on_evolution), evolution.texts) == (["opted_out"], [])


@pytest.mark.parametrize(
    ("arrivals", "standing"),
    [
        ([("SAIR", 1), ("VOLTAR", 0)], "granted"),
        ([("SAIR", 0), ("VOLTAR", 0)], "opted_out"),
        ([("VOLTAR", 0), ("SAIR", 0)], "opted_out"),
        ([("VOLTAR", 200), ("SAIR", 300)], "granted"),
        ([("VOLTAR", -3), ("SAIR", -2)], "granted"),
        ([("SAIR", 300), ("VOLTAR", 200)], "granted"),
        ([("SAIR", -9999), ("VOLTAR", -1)], "granted"),
        ([("SAIR", 200), ("VOLTAR", 300)], "opted_out"),
        ([("VOLTAR", -9999), ("SAIR", 0)], "opted_out"),
        ([("SAIR", 100), ("SAIR", 300), ("VOLTAR", 200)], "opted_out"),
        ([("SAIR", 2), ("VOLTAR", 1), ("SAIR", 0)], "opted_out"),
    ],
)
def test_words_that_were_written_so_many_seconds_before_they_arrive(shop, clock, arrivals, standing):
    for text, age in arrivals:
        clock.shift(0.01)
        post(shop, upsert(text, age=age))
    assert standings(shop) == [standing]


def test_a_delayed_opt_out_outranks_a_consent_recorded_meanwhile(shop):
    add_entry(shop, Kind.GRANT, Source.STAFF, contact_id=shop.one(Contact).id)
    post(shop, upsert("SAIR", age=300))
    assert standings(shop) == ["opted_out"]


def test_a_repeated_opt_out_does_not_undo_the_opt_in(shop, clock):
    opt_out = upsert("SAIR", age=1)
    for body in (opt_out, upsert("VOLTAR"), opt_out):
        clock.shift(1)
        post(shop, body)
    assert standings(shop) == ["granted"]
    assert len(shop.all(Reply)) == len(shop.all(ConsentEntry, ConsentEntry.source == Source.CUSTOMER)) == 2


def test_metas_preference_counts_once_wins_a_tie_and_the_word_lifts_it(on_meta, clock):
    on_meta.send()
    for value in ("stop", "stop", "resume"):
        clock.shift(1)
        post(on_meta, batch(change(user_preferences=[{"wa_id": MARINA, "value": value, "timestamp": 1}])))
    assert (offers(on_meta), len(on_meta.all(Reply))) == (["refused"], 2)
    clock.shift(1)
    post(on_meta, batch(change(messages=[meta_message("voltar")])))
    assert offers(on_meta) == ["allowed"]


def test_a_known_user_id_stands_for_its_phone(on_meta):
    on_meta.send()
    messages = [meta_message(from_user_id="BR.7"), meta_message("SAIR", None, from_user_id="BR.7")]
    post(on_meta, batch(change(messages=messages)))
    assert standings(on_meta) == ["opted_out"]


def test_a_hidden_numbers_opt_out_asks_for_a_person_until_a_receipt_says_whose_it_is(shop):
    post(shop, upsert("SAIR", f"{MARINA}@lid"))
    assert standings(shop) == ["granted"]
    assert "Número oculto" in words(shop.admin.get("/replies"))
    assert "não está valendo" in words(shop.admin.get(f"/replies/{shop.one(Reply).id}"))
    post(shop, update(shop.all(Send)[0].provider_message_id, "READ", remoteJid=f"{MARINA}@lid"))
    assert standings(shop) == ["opted_out"]
    assert "Ninguém está esperando" in words(shop.admin.get("/replies"))


def test_an_opt_out_that_arrives_after_its_lifting_stops_no_later_journey(shop):
    post(shop, upsert("VOLTAR", age=200))
    shop.send(order="101", occurred_at=ago(seconds=100))
    post(shop, upsert("SAIR", age=300))
    assert [send.run.order.number for send in shop.pending()] == ["A-101"]


def test_voltar_lifts_a_revocation_at_the_counter_that_rb_cannot(shop, clock):
    add_entry(shop, Kind.REVOCATION, Source.STAFF, contact_id=shop.one(Contact).id)
    clock.shift(60)
    shop.send(order="101")
    assert (standings(shop), shop.texts()) == (["revoked"], ["Obrigada"])
    post(shop, upsert("VOLTAR"))
    shop.send(order="102")
    assert (standings(shop), shop.texts()) == (["granted"], ["Obrigada"] * 2)


@pytest.mark.parametrize(
    ("label", "payload", "standing"),
    [
        ("Cancelar", "cancelar_horario", "granted"),
        ("Cancelar", "Cancelar", "granted"),
        ("Sair", "ver_loja", "granted"),
        ("Sair", "Sair", "opted_out"),
        ("Não quero", "SAIR", "opted_out"),
    ],
)
def test_a_tapped_button_means_what_its_payload_says(on_meta, on_evolution, label, payload, standing):
    on_meta.send()
    on_evolution.send()
    post(on_meta, batch(change(messages=[meta_message(type="button", button={"text": label, "payload": payload})])))
    tap = {"templateButtonReplyMessage": {"selectedDisplayText": label, "selectedId": payload}}
    post(on_evolution, upsert(message=tap))
    assert standings(on_meta) == standings(on_evolution) == [standing]
    assert on_meta.one(Reply).text == on_evolution.one(Reply).text == label


def test_a_typed_cancelar_opts_out_and_stays_on_the_list(shop):
    post(shop, upsert("Cancelar"))
    assert (standings(shop), len(shop.db.scalars(unanswered(shop.id)).all())) == (["opted_out"], 1)
