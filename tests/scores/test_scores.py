import json
from datetime import timedelta

import pytest

from jobs.tasks import process_events
from portal.automations import gallery, ready
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.journeys.services.moves import move_everything
from portal.messages.models import Send
from portal.scores.models import Score
from portal.senders.models import Sender
from tests.conversations.helpers import listed, path_of, says
from tests.journeys.helpers import CANCELLATION, DELIVERY, REVOCATION
from tests.shops.helpers import CENTRE, limited, write_to
from tests.support.browser import count_rows, words
from tests.support.shop import Shop, phone, work
from tests.whatsapp_inbound.hooks import edited, post

QUESTION, LINK = "De 0 a 10?", "https://example.com/avalie"


def asking(thanks="Valeu, {primeiro_nome}!", **more):
    return Shop.automation(DELIVERY, steps=[{"text": QUESTION, "asks_score": {"thanks": thanks}, **more}])


def give_link(shop):
    shop.provision(connection={"rb_aces_id": "70", "companies": {"1": CENTRE | {"review_url": LINK}, "2": "Loja Sul"}})


def values(shop):
    return [each.value for each in shop.all(Score)]


@pytest.fixture
def shop(new_shop, evolution):
    return new_shop(asking(), provider="evolution")


def test_a_score_is_recorded_and_thanked_once_and_needs_no_answer(shop, evolution):
    shop.send(DELIVERY)
    says(shop, "nota 9")
    assert "Ninguém está esperando" in listed(shop.admin)
    says(shop, "10")
    work()
    assert (values(shop), evolution.texts) == ([9], [QUESTION, "Valeu, Marina!"])
    assert "Deu uma nota Nota 9" in words(shop.admin.get(f"/contacts/{shop.one(Contact).id}"))


def test_a_number_is_no_score_before_the_question_after_three_days_or_from_another_phone(shop, clock):
    says(shop, "1")
    shop.send(DELIVERY)
    says(shop, "2", age=600)
    says(shop, "3", who=2)
    clock.shift(timedelta(days=3, seconds=1))
    says(shop, "4")
    assert values(shop) == []


@pytest.mark.parametrize("thanks", ["", "Valeu!", "Avalie em {link_avaliacao}"])
def test_the_review_link_goes_once_to_everybody_whatever_the_score(new_shop, evolution, thanks):
    shop = new_shop(asking(thanks), provider="evolution")
    give_link(shop)
    for who, score in ((1, "0"), (2, "10")):
        shop.send(DELIVERY, who=who, order=str(who))
        says(shop, score, who)
        work()
    assert evolution.texts[1] == evolution.texts[3] and evolution.texts[1].count(LINK) == 1


def test_with_no_thanks_and_no_link_nothing_goes_and_thanks_that_need_a_link_wait_for_it(new_shop, evolution):
    silent, needy = (
        new_shop(asking(""), provider="evolution"),
        new_shop(asking("Avalie: {link_avaliacao}"), provider="evolution"),
    )
    for shop in (silent, needy):
        shop.send(DELIVERY)
        says(shop, "9")
        work()
    assert (values(silent), silent.outcomes()[1:]) == ([9], [])
    assert needy.outcomes()[1:] == [("scheduled", "shop_lacks_review_url")]
    assert "link de avaliação" in words(needy.admin.get(f"/messages/{needy.all(Send)[-1].id}"))
    give_link(needy)
    work()
    assert evolution.texts[-1] == f"Avalie: {LINK}"


def test_a_second_thanks_waits_out_the_twelve_hours(shop, evolution, clock):
    for order in "12":
        shop.send(DELIVERY, order=order)
        says(shop, "9")
        work()
        clock.shift(timedelta(hours=5))
    work()
    assert values(shop) == [9, 9] and shop.outcomes()[-1] == ("scheduled", "answered_lately")
    clock.shift(timedelta(hours=2))
    work()
    assert evolution.texts.count("Valeu, Marina!") == 2


@pytest.mark.parametrize(("stop", "reason"), [(REVOCATION, "consent_revoked"), (CANCELLATION, "order_cancelled")])
def test_a_stop_event_stops_the_thanks(shop, stop, reason):
    shop.send(DELIVERY)
    says(shop, "9")
    shop.send(stop)
    assert shop.outcomes()[-1] == ("cancelled", reason)


def test_thanks_do_not_follow_a_contact_whose_phone_changed(shop, clock):
    for who in (1, 2):
        shop.send(DELIVERY, who=who, order=str(who))
    clock.shift(60)
    for who in (1, 2):
        says(shop, "9", who)
        shop.accept(who=who, order=f"new{who}", changes={"customer.phone": phone(10 + who)})
    process_events()
    shop.accept(REVOCATION, who=2)
    work()
    assert [each.reason for each in shop.all(Send, Send.kind == "thanks")] == ["phone_changed", "consent_revoked"]


def test_thanks_wait_for_a_paused_connection_while_staff_s_answers_go(shop, evolution):
    shop.send(DELIVERY)
    shop.enable(False)
    says(shop, "9, obrigada pela atenção")
    work()
    shop.admin.post(path_of(shop), text="Nós que agradecemos")
    work()
    assert shop.outcomes()[1:] == [("scheduled", "paused"), ("sent", "accepted")]


def test_thanks_for_a_simulated_score_do_not_move_to_a_real_number(new_shop, evolution):
    shop = new_shop(asking())
    shop.provision(senders=[Shop.sender("real", "evolution")], automations=[])
    shop.send(DELIVERY)
    write_to(shop, "principal", "9")
    move_everything(shop.db, shop.actor, *shop.all(Sender))
    work()
    assert evolution.texts == []


