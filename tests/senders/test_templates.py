from datetime import timedelta

import pytest

from portal.automations.models import Automation
from portal.automations.rules import StepDraft, TemplateUse
from portal.core import clock as time
from portal.core.errors import RefusedError
from portal.journeys import pacing
from portal.journeys.services import moves
from portal.senders.models import Conversation, Sender
from portal.senders.template_rules import Layout
from tests.journeys.helpers import SALE, activate, offers, process, standings, start_sends, waits
from tests.journeys.helpers import edit as change
from tests.support.browser import words
from tests.support.forms import Page
from tests.support.meta import template
from tests.support.providers import HANG_UP
from tests.support.shop import HOOK_SECRET, Shop, phone, work

READY = {"name": "pronto", "parameters": {"nome": "{primeiro_nome}", "itens": "{rb.items}"}}


def using(content, **more):
    return Shop.automation(SALE, steps=[{"template": content, **more}])


@pytest.fixture
def shop(new_shop, meta):
    return new_shop(using(READY), provider="meta")


def parameters(meta, index=-1):
    return meta.sent[index]["template"]["components"][0]["parameters"]


def test_named_values_carry_their_names_and_the_stored_text_is_what_went(shop, meta):
    shop.send(changes={"order.items": []})
    assert parameters(meta) == [
        {"type": "text", "text": "Marina", "parameter_name": "nome"},
        {"type": "text", "text": "-", "parameter_name": "itens"},
    ]
    assert shop.texts() == ["Olá, Marina! Já separamos - para você."]


def test_positional_values_follow_their_order(new_shop, meta):
    new_shop(using({"name": "obrigado", "parameters": ["{nome}", "{rb.order_number}"]}), provider="meta").send()
    assert parameters(meta) == [{"type": "text", "text": "Marina Lopes"}, {"type": "text", "text": "A-100"}]


def test_values_are_cleaned_and_the_longest_is_cut_to_fit():
    layout = Layout.of(
        [
            {"type": "HEADER", "format": "TEXT", "text": "Oi, {{1}}"},
            {"type": "BODY", "text": "Olá, {{1}}! Temos {{2}} aqui."},
            {
                "type": "BUTTONS",
                "buttons": [{"type": "QUICK_REPLY"}, {"type": "URL", "url": "https://example.com/{{1}}"}],
            },
        ]
    )
    text, components = layout.fill(
        {"header:1": "n" * 99, "1": "A\n\tB      {{2}}", "2": "x" * 2000, "button1:1": "a b"}
    )
    header, body, link = text.split("\n\n")
    assert (len(header), len(body), link) == (60, 1024, "https://example.com/a%20b")
    assert body.startswith("Olá, A B {{2}}! Temos xx") and body.endswith("x… aqui.")
    assert components[2] == {
        "type": "button",
        "sub_type": "url",
        "index": "1",
        "parameters": [{"type": "text", "text": "a%20b"}],
    }
    assert not Layout.of([{"type": "HEADER", "format": "VIDEO"}, {"type": "BODY", "text": "Oi"}]).is_supported


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"name": "outro"}, "não tem o template outro"),
        ({"name": "pronto", "parameters": {"nome": "{nome}"}}, "exatamente os campos do template: nome, itens"),
        ({"name": "obrigado", "parameters": ["a", "b", "c"]}, "exatamente os campos"),
        ({"name": "obrigado", "parameters": ["a", "{idade}"]}, "Não existe a variável"),
        ({"name": "novo"}, "a Meta não aprovou"),
    ],
)
def test_a_template_that_cannot_be_delivered_is_refused(new_shop, meta, content, message):
    meta.templates.append(template("novo", "Oi", "PENDING"))
    with pytest.raises(RefusedError, match=message):
        new_shop(using(content), provider="meta")


def test_a_paused_template_holds_its_messages_until_a_sync_finds_it_back(shop, meta, clock):
    meta.script.append((400, {"error": {"code": 132015}}))
    shop.send(order="1")
    shop.send(order="2")
    assert (waits(shop), len(meta.sent)) == (["template_unavailable"] * 2, 1)
    clock.shift(timedelta(hours=1))
    work()
    assert len(shop.texts()) == 2


def test_a_template_deleted_at_meta_shows_so(shop, meta):
    admin = shop.admin
    meta.templates.pop()
    assert "Excluído na Meta" in words(admin.post(f"/senders/{shop.first_sender_id}/templates"))
    assert "a Meta não aprovou" in words(shop.admin.get(f"/automations/{shop.one(Automation).id}"))


