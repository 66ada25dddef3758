"""From the editor's button to Meta's verdict, against the strict stand-in."""

import io
from datetime import timedelta

import pytest

from portal.automations.models import Automation, Step
from portal.messages.models import Send
from portal.notifications.models import Notification
from portal.senders.models import Sender, Template
from tests.approvals.helpers import BUTTONS, GREETING, TEXT, activate, attach, editor, go_live, rule, submit
from tests.journeys.helpers import SALE, automation
from tests.support.browser import words
from tests.support.pictures import picture
from tests.support.providers import HANG_UP
from tests.support.shop import PROVIDER_SETTINGS, Shop, work
from tests.whatsapp_inbound.hooks import thanks_by_template

pytestmark = pytest.mark.usefixtures("sweeping")

REWORDED = "Oi, {primeiro_nome}! Seu pedido já está com a nossa equipe."


def notices(shop):
    return [each.type for each in shop.all(Notification) if each.type.startswith("template_")]


def second_number(shop, **settings):
    other = Shop.sender("sul", "meta") | {
        "settings": PROVIDER_SETTINGS["meta"] | {"phone_number_id": "700201", **settings}
    }
    shop.provision(senders=[*shop.setup["senders"], other], automations=[])
    return shop.all(Sender)[-1]


def test_a_step_with_a_picture_and_every_button_is_approved_and_sent(on_meta, meta):
    shop = on_meta()
    assert "Em análise" in submit(shop, fields=BUTTONS, tab=attach(editor(shop))).words
    assert shop.one(Automation).lacks == ["template"]
    rule(meta)
    activate(shop)
    shop.send()
    [sent], send = meta.sent, shop.one(Send)
    assert meta.refusals == [] and send.text == GREETING and send.state == "sent"
    assert [(each["type"], each.get("index")) for each in sent["template"]["components"]] == [
        ("header", None),
        ("body", None),
        *(("button", index) for index in "012"),
    ]
    assert send.buttons[2]["value"] == "https://loja.example/p/A-100"
    page = shop.admin.get(f"/messages/{send.id}")
    assert f"/pictures/{send.picture}.jpg" in page.text and "Vou amanhã" in words(page)


def test_a_broken_rule_shows_beside_the_text_and_saves_nothing(on_meta, meta):
    shop = on_meta()
    tab = submit(shop, "{nome}, chegou!")
    assert 'id="steps-0-text-error"' in tab.page.text and "começa com variável" in tab.words
    assert meta.created == [] and shop.one(Step).text == TEXT


def test_a_new_automation_is_saved_and_its_step_submitted_once_despite_a_double_click(on_meta, meta):
    shop = on_meta()
    tab = shop.admin.open("/automations/new?trigger=venda_entregue").submit({"name": "Nova"}, add="")
    typed = {"steps-0-text": "Depois.", "steps-0-amount": "9999", "steps-1-text": REWORDED}
    for _ in range(2):
        tab.submit(typed, submit="1")
    assert [bool(each.versions) for each in shop.all(Automation)[-1].steps] == [True, False]
    assert len(meta.created) == 1 and len(shop.all(Automation)) == 2


def test_a_rejection_shows_its_reason_and_only_a_change_is_submitted_again(on_meta, meta):
    shop = on_meta()
    submit(shop)
    rule(meta, "REJECTED", reason="INCORRECT_CATEGORY", advice="Remove the <b>offer</b>.")
    work()
    tab = editor(shop)
    assert "a categoria é outra" in tab.words and "Remove the <b>offer</b>." in tab.words
    assert notices(shop) == ["template_rejected"]
    assert "Altere-a antes" in submit(shop).words and len(meta.created) == 1
    # The same text as marketing would be a duplicate of the rejected one, which is therefore deleted.
    assert "Em análise" in submit(shop, fields={"purpose": "marketing"}).words
    assert [each["status"] for each in meta.templates[2:]] == ["PENDING"]


def test_a_verdict_whose_webhook_never_comes_is_found_by_a_sync(on_meta, meta, clock):
    shop = on_meta()
    submit(shop)
    meta.review(meta.created[0]["name"], "REJECTED", reason="SCAM")
    clock.shift(timedelta(minutes=6))
    work()
    assert "parecer golpe" in editor(shop).words
    listings = meta.listings
    clock.shift(timedelta(minutes=6))
    work()
    assert meta.listings == listings


