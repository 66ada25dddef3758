import re
from datetime import timedelta

import pytest

from portal.connections.models import Connection
from tests.support.browser import words
from tests.support.shop import Shop, work

TAB = "/connections/rb/journeys"
FIELDS = {"active": "y", "rb_aces_id": "70", "shops": "1 = Loja Centro\r\n\r\n2=Loja Sul"}


def shown_secret(page):
    return re.search(r'id="secret" value="(\w+)"', page.text)[1]


def test_the_first_secret_is_shown_once_and_activates_nothing(new_shop):
    shop = new_shop(enabled=False)
    shop.secret = shown_secret(shop.admin.post(f"{TAB}/secret", confirmed="first"))
    assert shop.secret not in shop.admin.get(TAB).text + shop.one(Connection).sealed_secret
    assert shop.post(shop.event()).status_code == 503
    shop.admin.post(f"{TAB}/resume")
    assert shop.post(shop.event()).status_code == 202


def test_rotation_needs_its_confirmation_and_a_reload_does_not_repeat_it(shop):
    state = re.search(r'name="confirmed" value="(\w+)"', shop.admin.post(f"{TAB}/secret").text)[1]
    assert shop.one(Connection).sealed_previous_secret is None
    secret = shown_secret(shop.admin.post(f"{TAB}/secret", confirmed=state))
    assert "Trocar o segredo?" in words(shop.admin.post(f"{TAB}/secret", confirmed=state))
    assert [shop.post(shop.event(), secret=each).status_code for each in (shop.secret, secret)] == [202, 202]


def test_the_token_is_encrypted_kept_and_never_shown(shop):
    shop.admin.post("/connections/rb", FIELDS, token="rb-token-123")
    sealed = shop.one(Connection).sealed_token
    assert "rb-token-123" not in sealed + shop.admin.post("/connections/rb", FIELDS).text
    assert (shop.one(Connection).sealed_token, shop.connection.companies) == (
        sealed,
        {"1": "Loja Centro", "2": "Loja Sul"},
    )


@pytest.mark.parametrize(
    ("shops", "message"), [("1 = A\nLoja B", "A linha 2 deveria"), ("1 = A\n1 = B", "A linha 2 repete")]
)
def test_a_bad_list_of_shops_names_its_line_and_keeps_what_was_typed(shop, shops, message):
    page = shop.admin.post("/connections/rb", FIELDS, shops=shops)
    assert message in words(page) and shops in page.text


def test_a_new_access_counts_what_it_stops_before_stopping_it(new_shop):
    shop = new_shop(Shop.automation("venda_convertida", offset=60))
    shop.send(order="1")
    shop.accept(order="2")
    warning = words(shop.admin.post("/connections/rb", FIELDS, rb_aces_id="71"))
    assert "1 evento não processado será encerrado" in warning and "1 mensagem pendente será cancelada" in warning
    assert len(shop.pending()) == 1
    shop.admin.post("/connections/rb", FIELDS, rb_aces_id="71", confirmed="yes")
    assert shop.outcomes() == [("cancelled", "access_changed")]


@pytest.mark.parametrize(("answer", "outcome"), [({}, "sandbox"), ({"drop_overdue": "y"}, "dropped_on_resume")])
def test_resuming_counts_the_overdue_and_offers_to_drop_them(new_shop, clock, answer, outcome):
    shop = new_shop(Shop.automation("venda_convertida", offset=60))
    shop.send()
    shop.admin.post(f"{TAB}/pause", confirmed="yes")
    clock.shift(timedelta(hours=2))
    assert "1 mensagem está atrasada" in words(shop.admin.post(f"{TAB}/resume"))
    shop.admin.post(f"{TAB}/resume", answer, confirmed="yes")
    work()
    assert shop.outcomes()[0][1] == outcome


def test_the_tab_explains_refusals_blocks_and_a_loopback_address(new_shop):
    shop = new_shop()
    shop.post(shop.event(changes={"order.total_amount": "1,00"}))
    shop.send()
    page = words(shop.admin.get(TAB))
    for expected in (
        "order.total_amount",
        "RB_INSTANCE_UNDEFINED_OR_AMBIGUOUS",
        "Tentar novamente",
        "só funciona no próprio",
    ):
        assert expected in page
    assert "1 evento voltou para a fila" in words(shop.admin.post(f"{TAB}/retry"))
