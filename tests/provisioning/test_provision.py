import copy
import json

import pytest
from sqlalchemy import select

from portal.accounts.models import User
from portal.accounts.passwords import matches
from portal.automations.models import Automation
from portal.connections.models import Connection
from portal.core import i18n
from portal.core.database import Base
from portal.core.errors import RefusedError
from portal.provisioning.schema import read_setup
from portal.provisioning.service import provision
from portal.senders.models import Sender
from tests.support.browser import PASSWORD
from tests.support.providers import API_KEY
from tests.support.shop import Shop

FILE = {
    "organization": {"slug": "visao", "name": "Ótica Visão"},
    "users": [{"email": "Bia@Example.com", "name": "Bia", "role": "administrator", "password": PASSWORD}],
    "connection": {"rb_aces_id": 70, "companies": {"1": "Centro"}},
    "senders": [Shop.sender("principal", "evolution", gap_seconds=5)],
    "automations": [Shop.automation("venda_convertida", "Oi, {primeiro_nome}", name="Obrigado")],
}


@pytest.fixture
def file():
    return copy.deepcopy(FILE)


@pytest.fixture
def apply(app, db):
    def run(content):
        with i18n.speaking("en"):
            return provision(db, read_setup(json.dumps(content)))

    return run


def everything(db):
    return {name: sorted(map(repr, db.execute(select(table)))) for name, table in Base.metadata.tables.items()}


def test_it_creates_the_organization_with_no_secret_in_clear(db, apply, file):
    result = apply(file)
    connection, sender = db.scalar(select(Connection)), db.scalar(select(Sender))
    assert result == {"connection_id": connection.id, "senders": {"principal": {"webhook_url": sender.webhook_url}}}
    assert (connection.rb_aces_id, connection.configured, connection.enabled) == ("70", False, False)
    assert (sender.provider_settings()["api_key"], sender.agent.name) == (API_KEY, "Aurora")
    assert db.scalar(select(Automation)).active is True
    assert db.scalar(select(User.email)) == "bia@example.com"
    assert API_KEY not in str(everything(db)) and PASSWORD not in str(everything(db))


def test_repeating_it_changes_no_row(db, apply, file):
    result, rows = apply(file), everything(db)
    assert apply(file) == result
    assert everything(db) == rows


def test_what_the_file_leaves_out_stays(db, apply, file):
    apply(file)
    rows = everything(db)
    apply({"organization": file["organization"]})
    sender = {"name": "principal", "provider": "evolution", "agent": {"name": "Aurora"}}
    del file["automations"][0]["active"]
    apply(file | {"users": [], "senders": [sender], "connection": {"rb_aces_id": "70", "companies": {}}})
    assert everything(db) == rows


def test_it_updates_by_name_but_never_a_password(db, apply, file):
    apply(file)
    file["users"][0] |= {"email": "BIA@example.com", "password": "another long passphrase"}
    file["connection"]["companies"] = {"2": "Sul"}
    file["senders"][0]["gap_seconds"] = 9
    apply(file)
    assert matches(PASSWORD, db.scalars(select(User)).one().password_hash)
    assert db.scalars(select(Connection)).one().companies == {"1": "Centro", "2": "Sul"}
    assert db.scalars(select(Sender)).one().gap_seconds == 9


def test_a_step_put_before_another_leaves_its_pending_send_alone(new_shop):
    automation = Shop.automation("venda_convertida", "Depois", offset=60)
    shop = new_shop(automation)
    shop.send()
    before = [(send.id, send.due_at) for send in shop.pending()]
    automation["steps"].insert(0, {"offset_minutes": 30, "text": "Antes"})
    shop.provision()
    assert before and set(before) <= {(send.id, send.due_at) for send in shop.pending()}


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("users", {"role": "chefe"}, "users.0.role"),
        ("users", {"email": "bia"}, "users.0.email: is not an e-mail address"),
        ("users", {"password": "curta"}, "User Bia@Example.com: A password has"),
        ("senders", {"gap_second": 1}, "senders.0.gap_second"),
        ("senders", {"gap_seconds": float("nan")}, "senders.0.gap_seconds"),
        ("senders", {"name": "\x00"}, "senders.0.name: must not be empty"),
        ("senders", {"settings": {"instance": "loja1"}}, "Sender “principal”: .*api_key"),
        ("senders", {"agent": None}, "Automation “Obrigado”: .*agent"),
        ("automations", {"sender": "outro"}, "no sender called “outro”"),
        ("automations", {"steps": [{"text": "{apelido}"}]}, "Automation “Obrigado”: .*apelido"),
        ("automations", {"steps": [{"text": "Oi", "offset_minutes": 10**30}]}, "Automation “Obrigado”"),
        ("automations", {"steps": [{"text": ""}]}, "Automation “Obrigado”"),
        ("automations", {"opens_at": "09:00", "closes_at": "09:00"}, "Automation “Obrigado”"),
        ("automations", {"weekdays": []}, "Automation “Obrigado”"),
    ],
)
def test_a_fault_is_located_and_changes_nothing(db, apply, file, section, change, message):
    file[section][0] |= change
    with pytest.raises(RefusedError, match=message) as caught:
        apply(file)
    assert API_KEY not in str(caught.value) and PASSWORD not in str(caught.value)
    assert not any(everything(db).values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"organization": }', "line 2"),
        ("[]", "file: "),
        (json.dumps(FILE | {"senders": FILE["senders"] * 2}), "senders: two of them have the same name"),
    ],
    ids=["broken", "list", "twins"],
)
def test_a_file_of_the_wrong_shape_is_explained(text, message):
    with pytest.raises(RefusedError, match=message):
        read_setup(text)