def test_the_approved_version_goes_until_the_new_one_is_approved(on_meta, meta):
    shop = on_meta()
    go_live(shop, meta)
    assert "recebem a versão anterior" in editor(shop).submit({"steps-0-text": REWORDED}).words
    shop.send(who=1)
    submit(shop)
    shop.send(who=2, order="2")
    rule(meta, "REJECTED")
    shop.send(who=3, order="3")
    submit(shop, REWORDED + " Até já.")
    rule(meta)
    shop.send(who=4, order="4")
    assert [text[:3] for text in shop.texts()] == ["Olá", "Olá", "Olá", "Oi,"]
    assert len(shop.one(Step).versions) == 1 and meta.refusals == []


def test_going_back_to_the_approved_words_outranks_a_later_approval(on_meta, meta):
    shop = on_meta()
    go_live(shop, meta)
    submit(shop, REWORDED)
    editor(shop).submit({"steps-0-text": TEXT})
    rule(meta)
    shop.send()
    assert shop.texts() == [GREETING]


def test_a_picked_template_goes_until_the_steps_own_words_are_approved(new_shop, meta):
    shop = new_shop(thanks_by_template(), provider="meta")
    submit(shop, REWORDED, {"steps-0-template": ""})
    shop.send()
    assert shop.texts() == ["Olá, Marina Lopes! Obrigado pelo pedido A-100."] and len(meta.created) == 1


def test_a_live_step_under_its_first_review_waits_and_then_goes_once(on_meta, meta):
    shop = on_meta()
    activate(shop)
    submit(shop)
    shop.send()
    assert shop.outcomes() == [("scheduled", "template_unavailable")]
    editor(shop).submit({"name": "Ainda editável"})
    payload = meta.review(meta.created[0]["name"], "APPROVED")
    for _ in range(2):
        meta.post(payload)
        work()
    assert shop.texts() == [GREETING] and len(meta.sent) == 1 and shop.one(Automation).name == "Ainda editável"


def test_another_picture_needs_no_review_but_other_buttons_need_other_words(on_meta, meta):
    shop = on_meta()
    go_live(shop, meta, tab=attach(editor(shop)))
    first = shop.one(Step).picture
    assert "Aprovado" in attach(editor(shop), picture(colour="red")).submit().words
    assert "Mude também uma palavra" in submit(shop, fields={"steps-0-replies": "Sim"}).words
    shop.send()
    send = shop.one(Send)
    assert send.picture == shop.one(Step).picture != first and send.buttons is None and len(meta.created) == 1


def test_a_creation_that_got_no_answer_is_found_and_not_repeated(on_meta, meta):
    shop = on_meta()
    meta.scripted = "/message_templates"
    meta.script.extend([None, None, lambda request: meta.answer(request) and HANG_UP])
    assert "Pode enviar de novo" in submit(shop).words
    assert "Em análise" in submit(shop).words and len(meta.created) == 1


def test_a_refusal_to_review_names_its_cause(on_meta, meta):
    shop, meta.most_templates = on_meta(), 2
    assert "todos os templates que a Meta permite" in submit(shop).words
    assert shop.one(Step).versions is None


def test_a_template_deleted_at_meta_comes_back_under_another_name(on_meta, meta, clock):
    shop = on_meta()
    go_live(shop, meta)
    del meta.templates[-1]
    clock.shift(timedelta(hours=2))
    shop.send()
    assert shop.outcomes() == [("scheduled", "template_unavailable")]
    submit(shop)
    rule(meta)
    work()
    assert meta.created[1]["name"] == meta.created[0]["name"] + "_2" and shop.texts() == [GREETING]


def test_one_button_submits_a_ready_made_journey(on_meta, meta):
    shop = on_meta()
    shop.admin.post("/automations/ready", journey="glasses_ready", sender_id=shop.first_sender_id)
    page = f"/automations/{shop.all(Automation)[-1].id}"
    first, second = (shop.admin.open(page, "/submit") for _ in range(2))
    after = first.submit().words
    assert "3 mensagens enviadas para aprovação" in after and "Enviar todas" not in after
    second.submit()
    for which in range(3):
        rule(meta, which=which)
    activate(shop)
    shop.send("mercadoria_liberada")
    assert len(meta.created) == 3 and "seus óculos estão prontos" in shop.texts()[0] and meta.refusals == []


