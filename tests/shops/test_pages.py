"""A shop's page, the provisioning keys, the filter, the home pages and the results."""

import json
import re

import pytest

from portal.core.errors import RefusedError
from portal.provisioning.schema import read_setup
from portal.provisioning.service import provision
from tests.journeys.helpers import DELIVERY, RELEASE, SALE
from tests.shops.helpers import CENTRE, by_shop, contact, limited, shop_of, write_to
from tests.support.browser import count_rows, words
from tests.support.shop import ago, work


def test_a_shop_is_filled_in_on_its_page_and_renamed_in_the_connection_too(shop):
    path = f"/shops/{shop_of(shop, '2').id}"
    typed = {"week-5-opens_at": "09:00", "week-5-closes_at": "13:00", "holidays": ["carnaval", "state"], "state": "SP"}
    page = shop.admin.open(f"{path}/edit").submit(
        typed, name="Sul", address=" Rua\nB ", closed_on="8/9/2027;\r\n2026-11-03"
    )
    assert "sábado, das 9h às 13h" in page.words and "Rua B" in page.words
    closed = (
        "03/11/2026 Fechada 08/02/2027 Carnaval 09/02/2027 Carnaval 09/07/2027 Revolução Constitucionalista 08/09/2027"
    )
    assert closed in page.words
    assert "2 = Sul" in shop.admin.open("/connections/rb").values["shops"][0]


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ({"week-0-opens_at": "09:00"}, "Segunda: fecha às: Informe os dois horários"),
        (
            {"week-1-opens_at": "18:00", "week-1-closes_at": "09:00"},
            "Terça: fecha às: A loja deve fechar depois de abrir",
        ),
        ({"closed_on": "31/02/2027"}, "“31/02/2027” não é uma data"),
        ({"closed_on": "08/09/27"}, "“08/09/27” não é uma data"),
        ({"review_url": "javascript:alert(1)"}, "Cole o link inteiro"),
        ({"holidays": "state"}, "Escolha o estado"),
    ],
)
def test_bad_input_names_its_field_and_loses_nothing(shop, typed, error):
    page = shop.admin.open(f"/shops/{shop_of(shop, '1').id}/edit").submit(typed, address="Rua Nova")
    assert error in page.words and page.values["address"] == ["Rua Nova"] and shop_of(shop, "1").address == ""


def test_a_second_tab_does_not_overwrite_the_hours(shop):
    first, second = (shop.admin.open(f"/shops/{shop_of(shop, '1').id}/edit") for _ in range(2))
    first.submit({"week-0-opens_at": "09:00", "week-0-closes_at": "18:00"})
    assert "Segunda: abre às 09:00" in second.submit(address="Rua A").words and shop_of(shop, "1").hours


def test_the_connection_s_list_adds_and_removes_shops_and_a_return_loses_nothing(new_chain):
    chain = new_chain()
    chain.admin.open("/connections/rb").submit(shops="1 = Centro\n3 = Norte").submit()
    assert count_rows(chain.admin.get("/shops")) == 2 and "Norte" in words(chain.admin.get("/shops"))
    chain.admin.get(f"/shops/{shop_of(chain, '2').id}", status=404)
    chain.provision(connection={"rb_aces_id": "70", "companies": {"2": "Sul"}})
    assert (shop_of(chain, "2").address, shop_of(chain, "2").removed_at) == ("Rua B, 2", None)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"connection": {"rb_aces_id": "70", "companies": {"1": CENTRE | {"sender": "norte"}}}}, "no sender called"),
        (
            {"connection": {"rb_aces_id": "70", "companies": {"1": CENTRE | {"hours": {"7": ["09:00", "18:00"]}}}}},
            "hours.7",
        ),
        (
            {"connection": {"rb_aces_id": "70", "companies": {"1": CENTRE | {"hours": {"0": ["18:00", "09:00"]}}}}},
            "Shop “Loja Centro”",
        ),
        ({"connection": {"rb_aces_id": "70", "companies": {"1": CENTRE | {"adress": "Rua"}}}}, "adress"),
        ({"users": [{"email": "a@example.com", "name": "A", "role": "staff", "companies": ["9"]}]}, "9"),
        ({"automations": [by_shop(SALE) | {"sender": "principal"}]}, "either `sender` or"),
    ],
)
def test_a_faulty_file_names_the_fault(shop, changes, error):
    with pytest.raises(RefusedError, match=error):
        provision(shop.db, read_setup(json.dumps(shop.setup | changes)))


