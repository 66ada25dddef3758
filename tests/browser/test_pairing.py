import pytest
from playwright.sync_api import expect

from portal.messages.models import Send
from tests.journeys.helpers import SALE
from tests.pairing.helpers import picture_of
from tests.support.evolution import GLOBAL_KEY
from tests.support.shop import Shop, work

pytestmark = pytest.mark.usefixtures("sweeping")


def test_a_number_is_paired_lost_and_paired_again_and_its_held_messages_go_once(
    page, sign_in, site, new_shop, evolution, configure, clock
):
    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).last.click()
        page.wait_for_load_state()

    def expect_the_current_code():
        shown = page.get_by_role("img", name="QR code que pareia o celular")
        expect(shown).to_have_attribute("src", picture_of(evolution.instances[name]))

    def scan():
        evolution.scan(name)
        expect(page.get_by_role("heading", name="Conectado", exact=True)).to_be_visible()

    configure(EVOLUTION_GLOBAL_KEY=GLOBAL_KEY)
    evolution.report_to(site)
    shop = new_shop()
    sign_in(shop)
    page.goto("/senders/new")
    page.get_by_role("link", name="Evolution API").click()
    page.get_by_label("Segundos entre").fill("0")
    page.get_by_label("Nome", exact=True).fill("Loja")
    press("Salvar")
    expect(page.get_by_text("não é oficial")).to_be_visible()
    [name] = evolution.instances.keys() - {"loja1"}
    press("Mostrar o QR code")
    expect_the_current_code()
    evolution.next_code(name)
    expect_the_current_code()
    scan()

    shop.provision(senders=[], automations=[Shop.automation(SALE, "{rb.order_number}", sender="Loja")])
    shop.send(order="1")
    clock.shift(60)
    evolution.lose(name)
    shop.send(order="2", who=2)
    shop.send(order="3", who=3)
    assert (evolution.texts, len(shop.pending())) == (["A-1"], 2)

    page.set_viewport_size({"width": 360, "height": 800})
    page.goto("/notifications")
    page.get_by_role("row", name="O remetente Loja").get_by_role("button", name="Abrir").click()
    press("Mostrar o QR code")
    expect_the_current_code()
    scan()
    work()
    evolution.send_receipts(seed=1)
    clock.shift(600)
    work()
    assert sorted(evolution.texts) == ["A-1", "A-2", "A-3"]
    assert [send.state for send in shop.all(Send)] == ["read"] * 3
