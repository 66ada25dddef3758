"""The lists behind the figures, the periods, the download, and a large organization's wait."""

import csv
import io

import pytest

from portal.contacts.models import ConsentEntry
from tests.results.helpers import History, at, counted_links, rows_behind
from tests.shops.helpers import limited
from tests.support.browser import words
from tests.support.shop import work


def fill(past):
    past.trial(past.offer, (55, 3), (4, 1))
    for number, state in enumerate(["sent", "delivered", "read", "failed"] * 3):
        person = past.person(shop=["1", "2", None][number % 3])
        past.message(past.offer, person, -9, state, percent=50)
        past.message(past.offer, person, -8, state)
        send = past.message(past.service, person, -7, state)
        past.db.flush()
        for _ in range(2 if number < 7 else 0):
            past.order(person, -2)
            past.reply(person, -3, tapped_send_id=send.id, choice="Sim & já")
        if number < 2:
            past.add(ConsentEntry, kind="offers_refusal", source="customer", contact_id=person.id, observed_at=at(-1))


@pytest.mark.parametrize("shops, shop", [((), ""), ((), "2"), (("1",), "")])
def test_each_figure_opens_exactly_its_rows(past, shops, shop):
    fill(past)
    past.db.commit()
    visitor = limited(past.shop, "viewer", shops) if shops else past.shop.admin
    pages = [visitor.get(f"/results{path}?days=90&shop={shop}") for path in ("", f"/{past.offer.id}")]
    links = {link for page in pages for link in counted_links(page)}
    assert len(links) > 20 and {(path, rows_behind(visitor, path)) for path, _ in links} == links


def test_the_funnel_counts_people(past):
    fill(past)
    page = words(past.get(f"/results/{past.offer.id}?days=90"))
    stages = ["entraram 71", "enviada 64", "Receberam 61", "Leram 58", "Responderam 6", "depois 9"]
    assert "4 No grupo de controle" in page and "depois 9 (13,4%)" in page
    assert [each for each in [*stages, "2 Pediram para sair", "3 Tiveram falha"] if f"{each} " not in page] == []


def test_a_campaign_s_page_covers_its_whole_life_and_a_stopped_one_is_listed_while_it_has_results(past):
    past.as_campaign(past.offer)
    past.as_campaign(past.other, started=False)
    past.offer.archived_at = at(-1)
    for its in (past.offer, past.service):
        past.message(its, past.person(), -100)
    assert "entraram 1 " in words(past.get(f"/results/{past.offer.id}"))
    assert "entraram 0 " in words(past.get(f"/results/{past.service.id}"))
    year, month = words(past.get("/results?days=365")), words(past.get("/results"))
    assert "Oferta" in year and "Oferta" not in month and "Outra" not in year


def test_the_download_opens_in_excel_with_no_formula_and_with_negative_numbers(past):
    past.offer.name = '=SOMA(1;2) "ótica"'
    past.trial(past.offer, (100, 5), (100, 30))
    text = past.get("/results/export.csv?days=90").data.decode()
    first, *others = csv.DictReader(io.StringIO(text.removeprefix("\ufeff")), delimiter=";")
    assert text.startswith("\ufeffnome;") and first["nome"] == f"'{past.offer.name}"
    assert [first[each] for each in ("entraram", "faturamento", "ganho_reais")] == ["200", "2500,00", "-12500,00"]
    assert [each["ganho_reais"] for each in others] == ["", ""]
    assert past.get(f"/results/export.csv?automation={past.other.id}").text.count("\n") == 2


def test_a_large_organization_gets_the_same_pages_from_the_worker(past, request):
    fill(past)
    past.trial(past.offer, (60, 20), (100, 2))
    paths = ["/results?days=90", f"/results/{past.offer.id}?days=90", "/results/export.csv?days=90"]
    at_once = [words(past.get(path)).split("Limpar filtros")[-1] for path in paths]
    request.getfixturevalue("large")
    assert ["R$" in words(past.get(path)) for path in paths] == [False] * 3
    assert "ainda estão sendo contados" in past.get(paths[2]).text
    work()
    assert [words(past.get(path)).endswith(each) for path, each in zip(paths, at_once, strict=True)] == [True] * 3


def test_odd_arguments_and_another_organization_s_automation(past, new_shop):
    theirs = History(new_shop)
    fill(theirs)
    theirs.db.commit()
    odd = "days=2026-13&within=99999999&before=x&figure=%00&step=9&choice=%00&percent=999999999999&shop=%00"
    for path in ("", "/messages", "/orders", "/export.csv", f"/{past.offer.id}", f"/{past.offer.id}/group"):
        assert "Marina" not in past.get(f"/results{path}?{odd}").text + past.get(f"/results{path}?days=all").text
    for path in ("/{}", "/{}/group", "/messages?automation={}", "/orders?automation={}", "/export.csv?automation={}"):
        past.get("/results" + path.format(theirs.offer.id), status=404)