@pytest.mark.parametrize(("text", "recorded"), [("2", []), ("nota 2", [2])])
def test_a_bare_number_after_staff_s_own_question_is_left_for_them(shop, clock, text, recorded):
    shop.send(DELIVERY)
    clock.shift(60)
    says(shop, "Quantas caixas?", fromMe=True)
    says(shop, text)
    assert values(shop) == recorded and ("Ninguém está esperando" in listed(shop.admin)) is bool(recorded)


def test_an_edit_into_a_number_is_a_score(shop):
    shop.send(DELIVERY)
    says(shop, "1O", id="typo")
    post(shop, edited("typo", "10"))
    assert values(shop) == [10]


def test_an_edit_corrects_the_score_with_no_second_thanks(shop, evolution):
    shop.send(DELIVERY)
    says(shop, "1", id="typo")
    post(shop, edited("typo", "10"))
    work()
    assert (values(shop), len(evolution.texts)) == ([10], 2) and count_rows(shop.admin.get("/calls/scores")) == 0


def test_the_number_of_a_choice_is_not_a_score_but_its_label_may_be(new_shop, evolution):
    shop = new_shop(asking(buttons=[{"label": "Nota 10"}, {"label": "Prefiro não dizer"}]), provider="evolution")
    for who in (1, 2):
        shop.send(DELIVERY, who=who, order=str(who))
        says(shop, str(who), who)
    assert values(shop) == [10]


def test_a_reply_that_quotes_an_earlier_question_scores_that_order(shop, clock):
    for order in "12":
        shop.send(DELIVERY, order=order)
        clock.shift(60)
    quoting = {"text": "7", "contextInfo": {"stanzaId": shop.all(Send)[0].provider_message_id}}
    says(shop, message={"extendedTextMessage": quoting})
    assert shop.one(Score).order.number == "A-1"


def test_nps_by_shop_and_month_with_answers_and_comments(shop, clock):
    def score(who, company_id, *texts):
        shop.send(DELIVERY, who=who, order=str(who), EMP_ID=company_id)
        for text in texts:
            says(shop, text, who)

    score(1, "1", "10")
    clock.move_to("2026-11-01T02:00:00Z")  # Still October in São Paulo.
    score(2, "1", "8")
    clock.shift(timedelta(hours=2))
    score(3, "1", "9, a Carla é ótima")
    score(4, "2", "3", "Demorou <b>muito</b>")
    clock.shift(timedelta(hours=1))
    says(shop, "Abrem sábado?", 4)
    page = words(shop.admin.get("/scores"))
    assert "25 NPS 4 Respostas" in page and "Loja Centro 67 3 2 1 0" in page and "Loja Sul -100 1 0 0 1" in page
    assert "11/2026 0 2 1 0 1" in page and "10/2026 50 2 1 1 0" in page
    assert "Carla é ótima" in page and "Demorou <b>muito</b>" in page and "sábado" not in page
    november = shop.admin.get("/scores?month=2026-11-01&shop=1&commented=1")
    assert "Loja Centro 100 1 1 0 0" in words(november) and "Demorou" not in words(november)
    assert "Carla" not in words(limited(shop, "staff").get("/scores"))


def test_a_low_score_goes_to_its_shops_call_list_with_the_order(shop):
    for who, score in ((1, "6, veio torto"), (2, "7")):
        shop.send(DELIVERY, who=who, order=str(who), EMP_ID="2")
        says(shop, score, who)
    south, centre = limited(shop, "staff"), limited(shop, "staff", ["1"])
    page = south.get("/calls/scores")
    assert count_rows(page) == 1 and "Nota 6 Pedido A-1" in words(page) and "veio torto" in words(page)
    assert "Nota 6 Pedido A-1" in words(south.get("/")) and count_rows(centre.get("/calls/scores")) == 0
    south.open("/calls/scores").submit(outcome="settled")
    assert count_rows(south.get("/calls/scores")) == 0


def test_simulated_scores_count_only_until_there_is_a_real_number(new_shop, evolution):
    shop = new_shop(asking())
    shop.send(DELIVERY)
    write_to(shop, "principal", "2")
    assert "-100 NPS" in words(shop.admin.get("/scores"))
    shop.provision(senders=[Shop.sender("real", "evolution")], automations=[])
    assert "Nenhuma nota ainda" in words(shop.admin.get("/scores"))


def test_export_and_erasure_cover_scores_and_calls(shop):
    shop.send(DELIVERY)
    says(shop, "nota 2, ruim")
    shop.admin.post(f"/calls/scores/{shop.one(Score).id}", outcome="settled", note="Vai trocar")
    path = f"/contacts/{shop.one(Contact).id}"
    held = json.loads(shop.admin.get(f"{path}/data.json").text)
    assert [(each["value"], each["order"]) for each in held["scores"]] == [(2, "A-100")]
    assert [each["note"] for each in held["calls"]] == ["Vai trocar"]
    shop.admin.post(f"{path}/erase", confirmed="yes")
    assert values(shop) == [] and count_rows(shop.admin.get("/calls/recorded")) == 0


def test_the_ready_made_journey_asks_and_the_editor_keeps_changes_and_checks_it(new_shop):
    shop = new_shop()
    automation = ready.add(shop.db, shop.actor, gallery.ADAPTATION, shop.first_sender_id)
    editor = f"/automations/{automation.id}/edit"

    def thanks():
        return [step.score_thanks for step in shop.one(Automation).steps]

    shop.admin.open(editor).submit()
    assert thanks() == [None, gallery.ADAPTATION.messages[1].score_thanks]
    assert "{cpf}" in shop.admin.open(editor).submit({"steps-1-score_thanks": "{cpf}"}).words and thanks()[1] != "{cpf}"
    shop.admin.open(editor).submit({"steps-0-asks_score": "y", "steps-1-asks_score": []})
    assert thanks() == ["", None]
