"""One new class and one registration are all that a trigger, a condition or a provider takes."""

import re
from datetime import date, timedelta
from pathlib import Path

import pytest

import portal
from portal.app import create_app
from portal.automations.models import Automation
from portal.conditions.registry import CONDITIONS
from portal.core.clock import Period
from portal.messages.models import Send
from portal.providers.registry import PROVIDERS
from portal.rehearsal.replay import rehearse
from portal.senders.models import Sender
from portal.triggers.registry import TRIGGERS
from tests.journeys.helpers import DAY, DELIVERY, items
from tests.registries.toys import HasEmail, Pigeon, Warranty
from tests.support.browser import words
from tests.support.shop import Shop, phone, work


@pytest.fixture
def pigeon():
    toys = {TRIGGERS: Warranty(), CONDITIONS: HasEmail(), PROVIDERS: Pigeon()}
    for registry, toy in toys.items():
        registry.add(toy)
    yield toys[PROVIDERS]
    for registry, toy in toys.items():
        registry.remove(toy)


@pytest.fixture
def shop(pigeon, db, clock):
    shop = Shop(create_app(), db)
    sender = Shop.sender("pombo") | {"provider": "pigeon", "settings": {"loft": "sul", "ring": "s3cret"}}
    journey = [{"text": "Garantia de {item}"}, {"offset_minutes": DAY, "text": "Tudo bem?"}]
    automation = Shop.automation("garantia", sender="pombo", steps=journey, conditions={"has_email": True})
    shop.provision(senders=[sender], automations=[automation])
    return shop


def test_they_run_from_event_to_message_and_through_rehearsal(shop, pigeon, clock):
    shop.send(DELIVERY, changes=items("Lente", "Armação") | {"customer.email": "marina@example.com"})
    shop.send(DELIVERY, who=2, order="2")
    assert pigeon.flown == []
    clock.shift(timedelta(days=2))
    work()
    assert sorted(pigeon.flown) == [("sul", phone(1), f"Garantia de {item}") for item in ("Armação", "Lente")]

    clock.shift(60)
    hook, reply = shop.one(Sender, Sender.provider == pigeon).webhook_url, {"id": "1", "from": phone(1), "text": "SAIR"}
    answers = [shop.app.test_client().post(hook, json=reply, headers={"X-Ring": ring}) for ring in ("other", "s3cret")]
    assert [answer.status_code for answer in answers] == [401, 200]
    assert shop.outcomes() == [("sent", "accepted"), ("cancelled", "opted_out")] * 2

    outcomes = rehearse(shop.db, shop.one(Automation), Period(date(2026, 10, 20), date(2026, 10, 20))).outcomes
    refusal, *rehearsed = outcomes
    assert refusal.explanation.endswith("O contato não tem e-mail.")
    assert sorted((each.at, each.reason, each.text) for each in rehearsed) == sorted(
        (each.happened_at, each.reason, each.text) for each in shop.all(Send)
    )


def test_the_pages_offer_them(shop):
    assert "Conta do início da garantia" in words(shop.admin.get("/automations/new"))
    tab = shop.admin.open("/automations/new?trigger=garantia")
    page = tab.submit({"name": "Nova", "steps-0-text": "Sobre {item}", "if_has_email": "y"}).words
    assert "Quando começa uma garantia, se o contato tem e-mail" in page and "Sobre Estojo de exemplo" in page
    assert "Entrega em mãos" in words(shop.admin.get("/senders/new"))
    shop.admin.open("/senders/new?provider=pigeon").submit(name="Norte", loft="norte", ring="r1ng")
    assert shop.all(Sender)[-1].options == {"loft": "norte"}


@pytest.mark.parametrize(
    ("registry", "homes"),
    [
        # Three triggers share their code with one of RB's events.
        (TRIGGERS, ("triggers/", "automations/gallery.py", "connections/rules.py")),
        # The demo's set-up asks for a sandbox, which is also a reason's code and a word of the content policy.
        (PROVIDERS, ("providers/", "local/demo/", "reasons.py", "emails/views.py", "media/views.py")),
    ],
)
def test_no_other_source_file_names_one(registry, homes):
    root, named = Path(portal.__file__).parent, re.compile("|".join(f"[\"']{each}[\"']" for each in registry))
    naming = (str(path.relative_to(root)) for path in root.rglob("*.py") if named.search(path.read_text()))
    assert [path for path in naming if not path.startswith((*homes, "released/"))] == []
