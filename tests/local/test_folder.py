import os

import pytest

from portal.core.errors import SetupError
from portal.local.folder import ENCRYPTION_KEY, SUPERVISED, SavedSettings, adopt_environment, data_folder

EMBEDDED = {
    "DATABASE_URL": "postgresql:///embedded",
    "SMTP_URL": "smtp://127.0.0.1:2525",
    "JORNADAS_CAPTURED_MAIL_DIR": "mail",
}
OWN_DATABASE = "postgresql://ana:first@127.0.0.1/shop"


def leave_settings(folder, demo=False, addresses=EMBEDDED):
    """What `up` does with the current environment."""
    folder.mkdir(exist_ok=True)
    saved = SavedSettings.claim(folder, demo)
    saved.generate_missing_keys()
    saved.database, saved.addresses = saved.current_database(), addresses
    saved.write(folder)


def test_the_demo_has_a_sibling_folder_unless_one_is_named(data_dir):
    assert data_folder(demo=True) == data_folder(demo=False) == data_dir
    del os.environ["JORNADAS_DATA_DIR"]
    assert data_folder(demo=True) == data_folder(demo=False).with_name("jornadas-demo")


def test_without_a_folder_nothing_is_adopted(data_dir):
    before = dict(os.environ)
    adopt_environment(demo=False)
    assert os.environ == before
    assert not data_dir.exists()
    with pytest.raises(SetupError, match="scripts/start --demo"):
        adopt_environment(demo=True)


@pytest.mark.parametrize("demo", [False, True])
def test_it_fills_in_only_what_the_operator_left_unset(data_dir, demo):
    leave_settings(data_dir, demo)
    os.environ.update(SMTP_URL="smtps://127.0.0.1", SECRET_KEY="mine", DATABASE_URL="")

    adopt_environment(demo)
    adopt_environment(demo)

    assert os.environ["DATABASE_URL"] == EMBEDDED["DATABASE_URL"]
    assert len(bytes.fromhex(os.environ[ENCRYPTION_KEY])) == 32
    assert os.environ["JORNADAS_DEMO"] == str(demo).lower()
    assert (os.environ["SMTP_URL"], os.environ["SECRET_KEY"]) == ("smtps://127.0.0.1", "mine")
    assert "JORNADAS_CAPTURED_MAIL_DIR" not in os.environ


def test_another_database_gets_nothing_from_the_folder(data_dir):
    leave_settings(data_dir)
    os.environ["DATABASE_URL"] = OWN_DATABASE
    before = dict(os.environ)
    adopt_environment(demo=False)
    assert os.environ == before


@pytest.mark.parametrize(
    ("url", "adopted"),
    [
        ("postgresql://ana:second@127.0.0.1/shop?sslmode=require", True),
        ("postgresql://ana:first@127.0.0.1/other", False),
        ("postgresql://ana:first@127.0.0.1/shop?port=5433", False),
        ("", False),
    ],
)
def test_keys_follow_the_database_and_not_its_password(data_dir, url, adopted):
    os.environ["DATABASE_URL"] = OWN_DATABASE
    leave_settings(data_dir, addresses={})
    os.environ["DATABASE_URL"] = url
    adopt_environment(demo=False)
    assert (ENCRYPTION_KEY in os.environ) == adopted


@pytest.mark.parametrize("first_run", [{ENCRYPTION_KEY: "ab" * 32}, {"DATABASE_URL": OWN_DATABASE}])
def test_a_used_folder_never_gets_a_new_encryption_key(data_dir, first_run):
    os.environ.update(first_run)
    leave_settings(data_dir, addresses={})
    os.environ.update(dict.fromkeys(first_run, ""))
    with pytest.raises(SetupError, match="could not read the stored secrets"):
        leave_settings(data_dir)


@pytest.mark.parametrize(("demo", "advice"), [(True, "Add --demo"), (False, "Leave out --demo")])
def test_demo_and_real_folders_are_not_taken_for_each_other(data_dir, demo, advice):
    leave_settings(data_dir, demo)
    with pytest.raises(SetupError, match=advice):
        adopt_environment(not demo)
    with pytest.raises(SetupError, match=advice):
        SavedSettings.claim(data_dir, not demo)


def test_children_of_the_demo_need_no_flag(data_dir):
    leave_settings(data_dir, demo=True)
    os.environ[SUPERVISED] = "true"
    adopt_environment(demo=False)


@pytest.mark.parametrize("name", ["DATABASE_URL", "REDIS_URL"])
def test_the_demo_refuses_real_servers(data_dir, name):
    leave_settings(data_dir, demo=True)
    os.environ[name] = "anything"
    with pytest.raises(SetupError, match=f"Unset {name}"):
        adopt_environment(demo=True)
    with pytest.raises(SetupError, match=f"Unset {name}"):
        SavedSettings.claim(data_dir, demo=True)


def test_lost_or_damaged_settings_are_not_replaced(data_dir):
    (data_dir / "postgres").mkdir(parents=True)
    with pytest.raises(SetupError, match="Restore that file"):
        SavedSettings.claim(data_dir, demo=True)
    (data_dir / "settings.json").write_text("{")
    with pytest.raises(SetupError, match="is damaged"):
        SavedSettings.claim(data_dir, demo=False)
