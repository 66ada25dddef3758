"""Making and following a campaign in the portal."""

import pytest

from portal.automations.models import Automation
from portal.campaigns.models import Campaign
from portal.journeys import listing
from portal.messages.models import Send
from tests.campaigns.helpers import audience_of, import_rows, later, people, provision, row, run
from tests.journeys.helpers import BIRTHDAY, SALE, automation
from tests.shops.helpers import limited
from tests.support.browser import words
from tests.support.shop import phone, work


def check_page(shop, **options):
    return shop.admin.open(f"/campaigns/{provision(shop, active=False, **options).id}/check", "start")


def test_from_the_list_s_filters_to_the_last_message(shop, clock):
    import_rows(shop, row(1, "Ana Paz"), row(2, "Bia Luz", consent=""), row(3, "Caio Reis", bought=-5))
    filters = "last_purchase_before=2026-01-01"
    assert f"/campaigns/new?{filters}" in shop.admin.get(f"/contacts?{filters}").text
    audience = shop.admin.open(f"/campaigns/new?{filters}&ready=gone")
    assert "2 contatos" in audience.words
    assert "3 contatos" in audience.submit(last_purchase_before="", count="").words and shop.all(Campaign) == []
    editor = audience.submit()
    editor.submit(test="0", test_phone=phone(9))
    check = editor.submit().submit(per_day="100", ends_on="2026-10-30")
    for expected in ("Olá, Ana! Aqui é da Loja Centro.", "1 Não há consentimento", "R$ 0,32", "Começar para 1 pessoa"):
        assert expected in check.words
    check.submit()
    assert "sendo registrado" in check.submit().words  # A double click.
    work()
    later(clock, minutes=1)
    assert [each.phone for each in shop.all(Send)] == [phone(9), phone(1)]
    page = words(shop.admin.get(f"/campaigns/{shop.one(Campaign).id}"))
    assert "Concluída" in page and "1 mensagem enviada" in page and "30/10/2026" in page
    assert "Bia Luz" in words(shop.admin.get(f"/campaigns/{shop.one(Campaign).id}/people?reason=no_consent"))
    assert "Última compra antes de 01/01/2026" in words(shop.admin.get("/campaigns"))


def test_a_blank_campaign_keeps_its_audience_through_an_edit(shop):
    typed = {"name": "Lentes", "items_contain": "lente, 1,67", "total_at_least": "1.200,50", "companies": ["2"]}
    assert "pelo menos" in shop.admin.open("/campaigns/new").submit(typed | {"total_at_least": "muito"}).words
    shop.admin.open("/campaigns/new").submit(typed).submit({"steps-0-text": "Oi"})
    before, path = shop.one(Campaign).audience, f"/campaigns/{shop.one(Campaign).id}"
    assert before.items_contain == ("lente", "1,67") and before.companies == ("2",)
    shop.admin.open(f"{path}/audience").submit(name="Outro")
    assert (shop.one(Campaign).audience, shop.one(Automation).name) == (before, "Outro")
    assert "Ninguém" in words(shop.admin.get(f"{path}/check"))
    shop.admin.open(f"{path}/stop").submit()
    assert "Outro" not in words(shop.admin.get("/campaigns"))


def test_it_starts_only_what_the_check_page_showed_and_only_once(shop):
    people(shop, 1)
    stale = check_page(shop)
    fresh, twin = check_page(shop, text="Outra"), check_page(shop, text="Outra")
    assert "mudou" in stale.submit().words and shop.one(Campaign).stage == "draft"
    fresh.submit()
    work()
    twin.submit()
    work()
    assert shop.texts() == ["Outra"]


@pytest.mark.parametrize(
    ("sender", "options", "expected"),
    [
        ({}, {"per_day": 4, "weekdays": [1, 3]}, "3 dias de envio"),
        ({}, {"per_day": 4, "weekdays": [1, 3]}, "até 27/10/2026"),
        ({}, {"per_day": 4, "ends_at": "2026-10-22T00:00"}, "O último dia chega antes"),
        ({"gap_seconds": 600}, {"opens_at": "12:00", "closes_at": "13:00"}, "2 dias de envio"),
        ({}, {"steps": [{"text": "a", "offset_minutes": 4320}], "ends_at": "2026-10-22T00:00"}, "último dia chega"),
        ({"gap_seconds": 600}, {"opens_at": "09:00", "closes_at": "12:10"}, "2 dias de envio"),
        ({}, {}, "Ela não diz como parar"),
        ({}, {"holdout_percent": 50}, "R$ 1,61"),
    ],
)
def test_the_check_works_out_days_and_cost(shop, sender, options, expected):
    people(shop, 10)
    shop.provision(senders=[shop.sender("principal", **sender)])
    assert expected in check_page(shop, **options).words


