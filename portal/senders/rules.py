import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy

MAX_GAP_SECONDS = 3600
FREE_TEXT_WINDOW = timedelta(hours=23, minutes=50)
"""Meta's 24 hours, less a margin."""
META_PER_SECOND, META_BURST, META_MOST_IN_A_SECOND = 72, 24, 78
"""The steady pace, the turns that may be saved up, and a ceiling just under Meta's 80."""
RATE_LIMIT_PAUSE = timedelta(seconds=5)
RESTRICTION_PAUSE = timedelta(minutes=15)


class Provider(StrEnum):
    SANDBOX = "sandbox"
    META = "meta"
    EVOLUTION = "evolution"

    @property
    def label(self) -> str:
        return {
            Provider.SANDBOX: _("Sandbox (delivers nothing)"),
            Provider.META: "Meta Cloud API",
            Provider.EVOLUTION: "Evolution API",
        }[self]

    @property
    def settings(self) -> tuple["Setting", ...]:
        return _SETTINGS[self]


@dataclass(frozen=True)
class Setting:
    name: str
    label: str
    secret: bool = True
    pattern: str = r"[\x21-\x7e]{1,2000}"
    """Secrets travel in HTTP headers, and the other settings in a URL's path."""


_SETTINGS: dict[Provider, tuple[Setting, ...]] = {
    Provider.SANDBOX: (),
    Provider.META: (
        Setting("phone_number_id", lazy("Phone number ID"), secret=False, pattern=r"[\w-]{1,40}"),
        Setting("waba_id", lazy("WhatsApp Business account ID"), secret=False, pattern=r"[\w-]{1,40}"),
        Setting("access_token", lazy("Access token")),
        Setting("app_secret", lazy("App secret")),
        Setting("verify_token", lazy("Verify token (make one up)")),
    ),
    Provider.EVOLUTION: (
        Setting("instance", lazy("Instance name"), secret=False, pattern=r"\w[\w .@+-]{0,119}"),
        Setting("api_key", lazy("Instance token")),
        Setting("webhook_secret", lazy("Webhook secret")),
    ),
}


@dataclass(frozen=True)
class SenderDraft:
    name: str
    provider: Provider
    agent_id: int | None
    gap_seconds: float = 0
    active: bool = True
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A setting that is left out keeps its stored value."""


def check_settings(provider: Provider, values: Mapping[str, str]) -> None:
    if unknown := values.keys() - {setting.name for setting in provider.settings}:
        raise RefusedError(_("This provider has no setting called %(name)s.", name=min(unknown)))
    for setting in provider.settings:
        if not re.fullmatch(setting.pattern, values.get(setting.name, "")):
            named = f"{setting.label} ({setting.name})"
            message = _(
                "%(setting)s is missing, or holds characters that it cannot have.",
                setting=named,
            )
            raise RefusedError(message, field=setting.name)
