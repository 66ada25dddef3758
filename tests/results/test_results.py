from dataclasses import astuple
from datetime import timedelta
from decimal import Decimal

from portal.contacts.models import Contact
from portal.core import clock as time
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.results.queries import results_of
from tests.journeys.helpers import CANCELLATION, DELIVERY, SALE, automation
from tests.support.browser import words
from tests.support.shop import phone


def test_results_count_what_followed_within_the_days_and_claim_no_cause(new_shop, clock):
    shop = new_shop(automation(DELIVERY, steps=[{"text": "Um"}, {"offset_minutes": 60, "text": "Dois"}]))
    for who in (1, 2, 3, 4):
        shop.send(SALE, who=who, order=f"first{who}")
        shop.send(DELIVERY, who=who, order=f"first{who}")
    shop.all(Send)[0].state = SendState.READ
    shop.db.commit()
    clock.shift(timedelta(days=5))
    shop.send(SALE, who=1, order="in time")
    shop.send(SALE, who=2, order="cancelled")
    shop.send(CANCELLATION, order="cancelled")
    clock.shift(timedelta(hours=1))
    shop.send(SALE, who=1, order="after both")
    for who, text in [(3, "Obrigada"), (3, "De novo"), (4, "SAIR")]:
        contact = shop.one(Contact, Contact.phone == phone(who))
        shop.admin.post(f"/replies/simulate/{shop.first_sender_id}/{contact.id}", text=text)
    clock.shift(timedelta(days=11))
    shop.send(SALE, who=2, order="too late")

    period = time.Period.ending(time.day_of(time.now()), 30)
    [result] = results_of(shop.db, shop.id, period, "", 10).values()
    assert astuple(result) == (8, 1, 4, 2, 1, 2, Decimal("2469.00"))
    assert results_of(shop.db, shop.id, period, "2", 10) == {}
    page = words(shop.member("viewer").get("/results?within=10"))
    assert "R$ 2.469,00 2 pedidos" in page and "não foi necessariamente causada" in page
    assert "4 8 mensagens 1 (25%) 2 (50%) 1 (25%)" in page and "0 Pedidos após marketing" in page
