"""Everything that an operator configures, read once from the environment."""

import base64
import binascii
import functools
import re
from collections.abc import Mapping
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretBytes, SecretStr, ValidationError, ValidationInfo
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from portal.core.errors import SetupError
from portal.core.mailboxes import mailbox

KEY_BYTES = 32
MIN_SECRET_KEY_LENGTH = 16
VERSION_PATTERN = r"^[\w.-]+$"
FIRST_VERSION = "v1"
ENCRYPTION_KEY = "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY"
KEY_VERSION = "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY_VERSION"
OTHER_KEYS = "JORNADAS_DECRYPTION_KEYS"
BACKUP_PASSPHRASE = "JORNADAS_BACKUP_PASSPHRASE"


def _decode_key(text: str) -> bytes:
    try:
        key = bytes.fromhex(text) if len(text) == 2 * KEY_BYTES else base64.b64decode(text, validate=True)
    except (ValueError, binascii.Error):
        key = b""
    if len(key) != KEY_BYTES:
        raise ValueError(f"must be {KEY_BYTES} bytes in hex or base64 (try `openssl rand -hex {KEY_BYTES}`)")
    return key


def _decode_keys(text: str) -> dict[str, bytes]:
    keys = {}
    for pair in filter(None, text.split(",")):
        version, colon, key = pair.strip().partition(":")
        if not colon or not re.match(VERSION_PATTERN, version) or version in keys:
            raise ValueError("must look like v1:KEY,v2:KEY, with each version once")
        keys[version] = _decode_key(key)
    return keys


def keys_in(key_settings: Mapping[str, str]) -> dict[str, bytes]:
    """The keys that those settings give, by version."""
    key = key_settings.get(ENCRYPTION_KEY)
    current = f"{key_settings.get(KEY_VERSION, FIRST_VERSION)}:{key}" if key else ""
    return _decode_keys(f"{current},{key_settings.get(OTHER_KEYS, '')}")


def _other_keys(text: str, info: ValidationInfo) -> dict[str, bytes]:
    keys = _decode_keys(text)
    if info.data.get("encryption_key_version") in keys:
        raise ValueError(f"repeats the current version (a new key needs a new {KEY_VERSION})")
    return keys


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:  # Its text quotes the address, which may hold a password.
        raise ValueError("has a faulty host or port (percent-encode any symbol in a password)") from None
    return parts


def _long_enough(key: SecretStr) -> SecretStr:
    if len(key) < MIN_SECRET_KEY_LENGTH:
        raise ValueError(f"must have at least {MIN_SECRET_KEY_LENGTH} characters")
    return key


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[\x21-\x7e]+", key.get_secret_value()):
        raise ValueError("must have only ASCII letters, digits and symbols, with no space")
    return key


def _web_address(url: str) -> str:
    parts = _split(url)
    if parts.query or parts.fragment:
        raise ValueError("takes no query or fragment, since paths are added to it")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    return url.rstrip("/")


def _mail_sender(text: str) -> str:
    try:
        mailbox(*parseaddr(text))
    except ValueError:
        raise ValueError(
            'must look like portal@example.com or "Ótica Aurora, Centro" <portal@example.com> '
            "(a name with a comma or other punctuation needs the double quotes)"
        ) from None
    return text