@pytest.mark.parametrize(("hours", "outcome"), [(23, ("sent", "accepted")), (24, ("failed", "window_closed"))])
def test_free_text_goes_only_inside_the_window_and_the_editor_warns(new_shop, meta, hours, outcome):
    shop = new_shop(Shop.automation(SALE), provider="meta")
    heard = time.now() - timedelta(hours=hours)
    shop.db.add(
        Conversation(organization_id=shop.id, sender_id=shop.first_sender_id, phone_key=phone(1), last_heard_at=heard)
    )
    shop.db.commit()
    shop.send()
    assert (shop.outcomes(), len(meta.sent)) == ([outcome], int(hours < 24))
    assert "só entrega texto livre" in words(shop.admin.get(f"/automations/{shop.one(Automation).id}/edit"))


def test_the_picker_binds_blanks_and_previews_what_will_go(shop, meta):
    edit = f"/automations/{shop.one(Automation).id}/edit"
    assert 'name="steps-0-blanks-itens" value="{rb.items}"' in shop.admin.get(edit).text
    form = {"name": "Novo", "sender_id": shop.first_sender_id, "weekdays": list("0123456"), "steps-0-amount": 0}
    form |= {
        "steps-0-template": "obrigado pt_BR",
        "steps-0-blanks-1": "{nome}",
        "steps-0-blanks-2": "{rb.order_number}",
    }
    assert "Olá, Marina Lopes! Obrigado pelo pedido A-1024." in words(shop.admin.post(edit, form, preview=""))
    shop.admin.post(edit, form)
    shop.admin.post(edit, form, test="0", test_phone=phone(9))
    shop.send()
    assert sorted(shop.texts()) == [
        f"Olá, Marina Lopes! Obrigado pelo pedido {number}." for number in ("A-100", "A-1024")
    ]
    assert [body["template"]["name"] for body in meta.sent] == ["obrigado"] * 2


def test_editing_keeps_a_template_that_is_not_synced_yet(shop):
    admin = shop.admin  # Provisions again, which would undo the change below.
    awaited = TemplateUse("aguardado", "pt_BR", {"nome": "{primeiro_nome}"})
    activate(shop, False)
    change(shop, steps=[StepDraft(0, "Olá, {primeiro_nome}", template=awaited)])
    edit = f"/automations/{shop.one(Automation).id}/edit"
    page = admin.get(edit)
    assert "aguardado (pt_BR), ainda não sincronizado" in words(page)
    assert 'name="steps-0-blanks-nome" value="{primeiro_nome}"' in page.text
    form = {"name": "Novo", "sender_id": shop.first_sender_id, "weekdays": list("0123456"), "steps-0-amount": 0}
    form |= {"steps-0-template": "aguardado pt_BR", "steps-0-blanks-nome": "{primeiro_nome}", "steps-0-text": "Olá"}
    admin.post(edit, form)
    saved = shop.one(Automation).as_draft()
    assert (saved.name, [step.template for step in saved.steps]) == ("Novo", [awaited])


def test_moved_off_meta_a_template_goes_as_its_text(shop, evolution):
    shop.provision(senders=[Shop.sender("outro", "evolution")], automations=[])
    moves.move_everything(shop.db, shop.actor, *shop.all(Sender))
    shop.send()
    assert evolution.texts == ["Olá, Marina! Já separamos Lente para você."]


def test_saving_off_meta_keeps_the_template_and_asks_no_model_for_its_blank(new_shop, meta, model):
    shop = new_shop(using(READY, ai={"instructions": "Elogie.", "parameter": "itens"}), provider="meta")
    admin, before = shop.admin, shop.one(Automation).as_draft().steps
    shop.provision(senders=[Shop.sender("outro")], automations=[])
    path = f"/automations/{shop.one(Automation).id}/edit"

    def save(**changes):
        [form] = [each for each in Page(path, admin.get(path).text).forms if "sender_id" in each.controls]
        admin.post(path, {name: control.values for name, control in form.controls.items()} | changes)

    save(sender_id=shop.all(Sender)[1].id)
    assert "pronto (pt_BR), guardado para um remetente da Meta" in words(admin.get(path))
    save(name="Novo")
    saved = shop.one(Automation)
    assert (saved.name, saved.sender.name, saved.as_draft().steps) == ("Novo", "outro", before)
    shop.send()
    assert (shop.texts(), model.requests) == (["Olá, Marina! Já separamos Lente para você."], [])


