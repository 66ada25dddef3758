"""A reply that may be a request to stop holds marketing until staff read it."""

import json

import pytest

from portal.automations.wording import Wording
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Profile, Purpose, Source
from portal.core.database import new_session
from portal.core.errors import RefusedError
from portal.journeys.services import manual
from portal.journeys.services.contacts import save_contact
from portal.privacy.erasure import erase
from portal.privacy.export import export
from portal.providers.events import Content, DeletionEvent, ReplyEvent
from portal.senders.models import Sender
from portal.whatsapp_inbound import replies
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import unanswered
from tests.journeys.helpers import HOUR, SALE, automation, offers, race, standings, start_sends, waits
from tests.shops.helpers import by_shop, limited, make_chain, write_to
from tests.support.browser import words
from tests.support.shop import phone, work
from tests.whatsapp_inbound.hooks import edited, post, upsert

DOUBT = "vocês mandam muita mensagem"


@pytest.fixture
def shop(new_shop, evolution, clock):
    """An offer and a service message have just fallen due."""
    journeys = automation(SALE, "Oferta", HOUR, purpose="marketing"), automation(SALE, "Aviso", HOUR)
    shop = new_shop(*journeys, provider="evolution")
    shop.send()
    clock.shift(3600)
    return shop


def say(shop, text=DOUBT, **more):
    post(shop, upsert(text, **more))
    return shop.all(Reply)[-1]


def decide(shop, reply, reading, **more):
    return words(shop.admin.post(f"/replies/{reply.id}/reading", reading=reading, **more))


def test_a_plain_request_stops_everything_and_needs_no_person(shop, evolution):
    say(shop, "Bom dia, não quero mais receber mensagens")
    assert shop.outcomes() == [("cancelled", "opted_out")] * 2
    assert shop.db.scalars(unanswered(shop.id)).all() == []


def test_other_talk_holds_nothing(shop, evolution):
    say(shop, "quero cancelar o pedido")
    work()
    assert sorted(evolution.texts) == ["Aviso", "Oferta"]


def test_marketing_waits_with_its_reason_and_service_goes(shop, evolution, clock):
    say(shop)
    for _day in range(2):
        work()
        clock.shift(86400)
    assert (evolution.texts, waits(shop), standings(shop)) == (["Aviso"], ["stop_in_doubt"], ["granted"])
    assert "pode ser um pedido para parar" in words(shop.admin.get(f"/messages/{shop.pending()[0].id}"))


def test_the_hold_begins_with_the_commit_that_stores_the_reply(shop):
    def hear():
        with new_session() as session:
            sender = session.get_one(Sender, sender_id)
            replies.hear(session, sender, ReplyEvent("m1", phone(1), None, Content.TEXT, DOUBT))

    sender_id = shop.first_sender_id
    _, calls, waited = race(hear, lambda: start_sends(shop))
    assert waited and [call.message.text for call in calls] == ["Aviso"]


@pytest.mark.parametrize(
    ("reading", "texts", "standing", "of_offers"),
    [
        ("everything", [], "opted_out", "allowed"),
        ("offers", [], "granted", "refused"),
        ("nothing", ["Oferta", "Oferta"], "granted", "allowed"),
    ],
)
def test_a_decision_covers_all_who_share_the_phone(shop, evolution, clock, reading, texts, standing, of_offers):
    reply = say(shop)
    shop.send(who=2, order="2", changes={"customer.name": "Rui Lopes", "customer.phone": phone(1)})
    clock.shift(3600)
    work()
    assert waits(shop) == ["stop_in_doubt"] * 2
    assert "Registrado" in decide(shop, reply, reading)
    assert "Decidiu se uma resposta era um pedido para parar" in shop.admin.get("/audit").text
    work()
    assert (evolution.texts[2:], standings(shop), offers(shop)) == (texts, [standing] * 2, [of_offers] * 2)
    assert shop.pending() == []


def test_it_tops_the_lists_with_a_button_for_each_reading(shop):
    say(shop)
    say(shop, "Bom dia")
    say(shop, "Já chegou?", jid="5541999990002@s.whatsapp.net")
    page = words(shop.admin.get("/replies"))
    order = [DOUBT, "Parar todas as mensagens", "Parar só as ofertas", "Não é pedido para parar", "Já chegou?"]
    assert sorted(order, key=page.index) == order
    home = words(shop.member("staff").get("/"))
    assert home.index(DOUBT) < home.index("Já chegou?")
    viewer = shop.member("viewer")
    assert "Parar todas" not in words(viewer.get("/replies"))
    viewer.post(f"/replies/{shop.all(Reply)[0].id}/reading", reading="nothing", status=403)


def test_a_second_click_repeats_nothing_and_a_second_tab_overrules_nothing(shop):
    reply = say(shop)
    for _click in range(2):
        assert "Registrado como pedido" in decide(shop, reply, "everything")
    assert "não aguarda mais uma decisão" in decide(shop, reply, "nothing")
    decide(shop, reply, "voltar", status=400)
    assert len(shop.all(ConsentEntry, ConsentEntry.source == Source.CUSTOMER)) == 1
    assert standings(shop) == ["opted_out"]