def test_a_copy_and_an_identical_step_need_no_second_template(on_meta, meta):
    shop = on_meta()
    go_live(shop, meta)
    shop.admin.post(f"/automations/{shop.one(Automation).id}/duplicate")
    assert shop.all(Automation)[-1].lacks == []
    shop.provision(automations=[automation("venda_entregue", TEXT, active=False)])
    assert "Aprovado" in submit(shop).words and len(meta.created) == 1


def test_numbers_of_one_account_share_templates_and_syncs(on_meta, meta, clock):
    shop = on_meta()
    other = second_number(shop)
    submit(shop)
    rule(meta)
    assert shop.all(Automation)[0].steps_needing_template(other) == []
    listings = meta.listings
    work()
    assert meta.listings == listings + 1
    form = {"name": "nova", "gap_seconds": 0} | PROVIDER_SETTINGS["meta"] | {"phone_number_id": "700202"}
    shop.admin.post("/senders/new?provider=meta", form)
    assert len(shop.all(Template, Template.name == meta.created[0]["name"], Template.status == "APPROVED")) == 3


def test_each_account_of_a_chain_sends_the_version_that_it_has_approved(on_meta, meta):
    shop = on_meta()
    go_live(shop, meta)
    other = second_number(shop, waba_id="900101")
    companies = {"1": {"name": "Centro", "sender": "principal"}, "2": {"name": "Sul", "sender": other.name}}
    shop.provision(connection={"rb_aces_id": "70", "companies": companies})
    editor(shop).submit({"sender_id": "-1", "move_contacts": "no"})
    submit(shop, REWORDED)
    meta.post(meta.review(meta.created[1]["name"], "APPROVED"))
    for who in "12":
        shop.send(who=int(who), order=who, EMP_ID=who)
    assert [text[:3] for text in shop.texts()] == ["Oi,", "Olá"]


@pytest.mark.parametrize("at_review", [True, False])
def test_a_move_to_marketing_is_told_once(on_meta, meta, at_review):
    shop = on_meta()
    second_number(shop)
    submit(shop)
    if not at_review:
        rule(meta)
    for _ in range(2):
        rule(meta, category="MARKETING")
        work()
    assert notices(shop) == ["template_marketing"] and "como marketing" in editor(shop).words


def test_an_unapproved_step_cannot_be_tested_and_an_approved_one_goes_whole(on_meta, meta):
    shop = on_meta()
    submit(shop, fields=BUTTONS, tab=attach(editor(shop)))
    assert "quando a Meta aprová-la" in editor(shop).submit(test="0", test_phone="41999990007").words
    rule(meta)
    editor(shop).submit(test="0", test_phone="41999990007")
    work()
    assert shop.outcomes() == [("sent", "accepted")] and len(meta.sent[0]["template"]["components"]) == 5


def test_a_sandbox_is_reviewed_by_hand_and_sends_meanwhile(new_shop):
    shop = new_shop(automation(SALE, TEXT, purpose="marketing"))
    page = f"/automations/{shop.one(Automation).id}"
    submit(shop)
    shop.send(who=1)
    assert "defeito no formato" in shop.admin.open(page, "/review").submit(verdict="reject").words
    submit(shop, REWORDED)
    assert "Aprovado" in shop.admin.open(page, "/review").submit(verdict="approve").words
    shop.send(who=2, order="2")
    assert [each.buttons and each.buttons[0]["label"] for each in shop.all(Send)] == [None, "Parar promoções"]


def test_a_file_chosen_but_not_attached_is_not_lost_in_silence(on_meta):
    shop = on_meta()
    assert "Escolha a imagem de novo" in editor(shop).submit({"steps-0-upload": "foto.png"}).words
    tab = editor(shop).submit(
        {"steps-0-text": "Guardado", "steps-0-upload": (io.BytesIO(b"<svg/>"), "a.png")}, attach="0"
    )
    assert "não é uma imagem" in tab.words and tab.values["steps-0-text"][0].strip() == "Guardado"


def test_a_chain_of_sandboxes_has_one_review(new_shop):
    shop = new_shop(automation(SALE, TEXT))
    shop.provision(senders=[*shop.setup["senders"], Shop.sender("sul")])
    submit(shop)
    shop.admin.open(f"/senders/{shop.all(Sender)[-1].id}", "/review").submit(verdict="reject")
    assert [each.status for each in shop.all(Template)] == ["REJECTED"] * 2 and notices(shop) == ["template_rejected"]
