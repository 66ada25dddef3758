"""What staff write on the shop's own phone."""

import time

from portal.contacts.models import Contact
from portal.messages.models import Send
from portal.whatsapp_inbound.models import PhoneMessage, Reply, Thread
from tests.conversations.helpers import listed, path_of, says, thread_text
from tests.journeys.helpers import add_contact
from tests.support.shop import phone, work
from tests.whatsapp_inbound.hooks import MARINA, batch, change, edited, post

NOBODY = "Ninguém está esperando"


def echo(text="Chegou sim", message_id="wamid.typed", **more):
    item = {"id": message_id, "from": "554130000000", "to": MARINA, "timestamp": str(int(time.time()))}
    return batch(
        change(field="smb_message_echoes", message_echoes=[item | {"type": "text", "text": {"body": text}} | more])
    )


def test_on_meta_it_shows_once_answers_and_follows_edits_and_deletions(on_meta):
    shop = on_meta
    says(shop, "Chegou?")
    for _delivery in range(2):
        post(shop, echo())
    assert thread_text(shop.admin, path_of(shop)).count("Pelo celular da loja") == 1 and NOBODY in listed(shop.admin)
    edit = {"original_message_id": "wamid.typed", "message": {"type": "text", "text": {"body": "SAIR"}}}
    post(shop, echo(message_id="wamid.edit", type="edit", edit=edit))
    assert shop.one(PhoneMessage).text == "SAIR" and len(shop.all(Reply)) == 1
    post(shop, echo(message_id="wamid.gone", type="revoke", revoke={"original_message_id": "wamid.typed"}))
    assert shop.one(PhoneMessage).wording == "[Apagada]"


def test_it_opens_no_window(on_meta):
    post(on_meta, echo())
    assert "a conversa começa com um template" in thread_text(on_meta.admin, path_of(on_meta))


def test_it_answers_only_what_was_written_before_it_in_any_order_of_arrival(on_evolution):
    shop = on_evolution
    says(shop, "Chegou sim", fromMe=True, age=10)
    says(shop, "Chegou?", age=20)
    assert NOBODY in listed(shop.admin)
    says(shop, "E o estojo?")
    says(shop, "Um momento", fromMe=True, age=5)
    says(shop, fromMe=True, message={"reactionMessage": {"text": "👍"}})
    assert "E o estojo?" in listed(shop.admin)


def test_it_decides_no_doubt_and_its_edit_is_never_the_customers(on_evolution):
    shop = on_evolution
    says(shop, "chega")
    says(shop, "Desculpe", fromMe=True, id="typed")
    post(shop, edited("typed", "SAIR"))
    assert shop.one(Reply).is_in_doubt and "chega" in listed(shop.admin) and shop.one(PhoneMessage).text == "SAIR"


def test_it_is_shown_before_an_answer_typed_meanwhile_goes(on_evolution):
    says(on_evolution, "Chegou?")
    tab = on_evolution.admin.open(path_of(on_evolution), "text")
    says(on_evolution, "Chegou sim", fromMe=True)
    assert "Um colega respondeu" in tab.submit(text="Chegou").words and on_evolution.outcomes() == []


def test_the_portals_own_message_is_not_taken_for_one_even_before_its_id_is_known(on_evolution, evolution):
    shop = on_evolution
    says(shop, "Chegou?")
    evolution.script.append(lambda request: says(shop, request.body["text"], fromMe=True))
    shop.send()
    says(shop, "Obrigada", fromMe=True, id=shop.all(Send)[0].provider_message_id)
    work()
    assert shop.all(PhoneMessage) == [] and "Chegou?" in listed(shop.admin)


def test_what_was_written_to_a_shared_phone_is_exported_to_neither_and_erased_with_either(on_evolution, clock):
    shop = on_evolution
    shop.send()
    marina, pedro = shop.one(Contact), add_contact(shop, "Pedro Lopes")
    says(shop, "Marina, seu grau é -4,25", fromMe=True)
    clock.shift(60)
    shop.send(order="2", changes={"customer.phone": phone(9)})
    assert not any("-4,25" in shop.admin.get(f"/contacts/{each.id}/data.json").text for each in (marina, pedro))
    shop.admin.post(f"/contacts/{marina.id}/erase", confirmed="yes")
    assert shop.all(PhoneMessage) == shop.all(Thread) == []
