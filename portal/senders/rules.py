import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from types import EllipsisType

from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.providers import base as providers

MAX_GAP_SECONDS = 3600
MAX_DAILY_LIMIT = 1_000_000
ANSWER_WINDOW = timedelta(hours=24)
"""How long somebody who opted out may be answered after writing, where the provider has no window."""
RATE_LIMIT_PAUSE = timedelta(seconds=5)
RESTRICTION_PAUSE = timedelta(minutes=15)
WEBHOOK_RETRY = timedelta(minutes=5)
NUMBER_REPLACED = "sender.number_replaced"
"""The audit action of giving a sender another number, account or instance."""


@dataclass(frozen=True)
class SenderDraft:
    name: str
    provider: providers.Provider
    agent_id: int | None
    gap_seconds: float = 0
    active: bool = True
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A setting that is left out keeps its stored value."""
    daily_limit: int | EllipsisType | None = ...
    """Left out, it keeps its stored value too."""


def check_settings(provider: providers.Provider, values: Mapping[str, str]) -> None:
    if unknown := values.keys() - {setting.name for setting in provider.settings} - {providers.REPLACED_SECRETS}:
        raise RefusedError(_("This provider has no setting called %(name)s.", name=min(unknown)))
    for setting in provider.settings:
        if not re.fullmatch(setting.pattern, values.get(setting.name, "")):
            named = f"{setting.label} ({setting.name})"
            message = _(
                "%(setting)s is missing, or holds characters that it cannot have.",
                setting=named,
            )
            raise RefusedError(message, field=setting.name)
