"""A database that the first release made, migrated and put back to work."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import make_url, select, text

from portal.automations.models import Automation
from portal.connections.models import Connection
from portal.core import database, schema
from portal.core.actor import Actor
from portal.messages.models import Send
from portal.orders.models import Order
from tests.journeys.helpers import standings, work_at
from tests.support.browser import Visitor, words
from tests.support.shop import Shop, work

ABOUT, *ROWS = map(json.loads, Path(__file__).with_name("c92417d.jsonl").read_text().splitlines())


@pytest.fixture
def released_database(servers, configure):
    server = database.engine(autocommit=True)
    with server.connect() as connection:
        connection.execute(text("CREATE DATABASE released"))
    configure(DATABASE_URL=make_url(servers.database_url).set(database="released").render_as_string(False))
    database.engine.cache_clear()
    with database.engine().begin() as connection:
        command.upgrade(schema.alembic_config(connection), ABOUT["revision"])
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        for [(name, row)] in map(dict.items, ROWS):
            insert = f"INSERT INTO {name} SELECT * FROM json_populate_record(NULL::{name}, :row)"
            connection.execute(text(insert), {"row": json.dumps(row)})
        connection.execute(text("SELECT setval(oid, 10000) FROM pg_class WHERE relkind = 'S'"))
    yield
    for options in ({}, {"autocommit": True}):
        database.engine(**options).dispose()
    database.engine.cache_clear()
    with server.connect() as connection:
        connection.execute(text("DROP DATABASE released WITH (FORCE)"))


@pytest.fixture
def shop(released_database, app, evolution, clock):
    schema.migrate()
    clock.shift(timedelta(minutes=2))
    with database.new_session() as session:
        shop, connection = Shop.__new__(Shop), session.scalars(select(Connection)).one()
        shop.app, shop.db, shop.secret, shop.webhook = app, session, ABOUT["secret"], connection.webhook_url
        shop.id, shop.actor = connection.organization_id, Actor(connection.organization_id)
        yield shop


def test_it_sends_what_it_would_have_sent(shop, evolution, clock):
    assert [
        (each.purpose, each.conditions, each.skip_repeats, each.latest_step_only) for each in shop.all(Automation)
    ] == [(purpose, {}, False, False) for purpose in ("service", "marketing", "marketing")]
    assert standings(shop)[:3] == ["granted", "granted", "opted_out"]
    assert shop.post(ABOUT["first_event"]).json["duplicate"] is True
    work()
    assert evolution.texts == ["Obrigada: Óculos de sol"]
    for moment in ("2026-10-23 12:00", "2026-11-05 09:00", "2027-09-01 00:00"):
        work_at(clock, moment)
    later = [*["Dia 1"] * 3, *["Dia 2"] * 3, "Parabéns, Marina", "Vence em 01/10/2027"]
    assert sorted(evolution.texts[1:]) == later


def test_orders_get_the_items_that_processing_would_have_given_them(shop):
    def items():
        return {
            each.rb_id: each.items and [(item["description"], item["total"]) for item in each.items]
            for each in shop.all(Order)
        }

    assert items() == {
        "100": [("Lente de contato", "10.50"), ("Armação", "10.50"), ("Estojo", "10.50")],
        "2": [("Multifocal", "10.50")],
        "3": [("Lente", "1234.50")],
        "4": None,
    }
    shop.send(who=2, order="2", occurred_at="2026-10-20T11:30:00-03:00")  # Older than the delivery that was migrated.
    assert items()["2"] == [("Multifocal", "10.50")]


def test_its_people_sign_in_and_its_pages_open(shop, app):
    admin = Visitor(app, f"administrator@{ABOUT['slug']}.example.com")
    assert "Serviço Não recebe" in words(admin.get(f"/contacts/{shop.all(Order)[2].contact_id}"))
    assert "Obrigada" in words(admin.get(f"/messages/{shop.all(Send)[0].id}"))
    assert "Pede para não receber mais" in words(admin.get("/replies/1")) and "SAIR" in words(admin.get("/replies/all"))
    before = [each.as_draft() for each in shop.all(Automation)]
    for automation in shop.all(Automation):
        assert "Automação salva" in admin.open(f"/automations/{automation.id}/edit").submit().words
    assert [each.as_draft() for each in shop.all(Automation)] == before
