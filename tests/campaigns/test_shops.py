"""A campaign of one shop in a chain, begun from that shop's opportunities."""

import html
import re
from datetime import date

import pytest

from portal.campaigns.models import Campaign
from portal.costs.models import PriceList
from portal.messages.models import Send
from portal.numbers.rules import Quality
from portal.numbers.service import simulate_quality
from portal.privacy import erasure
from portal.senders.models import Sender
from tests.campaigns.helpers import contact_named, import_rows, row
from tests.shops.helpers import limited, make_chain
from tests.support.browser import words
from tests.support.shop import work


@pytest.fixture
def chain(new_shop):
    """Ana last bought at Loja Sul 400 days ago."""
    chain = make_chain(new_shop)
    import_rows(chain, row(1, "Ana Paz", shop="2", expiry=140))
    return chain


def from_figure(visitor, key="gone-12"):
    figure = visitor.get("/opportunities?shop=2").text.partition(f'<li id="{key}">')[2]
    return visitor.open(html.unescape(re.search(r'class="start" href="([^"]+)"', figure)[1]))


def check_page(visitor):
    return from_figure(visitor).submit().submit().submit()


def turn_red(chain, name):
    simulate_quality(chain.db, chain.actor, chain.one(Sender, Sender.name == name), Quality.RED)


@pytest.mark.parametrize("by_manager", [False, True])
def test_it_writes_as_its_own_shop_to_a_customer_of_two(chain, by_manager):
    chain.send(changes={"customer.name": "Ana Paz"})  # At Loja Centro, which becomes her own.
    turn_red(chain, "principal")
    manager = limited(chain, "administrator")
    check = check_page(manager if by_manager else chain.admin)
    assert "Aqui é da Loja Sul" in check.words
    check.submit()
    work()
    send = chain.one(Send)
    assert (send.company_id, send.sender.name) == ("2", "sul") and "Aqui é da Loja Sul" in send.text
    page = manager.get(f"/campaigns/{chain.one(Campaign).id}")
    assert "1 entrou" in words(page) and "Centro" not in words(page)

    chain.admin.get("/opportunities?shop=1")
    results = html.unescape(re.search(r'href="(/results/\d+[^"]*)"', page.text)[1])
    assert "Pessoas que entraram 1" in words(chain.admin.get(results))
    assert "não voltaram" not in words(limited(chain, "viewer", ["1"]).get("/campaigns"))


def test_a_manager_s_check_knows_the_chain_s_prices_and_the_number_s_quality(chain):
    chain.db.add(PriceList(organization_id=chain.id, starts_on=date(2026, 10, 10), amounts={"marketing": "2.00"}))
    turn_red(chain, "sul")
    page = check_page(limited(chain, "administrator")).words
    assert "R$ 2,00" in page and "baixa qualidade" in page


def test_the_proposed_name_has_the_figure_s_month(chain):
    assert from_figure(chain.admin, "expiring-2027-03").values["name"] == ["Receitas a vencer 03/2027"]


@pytest.mark.parametrize("search", ["Ana Paz", "41999990001"])
def test_a_search_is_hidden_from_other_shops_and_erased_with_the_person(chain, search):
    chain.admin.open(f"/campaigns/new?q={search}").submit(name="Uma só")
    assert search in words(chain.admin.get("/campaigns"))
    assert search not in words(limited(chain, "viewer", ["1"]).get("/campaigns"))
    erasure.erase(chain.db, chain.actor, contact_named(chain, "Ana"))
    assert chain.one(Campaign).audience.search not in ("", search)
