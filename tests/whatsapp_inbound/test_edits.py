"""Messages that the customer edits or deletes, on either provider."""

import pytest

from portal.senders.models import Conversation
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import unanswered
from tests.journeys.helpers import standings
from tests.support.browser import words
from tests.whatsapp_inbound.hooks import batch, change, edited, meta_message, post, upsert


class OnMeta:
    @staticmethod
    def write(text):
        return batch(change(messages=[meta_message(text, id="first")]))

    @staticmethod
    def edit(text):
        edit = {"original_message_id": "first", "message": {"type": "text", "text": {"body": text}}}
        return batch(change(messages=[meta_message(None, type="edit", edit=edit)]))

    @staticmethod
    def delete():
        return batch(change(messages=[meta_message(None, type="revoke", revoke={"original_message_id": "first"})]))


class OnEvolution:
    @staticmethod
    def write(text):
        return upsert(text, id="first")

    @staticmethod
    def edit(text):
        return edited("first", text)

    @staticmethod
    def delete():
        return {"event": "messages.delete", "data": {"id": "first", "fromMe": False, "status": "DELETED"}}


@pytest.fixture(params=[("on_meta", OnMeta), ("on_evolution", OnEvolution)], ids=["meta", "evolution"])
def chat(request):
    name, customer = request.param
    shop = request.getfixturevalue(name)
    shop.send()
    return shop, customer


def waiting(shop):
    return [reply.wording for reply in shop.db.scalars(unanswered(shop.id))]


def test_an_edit_to_sair_counts_once(chat):
    shop, customer = chat
    edit = customer.edit("SAIR")
    for body in (customer.write("SAIT"), edit, edit):
        post(shop, body)
    assert (standings(shop), len(shop.all(Reply)), waiting(shop)) == (["opted_out"], 2, [])
    assert "[Editada] SAIR" in words(shop.admin.get(f"/replies/{shop.all(Reply)[0].id}"))


def test_an_edit_neither_takes_back_a_sair_nor_renews_the_window(chat, clock):
    shop, customer = chat
    post(shop, customer.write("SAIR"))
    opened_at = shop.one(Conversation).last_heard_at
    clock.shift(600)
    post(shop, customer.edit("Vou sair às 18h"))
    assert (standings(shop), shop.one(Conversation).last_heard_at) == (["opted_out"], opened_at)
    assert waiting(shop) == ["[Editada] Vou sair às 18h"]


def test_a_deleted_sair_stands(chat):
    shop, customer = chat
    for body in (customer.write("SAIR"), customer.delete()):
        post(shop, body)
    assert (standings(shop), shop.one(Reply).wording) == (["opted_out"], "[Apagada pelo cliente] SAIR")


def test_a_deleted_message_loses_its_words_and_edits_and_needs_no_answer(chat):
    shop, customer = chat
    for body in (customer.delete(), customer.write("Meu CPF é 1"), customer.edit("Meu CPF é 2"), customer.delete()):
        post(shop, body)
    assert ([reply.wording for reply in shop.all(Reply)], waiting(shop)) == (["[Apagada pelo cliente]"] * 2, [])


def test_evolution_also_reports_a_deletion_as_an_edit(on_evolution):
    post(on_evolution, upsert(id="first"))
    post(on_evolution, {"event": "messages.edited", "data": {"key": {"id": "first"}, "type": "REVOKE"}})
    assert on_evolution.one(Reply).text == ""


def test_what_the_shop_edits_on_its_own_phone_is_no_reply(on_evolution):
    on_evolution.send()
    post(on_evolution, upsert())
    post(on_evolution, edited("typed-by-staff", "SAIR"))
    assert (standings(on_evolution), len(on_evolution.all(Reply))) == (["granted"], 1)
