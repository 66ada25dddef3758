from portal.contacts.models import Contact
from portal.core.clock import now
from portal.dashboard.attention import concerns_of
from portal.messages.models import Send
from portal.senders.models import Sender
from portal.whatsapp_inbound.models import Reply
from tests.journeys.helpers import add_contact, standings
from tests.support.browser import words
from tests.support.shop import Shop, work
from tests.whatsapp_inbound.hooks import batch, change, meta_message, post, update, upsert

NOBODY = "Ninguém está esperando"


def test_a_reply_is_listed_shown_on_the_timeline_and_answered(on_evolution, evolution, clock):
    shop, staff = on_evolution, on_evolution.member("staff")
    shop.send()
    for text in ("Olá", "<b>Chegou?</b>"):
        clock.shift(1)
        post(shop, upsert(text))
    listed = words(staff.get("/replies"))
    assert listed.count("Marina Lopes") == 1 and "<b>Chegou?</b>" in listed
    assert [(concern.path, concern.count) for concern in concerns_of(shop.db, shop.id, now())] == [
        ("/conversations", 1)
    ]
    assert "<b>Chegou?</b>" in words(staff.get(f"/contacts/{shop.one(Contact).id}"))

    clock.shift(1)
    path = f"/replies/{shop.all(Reply)[-1].id}"
    staff.post(path, text="Chegou, {nome}!")
    assert "há instantes" in words(staff.post(path, text="Chegou, {nome}!"))
    work()
    assert evolution.texts == ["Obrigada", "Chegou, {nome}!"]
    page = words(staff.get(path)).partition("Número: principal")[2]
    assert page.index("Obrigada") < page.index("Olá") < page.index("Chegou?") < page.index("Chegou, {nome}!")
    assert NOBODY in words(staff.get("/replies"))

    post(shop, update(shop.all(Send)[-1].provider_message_id, "ERROR"))
    assert "Marina Lopes" in words(staff.get("/replies"))


def test_dismissing_leaves_what_arrived_after_the_page_was_read(on_evolution):
    shop = on_evolution
    for body in (upsert("Obrigada"), upsert("E a lente?"), upsert(message={"reactionMessage": {"text": "👍"}})):
        post(shop, body)
    first, second, _ = shop.all(Reply)
    assert "E a lente?" in words(shop.admin.post(f"/replies/{first.id}/dismiss"))
    assert NOBODY in words(shop.admin.post(f"/replies/{second.id}/dismiss"))
    assert "[Reação] 👍" in words(shop.admin.get("/replies/all"))


def test_on_meta_an_answer_needs_the_window(on_meta, meta, clock):
    post(on_meta, batch(change(messages=[meta_message()])))
    path = f"/replies/{on_meta.one(Reply).id}"
    on_meta.admin.post(path, text="Bom dia")
    work()
    clock.shift(24 * 3600)
    post(on_meta, batch(change(messages=[meta_message(timestamp="1000")])))
    page = words(on_meta.member("staff").post(path, text="Ainda aí?"))
    assert "24 horas" in page and "Ainda aí?" in page
    work()
    assert [body["text"]["body"] for body in meta.sent] == ["Bom dia"]


def test_an_opt_out_stops_answers_already_queued_and_new_ones(on_evolution, evolution):
    post(on_evolution, upsert())
    path = f"/replies/{on_evolution.one(Reply).id}"
    on_evolution.admin.post(path, text="Bom dia")
    post(on_evolution, upsert("SAIR"))
    assert "não foi enviada" in words(on_evolution.admin.post(path, text="Fique!"))
    work()
    assert (evolution.texts, on_evolution.outcomes()) == ([], [("cancelled", "opted_out")])


def test_a_simulated_reply_affects_only_the_sandboxs_contacts(shop, evolution, clock):
    shop.send()
    shop.provision(senders=[Shop.sender("real", "evolution")], automations=[])
    sandbox, real = shop.all(Sender)
    marina, relative = shop.one(Contact), add_contact(shop, "Rui Lopes", sender_id=real.id)
    for sender, contact in ((sandbox, relative), (real, relative)):
        shop.admin.post(f"/replies/simulate/{sender.id}/{contact.id}", text="SAIR", status=None)
    assert shop.all(Reply) == []

    for text, standing in (("sair", "opted_out"), ("voltar", "granted")):
        clock.shift(1)
        chat = words(shop.admin.post(f"/replies/simulate/{sandbox.id}/{marina.id}", text=text))
        assert text in chat and standings(shop) == [standing, "granted"]
    assert "Resposta no WhatsApp" not in words(shop.admin.get(f"/contacts/{relative.id}"))
