"""Random automations and random histories, through the real engine and through rehearsal."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from portal.automations.models import Automation
from portal.core import clock as time
from portal.journeys.models import Decision
from portal.messages.models import Send
from portal.reasons import Reason
from portal.rehearsal.replay import rehearse
from tests.journeys.helpers import (
    BIRTHDAY,
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    RELEASE,
    REVOCATION,
    SALE,
    add_contact,
    automation,
    edit,
    items,
    recipes,
    steps,
)
from tests.rehearsal.test_rehearsal import END, OFFSETS, PERIOD, run_engine_until
from tests.support.shop import ago, phone
from tests.support.thorough import first_of

PEOPLE = range(1, 7)
OF_A_PERSON = {"tags_any": ["vip", "novo"], "tags_none": ["convênio"]}
OF_AN_ORDER = {"items_contain": ["lente"], "items_lack": ["sol"], "total_at_least": 200, "total_below": 900}
OF_A_STEP = {"unless_replied": True, "unless_bought": True}


def random_automation(chance, trigger):
    def some(conditions, share):
        return {code: value for code, value in conditions.items() if chance.random() < share}

    on_entry = OF_A_PERSON | ({} if trigger == BIRTHDAY else OF_AN_ORDER)
    journey = steps(*OFFSETS.get(trigger, (0, 5 * HOUR, 3 * DAY)))
    for step in journey[1:]:
        step |= {
            "conditions": some(on_entry, 0.1) | some(OF_A_STEP, 0.6),
            "lateness_minutes": chance.choice([None, DAY]),
        }
    options = {name: chance.random() < 0.7 for name in ("skip_repeats", "latest_step_only", "skip_holidays")}
    options |= {"purpose": chance.choice(["service", "marketing"]), "opens_at": "09:00", "closes_at": "18:00"}
    return automation(trigger, steps=journey, conditions=some(on_entry, 0.15), weekdays=range(6), **options)


def live(shop, clock, chance):
    people = {
        who: add_contact(
            shop,
            number=phone(who),
            sender_id=shop.first_sender_id,
            tags=chance.sample(["vip", "novo", "Convenio"], 2),
            birth_date=date(1980, 10, 26) + timedelta(days=2 * who),
        )
        for who in PEOPLE
    }
    for _ in range(45):
        run_engine_until(shop, clock, time.now() + timedelta(minutes=chance.randrange(10, 900), seconds=7))
        who = chance.choice(PEOPLE)
        kind = chance.choices([SALE, RELEASE, DELIVERY, CANCELLATION, REVOCATION, None], [8, 8, 8, 1, 1, 8])[0]
        if kind is None:
            text = chance.choices(["Obrigada", "Parar promoções", "SAIR", "VOLTAR"], [6, 2, 1, 3])[0]
            shop.admin.post(f"/replies/simulate/{shop.first_sender_id}/{people[who].id}", text=text)
            continue
        changes = {"occurred_at": ago(hours=chance.choice([0, 0, 1, 30]))}
        if kind in (SALE, RELEASE, DELIVERY):
            changes |= recipes(chance.choice([None, "2026-10-28", "2026-11-04", "2026-11-04"]))
            changes |= items(*chance.sample(["Lente", "Lente de contato", "Armação", "Óculos de sol"], 2))
            changes |= {"order.total_amount": chance.choice(["100.00", "200.00", "500.00", "900.00"])}
        shop.send(kind, who=who, order=f"{who}{chance.randrange(3)}", changes=changes)
    run_engine_until(shop, clock, END)


@pytest.mark.parametrize("seed", first_of([1, 0]))
@pytest.mark.parametrize("trigger", [SALE, RELEASE, DELIVERY, PRESCRIPTION, BIRTHDAY])
def test_every_message_and_every_refusal_is_the_same(new_shop, clock, trigger, seed):
    chance = random.Random(f"{trigger} {seed}")
    shop = new_shop(random_automation(chance, trigger), daily_message_cap=chance.choice([None, 2]))
    if seed and shop.one(Automation).purpose == "marketing":
        shop.provision(organization=shop.setup["organization"] | {"marketing_cap": 3})
        edit(shop, holdout_percent=30)
    live(shop, clock, chance)
    rehearsed = shop.one(Automation)

    outcomes = rehearse(shop.db, rehearsed, PERIOD).outcomes

    def as_rehearsed(send):
        why = Reason.ACCEPTED.sentence if send.text else send.explanation
        return send.contact_id, rehearsed.steps.index(send.step) + 1, send.happened_at, str(why), send.text

    sends = Counter(as_rehearsed(send) for send in shop.all(Send, Send.due_at < END))
    assert outcomes
    assert sends == Counter(
        (o.contact.id, o.step_number, o.at, o.explanation, o.text) for o in outcomes if o.step_number
    )
    refused = shop.all(Decision, Decision.automation_id == rehearsed.id, Decision.reason != Reason.ENROLLED)
    noted = Counter((each.contact_id, each.explanation) for each in refused)
    left_out = Counter((o.contact.id, o.explanation) for o in outcomes if not o.step_number)
    # For a birthday the engine notes each change of mind, and a rehearsal gives one answer.
    assert left_out <= noted if trigger == BIRTHDAY else left_out == noted