def test_a_large_base_is_checked_by_a_worker(shop, monkeypatch):
    people(shop, 3)
    monkeypatch.setattr(listing, "COUNTED_AT_ONCE", 1)
    assert "Contando" in check_page(shop).words
    work()
    assert "Começar para 3 pessoas" in check_page(shop).words
    assert check_page(shop, audience={"total_at_least": 200}).form is None


def test_on_evolution_a_cautious_pace_is_proposed_and_may_be_declined(new_shop, evolution):
    shop = new_shop(provider="evolution")
    people(shop, 1)
    path = f"/campaigns/{provision(shop, active=False).id}/pace"
    tab = shop.admin.open(path)
    assert tab.values["per_day"] == ["50"] and "restringe" in tab.words
    assert "mais rápido que as 50" in tab.submit(per_day="").words
    assert shop.admin.open(path).values["per_day"] == [""]


def test_on_meta_it_cannot_start_before_approval(new_shop, meta):
    shop = new_shop(provider="meta")
    people(shop, 1)
    tab = check_page(shop)
    assert tab.form is None and "Enviar todas para aprovação" in tab.words
    shop.admin.post(f"/campaigns/{shop.one(Campaign).id}/start")
    assert shop.one(Campaign).stage == "draft"


def test_under_way_its_pace_and_words_change_and_its_audience_does_not(shop, clock):
    people(shop, 4)
    campaign = run(shop, per_day=1)
    path = f"/campaigns/{campaign.id}"
    assert "As pessoas de hoje já entraram" in words(shop.admin.get(path))
    shop.admin.open(f"/automations/{campaign.automation_id}/edit").submit({"steps-0-text": "Nova"})
    shop.admin.open(f"{path}/pace").submit(per_day="2")
    assert "não pode mudar" in words(shop.admin.post(f"{path}/audience", name="Volte", tags_any="x"))
    work()
    shop.admin.open(path, "pause").submit()
    later(clock, days=1)
    assert shop.texts() == ["Pessoa4", "Nova"]
    shop.admin.open(f"{path}/stop").submit()
    assert list(audience_of(shop).values()).count("campaign_stopped") == 2
    shop.admin.open(path, "duplicate").submit()
    assert [each.stage for each in shop.all(Campaign)] == ["stopped", "draft"]


@pytest.mark.parametrize("action", ["activate", "archive", "duplicate"])
def test_an_automation_s_buttons_do_nothing_to_a_campaign(shop, action):
    campaign = provision(shop, active=False)
    page = shop.admin.post(f"/automations/{campaign.automation_id}/{action}", confirmed="yes")
    assert page.request.path == f"/campaigns/{campaign.id}"
    assert not (shop.one(Automation).active or shop.one(Automation).archived_at)
    assert "Volte" not in words(shop.admin.get("/automations"))


def test_a_shop_s_manager_writes_only_to_that_shop(shop):
    import_rows(shop, row(1, "Ana Paz"), row(2, "Bia Luz", shop="2"))
    manager = limited(shop, "administrator", ["2"], "Gerente")
    manager.post("/campaigns/new", name="Alheia", companies="1")
    assert shop.all(Campaign) == []
    check = manager.open("/campaigns/new?ready=gone").submit().submit().submit()
    assert "Ana" not in check.words
    check.submit()
    work()
    assert audience_of(shop) == {"Bia": "enrolled"}
    manager.post(f"/campaigns/{provision(shop).id}/pause", status=403)


@pytest.mark.parametrize(("trigger", "stored"), [(BIRTHDAY, 20), (SALE, 0)])
def test_the_editor_holds_out_of_marketing_alone(new_shop, trigger, stored):
    shop = new_shop(automation(trigger))
    page = shop.admin.open(f"/automations/{shop.one(Automation).id}/edit").submit(holdout_percent="20")
    assert shop.one(Automation).holdout_percent == stored
    assert ("Um sorteio deixa 20%" if stored else "Só marketing") in page.words


def test_a_finished_campaign_keeps_the_words_that_went(shop, clock):
    people(shop, 1)
    editor = shop.admin.open(f"/automations/{run(shop).automation_id}/edit")
    later(clock, minutes=1)
    assert "Esta campanha acabou" in editor.submit({"steps-0-text": "Nunca enviada"}).words
    assert shop.one(Automation).steps[0].text == "{primeiro_nome}"
