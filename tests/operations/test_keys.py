import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from portal.accounts import second_factor
from portal.accounts.models import User
from portal.app import all_tables
from portal.core import crypto
from portal.core.database import new_session
from portal.core.errors import SetupError
from portal.core.settings import ENCRYPTION_KEY, KEY_VERSION, OTHER_KEYS, settings
from portal.emails.private import send_privately
from portal.emails.rules import Content
from portal.local.folder import SavedSettings, locked
from portal.local.waiting import wait_for
from portal.operations import keys
from portal.senders.models import Sender
from tests.support.commands import refusal, run
from tests.support.processes import PATIENCE, somebody_waits_for_a_lock
from tests.support.shop import START

OLD, NEW = "5a" * 32, "6b" * 32
BOTH = {ENCRYPTION_KEY: NEW, KEY_VERSION: "v2", OTHER_KEYS: f"v1:{OLD}"}


def test_every_sealed_column_is_rotated():
    columns = {str(each) for table in all_tables().tables.values() for each in table.c if "sealed" in each.name}
    assert {f"{each.model.__tablename__}.{each.column.key}" for each in keys.SEALED} == columns


def test_the_portal_works_before_and_after_a_rotation_and_then_needs_no_old_key(shop, db, configure):
    previous_secret = shop.secret
    shop.rotate()
    shop.member("staff")
    user = shop.one(User)
    user.sealed_totp_secret = second_factor.propose(user)
    shop.connection.sealed_token = crypto.seal("rb-token", shop.connection.token_place)
    send_privately(db, "ana@example.com", Content("link", "Assunto", "texto", "html"), START + timedelta(hours=1))

    configure(**BOTH)
    shop.accept(order="1")
    assert keys.open_all(db) == {"v1": len(keys.SEALED)}
    assert run("keys", "rotate").stdout == f"Values moved to key version v2: {len(keys.SEALED)}.\n"
    assert keys.rotate(db) == 0

    configure(**{OTHER_KEYS: ""})
    assert keys.open_all(db) == {"v2": len(keys.SEALED)}
    assert shop.post(shop.event(order="2"), secret=previous_secret).status_code == 202
    shop.send(order="3")
    assert shop.texts() == ["Pedido A-1", "Pedido A-2", "Pedido A-3"]


def test_a_change_made_during_a_rotation_is_kept(shop, db, configure):
    configure(**BOTH)
    sender = shop.one(Sender)
    sender.sealed_credentials = crypto.seal('{"api_key": "changed"}', sender.credentials_place)
    db.flush()
    with new_session() as other, ThreadPoolExecutor() as threads:
        rotation = threads.submit(keys.rotate, other)
        waited = wait_for(somebody_waits_for_a_lock, PATIENCE)
        db.commit()
        assert waited and rotation.result()
    assert shop.one(Sender).provider_settings() == {"api_key": "changed"}


def test_a_rotation_without_the_old_key_changes_nothing(shop, db, configure):
    configure(**BOTH | {OTHER_KEYS: ""})
    assert "key version v1, which is not configured" in refusal("keys", "rotate")
    configure(**BOTH)
    assert set(keys.open_all(db)) == {"v1"}


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (NEW, "must look like"),
        (f"v0:{NEW},v0:{OLD}", "each version once"),
        ("v0:abc", "32 bytes"),
        (f"v1:{NEW}", "repeats"),
    ],
)
def test_faulty_decryption_keys_are_named_without_their_values(configure, value, fault):
    configure(**{OTHER_KEYS: value})
    with pytest.raises(SetupError, match=f"{OTHER_KEYS}: .*{fault}") as error:
        settings()
    assert NEW not in str(error.value)


def test_renewing_a_generated_key_keeps_every_earlier_one(data_dir):
    data_dir.mkdir()
    SavedSettings(False, keys_by_database={"embedded": {ENCRYPTION_KEY: OLD}}).write(data_dir)

    def saved():
        return json.loads((data_dir / "settings.json").read_text())["keys_by_database"]["embedded"]

    assert "now v2" in run("keys", "renew").stdout
    second = saved()[ENCRYPTION_KEY]
    assert "now v3" in run("keys", "renew").stdout
    with locked(data_dir):
        assert "already running" in refusal("keys", "renew")
    os.environ[ENCRYPTION_KEY] = NEW
    assert "in the environment" in refusal("keys", "renew")
    assert (saved()[KEY_VERSION], saved()[OTHER_KEYS]) == ("v3", f"v1:{OLD},v2:{second}")
    assert len({OLD, second, saved()[ENCRYPTION_KEY]}) == 3
