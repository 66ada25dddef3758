"""The lists, the thread, who has a conversation, and what an open page hears of."""

from datetime import timedelta

import pytest

from portal.contacts.models import Contact
from portal.messages.models import Send
from portal.whatsapp_inbound.models import Reply, Thread
from tests.conversations.helpers import colleague, listed, path_of, poll, says, thread_text
from tests.journeys.helpers import RELEASE, SALE, add_contact
from tests.shops.helpers import SOUTH, by_shop, limited, make_chain, write_to
from tests.support.browser import count_conversations, words
from tests.support.shop import work
from tests.whatsapp_inbound.hooks import MARINA, post, update, upsert

pytestmark = pytest.mark.usefixtures("sweeping")

NOBODY = "Ninguém está esperando"


def test_a_phone_has_one_conversation_which_shows_its_wait_its_ticks_and_its_order(on_evolution, clock):
    shop = on_evolution
    shop.send()
    shop.send(RELEASE)
    post(shop, update(shop.all(Send)[0].provider_message_id, "READ"))
    says(shop, "Olá")
    clock.shift(timedelta(minutes=50))
    post(shop, upsert("Chegou?", "554199990001@s.whatsapp.net"))  # Without the ninth digit.
    clock.shift(timedelta(minutes=5))
    page = shop.admin.get("/conversations")
    assert count_conversations(page) == 1 and "55 min Chegou?" in words(page) and "<title>(1) Conversas" in page.text
    thread = thread_text(shop.admin, path_of(shop))
    parts = ["Obrigada", "Lida", "Olá", "Chegou?", "Pedido A-100 Pronto para retirar", "Válida até 01/10/2027"]
    assert sorted(parts, key=thread.index) == parts


def test_relatives_on_a_phone_are_shown_together_and_staff_can_say_who_it_is(on_evolution):
    shop = on_evolution
    shop.send()
    rui = add_contact(shop, "Rui Lopes")
    says(shop)
    assert "Marina Lopes ou um familiar" in listed(shop.admin) and "Rui Lopes" in thread_text(shop.admin, path_of(shop))
    shop.admin.open(f"{path_of(shop)}?contact={rui.id}", "text").submit(text="Oi, Rui")
    assert shop.all(Send)[-1].contact_id == rui.id


def test_a_conversation_is_taken_handed_over_closed_and_reopened(on_evolution):
    shop = on_evolution
    bia, caio = colleague(shop, "Bia Reis"), colleague(shop, "Caio Melo")
    says(shop, "Chegou?")
    path = path_of(shop)
    hers, his = bia.open(path, "/assignee"), caio.open(path, "/assignee")
    hers.submit()
    assert "Bia Reis acabou de assumir" in his.submit().words
    assert "Chegou?" in listed(bia, "mine") and "Chegou?" not in listed(caio, "mine")

    bia.post(f"{path}/assignee", assignee=caio.id, shown_assignee=bia.id)
    assert "Chegou?" in listed(caio, "mine") and "transferida para você" in words(caio.get("/notifications"))

    closing = caio.open(path, "/close")
    says(shop, "E a lente?")
    assert "acabou de escrever" in closing.submit().words
    assert NOBODY in caio.open(path, "/close").submit().words
    assert "Encerrada" in listed(caio, "all") and "E a lente?" not in listed(caio, "mine")
    says(shop, "Mais uma coisa")
    assert "Mais uma coisa" in listed(caio) and "Encerrada" not in listed(caio)


def test_a_doubt_must_be_read_before_closing_and_a_viewer_can_be_given_nothing(on_evolution):
    shop, viewer = on_evolution, colleague(on_evolution, "Vera Luz", "viewer")
    says(shop, "chega")
    assert "diga se o cliente pediu" in words(shop.admin.post(f"{path_of(shop)}/close"))
    assert "Escolha alguém" in words(shop.admin.post(f"{path_of(shop)}/assignee", assignee=viewer.id))
    assert viewer.open(path_of(shop)).form is None and shop.one(Thread).assignee_id is None


def test_a_colleagues_answer_is_shown_before_mine_goes_and_a_double_click_sends_once(on_evolution, evolution):
    shop = on_evolution
    bia, caio = colleague(shop, "Bia Reis"), colleague(shop, "Caio Melo")
    says(shop, "Chegou?")
    hers, his = bia.open(path_of(shop), "text"), caio.open(path_of(shop), "text")
    for _click in range(2):
        hers.submit(text="Chegou sim")
    refused = his.submit(text="Ainda não")
    assert "Um colega respondeu" in refused.words and "Chegou sim Bia Reis" in refused.words
    again = type(refused)(caio, refused.page, "text")
    assert again.values["text"][0].strip() == "Ainda não"
    work()
    assert evolution.texts == ["Chegou sim"] and shop.one(Thread).assignee_id == bia.id
    again.submit()
    work()
    assert evolution.texts == ["Chegou sim", "Ainda não"]


