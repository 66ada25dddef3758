"""New contacts copy the entries of one like them. The result must be what the engine gives each."""

import random
from datetime import date, timedelta

import pytest

from portal.contacts.models import Contact
from portal.contacts.rules import Kind
from portal.imports import newcomers, work
from portal.imports.models import Import
from portal.journeys.models import Decision
from portal.messages.models import Run, Send
from tests.imports.helpers import HISTORY, row
from tests.journeys.helpers import (
    BIRTHDAY,
    DAY,
    PRESCRIPTION,
    REVOCATION,
    automation,
    count_statements,
    customer_says,
    steps,
)
from tests.support.shop import phone


def varied_rows(count):
    chance, rows = random.Random(15), []

    def day(first, last):
        return f"{date(2026, 10, 20) + timedelta(days=chance.randint(first, last)):%d/%m/%Y}"

    for who in range(1, count + 1):
        born = chance.choice([day(-20_000, -9_000)] * 6 + ["", "29/02/1988", "20/10/1990", "01/01/1900"])
        person = {"born": born, "consent": chance.choice("SSSSN "), "shop": chance.choice(["1", "1", "2", ""])}
        for _ in range(chance.choice([1, 1, 1, 2])):
            dates = {
                "bought": day(-900, -1),
                "issued": chance.choice([day(-900, -100)] * 3 + [""]),
                "expires": day(-60, 90),
            }
            rows.append(row(who, **person, **dates, product=chance.choice(["Lente", "Armação \\ 1", ""])))
    return "".join(rows)


def entries(shop):
    """Everything about the runs, sends and decisions, with names in place of ids."""
    ids = {"id", "organization_id", "identity"}

    def whole(record):
        columns = (each.name for each in record.__table__.columns if each.name not in ids)
        return {
            name: bool(getattr(record, name))
            if name.endswith("_id") and name != "company_id"
            else getattr(record, name)
            for name in columns
        }

    def about(record):
        expiry = record.prescription and (
            record.prescription.expires_on,
            record.prescription.contact_id == record.contact_id,
        )
        return contacts[record.contact_id].phone, record.automation.name, expiry

    contacts = {each.id: each for each in shop.all(Contact)}
    for run in shop.all(Run):
        its_own = (
            run.prescription.run_identity if run.prescription else f"birthday:{run.contact_id}:{run.anchor_at.year}"
        )
        assert (run.identity, run.order) == (its_own, run.prescription and run.prescription.order)
    return [
        sorted(map(repr, rows))
        for rows in (
            [(each.phone, bool(each.sender_id)) for each in contacts.values()],
            [(about(each), whole(each)) for each in shop.all(Run)],
            [
                (about(each.run), each.contact.phone, each.step.text, each.sender.name, whole(each))
                for each in shop.all(Send)
            ],
            [(about(each), whole(each)) for each in shop.all(Decision)],
        )
    ]


@pytest.mark.parametrize("has_sender", [True, False])
def test_copies_are_what_the_engine_gives_each(new_shop, bring, monkeypatch, has_sender):
    dated = [*steps(-30 * DAY + 600, 10 * DAY), {"offset_minutes": 20 * DAY, "text": "{rb.recipe_date} {rb.items}"}]
    automations = (
        automation(BIRTHDAY, steps=steps(-2 * DAY, 540 + 900)),
        automation(BIRTHDAY, offset=1400, companies=["2"]),
        automation(PRESCRIPTION, steps=dated, stop_on_new_prescription=True),
        automation(PRESCRIPTION, offset=-5 * DAY, companies=["1"]),
    )
    found, copied = [], []
    original = newcomers.copy_entries
    monkeypatch.setattr(
        newcomers, "copy_entries", lambda *given, **more: (copied.extend(given[2]), original(*given, **more))
    )
    for _ in range(2):
        shop = new_shop(*automations)
        shop.send(REVOCATION, who=40)
        customer_says(shop, Kind.OFFERS_REFUSAL, phone(41))
        customer_says(shop, Kind.REVOCATION, phone(42))
        bring(shop, varied_rows(150), header=HISTORY, **({} if has_sender else {"sender_id": ""}))
        found.append(entries(shop))
        monkeypatch.setattr(newcomers, "_treat_alike", lambda _automations: False)
    assert found[0] == found[1]
    assert len(copied) > 100 and len(found[0][2]) > 200


def test_the_statements_of_a_batch_do_not_grow_with_its_people(new_shop, upload, monkeypatch):
    monkeypatch.setattr(work, "MANY_ADDED", 1)  # Or only the larger import would gather statistics.

    def statements(count):
        shop = new_shop(automation(BIRTHDAY), automation(PRESCRIPTION))
        path = upload(shop, "".join(row(who, born="01/02/1990") for who in range(1, count)), header=HISTORY)
        shop.admin.post(f"{path}/confirm")
        return count_statements(lambda: work.advance(shop.db, shop.one(Import))), len(shop.pending())

    (few, _), (many, scheduled) = statements(4), statements(201)
    assert (many, scheduled) == (few, 400)
