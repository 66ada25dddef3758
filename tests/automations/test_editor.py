"""The editor loses nothing that was typed, and says what a save will do."""

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.journeys.services import automations as automation_service
from portal.senders.models import Sender
from tests.journeys.helpers import DAY, HOUR, SALE, automation, decisions
from tests.support.browser import words
from tests.support.shop import Shop
from tests.whatsapp_inbound.hooks import THANKS

NEW = "/automations/new?trigger="


def editor(shop):
    return shop.admin.open(f"/automations/{shop.all(Automation)[0].id}/edit")


def typed(tab, name):
    return tab.values[name][0].strip()


@pytest.mark.parametrize("wait", ["1.5", "1,5"])
def test_a_fraction_of_a_day_survives_other_steps_coming_and_going(shop, wait):
    tab = editor(shop).submit({"steps-0-amount": wait, "steps-0-unit": DAY, "steps-0-lateness": wait}, add="")
    tab = tab.submit(remove="1")
    assert typed(tab, "steps-0-amount") == typed(tab, "steps-0-lateness") == wait
    tab.submit()
    [step] = shop.one(Automation).steps
    assert (step.offset_minutes, step.lateness_minutes) == (36 * HOUR, 90)


@pytest.mark.parametrize(
    ("trigger", "wait", "why"),
    [
        (SALE, "1.5", "número inteiro de minutos"),
        (SALE, "1.500", "sem separador de milhar"),
        (SALE, "dois", "Digite um número"),
        (SALE, "", "Digite um número"),
        ("aniversario", "1,5", "Conte dias inteiros"),
    ],
)
def test_a_wait_that_cannot_be_kept_stays_as_typed_and_says_why(new_shop, trigger, wait, why):
    shop = new_shop()
    tab = shop.admin.open(NEW + trigger).submit({"name": "A", "steps-0-amount": wait, "steps-0-text": "Oi"}, add="")
    tab = tab.submit(remove="1").submit()
    assert why in tab.words and typed(tab, "steps-0-amount") == wait and shop.all(Automation) == []


def test_trying_templates_and_ai_keeps_the_text_the_blanks_and_the_instruction(new_shop, meta):
    shop = new_shop(automation(SALE, "Meu texto"), provider="meta")
    tab = editor(shop).submit({"steps-0-template": "obrigado pt_BR"}, preview="")
    tab = tab.submit({"steps-0-blanks-1": "{nome}", "steps-0-uses_ai": "y"}, preview="")
    tab = tab.submit({"steps-0-ai_instructions": "Elogie.", "steps-0-template": "pronto pt_BR"}, preview="")
    tab = tab.submit({"steps-0-blanks-itens": "{rb.items}", "steps-0-template": "", "steps-0-uses_ai": []}, preview="")
    assert typed(tab, "steps-0-text") == "Meu texto"
    tab = tab.submit({"steps-0-template": "obrigado pt_BR", "steps-0-uses_ai": "y"}, preview="")
    assert (typed(tab, "steps-0-blanks-1"), typed(tab, "steps-0-ai_instructions")) == ("{nome}", "Elogie.")
    assert typed(tab.submit({"steps-0-template": "pronto pt_BR"}, preview=""), "steps-0-blanks-itens") == "{rb.items}"


def test_removing_a_step_gives_nothing_of_it_to_the_next(new_shop, meta):
    first = {"template": THANKS, "ai": {"instructions": "Elogie.", "parameter": "1"}}
    shop = new_shop(automation(SALE, steps=[first, {"offset_minutes": HOUR, "text": "B"}]), provider="meta")
    second = shop.one(Automation).as_draft().steps[1]
    editor(shop).submit(remove="0").submit()
    assert shop.one(Automation).as_draft().steps == [second]


def test_an_archived_automation_has_no_editor_and_one_left_open_keeps_its_draft(shop):
    tab = editor(shop)
    automation_service.archive(shop.db, shop.actor, shop.one(Automation))
    assert not editor(shop).page.request.path.endswith("/edit")
    refused = tab.submit({"steps-0-text": "Novo texto"})
    assert "arquivada" in refused.words and typed(refused, "steps-0-text") == "Novo texto"


@pytest.mark.parametrize(("answer", "decision"), [("yes", "enrolled"), ("no", "other_sender")])
def test_changing_the_sender_counts_its_contacts_and_offers_to_move_them(new_shop, answer, decision):
    shop = new_shop(automation(SALE, offset=HOUR), automation("venda_entregue", name="Entrega"))
    shop.admin.get("/")
    for who in (1, 2):
        shop.send(who=who, order=str(who))
    shop.provision(senders=[Shop.sender("outro")], automations=[])
    old, new = (each.id for each in shop.all(Sender))
    asked = editor(shop).submit(sender_id=new)
    assert "2 contatos pertencem a principal" in asked.words and "deixa de entrar em: Entrega" in asked.words
    assert shop.all(Automation)[0].sender_id == old
    asked.submit(move_contacts=answer)
    assert {each.sender_id for each in (*shop.all(Contact), *shop.pending())} == {new if answer == "yes" else old}
    shop.send(order="3")
    assert decisions(shop)[-1] == decision


def test_moving_to_meta_names_the_steps_that_need_a_template_first(new_shop, meta):
    shop = new_shop(automation(SALE, name="Obrigado"))
    admin = shop.admin
    shop.provision(senders=[Shop.sender("oficial", "meta")], automations=[])
    move = f"/senders/{shop.first_sender_id}/move"
    for tab in (admin.open(move), admin.open(move).submit()):
        assert "“Obrigado”, mensagem 1" in tab.words and "telefones de verdade" not in tab.words
    assert shop.one(Automation).sender.is_sandbox

    tab = editor(shop).submit({"steps-0-template": "obrigado pt_BR"}, preview="")
    assert "Preencha" in tab.submit().words
    tab.submit({"steps-0-blanks-1": "{nome}", "steps-0-blanks-2": "{rb.order_number}"})
    assert "telefones de verdade" in admin.open(move).words
    admin.open(move).submit()
    shop.send()
    assert [body["template"]["name"] for body in meta.sent] == ["obrigado"]


def test_the_home_page_shows_steps_that_were_moved_to_meta_without_a_template(new_shop, meta):
    shop = new_shop(automation(SALE))
    admin = shop.admin
    shop.provision(senders=[Shop.sender("oficial", "meta")], automations=[])
    admin.open(f"/senders/{shop.first_sender_id}/move").submit(without_templates="y")
    assert "Automações que precisam de template 1" in words(admin.get("/"))
    assert "Mensagens que precisam de template: 1" in words(admin.get("/automations?lacks=template"))


def test_moving_contacts_to_meta_names_the_messages_under_way_that_need_a_template(new_shop, meta, clock):
    shop = new_shop(automation(SALE, companies=["2"]), automation("venda_entregue", offset=DAY, name="Entrega"))
    admin = shop.admin
    shop.send("venda_entregue", EMP_ID="2")
    clock.shift(1)
    shop.send(order="101")
    shop.provision(senders=[Shop.sender("oficial", "meta")], automations=[])
    page = editor(shop).submit(sender_id=shop.all(Sender)[1].id, preview="").words
    assert "1 contato pertence a principal" in page and "“Entrega”, mensagem 1" in page
    assert "“Entrega”, mensagem 1" in words(admin.get(f"/contacts/{shop.one(Contact).id}/move"))
