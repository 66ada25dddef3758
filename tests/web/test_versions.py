"""A form that was opened before somebody else's change shows both versions, and saves only when sent again."""

import io

import pytest

from portal.accounts.models import Affiliation
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.imports.models import Import
from portal.senders.models import Agent
from tests.journeys.helpers import HOUR, REVOCATION, SALE, automation, edit, standings
from tests.support.people import system_administrator
from tests.support.shop import phone, work

CONFLICT = "Isto foi alterado depois que você abriu"


@pytest.mark.parametrize(
    ("path", "field", "theirs", "mine"),
    [
        ("/contacts/{contact}/edit", "name", "Marina Prado", "Marina Luz"),
        ("/automations/{automation}/edit", "name", "Primeira", "Segunda"),
        ("/connections/rb", "technical_contact_name", "Ivo Paz", "Rui Melo"),
        ("/senders/{sender}/edit", "name", "Primeiro", "Segundo"),
        ("/senders/agents/{agent}", "instructions", "Formal", "Alegre"),
        ("/senders/limit", "daily_message_cap", "37", "41"),
        ("/people/{affiliation}", "notice_email", "um@example.com", "dois@example.com"),
        ("/security/name", "name", "Ana Um", "Ana Dois"),
        ("/organizations/{organization}", "name", "Ótica Um", "Ótica Dois"),
    ],
)
def test_every_edit_form_shows_a_conflict(app, shop, path, field, theirs, mine):
    shop.send()
    visitor = system_administrator(app, shop.db) if path.startswith("/organizations") else shop.admin
    ids = {
        model.__name__.lower(): rows[0].id
        for model in (Contact, Automation, Agent, Affiliation)
        if (rows := shop.all(model))
    }
    path = path.format(**ids, sender=shop.first_sender_id, organization=shop.id)
    first, second = visitor.open(path), visitor.open(path)
    assert CONFLICT not in first.submit({field: theirs}).words
    refused = second.submit({field: mine})
    assert CONFLICT in refused.words and f"{theirs} {mine}" in refused.words
    assert [visitor.open(path).values[field][0].strip(), refused.values[field][0].strip()] == [theirs, mine]
    assert CONFLICT not in refused.submit().words
    assert visitor.open(path).values[field][0].strip() == mine


def test_a_stale_editor_removes_no_step_that_it_never_showed(new_shop):
    shop = new_shop(automation(SALE, offset=HOUR))
    path = f"/automations/{shop.one(Automation).id}/edit"
    first, second = shop.admin.open(path), shop.admin.open(path)
    shop.send()
    first.submit(add="").submit({"steps-1-text": "Tudo bem?"})
    refused = second.submit(preview="").submit(name="Outro nome")
    assert CONFLICT in refused.words and "25 horas depois Tudo bem? —" in refused.words
    assert len(shop.pending()) == 2 and "Salvar cancela 1 mensagem pendente" in refused.words


def test_a_stale_contact_form_does_not_restore_the_phone_that_rb_changed(shop, clock):
    shop.send()
    tab = shop.admin.open(f"/contacts/{shop.one(Contact).id}/edit")
    clock.shift(1)
    shop.send(order="101")
    assert "Contato salvo" in tab.submit().words, "an event that changes nothing is no conflict"
    shop.send(order="102", changes={"customer.phone": phone(2)})
    assert f"{phone(2)} {phone(1)}" in tab.submit(email="m@example.com").words
    assert shop.one(Contact).phone == phone(2)


def test_a_consent_does_not_lift_a_revocation_that_came_while_its_form_was_open(shop, clock):
    shop.send()
    tab = shop.admin.open(f"/contacts/{shop.one(Contact).id}/consent")
    shop.send(REVOCATION)
    clock.shift(1)
    refused = tab.submit(kind="grant").submit(note="No balcão")
    assert "Isto mudou" in refused.words and standings(shop) == ["revoked"]
    refused.submit()
    assert standings(shop) == ["granted"]


def test_an_automation_is_activated_only_as_its_page_showed_it(new_shop):
    shop = new_shop(automation(SALE, active=False))
    tab = shop.admin.open(f"/automations/{shop.one(Automation).id}", "activate")
    edit(shop, company_ids=["2"])
    assert "Isto mudou" in tab.submit().words and not shop.one(Automation).active


def test_an_import_is_confirmed_only_with_the_columns_that_its_page_showed(shop):
    file = (io.BytesIO(f"nome;telefone;outro\nEva;{phone(1)};Ivo\n".encode()), "a.csv")
    path = shop.admin.open("/contacts/imports").submit(file=file).page.request.path
    work()
    confirmation = shop.admin.open(path, "confirm")
    shop.admin.open(path, "column-0").submit({"column-0": "", "column-2": "nome"})
    work()
    assert "Isto mudou" in confirmation.submit().words and shop.one(Import).state == "checked"


def test_a_refusal_says_that_a_typed_secret_must_be_typed_again(shop):
    first, second = shop.admin.open("/connections/rb"), shop.admin.open("/connections/rb")
    first.submit(technical_contact_name="Ivo")
    refused = second.submit(token="a-new-token")
    assert "Digite de novo" in refused.words and "a-new-token" not in refused.page.text
