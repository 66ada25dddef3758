"""Meta's window, and staff writing first."""

from datetime import timedelta

import pytest

from portal.contacts.models import Contact
from portal.conversations import reopening
from portal.messages.models import Send
from portal.whatsapp_inbound.models import Thread
from tests.conversations.helpers import colleague, listed, path_of, says, thread_text
from tests.journeys.helpers import REVOCATION, add_contact
from tests.support.browser import words
from tests.support.meta import template
from tests.support.shop import Shop, phone, work
from tests.whatsapp_inbound.hooks import post

READY = "pronto pt_BR"
BLANKS = {"blanks-nome": "Marina", "blanks-itens": "a lente"}


def starting(shop, contact=None):
    return f"/contacts/{(contact or shop.one(Contact)).id}/conversation"


def test_a_closed_window_is_reopened_by_the_portals_template_and_a_tap(on_meta, meta, clock):
    shop = on_meta
    says(shop, "Chegou?")
    path = path_of(shop)
    clock.shift(timedelta(hours=20))
    assert "Texto livre por mais 3 h 50 min" in thread_text(shop.member("viewer"), path)
    typing = colleague(shop, "Bia Reis").open(path, "text")
    clock.shift(timedelta(hours=4))
    bia = colleague(shop, "Bia Reis")
    refused = words(bia.post(path, seen=typing.values["seen"], text="Chegou sim"))
    assert "fechou em" in refused and "Chegou sim" in refused and "Um administrador pode pedir" in refused

    for _click in range(2):
        shop.admin.post(f"/conversations/settings/template/{shop.first_sender_id}")
    assert len(meta.created) == 1 and "Template para retomar conversas: Em análise" in thread_text(bia, path)
    post(shop, meta.review(reopening.NAME, "APPROVED"))
    bia.open(path, "template").submit()
    work()
    [(message_id, sent)] = meta.accepted.items()
    assert sent["template"]["name"] == reopening.NAME and shop.texts()[0].startswith("Olá! Aqui é da Ótica Aurora.")
    assert "Ninguém está esperando" in listed(bia)

    post(shop, meta.tap(message_id, "Podemos, sim"))
    bia.open(path, "text").submit(text="Chegou sim")
    work()
    assert (meta.sent[-1]["text"]["body"], meta.refusals) == ("Chegou sim", [])


def test_on_meta_a_conversation_starts_from_the_contact_with_a_template_whose_blanks_are_proposed(on_meta, meta):
    shop = on_meta
    shop.send()
    tab = shop.admin.open(f"{starting(shop)}?template={READY}", "template")
    assert tab.values["blanks-nome"] == ["Marina"] and shop.all(Thread) == []
    assert "Preencha todos" in tab.submit().words
    tab.submit(BLANKS)
    work()
    assert shop.texts()[-1] == "Olá, Marina! Já separamos a lente para você." and meta.refusals == []
    assert "Iniciada pela loja" in listed(shop.admin, "mine")


def test_without_consent_nobody_is_written_to_first(on_evolution, evolution):
    shop = on_evolution
    shop.admin.post("/contacts/new", name="Rui Lopes", phone="41999990002")
    contact = shop.one(Contact)
    assert shop.admin.open(starting(shop), "text").form is None
    assert "consentimento registrado" in words(shop.admin.post(starting(shop), text="Oi"))
    shop.admin.post(f"/contacts/{contact.id}/consent", kind="grant", note="Assinou")
    shop.admin.open(starting(shop), "text").submit(text="Oi")
    work()
    assert evolution.texts == ["Oi"]


def test_a_revocation_stops_an_opening_that_is_already_queued(on_evolution, evolution):
    shop = on_evolution
    shop.send()
    shop.admin.open(starting(shop), "text").submit(text="Oi")
    shop.send(REVOCATION)
    assert evolution.texts == ["Obrigada"] and shop.outcomes()[-1] == ("cancelled", "consent_revoked")


@pytest.mark.parametrize(("days", "goes"), [(29, True), (31, False)])
def test_a_stranger_who_wrote_may_be_answered_by_template_for_thirty_days(on_meta, meta, clock, days, goes):
    says(on_meta)
    clock.shift(timedelta(days=days))
    on_meta.member("staff").post(path_of(on_meta), BLANKS, template=READY)
    work()
    assert bool(meta.sent) is goes


def test_a_marketing_template_needs_consent_to_offers_and_counts_toward_the_cap(new_shop, meta, clock):
    meta.templates.append(template("oferta", "Temos novidades para você.") | {"category": "MARKETING"})
    shop = new_shop(provider="meta", marketing_cap=1)
    first, second = (add_contact(shop, number=phone(who)) for who in (1, 2))
    says(shop, "Parar promoções", who=2)
    says(shop, "Oi", who=3)
    assert "recusou" in words(shop.admin.post(starting(shop, second), template="oferta pt_BR"))
    assert "consentimento registrado" in words(shop.admin.post(path_of(shop), template="oferta pt_BR"))
    for _day in range(2):
        shop.admin.post(starting(shop, first), template="oferta pt_BR")
        work()
        clock.shift(120)
    assert shop.outcomes() == [("sent", "accepted"), ("cancelled", "marketing_cap")]


def test_an_opening_counts_toward_the_numbers_daily_limit(new_shop, evolution):
    shop = new_shop(provider="evolution")
    shop.provision(senders=[Shop.sender("principal", "evolution", daily_limit=1)])
    for who in (1, 2):
        shop.admin.post(starting(shop, add_contact(shop, number=phone(who))), text="Oi")
        work()
    assert [each.reason for each in shop.all(Send)] == ["accepted", "sender_limit"]


def test_an_opening_does_not_go_to_a_phone_that_was_corrected_meanwhile(on_evolution):
    shop = on_evolution
    contact = add_contact(shop)
    shop.admin.post(starting(shop), text="Oi")
    shop.admin.post(f"/contacts/{contact.id}/edit", name=contact.name, phone=phone(2))
    work()
    assert shop.outcomes() == [("cancelled", "phone_changed")]
