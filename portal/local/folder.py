"""The data folder, and the settings that `up` leaves there for the other commands."""

import contextlib
import dataclasses
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import platformdirs

from portal.core.errors import SetupError
from portal.core.files import sync_folder
from portal.core.settings import ENCRYPTION_KEY
from portal.local.account import is_root
from portal.local.waiting import try_lock

SETTINGS_FILE = "settings.json"
EMBEDDED = "embedded"
# Set by `up` for its children, whose environment is already complete.
SUPERVISED = "JORNADAS_SUPERVISED"


def data_folder(demo: bool) -> Path:
    if chosen := os.environ.get("JORNADAS_DATA_DIR"):
        return Path(chosen).expanduser().resolve()
    # Root's home is closed to the account that runs the servers.
    usual = Path("/var/lib/jornadas") if is_root() else platformdirs.user_data_path("jornadas")
    return (usual.with_name("jornadas-demo") if demo else usual).resolve()


def write_private(file: Path, content: bytes) -> None:
    """Writes a file that only its owner can read, whole or not at all even in a power cut."""
    draft = file.with_name(f".{file.name}.draft")
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        output.write(content)
        output.flush()
        os.fsync(output.fileno())
    draft.replace(file)
    sync_folder(file.parent)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = (folder / "up.lock").open("ab")
    except OSError as error:
        raise SetupError(f"Cannot use {folder} for data: {error.strerror}. Set JORNADAS_DATA_DIR.") from None
    with lock:
        if not try_lock(lock):
            raise SetupError(f"Jornadas is already running on {folder}. Stop it, or set another JORNADAS_DATA_DIR.")
        yield


@dataclass
class SavedSettings:
    """Only what `up` made up itself, and the public address. The operator's secrets never come here."""

    demo: bool
    database: str = EMBEDDED  # The one that `up` last used with `addresses`.
    addresses: dict[str, str] = field(default_factory=dict)
    keys_by_database: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, demo: bool) -> Self | None:
        file = folder / SETTINGS_FILE
        try:
            saved = cls(**json.loads(file.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError:
            if os.environ.get("DATABASE_URL") and not os.access(folder, os.W_OK):
                return None  # Somebody else's folder, which a configured installation does not need.
            raise SetupError(f"Cannot read {file}. Run this as the user who runs `jornadas up`.") from None
        except (ValueError, TypeError):
            raise SetupError(f"{file} is damaged. It holds the encryption key: restore it from a backup.") from None
        if saved.demo and not demo:
            raise SetupError(f"{folder} holds the demo. Add --demo, or set another JORNADAS_DATA_DIR.")
        if demo and not saved.demo:
            raise SetupError(f"{folder} holds real data. Leave out --demo, or set another JORNADAS_DATA_DIR.")
        return saved

    @classmethod
    def claim(cls, folder: Path, demo: bool) -> Self:
        """Reads the folder's settings, or marks a new folder as the demo's or as a real one."""
        saved = cls.read(folder, demo) or cls(demo)
        saved.refuse_real_servers_for_demo()
        if not (folder / SETTINGS_FILE).exists():
            if taken := [name for name in ("postgres", "run", "sockets") if (folder / name).exists()]:
                raise SetupError(
                    f"{folder} has a `{taken[0]}` folder but no {SETTINGS_FILE}. "
                    "Restore that file from a backup, or set JORNADAS_DATA_DIR to an empty folder."
                )
            saved.write(folder)
        return saved

    def forget_mail_sink(self, folder: Path) -> None:
        """Forgets the sink's port, which any program may take once the sink is gone."""
        for name in ("SMTP_URL", "JORNADAS_CAPTURED_MAIL_DIR"):
            self.addresses.pop(name, None)
        with contextlib.suppress(OSError):
            self.write(folder)

    def write(self, folder: Path) -> None:
        write_private(folder / SETTINGS_FILE, json.dumps(dataclasses.asdict(self), indent=2).encode())

    def configured(self, name: str) -> str | None:
        """The operator's value for a setting, as opposed to one adopted from here."""
        value = os.environ.get(name)
        return value if value and value != self.addresses.get(name) else None

    def refuse_real_servers_for_demo(self) -> None:
        # On a real Redis, the demo's worker would take the real portal's jobs.
        for name in ("DATABASE_URL", "REDIS_URL"):
            if self.demo and self.configured(name):
                raise SetupError(f"The demo runs only on servers of its own. Unset {name}, or leave out --demo.")

    def current_database(self) -> str:
        """Names the configured database without its password, which may change and must not be stored."""
        if not (url := self.configured("DATABASE_URL")):
            return EMBEDDED
        address, _, query = url.partition("://")[2].partition("?")
        place = [pair for pair in query.split("&") if pair.startswith(("host=", "hostaddr=", "port=", "dbname="))]
        return hashlib.sha256(" ".join([address.rpartition("@")[2], *sorted(place)]).encode()).hexdigest()

    def generate_missing_keys(self) -> None:
        database = self.current_database()
        keys = self.keys_by_database.get(database, {})
        missing = [name for name in ("SECRET_KEY", ENCRYPTION_KEY) if not os.environ.get(name) and name not in keys]
        if ENCRYPTION_KEY in missing and self.keys_by_database:
            raise SetupError(
                f"{ENCRYPTION_KEY} is not set, and this data folder was used with your own key or another database.\n"
                f"A new key could not read the stored secrets. Set it (generated keys are in {SETTINGS_FILE} in the "
                "data folder), or set another JORNADAS_DATA_DIR to start afresh."
            )
        self.keys_by_database[database] = keys | {name: secrets.token_hex(32) for name in missing}

    def fill_environment(self) -> None:
        database = self.current_database()
        values = self.keys_by_database.get(database, {}) | (self.addresses if database == self.database else {})
        if self.configured("SMTP_URL"):
            values.pop("JORNADAS_CAPTURED_MAIL_DIR", None)
        os.environ.update({name: value for name, value in values.items() if not os.environ.get(name)})
        if database in self.keys_by_database:
            os.environ["JORNADAS_DEMO"] = str(self.demo).lower()


def adopt_environment(demo: bool) -> None:
    """Points this process at the servers and keys of `up`, wherever the operator has set nothing."""
    if os.environ.get(SUPERVISED):
        return
    folder = data_folder(demo)
    if saved := SavedSettings.read(folder, demo):
        saved.refuse_real_servers_for_demo()
        saved.fill_environment()
    elif demo:
        raise SetupError(f"There is no demo in {folder} yet. Start it with `scripts/start --demo`.")