def test_what_arrives_while_an_answer_is_typed_still_waits(on_evolution):
    says(on_evolution, "Chegou?")
    tab = on_evolution.admin.open(path_of(on_evolution), "text")
    says(on_evolution, "E o estojo?")
    tab.submit(text="Chegou")
    assert "E o estojo?" in listed(on_evolution.admin)


def test_an_answer_that_fails_and_then_arrives_moves_the_conversation_on_and_off_the_list(on_evolution):
    shop = on_evolution
    says(shop, "Chegou?")
    shop.admin.open(path_of(shop), "text").submit(text="Sim")
    work()
    message_id, seen = shop.one(Send).provider_message_id, []
    for status in ("ERROR", "DELIVERY_ACK"):
        post(shop, update(message_id, status))
        seen.append(NOBODY in listed(shop.admin))
    assert seen == [False, True]


def test_a_poll_brings_the_page_only_when_something_on_it_changed(on_evolution, clock):
    shop, bia = on_evolution, colleague(on_evolution, "Bia Reis")
    says(shop, "Chegou?")
    path = path_of(shop)
    version = poll(shop.admin, path)["version"]
    changes = (
        lambda: says(shop, "Outra pessoa", who=2),
        lambda: bia.open(path, "/assignee").submit(),
        lambda: bia.open(path, "text").submit(text="Sim"),
        work,
        lambda: post(shop, update(shop.one(Send).provider_message_id, "READ")),
        lambda: clock.shift(60),
    )
    for change in changes:
        assert "html" not in poll(shop.admin, path, version)
        change()
        answer = poll(shop.admin, path, version)
        assert "Chegou?" in answer["html"]
        version = answer["version"]
    reply = shop.admin.client.get("/conversations/count")
    assert reply.json["waiting"] == "1" and "Set-Cookie" not in reply.headers


def test_on_a_shared_number_the_chain_sees_one_conversation_and_each_shop_its_part(new_shop, clock):
    chain = make_chain(new_shop, by_shop(SALE), south=SOUTH | {"sender": "principal"})
    for company_id, text in (("1", "Para o Centro"), ("2", "Para a Sul")):
        chain.send(order=company_id, EMP_ID=company_id)
        write_to(chain, "principal", text)
        clock.shift(60)
    south, centre = limited(chain, "staff"), limited(chain, "staff", ["1"], "Rita Paz")
    assert [count_conversations(chain.admin.get(f"/conversations?list={each}")) for each in ("waiting", "all")] == [
        1,
        1,
    ]
    south.get(path_of(chain, 0), status=404)
    assert "Centro" not in words(south.get(path_of(chain))) and "Rita Paz" not in words(south.get(path_of(chain)))
    south.open(path_of(chain), "/close").submit()
    assert NOBODY in listed(south) and "Para o Centro" in listed(centre)
    filtered = words(chain.admin.get(f"{path_of(chain)}?shop=2"))
    assert NOBODY in filtered and "Para o Centro" in filtered


def test_a_hidden_numbers_conversation_joins_the_phones_once_it_is_known(on_evolution):
    shop = on_evolution
    shop.send()
    says(shop, "Um")
    post(shop, upsert("Dois", "777@lid"))
    post(shop, upsert("Três", "777@lid", fromMe=True))
    assert "não revelou" in thread_text(shop.admin, path_of(shop))
    post(shop, upsert("Quatro", "777@lid", remoteJidAlt=f"{MARINA}@s.whatsapp.net"))
    page = shop.admin.get("/conversations?list=all")
    assert count_conversations(page) == 1 and "Número oculto" not in words(page)
    assert all(each in thread_text(shop.admin, path_of(shop, 0)) for each in ("Um", "Dois", "Três", "Quatro"))


def test_earlier_messages_are_a_link_away(on_evolution, clock):
    for number in range(4):
        says(on_evolution, f"Mensagem {number}.")
        clock.shift(1)
    page = thread_text(on_evolution.admin, f"{path_of(on_evolution)}?lines=3")
    assert "Mensagens anteriores" in page and "Mensagem 0." not in page and "Mensagem 1." in page


