"""A number's quality, tier and restrictions: its page, and the notices."""

import time
from datetime import timedelta

import pytest

from portal.audit.models import AuditEntry
from portal.notifications.models import Notification
from portal.senders.models import Sender
from tests.support.browser import words
from tests.support.shop import PROVIDER_SETTINGS, Shop, work
from tests.whatsapp_inbound.hooks import about_account, post, thanks_by_template

pytestmark = pytest.mark.usefixtures("sweeping")

TIER = "whatsapp_business_manager_messaging_limit"
ABOUT_NUMBERS = ("quality_fell", "number_restricted", "sender_down", "sender_warnings")
DAY = 24 * 3600


@pytest.fixture
def shop(new_shop, meta):
    shop = new_shop(thanks_by_template(), provider="meta")
    assert shop.admin
    return shop


@pytest.fixture
def an_hour_passes(clock):
    def shift():
        clock.shift(timedelta(hours=1))
        work()
        work()  # The watch looks before the senders are asked.

    return shift


def page(shop):
    return words(shop.admin.get(f"/senders/{shop.first_sender_id}"))


def press_test(shop):
    return words(shop.admin.post(f"/senders/{shop.first_sender_id}/test"))


def notices(shop):
    shop.db.commit()
    found = shop.db.query(Notification).filter(Notification.type.in_(ABOUT_NUMBERS))
    return found.order_by(Notification.position).all()


def kinds(shop):
    return [each.type for each in notices(shop)]


def refuse_number_facts(meta):
    usual = meta.answer
    meta.answer = lambda request: (400, {"error": {"code": 4}}) if "quality_rating" in request.path else usual(request)
    return lambda: setattr(meta, "answer", usual)


def ban(state):
    return about_account("account_update", event="DISABLED_UPDATE", ban_info={"waba_ban_state": state})


def restriction(kind="RESTRICTED_BIZ_INITIATED_MESSAGING"):
    listed = [{"restriction_type": kind, "expiration": int(time.time()) + DAY}]
    return about_account("account_update", event="ACCOUNT_RESTRICTION", restriction_info=listed)


def test_the_page_says_what_meta_said_and_when(shop, meta):
    assert "Qualidade Ainda não se sabe Limite da Meta Ainda não se sabe" in page(shop)
    meta.number["verified_name"] = "<i>Aurora</i>"
    assert (
        "Telefone +55 41 3000-0000 Nome de exibição <i>Aurora</i> Qualidade Qualidade alta "
        "Limite da Meta 250 pessoas por dia Restrições Nenhuma conhecida. Última resposta da Meta 20/10/2026 12:00"
    ) in press_test(shop)
    assert kinds(shop) == []


@pytest.mark.parametrize(
    ("tier", "shown"),
    [
        ("TIER_2K", "2.000 pessoas por dia"),
        ("TIER_100K", "100.000 pessoas por dia"),
        ("TIER_UNLIMITED", "Sem limite"),
        ("TIER_NOT_SET", "A Meta ainda não definiu"),
        ("TIER_NEW", "TIER_NEW"),
    ],
)
def test_a_tier_is_put_in_words_only_if_its_meaning_is_known(shop, meta, tier, shown):
    meta.number[TIER] = tier
    assert f"Limite da Meta {shown}" in press_test(shop)


def test_a_field_that_meta_leaves_out_is_not_stated(shop, meta, an_hour_passes):
    press_test(shop)
    meta.number = {"quality_rating": "NA"}
    an_hour_passes()
    assert page(shop).count("A Meta não informou") == 4 and "250" not in page(shop).partition("Custo")[0]


def test_a_failure_keeps_the_last_answer_and_stops_nothing_else(shop, meta, an_hour_passes):
    meta.connected_to(shop.one(Sender).webhook_url)
    press_test(shop)
    mend = refuse_number_facts(meta)
    assert "este número pode enviar" in press_test(shop)
    meta.health = "LIMITED"
    an_hour_passes()
    shown = page(shop)
    assert "não conseguiu obter estes dados da Meta em 20/10/2026 13:00" in shown and "A Meta limita" in shown
    assert "Qualidade alta" in shown and "Última resposta da Meta 20/10/2026 12:00" in shown
    mend()
    assert "não conseguiu" not in press_test(shop)


def test_the_facts_are_asked_for_even_if_the_health_is_refused(shop, meta, an_hour_passes):
    usual = meta.answer
    meta.answer = lambda request: (400, {"error": {"code": 100}}) if "health" in request.path else usual(request)
    an_hour_passes()
    assert "250 pessoas por dia" in page(shop)


def test_what_was_said_of_another_number_is_not_shown(shop, meta):
    meta.number["quality_rating"] = "RED"
    press_test(shop)
    settings = PROVIDER_SETTINGS["meta"] | {"phone_number_id": "700201"}
    shop.admin.open(f"/senders/{shop.first_sender_id}/edit").submit(settings)
    assert "Qualidade Ainda não se sabe" in page(shop) and "3000-0000" not in page(shop)