@pytest.fixture
def chain(new_chain):
    chain = new_chain(by_shop(SALE), by_shop(RELEASE))
    for who, name, company_id in ((1, "Dora Leme", "1"), (2, "Enzo Reis", "2")):
        for kind, days in ((SALE, 12), (RELEASE, 8)):
            chain.send(kind, who, str(who), {"customer.name": name}, EMP_ID=company_id, occurred_at=ago(days=days))
        write_to(chain, shop_of(chain, company_id).sender.name, "Posso passar hoje?", who)
    return chain


LISTS = ("/contacts", "/messages", "/events", "/calls", "/calls/ready", "/replies", "/replies/all")


def test_the_filter_is_remembered_from_list_to_list_until_it_is_cleared(chain):
    def names():
        return {name for path in LISTS for name in ("Dora", "Enzo") if name in words(chain.admin.get(path))}

    assert "Clientes esperando resposta 1" in words(chain.admin.get("/?shop=2"))
    assert names() == {"Enzo"} and '<option value="2" selected>' in chain.admin.get("/results").text
    chain.admin.client.get("/?shop=1", headers={"X-Requested-With": "fetch"})
    assert names() == {"Enzo"}
    assert "Dora" in chain.admin.get("/contacts/export.csv").text
    assert "Dora" not in chain.admin.get("/contacts/export.csv?shop=2").text
    assert 'href="/contacts/export.csv?shop=2"' in chain.admin.get("/contacts").text
    assert "Dora" in words(chain.admin.get(f"/contacts/{contact(chain).id}"))
    assert 'href="/contacts?shop="' in chain.admin.get("/contacts").text
    chain.admin.get("/contacts?shop=")
    assert names() == {"Dora", "Enzo"}


def test_each_role_has_its_home_page(chain):
    chain.enable(False)
    pages = {role: words(chain.member(role).get("/")) for role in ("administrator", "staff", "viewer")}
    pages["manager"] = words(limited(chain, "administrator").get("/"))
    shown = {
        part: [role for role, page in pages.items() if part in page]
        for part in ("Primeiros passos", "está pausada", "Precisa de atenção", "Mensagens por dia", "Buscar cliente")
    }
    assert list(shown.values()) == [
        ["administrator"],
        ["administrator"],
        ["administrator", "manager"],
        ["administrator", "viewer", "manager"],
        ["staff"],
    ]


def test_the_counter_works_from_its_home_page(chain):
    staff = limited(chain, "staff")
    home = staff.open("/", "/calls/orders")
    assert "Enzo Reis Posso passar hoje?" in home.words and "O pedido A-2 está pronto desde 12/10/2026" in home.words
    after = home.submit().words
    assert "Não há para quem ligar hoje" in after and "Enzo Reis A-2 12/10/2026" in after
    chain.send(DELIVERY, 2, "2", EMP_ID="2")
    assert "Nenhum pedido aguarda retirada" in words(staff.get("/"))


def test_results_set_the_shops_side_by_side(chain, clock):
    clock.shift(60)
    chain.accept(SALE, 1, "9", {"customer.name": "Dora Leme", "order.total_amount": "300.00"}, EMP_ID="2")
    work()
    table = words(chain.admin.get("/results")).partition("Lojas lado a lado")[2]
    assert re.search(r"Loja Centro 1 2 mensagens .* R\$ 300,00 1 pedido Loja Sul 2 3 mensagens .* R\$ 0,00", table)
    own = words(limited(chain, "viewer", ["1"]).get("/results"))
    assert "300,00" not in own and "Loja Sul" not in own
