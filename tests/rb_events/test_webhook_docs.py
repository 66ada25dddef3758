"""The manual's examples work as printed."""

import json

from portal.provisioning.schema import read_setup
from portal.provisioning.service import provision
from portal.rb_events.signature import sign
from tests.support.manual import DOCS, first_example


def test_the_example_event_signed_by_the_example_code_is_accepted(shop):
    body, code = first_example("rb-integration.md", "json").encode(), {}
    exec(first_example("rb-integration.md", "python"), code)
    event = json.loads(body)
    assert shop.post(event, body, code["headers"](shop.secret, event["event_id"], body)).status_code == 202
    assert sign("segredo", "1800000000", b"{}") in (DOCS / "rb-integration.md").read_text()


def test_the_example_provisioning_file_applies(app, db):
    assert list(provision(db, read_setup(first_example("configuration.md", "json")))["senders"]) == ["Ensaio"]
