"""The monthly summary."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from jobs import tasks
from portal.core.database import engine, new_session
from portal.emails.models import EmailMessage
from portal.notifications.models import Notification
from portal.results import monthly
from tests.journeys.helpers import local, work_at
from tests.shops.helpers import limited
from tests.support.browser import words

pytestmark = pytest.mark.usefixtures("sweeping")


@pytest.fixture
def october(past, smtp):
    past.message(past.offer, ana := past.person("Ana Sigilo"), -5)
    past.order(ana, -1, 777)
    past.message(past.service, past.person(shop="2"), -5)
    past.message(past.offer, past.person(), -25)
    past.get("/results")
    return past


def summaries(past):
    told = past.shop.all(Notification, Notification.type == "monthly_results")
    return [each.data for each in sorted(told, key=lambda each: each.position)]


def sweep():
    with new_session() as session:
        monthly.send_summaries(session)


def test_it_goes_once_with_counts_and_a_link_to_the_same_figures(october, clock):
    work_at(clock, "2026-11-01 07:59")
    assert summaries(october) == []
    clock.shift(60)
    with ThreadPoolExecutor(3) as workers:
        for each in [workers.submit(sweep) for _ in range(3)]:
            each.result()
    work_at(clock, "2026-11-02 09:00")
    [summary] = summaries(october)
    assert summary["title"] == "Resultados de outubro de 2026"
    assert "1 de serviço e 1 de marketing" in summary["text"] and "1 até agora" in summary["text"]
    assert "777" not in summary["text"] and "Sigilo" not in summary["text"]
    assert len(october.shop.all(EmailMessage, EmailMessage.subject.contains("outubro de 2026"))) == 1
    assert "1 Mensagens de marketing enviadas 1 Pedidos" in words(october.get(summary["path"]))


@pytest.mark.parametrize("when", ["2026-11-08 09:00", "2026-12-01 09:00"])
def test_none_goes_late_or_for_a_month_with_no_message(october, clock, when):
    work_at(clock, when)
    assert summaries(october) == []


def test_a_limited_administrator_hears_only_of_their_shops(october, clock):
    october.shop.provision(connection={"rb_aces_id": "70", "companies": {"1": "Centro", "2": "Sul", "3": "Nova"}})
    for shop in ("2", "3"):
        limited(october.shop, "administrator", [shop])
    work_at(clock, "2026-11-01 09:00")
    work_at(clock, "2026-11-03 09:00")
    theirs, chain = (each["text"] for each in summaries(october))
    assert theirs == "Mensagens enviadas: 1 de serviço e 0 de marketing." and "1 de marketing" in chain


def test_a_large_organization_is_counted_outside_the_sweep(october, clock, large):
    limited(october.shop, "administrator", ["2"])
    clock.move_to(local("2026-11-01 09:00").timestamp())
    told = []
    for _ in range(3):
        sweep()
        told.append(len(summaries(october)))
        tasks.count_figures()
    assert told == [0, 1, 2] and "0 de marketing" in summaries(october)[0]["text"]


def test_once_done_it_costs_one_statement(october, clock):
    work_at(clock, "2026-11-01 09:00")
    statements = []

    def note(connection, cursor, statement, *rest):
        statements.append(statement)

    event.listen(engine(), "before_cursor_execute", note)
    try:
        sweep()
    finally:
        event.remove(engine(), "before_cursor_execute", note)
    assert len(statements) == 1