def _scheme(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        if url.get_secret_value().partition("://")[0] not in schemes:
            raise ValueError("must start with " + " or ".join(f"{scheme}://" for scheme in schemes))
        _split(url.get_secret_value())
        return url

    return AfterValidator(check)


Key = Annotated[SecretBytes, BeforeValidator(_decode_key)]
OtherKeys = Annotated[dict[str, SecretBytes], NoDecode, BeforeValidator(_other_keys)]
CommaList = Annotated[list[str], NoDecode, BeforeValidator(lambda text: text.split(","))]
DatabaseUrl = Annotated[SecretStr, _scheme("postgresql", "postgres", "postgresql+psycopg")]
WebAddress = Annotated[str, AfterValidator(_web_address)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    database_url: DatabaseUrl
    direct_database_url: DatabaseUrl | None = Field(None, alias="JORNADAS_DIRECT_DATABASE_URL")
    redis_url: Annotated[SecretStr, _scheme("redis", "rediss", "unix")]
    secret_key: Annotated[SecretStr, AfterValidator(_long_enough)]
    public_url: WebAddress = Field(alias="CRM_BACKEND_PUBLIC_URL")
    trusted_proxies: int = Field(0, ge=0, alias="JORNADAS_TRUSTED_PROXIES")
    demo: bool = Field(False, alias="JORNADAS_DEMO")

    log_level: Literal["info", "warning", "error"] = Field("warning", alias="JORNADAS_LOG_LEVEL")
    metrics_token: Annotated[SecretStr, AfterValidator(_long_enough)] | None = Field(
        None, alias="JORNADAS_METRICS_TOKEN"
    )

    encryption_key: Key = Field(alias=ENCRYPTION_KEY)
    encryption_key_version: str = Field(FIRST_VERSION, pattern=VERSION_PATTERN, alias=KEY_VERSION)
    other_keys: OtherKeys = Field(default_factory=dict, validate_default=False, alias=OTHER_KEYS)

    daily_backups: int = Field(7, ge=0, alias="JORNADAS_DAILY_BACKUPS")
    backup_dir: Path | None = Field(None, alias="JORNADAS_BACKUP_DIR")
    backup_recipients: CommaList = Field(
        default_factory=list, validate_default=False, alias="JORNADAS_BACKUP_RECIPIENTS"
    )
    backup_passphrase: SecretStr | None = Field(None, alias=BACKUP_PASSPHRASE)

    rate_limit_per_minute: int = Field(120, ge=1, le=2**31 - 1, alias="RB_JOURNEYS_RATE_LIMIT_PER_MINUTE")
    lease_seconds: int = Field(300, ge=1, alias="RB_JOURNEYS_LEASE_SECONDS")
    worker_enabled: bool = Field(True, alias="RB_JOURNEYS_WORKER_ENABLED")
    worker_poll_ms: int = Field(30_000, ge=100, alias="RB_JOURNEYS_WORKER_POLL_MS")

    smtp_url: Annotated[SecretStr, _scheme("smtps", "smtp+starttls", "smtp")] | None = None
    mail_from: Annotated[str, AfterValidator(_mail_sender)] = "Jornadas <jornadas@localhost>"
    # Set by `jornadas up` when its own sink keeps the mail instead of delivering it.
    captured_mail_dir: Path | None = Field(None, alias="JORNADAS_CAPTURED_MAIL_DIR")

    evolution_api_url: WebAddress | None = None
    evolution_global_key: Annotated[SecretStr, AfterValidator(_fits_a_header)] | None = None
    meta_graph_url: WebAddress = "https://graph.facebook.com/v26.0"
    llm_base_url: WebAddress | None = None
    llm_api_key: SecretStr | None = None
    llm_model: str | None = None
    llm_length_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    llm_concurrency: int = Field(4, ge=1, le=256)

    @property
    def uses_https(self) -> bool:
        return self.public_url.startswith("https://")

    def key(self, version: str) -> bytes | None:
        key = self.encryption_key if version == self.encryption_key_version else self.other_keys.get(version)
        return key.get_secret_value() if key else None

    @property
    def key_settings(self) -> dict[str, str]:
        """The environment that gives another installation these keys."""
        return {
            ENCRYPTION_KEY: self.encryption_key.get_secret_value().hex(),
            KEY_VERSION: self.encryption_key_version,
            OTHER_KEYS: ",".join(f"{name}:{key.get_secret_value().hex()}" for name, key in self.other_keys.items()),
        }

    def has_keys(self, key_settings: Mapping[str, str]) -> bool:
        return all(self.key(version) == key for version, key in keys_in(key_settings).items())


@functools.cache
def settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = [
            f"  {str(fault['loc'][0]).upper()}: "
            + ("is not set" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        ]
        advice = "Set them in the environment, or run `jornadas up`, which generates what is missing."
        raise SetupError("\n".join(["These settings need attention:", *faults, advice])) from None
