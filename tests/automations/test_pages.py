from datetime import time, timedelta

import pytest

from portal.automations import offsets
from portal.automations.hours import SendingHours
from portal.automations.models import Automation
from portal.senders.models import Agent, Sender
from portal.triggers.registry import TRIGGERS
from tests.support.browser import words
from tests.support.shop import Shop, phone, work

NEW = "/automations/new?trigger=receita_vencida"


def fields(shop, **changes):
    step = {"amount": "30", "direction": "-1", "hour": "09:00", "text": "Vence em {rb.recipe_expiry}"}
    steps = {f"steps-0-{name}": changes.pop(name, value) for name, value in step.items()}
    return {"name": "Receita", "sender_id": shop.one(Sender).id, "weekdays": list("0123456"), **steps, **changes}


@pytest.mark.parametrize(
    ("trigger", "minutes", "text"),
    [
        (TRIGGERS.named("venda_convertida"), 0, "Na hora"),
        (TRIGGERS.named("venda_convertida"), 90, "90 minutos depois"),
        (TRIGGERS.named("venda_convertida"), 60, "1 hora depois"),
        (TRIGGERS.named("venda_entregue"), 7 * 1440, "7 dias depois"),
        (TRIGGERS.named("receita_vencida"), -30 * 1440 + 540, "30 dias antes, às 09:00"),
        (TRIGGERS.named("aniversario"), 570, "No dia, às 09:30"),
        (TRIGGERS.named("aniversario"), 1440, "1 dia depois, às 00:00"),
    ],
)
def test_offsets_read_in_peoples_terms(trigger, minutes, text):
    assert offsets.describe(trigger, minutes) == text


@pytest.mark.parametrize(
    ("trigger", "minutes", "hours", "at_night"),
    [
        (TRIGGERS.named("aniversario"), 0, SendingHours(), True),
        (TRIGGERS.named("aniversario"), 0, SendingHours(time(9), time(18)), False),
        (TRIGGERS.named("aniversario"), 540, SendingHours(), False),
        (TRIGGERS.named("venda_convertida"), 1440, SendingHours(), False),
        (TRIGGERS.named("venda_convertida"), 360, SendingHours(), True),
        (TRIGGERS.named("venda_convertida"), 360, SendingHours(closes_at=time(19)), True),
    ],
)
def test_which_steps_may_go_at_night(trigger, minutes, hours, at_night):
    assert offsets.may_go_at_night(trigger, minutes, hours) is at_night


def test_the_editor_saves_days_and_hour_as_one_offset(new_shop):
    shop = new_shop()
    page = shop.admin.post(NEW, fields(shop))
    assert "30 dias antes, às 09:00" in words(page) and "Vence em 19/11/2026" in words(page)
    assert shop.one(Automation).steps[0].offset_minutes == -30 * 1440 + 540


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": "Oi {apelido}"}, "Não existe a variável {apelido}"),
        ({"text": " "}, "Escreva a mensagem"),
        ({"amount": "9999"}, "730 dias antes"),
        ({"amount": "muitos"}, "Confira"),
        ({"weekdays": []}, "pelo menos um dia"),
        ({"opens_at": "18:00", "closes_at": "09:00"}, "deve terminar depois"),
    ],
)
def test_a_fault_is_named_and_what_was_typed_stays(new_shop, changes, message):
    shop = new_shop()
    page = shop.admin.post(NEW, fields(shop, **changes))
    assert message in words(page) and 'value="Receita"' in page.text
    assert shop.all(Automation) == []


def test_adding_and_removing_steps_saves_nothing(new_shop):
    shop = new_shop()
    assert "Mensagem 2" in words(shop.admin.post(NEW, fields(shop), add=""))
    two = fields(shop) | {"steps-1-amount": "1", "steps-1-text": "Segunda"}
    page = shop.admin.post(NEW, two, remove="0")
    assert "Segunda" in page.text and "Vence em" not in page.text and "steps-1-text" not in page.text
    assert shop.all(Automation) == []


def test_activation_says_what_is_missing_and_where_to_mend_it(new_shop):
    shop = new_shop(Shop.automation("venda_convertida", active=False))
    shop.one(Agent).active = False
    shop.db.commit()
    page = shop.admin.post(f"/automations/{shop.one(Automation).id}/activate")
    assert "não tem um agente ativo" in words(page) and f"/senders/{shop.one(Sender).id}/edit" in page.text
    assert not shop.one(Automation).active


@pytest.mark.parametrize(("answer", "pending"), [({"enrol_stored": "y"}, 1), ({}, 0)])
def test_activation_offers_the_stored_prescriptions(new_shop, answer, pending):
    shop = new_shop(Shop.automation("receita_vencida", active=False), Shop.automation("venda_convertida"))
    shop.send("venda_entregue")
    activate = f"/automations/{shop.all(Automation)[0].id}/activate"
    assert "1 receita já registrada" in words(shop.admin.post(activate))
    shop.admin.post(activate, answer, confirmed="yes")
    assert len(shop.pending()) == pending


def test_a_copy_starts_inactive_and_archiving_cancels(new_shop):
    shop = new_shop(Shop.automation("venda_convertida", "Oi", offset=60, name="Obrigado"))
    shop.send()
    path = f"/automations/{shop.one(Automation).id}"
    shop.admin.post(f"{path}/duplicate")
    assert [(a.name, a.active, a.steps[0].text) for a in shop.all(Automation)] == [
        ("Obrigado", True, "Oi"),
        ("Obrigado (2)", False, "Oi"),
    ]
    assert "1 mensagem pendente será cancelada" in words(shop.admin.get(f"{path}/archive"))
    shop.admin.post(f"{path}/archive", confirmed="yes")
    assert shop.outcomes() == [("cancelled", "automation_archived")]
    assert "Obrigado" in words(shop.admin.get("/automations/archived"))


def test_a_test_send_uses_sample_data_and_is_capped(new_shop, clock):
    shop = new_shop()
    test = fields(shop, test="0", test_phone="(41) 99999-0001")
    pages = [words(shop.admin.post(NEW, test)) for _ in range(21)]
    assert "O teste está a caminho" in pages[19] and "O limite de 20 testes" in pages[20]
    work()
    assert shop.texts() == ["Vence em 19/11/2026"] * 20
    clock.shift(timedelta(days=1))
    assert "O teste está a caminho" in words(shop.admin.post(NEW, test))


def test_a_test_send_respects_a_revocation(shop):
    shop.send()
    shop.send("consentimento_revogado")
    assert "pediu para não receber" in words(shop.admin.post(NEW, fields(shop, test="0", test_phone=phone(1))))


@pytest.mark.parametrize(("companies", "is_asked"), [([], True), (["1"], True), (["2"], False)])
def test_activation_asks_first_when_another_automation_serves_the_same_customers(new_shop, companies, is_asked):
    first = Shop.automation("aniversario", name="Parabéns", companies=["1"])
    shop = new_shop(first, Shop.automation("aniversario", active=False, companies=companies))
    page = shop.admin.post(f"/automations/{shop.all(Automation)[1].id}/activate")
    assert ("“Parabéns” está ativa com o mesmo gatilho" in words(page)) is is_asked
    assert shop.all(Automation)[1].active is not is_asked
