import html
import re
from datetime import timedelta

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.dashboard.models import Tally
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.providers.whatsapp import Fault
from portal.rb_events import processing
from portal.senders.models import Sender
from tests.journeys.helpers import DELIVERY, PRESCRIPTION, SALE, automation, local, recipes, work_at
from tests.support.browser import count_conversations, count_rows, words
from tests.support.shop import START, Shop, work

pytestmark = pytest.mark.usefixtures("sweeping")


def figures(page):
    """Each number of the charts' legends, with its link."""
    return [
        (int(count), html.unescape(link))
        for link, count in re.findall(r'href="([^"]+)"><strong>(\d+)</strong><span', page.text)
    ]


@pytest.fixture
def busy(shop, clock):
    """Eleven days: 1 + 2 sales in the first shop, 1 in the second; one message read and one failed."""
    shop.send(order="old")
    work_at(clock, "2026-10-30 23:30")
    for order, company in [("1", "1"), ("2", "1"), ("3", "2")]:
        shop.send(order=order, EMP_ID=company)
    sends = shop.all(Send)
    sends[1].state, sends[3].state = SendState.READ, SendState.FAILED
    shop.db.commit()
    shop.accept(order="queued")
    return shop


@pytest.mark.parametrize(
    ("query", "expected"), [("", [1, 0, 2, 1, 5]), ("days=7", [1, 0, 1, 1, 4]), ("shop=2", [0, 0, 0, 1, 1])]
)
def test_each_number_is_the_count_of_the_rows_that_it_links_to(busy, query, expected):
    found = figures(busy.admin.get(f"/?{query}"))
    assert [count for count, _ in found] == expected
    assert [count_rows(busy.admin.get(link)) for _, link in found] == expected


def test_so_is_each_number_of_the_day_by_day_tables(busy):
    cells = re.findall(r'<td><a href="([^"]+since=[^"]+)">(\d+)</a>', busy.admin.get("/").text)
    assert [int(count) for _, count in cells] == [1, 0, 1, 1, 0, 0, 1, 0, 4, 1]
    assert [str(count_rows(busy.admin.get(html.unescape(link)))) for link, _ in cells] == [count for _, count in cells]


def test_so_is_each_bar(busy):
    bars = re.findall(r'<a href="([^"]+since=([\d-]+)&amp;until=\2)" tabindex', busy.admin.get("/").text)
    assert [count_rows(busy.admin.get(html.unescape(link))) for link, _ in bars] == [1, 3, 1, 4]


def test_so_is_each_concern(new_shop, clock):
    """Beside each kind of trouble stands a record that is like it, and needs nobody."""
    shop = new_shop(automation(SALE, companies=["1"]), automation(PRESCRIPTION, companies=["1"]))
    for who in (1, 2, 3):
        shop.send(who=who, order=str(who))
    shop.send(who=4, order="blocked", EMP_ID="2")
    shop.send(DELIVERY, order="1", changes=recipes("2027-10-01", None, None))
    for contact in [*shop.all(Contact)[:2]] * 2:
        shop.admin.post(f"/replies/simulate/{shop.first_sender_id}/{contact.id}", text="Oi")
    shop.provision(senders=[Shop.sender("down"), Shop.sender("off")])
    _, down, off = shop.all(Sender)
    down.fault, off.fault, off.active = Fault.DISCONNECTED, Fault.DISCONNECTED, False
    for send in (unknown := shop.all(Send)[:3]):
        send.state = SendState.UNKNOWN
    shop.db.commit()
    shop.admin.post(f"/messages/{unknown[0].id}/resend", confirmed="yes")

    found = re.findall(r'href="([^"]+)">\s*<span>[^<]+</span> <strong>(\d+)<', shop.admin.get("/").text)
    assert [int(count) for _, count in found] == [1, 2, 1, 2, 2]
    *tables, conversations = (shop.admin.get(link) for link, _ in found)
    assert [*map(count_rows, tables), count_conversations(conversations)] == [1, 2, 1, 2, 2]
    assert "Remetentes fora do ar" not in words(shop.member("staff").get("/"))


def test_pending_events_are_listed_as_they_are_counted(shop):
    shop.accept(order="claimed")
    processing.claim(shop.db, shop.id)
    shop.accept(order="waiting")
    assert "Eventos pendentes 2" in words(shop.admin.get("/connections/rb/journeys"))
    assert count_rows(shop.admin.get("/events?state=pending")) == 2


def test_a_message_that_waits_for_an_opening_is_shown_on_the_day_that_it_goes(shop, clock):
    viewer = shop.member("viewer")
    shop.one(Automation).weekdays = [2]
    shop.db.commit()
    for order in range(7):
        shop.send(order=str(order))
    assert "Não há mais nada agendado para hoje" in words(viewer.get("/"))
    assert "21/10/2026 00:00 Agendada Aguardando o próximo horário de envio" in words(viewer.get("/messages"))
    clock.move_to(local("2026-10-21 00:00").timestamp())
    assert "Todas as de hoje: 7" in words(viewer.get("/"))
    assert count_rows(viewer.get("/messages/today")) == 7


def test_a_pause_is_no_all_clear(shop):
    shop.send()
    shop.provision(
        senders=[Shop.sender("real", "evolution")], automations=[Shop.automation("venda_entregue", sender="real")]
    )
    assert "Nada precisa de atenção" in words(shop.admin.get("/"))
    shop.enable(False)
    assert "está pausada" in words(shop.admin.get("/")) and "Nada precisa" not in words(shop.admin.get("/"))


def test_folding_keeps_the_counts_in_sao_paulo_days(busy):
    work()
    work()
    assert sorted((str(each.day), each.company_id, each.subject, each.count) for each in busy.all(Tally)) == [
        ("2026-10-20", "1", "event", 1),
        ("2026-10-20", "1", "sent", 1),
        ("2026-10-30", "1", "event", 3),
        ("2026-10-30", "1", "read", 1),
        ("2026-10-30", "1", "sent", 2),
        ("2026-10-30", "2", "event", 1),
        ("2026-10-30", "2", "failed", 1),
    ]


def test_attention_comes_first_then_what_goes_today(new_shop, clock):
    shop = new_shop(automation(SALE, offset=60, companies=["1"]))
    shop.send(order="1")
    shop.send(order="2", occurred_at=(START + timedelta(hours=20)).isoformat())
    shop.send(who=2, order="3", EMP_ID="2")
    page = words(shop.admin.get("/"))
    assert page.index("Eventos bloqueados 1") < page.index("Previstas para hoje")
    assert "A-1" in page and "A-2" not in page


def test_the_checklist_follows_what_is_really_done(new_shop, evolution):
    shop = new_shop(enabled=False)
    assert "Primeiros passos 1/5" in words(shop.admin.get("/"))
    shop.provision(automations=[automation(SALE)])
    shop.rotate()
    assert "Primeiros passos 2/5" in words(shop.admin.get("/"))
    shop.enable()
    shop.send()
    assert "Primeiros passos 4/5" in words(shop.admin.get("/"))
    assert "Primeiros passos" not in words(shop.member("staff").get("/"))
    shop.provision(senders=[Shop.sender("principal"), Shop.sender("real", "evolution")])
    assert "Primeiros passos 4/5" in words(shop.admin.get("/"))
    shop.admin.post(f"/senders/{shop.first_sender_id}/move", target_id=shop.all(Sender)[1].id, confirmed="yes")
    assert "Primeiros passos" not in words(shop.admin.get("/"))
