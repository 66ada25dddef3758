"""Who wrote, when the number is hidden or has changed."""

import pytest

from portal.contacts.models import ConsentEntry, Contact
from portal.messages.models import Send
from portal.privacy import erasure, export
from portal.providers.meta import webhook
from portal.senders.models import Conversation
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import unanswered
from tests.journeys.helpers import add_contact, offers, standings
from tests.support.browser import words
from tests.whatsapp_inbound.hooks import MARINA, batch, change, meta_message, number_change, post

NEW, RUI = "5541988880001", "5541999990002"


@pytest.fixture
def shop(on_meta, clock):
    on_meta.send()
    clock.shift(600)
    return on_meta


def say(shop, *messages, **more):
    post(shop, batch(change(messages=list(messages), **more)))


def test_an_opt_out_from_a_hidden_number_counts_by_the_id_in_contacts(shop):
    receipt = {"id": shop.one(Send).provider_message_id, "status": "delivered", "recipient_id": "554199990001"}
    post(shop, batch(change(statuses=[receipt], contacts=[{"wa_id": MARINA, "user_id": "BR.1"}])))
    say(shop, meta_message("SAIR", number=None), contacts=[{"user_id": "BR.1"}])
    assert standings(shop) == ["opted_out"]


@pytest.mark.parametrize(
    ("authors", "contacts", "read"),
    [
        ([(None, "BR.1")], [(MARINA, "BR.1")], [(f"+{MARINA}", "BR.1")]),
        (
            [(MARINA, None), (RUI, None)],
            [(RUI, "BR.2"), (MARINA, "BR.1")],
            [(f"+{MARINA}", "BR.1"), (f"+{RUI}", "BR.2")],
        ),
        ([(MARINA, None)], [(RUI, "BR.2")], [(f"+{MARINA}", None)]),
        ([(MARINA, None), (RUI, None)], [(None, "BR.2")], [(f"+{MARINA}", None), (f"+{RUI}", None)]),
        ([(None, None)], [(None, "BR.1"), (None, "BR.2")], []),
    ],
)
def test_nobody_gets_another_persons_id(authors, contacts, read):
    messages = [meta_message(number=phone, from_user_id=user_id) for phone, user_id in authors]
    body = batch(change(messages=messages, contacts=[{"wa_id": phone, "user_id": each} for phone, each in contacts]))
    assert [(event.phone, event.user_id) for _, event in webhook.read(body)] == read


def test_staff_see_a_changed_number_and_no_contact_is_rewritten(shop):
    moved = number_change(wa_id=NEW)
    say(shop, moved)
    say(shop, moved)
    [notice] = shop.db.scalars(unanswered(shop.id)).all()
    page = words(shop.admin.get(f"/replies/{notice.id}"))
    assert f"[Mudou para outro número de WhatsApp] +{NEW}" in page and "Confirme o novo número" in page
    assert (shop.one(Contact).phone, standings(shop), len(shop.all(Reply))) == (f"+{MARINA}", ["granted"], 1)
    assert [each for each in shop.all(Conversation) if each.last_heard_at] == []


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "overtaken"])
def test_an_opt_out_follows_the_person_until_they_come_back(shop, meta, clock, order):
    opt_out = meta_message("SAIR")
    clock.shift(60)
    for message in [opt_out, number_change(wa_id=NEW, user_id="BR.2", previous_user_id="BR.1")][::order]:
        say(shop, message)
    clock.shift(60)
    shop.send(who=2, order="2", changes={"customer.phone": f"+{NEW}"})
    assert (standings(shop), len(meta.sent)) == (["opted_out", "opted_out"], 1)
    assert len(shop.all(ConsentEntry, ConsentEntry.kind == "revocation")) == 2
    say(shop, meta_message("VOLTAR", NEW))
    assert standings(shop) == ["opted_out", "granted"]


def test_a_refusal_of_offers_follows_but_a_lifted_opt_out_does_not(shop, clock):
    add_contact(shop, "Marina L.", f"+{NEW}")
    for text in ("SAIR", "VOLTAR", "Parar promoções"):
        say(shop, meta_message(text))
        clock.shift(5)
    say(shop, number_change(wa_id=NEW))
    assert (standings(shop), offers(shop)) == (["granted"] * 2, ["refused"] * 2)


def test_an_opt_out_follows_a_change_between_hidden_numbers(shop, clock):
    add_contact(shop, "Marina L.", f"+{NEW}")
    say(shop, meta_message(from_user_id="BR.1"))
    say(shop, number_change(None, "user_changed_user_id", previous_user_id="BR.1", user_id="BR.2"))
    say(shop, meta_message("SAIR", None, from_user_id="BR.2"))
    assert standings(shop) == ["opted_out", "granted"]
    say(shop, meta_message("Oi", NEW, from_user_id="BR.2"))
    assert standings(shop) == ["opted_out", "opted_out"]


@pytest.mark.parametrize("revealed", [MARINA, None])
def test_an_opt_out_of_nobody_known_takes_effect_under_the_new_identity(shop, revealed):
    say(shop, meta_message("SAIR", None, from_user_id="BR.1"))
    say(shop, number_change(None, wa_id=revealed, previous_user_id="BR.1", user_id="BR.2"))
    assert standings(shop) == ["opted_out" if revealed else "granted"]
    say(shop, meta_message(from_user_id="BR.2"))
    assert standings(shop) == ["opted_out"]


def test_the_new_number_is_exported_and_erased_with_the_contact(shop):
    say(shop, number_change(wa_id=NEW, user_id="BR.2"), meta_message("Número novo", NEW))
    exported = export.export(shop.db, shop.actor, shop.one(Contact))
    assert NEW in exported and "BR.2" in exported
    erasure.erase(shop.db, shop.actor, shop.one(Contact))
    assert shop.all(Reply) == shop.all(Conversation) == []


def test_erasing_the_new_numbers_contact_erases_the_notice_that_names_it(shop):
    add_contact(shop, "Marina L.", f"+{NEW}")
    say(shop, number_change(wa_id=NEW))
    erasure.erase(shop.db, shop.actor, shop.all(Contact)[1])
    assert shop.all(Reply) == []