@pytest.mark.parametrize("field", ["phone_number_quality_update", "business_capability_update"])
def test_a_webhook_brings_a_fresh_look_and_a_burst_shares_the_next(shop, meta, clock, field):
    def looks():
        return sum("quality_rating" in request.path for request in meta.requests)

    meta.number[TIER] = "TIER_2K"
    for _ in range(3):
        post(shop, about_account(field, max_daily_conversations_per_business="TIER_10K"))
        work()
    assert "2.000 pessoas por dia" in page(shop) and looks() == 1
    clock.shift(timedelta(minutes=2))
    work()
    assert looks() == 2


def test_each_new_low_is_told_once_until_the_quality_is_high_again(shop, meta, smtp, an_hour_passes):
    told = []
    for rating in ("GREEN", "YELLOW", "YELLOW", "NA", "YELLOW", "RED", "YELLOW", "RED", "GREEN", "RED", "YELLOW"):
        meta.number["quality_rating"] = rating
        an_hour_passes()
        told.append(len(notices(shop)))
    assert told == [0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3]
    assert [each.data["title"].rpartition(" ")[2] for each in notices(shop)] == ["média", "baixa", "baixa"]
    mails = [mail for _, mail in smtp.received if "qualidade" in mail["Subject"]]
    assert len(mails) == 3 and f"/senders/{shop.first_sender_id}?as=" in mails[0].get_body(("plain",)).get_content()


def test_a_limit_is_told_once_and_again_if_it_returns(shop, meta, smtp, an_hour_passes):
    told = []
    for meta.health in ("LIMITED", "LIMITED", "BLOCKED", "BLOCKED", "LIMITED", "AVAILABLE", "LIMITED"):
        an_hour_passes()
        told.append(len(notices(shop)))
    assert (told, set(kinds(shop))) == ([1, 1, 2, 2, 2, 2, 3], {"number_restricted"})
    assert {each.data["path"] for each in notices(shop)} == {f"/senders/{shop.first_sender_id}"}
    assert sum("Uma restrição no número principal" in mail["Subject"] for _, mail in smtp.received) == 3


def test_a_ban_that_also_shows_as_a_block_is_one_notice(shop, meta, an_hour_passes):
    meta.health = "BLOCKED"
    for _ in range(2):
        post(shop, ban("DISABLE"))
        an_hour_passes()
    [notice] = notices(shop)
    assert "foi desativada" in notice.data["text"] and "ficam guardadas" in notice.data["text"]
    assert shop.one(Sender).fault and "Sem data conhecida para terminar" in page(shop)


def test_a_restriction_already_told_as_the_sender_being_down_is_not_told_again(shop, meta):
    meta.script.append((400, {"error": {"code": 131048}}))
    shop.send()
    work()
    post(shop, restriction())
    work()
    assert kinds(shop) == ["sender_down"]


def test_a_ban_is_told_although_the_sender_was_down_for_another_cause(shop, meta):
    meta.script.append((400, {"error": {"code": 131042}}))
    shop.send()
    work()
    post(shop, ban("DISABLE"))
    work()
    assert kinds(shop) == ["sender_down", "number_restricted"]


def test_a_restriction_shows_its_end_and_goes_then(shop, clock):
    post(shop, restriction("RESTRICTED_ADD_PHONE_NUMBER_ACTION"))
    assert "Termina em 21/10/2026 12:00" in page(shop) and "Nenhuma conhecida" not in page(shop)
    assert "termina em 21/10/2026 às 12:00" in notices(shop)[0].data["text"]
    clock.shift(DAY)
    work()
    assert "Nenhuma conhecida" in words(shop.member("administrator").get(f"/senders/{shop.first_sender_id}"))


def test_a_sandbox_simulates_a_fall_and_a_stale_tab_changes_nothing(new_shop):
    shop = new_shop()
    path = f"/senders/{shop.first_sender_id}"
    tab, stale = shop.admin.open(path, "quality"), shop.admin.open(path, "quality")
    assert "Qualidade e limite Simulação Qualidade Qualidade alta Limite da Meta 250" in tab.words
    assert "Qualidade média" in tab.submit().words
    assert "Qualidade baixa" in shop.admin.open(path, "quality").submit().words
    assert "Qualidade baixa" in stale.submit().words
    assert "Qualidade alta" in shop.admin.open(path, "quality").submit().words
    assert [each.data["title"] for each in notices(shop)] == [
        f"Simulação: A qualidade do número principal está {word}" for word in ("média", "baixa")
    ]
    assert len(shop.all(AuditEntry, AuditEntry.action == "sender.quality_simulated")) == 3


def test_a_real_number_s_quality_cannot_be_simulated(shop):
    shown = words(shop.admin.post(f"/senders/{shop.first_sender_id}/quality", quality="RED"))
    assert "Só é possível simular" in shown and "Qualidade baixa" not in shown and kinds(shop) == []


def test_evolution_shows_only_its_use(new_shop, evolution):
    shop = new_shop(Shop.automation("venda_convertida"), provider="evolution")
    shop.send()
    shown = press_test(shop)
    assert "Uso nas últimas 24 horas 1 pessoa" in shown and "Qualidade" not in shown and "Custo" not in shown