def test_each_doubt_is_read_and_neither_an_answer_nor_a_dismissal_decides_one(shop, evolution):
    first, second = say(shop), say(shop, "chega")
    shop.admin.post(f"/replies/{second.id}", text="Desculpe")
    shop.admin.post(f"/replies/{second.id}/dismiss")
    assert DOUBT in decide(shop, second, "nothing")
    work()
    assert waits(shop) == ["stop_in_doubt"]
    assert "Ninguém está esperando" in decide(shop, first, "nothing")
    work()
    assert evolution.texts[-1] == "Oferta"


@pytest.mark.parametrize(("word", "standing", "sent"), [("SAIR", "opted_out", 1), ("VOLTAR", "granted", 2)])
def test_a_later_plain_word_answers_the_doubt(shop, evolution, clock, word, standing, sent):
    say(shop)
    work()
    clock.shift(5)
    say(shop, word)
    work()
    assert (shop.all(Reply)[0].doubt, standings(shop), len(evolution.texts)) == ("overtaken", [standing], sent)


def test_voltar_lifts_a_decided_opt_out(shop, clock):
    decide(shop, say(shop), "everything")
    clock.shift(5)
    say(shop, "VOLTAR")
    assert standings(shop) == ["granted"]


def test_an_edit_can_raise_a_doubt_and_takes_none_back(shop):
    original = say(shop, "Oi")
    post(shop, edited(original.provider_message_id, "chega"))
    doubtful = say(shop)
    post(shop, edited(doubtful.provider_message_id, "Tudo certo"))
    assert [each.text for each in shop.all(Reply) if each.is_in_doubt and each.needs_answer] == ["chega", DOUBT]


def test_a_deleted_doubt_keeps_its_words_until_it_is_read(shop):
    reply = say(shop)
    replies.note_deletion(shop.db, shop.one(Sender), DeletionEvent(reply.provider_message_id))
    assert DOUBT in words(shop.admin.get("/replies"))
    decide(shop, reply, "nothing")
    assert (shop.one(Reply).text, shop.one(Reply).needs_answer) == ("", False)


def test_a_request_in_a_caption_is_left_to_a_person(shop):
    reply = say(shop, message={"imageMessage": {"caption": "Pare de mandar"}})
    assert (reply.is_in_doubt, standings(shop)) == (True, ["granted"])


def test_a_hidden_numbers_decision_takes_effect_once_it_is_known(shop):
    assert "não está valendo" in decide(shop, say(shop, jid="88@lid"), "everything")
    say(shop, "Oi", jid="88@lid", remoteJidAlt="5541999990001@s.whatsapp.net")
    assert standings(shop) == ["opted_out"]


def test_the_hold_and_the_decision_follow_a_contact_to_a_new_phone(shop, evolution):
    reply = say(shop)
    save_contact(shop.db, shop.actor, shop.one(Contact), Profile("Marina Lopes", phone(2)))
    work()
    decide(shop, reply, "everything")
    assert (evolution.texts, standings(shop), shop.pending()) == (["Aviso"], ["opted_out"], [])


def test_a_test_of_an_offer_is_refused_too(shop):
    say(shop)
    with pytest.raises(RefusedError, match="pode ter pedido para parar"):
        manual.send_test(shop.db, shop.actor, shop.one(Sender), Wording("Oferta"), phone(1), Purpose.MARKETING)


def test_it_is_exported_and_erasure_frees_the_relative(shop, evolution, clock):
    say(shop)
    assert [each["wording"] for each in json.loads(export(shop.db, shop.actor, shop.one(Contact)))["replies"]] == [
        DOUBT
    ]
    shop.send(who=2, order="2", changes={"customer.name": "Rui Lopes", "customer.phone": phone(1)})
    clock.shift(3600)
    work()
    erase(shop.db, shop.actor, shop.all(Contact)[0])
    clock.shift(900)
    work()
    assert (shop.all(Reply), evolution.texts) == ([], ["Aviso", "Aviso", "Oferta"])


def test_a_doubt_typed_in_a_sandbox_holds_no_real_customer(shop, evolution):
    shop.provision(senders=[shop.sender("teste")])
    replies.hear(shop.db, shop.all(Sender)[-1], ReplyEvent("m1", phone(1), None, Content.TEXT, DOUBT))
    work()
    decide(shop, shop.one(Reply), "everything")
    assert (sorted(evolution.texts), standings(shop)) == (["Aviso", "Oferta"], ["granted"])


def test_only_the_shop_that_was_written_to_decides_and_the_hold_is_the_chains(new_shop, evolution, clock):
    chain = make_chain(new_shop, by_shop(SALE, "Oferta", HOUR, purpose="marketing"), provider="evolution")
    chain.send(EMP_ID="2")
    reply = write_to(chain, "principal", DOUBT, 1)
    clock.shift(3600)
    work()
    assert waits(chain) == ["stop_in_doubt"]
    south = limited(chain, "staff", ["2"])
    assert DOUBT not in words(south.get("/replies"))
    south.post(f"/replies/{reply.id}/reading", reading="nothing", status=404)
    limited(chain, "staff", ["1"]).post(f"/replies/{reply.id}/reading", reading="nothing")
    work()
    assert evolution.texts == ["Oferta"]
