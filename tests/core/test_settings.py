import base64

import pytest

from portal.core.errors import SetupError
from portal.core.settings import settings

KEY = "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY"


def complaint():
    with pytest.raises(SetupError) as caught:
        settings()
    return str(caught.value)


def test_defaults_are_the_contracts(configure):
    configure()
    now = settings()
    assert (now.rate_limit_per_minute, now.lease_seconds, now.worker_poll_ms) == (120, 300, 30_000)
    assert (now.encryption_key_version, now.worker_enabled) == ("v1", True)
    assert "a key for the tests alone" not in repr(now)


@pytest.mark.parametrize("write", [bytes.hex, lambda key: base64.b64encode(key).decode()])
def test_the_key_is_hex_or_base64(configure, write):
    configure(**{KEY: write(bytes(range(32)))})
    assert settings().encryption_key.get_secret_value() == bytes(range(32))


def test_every_missing_setting_is_named(configure):
    names = ["DATABASE_URL", "REDIS_URL", "SECRET_KEY", "CRM_BACKEND_PUBLIC_URL", KEY]
    configure(**dict.fromkeys(names, ""))
    assert complaint().splitlines()[1:-1] == [f"  {name}: is not set" for name in names]


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        (KEY, "hunter2", "32 bytes"),
        (KEY, "hunter2!" * 8, "32 bytes"),
        (f"{KEY}_VERSION", "hunter2:", "pattern"),
        ("SECRET_KEY", "hunter2", "at least 16 characters"),
        ("DATABASE_URL", "mysql://ana:hunter2@localhost/db", "postgresql://"),
        ("DATABASE_URL", "postgresql://ana:hunter2/db", "port"),
        ("REDIS_URL", "redis://:hunter2", "port"),
        ("SMTP_URL", "smtp://ana:hunter2@localhost:99999", "port"),
        ("MAIL_FROM", "hunter2, Centro <p@example.com>", '"Ótica Aurora, Centro" <portal@example.com>'),
        ("MAIL_FROM", "hunter2", "portal@example.com"),
        ("MAIL_FROM", "hunter2@example..com", "portal@example.com"),
        ("CRM_BACKEND_PUBLIC_URL", "hunter2.example.com", "http://"),
        ("CRM_BACKEND_PUBLIC_URL", "https://example.com/?hunter2", "query"),
        ("EVOLUTION_API_URL", "http://localhost:hunter2", "port"),
        ("RB_JOURNEYS_RATE_LIMIT_PER_MINUTE", "hunter2", "integer"),
        ("RB_JOURNEYS_LEASE_SECONDS", "0", "greater than"),
    ],
)
def test_a_faulty_setting_is_named_without_its_value(configure, name, value, advice):
    configure(**{name: value})
    [line] = complaint().splitlines()[1:-1]
    assert line.startswith(f"  {name}: ") and advice in line
    assert "hunter2" not in line
