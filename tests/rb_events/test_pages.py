from portal.contacts.models import Contact
from portal.rb_events.models import Event
from tests.support.browser import words
from tests.support.shop import Shop, phone, work


def test_an_events_page_shows_its_payload_as_text_with_attempts_and_decisions(shop):
    event = shop.send(changes={"customer.name": "<script>Eva</script>"})
    page = shop.admin.get(f"/events/{shop.one(Event).id}")
    assert "<script>Eva" not in page.text
    for expected in (event["event_id"], '"total_amount": "1234.50"', "Entrou na automação", "Tentativas"):
        assert expected in words(page)


def test_events_are_found_by_id_and_filtered(shop):
    sale = shop.send(order="1")
    shop.send("pedido_cancelado", order="2")
    for query, order in [(f"q={sale['event_id'].upper()}", "A-1"), ("type=pedido_cancelado", "A-2")]:
        assert [each for each in ("A-1", "A-2") if each in words(shop.admin.get(f"/events?{query}"))] == [order]
    assert "Nada corresponde" in words(shop.admin.get("/events?state=blocked"))


def test_one_blocked_event_is_retried_alone(new_shop):
    shop = new_shop()
    shop.send(order="1")
    shop.send(order="2")
    shop.provision(automations=[Shop.automation("venda_convertida", "{rb.order_number}")])
    shop.admin.post(f"/events/{shop.all(Event)[1].id}/retry")
    work()
    assert (shop.texts(), shop.settings()["blockedCount"]) == (["A-2"], 1)


def test_an_administrator_picks_the_ambiguous_contact(shop):
    for name in ("Rui Melo", "Eva Melo"):
        shop.admin.post("/contacts/new", name=name, phone=phone(1))
    shop.send()
    path, eva = f"/events/{shop.one(Event).id}", shop.all(Contact)[1]
    assert "Quem é Marina Lopes?" in words(shop.admin.get(path))
    shop.admin.post(f"{path}/contact", contact=eva.id)
    work()
    assert (shop.one(Event).contact_id, shop.texts()) == (eva.id, ["Pedido A-100"])


def test_a_diagnostic_says_what_rb_must_send(new_shop):
    shop = new_shop(Shop.automation("receita_vencida"))
    shop.send("venda_entregue", changes={"order.recipes.0.expires_at": None})
    page = words(shop.admin.get("/events/diagnostics"))
    assert "A validade da receita rx-1" in page and "novo event_id" in page