def test_a_bad_token_pauses_that_sender_alone_and_mending_it_releases_the_queue(shop, new_shop, meta):
    other = new_shop(using(READY), provider="meta")
    good = shop.setup["senders"][0]
    shop.provision(senders=[good | {"settings": {"access_token": "expired"}}])
    for each in (shop, other):
        each.send(order="1")
        each.send(order="2")
    assert (waits(shop), len(other.texts())) == (["sender_down"] * 2, 2)
    assert "não aceita as credenciais" in words(shop.admin.post(f"/senders/{shop.first_sender_id}/test"))
    shop.provision(senders=[good])
    work()
    assert len(shop.texts()) == 2


def test_metas_word_that_the_customer_stopped_refuses_offers(shop, meta):
    meta.script.append((400, {"error": {"code": 131050}}))
    shop.send()
    assert (standings(shop), offers(shop)) == (["granted"], ["refused"])


@pytest.mark.parametrize("rounds_per_second", [10, 4])
def test_all_workers_together_stay_within_metas_rate_however_slow_their_rounds(
    shop, clock, rounds_per_second, monkeypatch
):
    monkeypatch.setattr(pacing, "FIRST_CALLS", 1000)  # No call is answered here.
    for order in range(240):
        shop.accept(order=str(order))
        clock.shift(1)  # The webhook has its own limit.
    for _ in range(3):
        process(shop)
    started = []
    for _ in range(3 * rounds_per_second):
        started.append(len(start_sends(shop)) + len(start_sends(shop)))
        clock.shift(timedelta(seconds=1 / rounds_per_second))
    assert max(sum(started[first : first + rounds_per_second + 1]) for first in range(len(started))) <= 80
    assert sum(started) >= 3 * 0.8 * 80


def test_being_throttled_slows_the_whole_sender(shop, meta, clock):
    meta.script.append((400, {"error": {"code": 130429}}))
    shop.send(order="1")
    shop.send(order="2")
    assert len(meta.sent) == 1
    clock.shift(timedelta(seconds=6))
    work()
    assert len(shop.texts()) == 2


@pytest.mark.parametrize("code", [131048, 131042])
def test_a_restriction_that_the_health_check_does_not_show_is_not_tried_at_every_poll(shop, meta, clock, code):
    meta.script.append((400, {"error": {"code": code}}))
    shop.send()
    clock.shift(59)
    work()
    assert (shop.outcomes(), len(meta.sent)) == ([("scheduled", "sender_down")], 1)
    clock.shift(1)
    work()
    assert shop.outcomes() == [("sent", "accepted")]


def test_a_closed_evolution_instance_is_never_sent_to_and_recovers(new_shop, evolution):
    shop = new_shop(Shop.automation(SALE), provider="evolution")
    evolution.state = "close"
    shop.send()
    assert (shop.outcomes(), evolution.texts) == ([("scheduled", "sender_down")], [])
    evolution.state = "open"
    work()
    assert evolution.texts == ["Oi"]


@pytest.mark.parametrize("answer", [HANG_UP, (502, b"Bad Gateway")])
def test_nothing_is_risked_on_an_evolution_that_cannot_tell_its_state(new_shop, evolution, clock, answer):
    shop = new_shop(Shop.automation(SALE), provider="evolution")
    evolution.scripts_checks = True
    evolution.script.append(answer)
    shop.send()
    assert (shop.outcomes(), evolution.texts) == ([("scheduled", "retrying")], [])
    clock.shift(5)
    work()
    assert evolution.texts == ["Oi"]


def test_evolutions_webhook_is_set_with_its_secret(new_shop, evolution):
    shop = new_shop(provider="evolution")
    assert "aceitou o webhook" in words(shop.admin.post(f"/senders/{shop.first_sender_id}/webhook"))
    webhook = evolution.webhook
    assert (webhook["url"], webhook["headers"]) == (shop.one(Sender).webhook_url, {"X-Hook-Secret": HOOK_SECRET})


def test_one_senders_failing_sync_holds_up_no_other(shop, new_shop, meta, clock):
    other = new_shop(using(READY), provider="meta")
    shop.one(Sender).sealed_credentials = "damaged"
    shop.db.commit()
    meta.templates.append(template("novo", "Oi"))
    clock.shift(timedelta(hours=1))
    work()
    assert [len(each.one(Sender).templates) for each in (shop, other)] == [2, 3]
