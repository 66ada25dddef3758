import json

import pytest
from sqlalchemy import select

from portal.accounts.models import Affiliation
from tests.support.browser import PASSWORD, Visitor
from tests.support.commands import refusal, run


def test_admin_create_asks_on_stderr_and_makes_an_account_that_signs_in(app, db):
    result = run("admin", "create", input=f"Rui@example.com\nRui\n{PASSWORD}\n{PASSWORD}\n")
    assert (result.exit_code, result.stdout.strip()) == (0, "rui@example.com")
    assert PASSWORD not in result.output
    assert db.scalars(select(Affiliation.role)).all() == ["system_administrator"]
    Visitor(app, "rui@example.com")


def test_admin_create_explains_a_refusal(db):
    create = ("admin", "create", "--name", "Rui", "--email")
    assert "not an e-mail address" in refusal(*create, "rui", "--password", PASSWORD)
    assert "A password has from" in refusal(*create, "rui@example.com", "--password", "curta")
    assert run(*create, "rui@example.com", "--password", PASSWORD).exit_code == 0
    assert "already exists" in refusal(*create, "RUI@example.com", "--password", PASSWORD)


def test_provision_reads_utf8_and_prints_json(db, tmp_path):
    file, text = tmp_path / "shop.json", '{"organization": {"slug": "visao", "name": "Visão"}}'
    file.write_text(text, "utf-8-sig")
    assert json.loads(run("provision", str(file)).stdout) == {"connection_id": None, "senders": {}}
    file.write_text(text, "latin-1")
    assert "Save it as UTF-8" in refusal("provision", str(file))


def test_event_send_says_what_it_lacks(new_shop):
    assert "no RB connection yet" in refusal("event", "send")
    shop = new_shop(enabled=False)
    new_shop(enabled=False)
    assert "--organization" in refusal("event", "send")
    assert "no organization with the slug" in refusal("event", "send", "--organization", "outra")
    assert "no credential yet" in refusal("event", "send", "--organization", shop.slug)


@pytest.mark.parametrize("command", ["up", "web", "worker", "migrate", "provision", "admin create", "event send"])
def test_every_command_has_help(command):
    assert f"{command} [OPTIONS]" in run(*command.split(), "--help").stdout