def test_a_saved_reply_is_filled_in_once_and_is_not_offered_where_it_lacks_a_value(on_evolution):
    shop = on_evolution
    shop.send(changes={"customer.name": "{loja} Lopes"})
    new = "/conversations/settings/replies/new"
    assert "Não é possível usar {cpf}" in words(shop.admin.post(new, name="A", text="{cpf}"))
    shop.admin.post(new, name="Pronto", text="{nome}: {rb.order_number} na {loja}, com {atendente}")
    shop.provision(saved_replies=[{"name": "Onde", "text": "Fica na {endereco}"}])
    says(shop)
    page = shop.admin.get(path_of(shop))
    assert "Falta {endereco}" in words(page)
    link = page.text.partition("?saved=")[2].partition('"')[0]
    typed = shop.admin.open(f"{path_of(shop)}?saved={link}", "text").values["text"][0].strip()
    assert typed.lower() == "{loja} lopes: a-100 na loja centro, com ana"


def test_staff_who_read_a_conversation_have_it_marked_at_evolution_in_the_phones_own_spelling(on_evolution, evolution):
    shop = on_evolution
    post(shop, upsert("Um", "554199990001@s.whatsapp.net", id="first"))
    seen = shop.admin.open(path_of(shop), "text").values["seen"]
    says(shop, "Dois")
    shop.member("viewer").post(f"{path_of(shop)}/read", status=403)
    for _tab in range(2):
        shop.admin.post(f"{path_of(shop)}/read", seen=seen)
        work()
    assert evolution.read == [{"id": "first", "fromMe": False, "remoteJid": "554199990001@s.whatsapp.net"}]


def test_on_meta_answering_marks_the_last_message_and_a_failure_to_costs_nothing(on_meta, meta):
    for message_id in ("wamid.1", "wamid.2"):
        says(on_meta, id=message_id)
    on_meta.admin.open(path_of(on_meta), "text").submit(text="Olá")
    work()
    assert (meta.read, meta.refusals) == (["wamid.2"], [])
    says(on_meta)
    meta.stop()
    on_meta.admin.open(path_of(on_meta), "/close").submit()
    work()
    assert (
        not on_meta.all(Reply, Reply.awaits_read_mark)
        and on_meta.one(Reply, Reply.id == on_meta.all(Reply)[-1].id).sender.fault is None
    )


def test_a_customers_words_are_only_text(on_evolution):
    on_evolution.send(changes={"customer.name": "<i>Marina</i>"})
    says(on_evolution, '<script>alert(1)</script> {{ 7*7 }} "><img src=x>')
    for page in (
        on_evolution.admin.get(path_of(on_evolution)).text,
        poll(on_evolution.admin, path_of(on_evolution))["html"],
    ):
        assert "{{ 7*7 }}" in page and not any(each in page for each in ("<script>alert", "<img src=x", "<i>Marina"))
    assert on_evolution.one(Contact).name == "<i>Marina</i>"


def test_a_lost_answer_puts_every_shops_question_back(new_shop, clock):
    chain = make_chain(new_shop, by_shop(SALE), south=SOUTH | {"sender": "principal"})
    for company_id in "12":
        chain.send(order=company_id, EMP_ID=company_id)
        write_to(chain, "principal", f"Para a loja {company_id}")
        clock.shift(60)
    chain.admin.open(path_of(chain), "text").submit(text="Resposta")
    centre = limited(chain, "staff", ["1"])
    assert NOBODY in listed(centre)
    chain.admin.post(f"/messages/{chain.all(Send)[-1].id}/cancel", confirmed="yes")
    assert "Para a loja 1" in listed(centre)


def test_under_a_shops_filter_the_answer_and_its_saved_order_are_that_shops(new_shop, clock):
    chain = make_chain(new_shop, by_shop(SALE), south=SOUTH | {"sender": "principal"})
    chain.provision(saved_replies=[{"name": "Pedido", "text": "{rb.order_number} na {loja}"}])
    for company_id in "12":
        chain.send(order=company_id, EMP_ID=company_id)
        write_to(chain, "principal", "Pergunta")
        clock.shift(60)
    tab = chain.admin.open(f"{path_of(chain, 0)}?shop=1", "text")
    assert "A-1 na Loja Centro" in tab.words
    tab.submit(text="Resposta")
    assert chain.all(Send)[-1].company_id == "1"


def test_the_same_words_may_answer_a_new_question(on_evolution):
    for question in ("Chegou?", "Abre sábado?"):
        says(on_evolution, question)
        on_evolution.admin.open(path_of(on_evolution), "text").submit(text="Sim")
    assert len(on_evolution.outcomes()) == 2
