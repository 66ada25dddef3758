"""Evolution API v2, an unofficial client for an ordinary WhatsApp number."""

import secrets
import uuid
from collections.abc import Iterator, Sequence

from portal.core.i18n import lazy
from portal.core.settings import settings
from portal.providers.base import Finding, Pairing, Provider, Registration, Setting, Values, is_secret
from portal.providers.evolution import assumptions, instances
from portal.providers.evolution.transport import CheckedEvolution
from portal.providers.evolution.webhook import EvolutionWebhook


class EvolutionProvider(Provider):
    code = "evolution"
    label = "Evolution API"
    about = lazy(
        "An ordinary WhatsApp number, through an unofficial client. WhatsApp may ban the number, at any pace; a long "
        "gap between messages lowers the risk but does not remove it."
    )
    risk = lazy(
        "Evolution API is unofficial: it is not approved by WhatsApp, which may ban the number at any time and for "
        "good. Do not use a number that the shop cannot afford to lose."
    )
    settings = (
        Setting("instance", lazy("Instance name"), secret=False, pattern=r"\w[\w .@+-]{0,119}"),
        Setting("api_key", lazy("Instance token")),
        Setting("webhook_secret", lazy("Webhook secret")),
    )
    webhook = EvolutionWebhook()
    pairs = True
    usual_gap_seconds = 20
    cautious_per_day = 50

    def transport(self, values: Values) -> CheckedEvolution:
        return CheckedEvolution(
            settings().evolution_api_url, values["instance"], values["api_key"], values["webhook_secret"]
        )

    def fetch_media(self, values: Values, reference: str) -> bytes:
        return self.transport(values).fetch_media(reference)

    def mark_read(self, values: Values, phone: str | None, message_ids: Sequence[str]) -> None:
        if phone:  # Evolution skips a hidden number's messages.
            self.transport(values).mark_read(phone, message_ids)

    def registered_webhook(self, values: Values) -> Registration:
        return self.transport(values).registered_webhook()

    def try_assumptions(self, values: Values, webhook_url: str) -> Iterator[Finding]:
        return assumptions.try_all(self.transport(values), webhook_url, _global_key())

    def pairing(self, values: Values) -> Pairing:
        return instances.pairing(self.transport(values))

    def start_pairing(self, values: Values, phone: str | None) -> None:
        instances.start_pairing(self.transport(values), phone)

    def unpair(self, values: Values) -> None:
        instances.log_out(self.transport(values))

    @property
    def creates_instances(self) -> bool:
        return bool(settings().evolution_api_url and _global_key())

    def new_instance(self, public_id: uuid.UUID) -> Values:
        return {
            "instance": _instance_name(public_id),
            "api_key": secrets.token_hex(32),
            "webhook_secret": secrets.token_hex(32),
        }

    def is_own_instance(self, public_id: uuid.UUID, options: Values) -> bool:
        return options.get("instance") == _instance_name(public_id)

    def create_instance(self, values: Values, webhook_url: str) -> None:
        instances.create(self.transport(values), webhook_url, _global_key())

    def is_operators_secret(self, typed: str) -> bool:
        return is_secret(_global_key(), typed)


def _instance_name(public_id: uuid.UUID) -> str:
    """One name for each sender, which no tenant chooses."""
    return f"jornadas-{public_id.hex}"


def _global_key() -> str:
    return key.get_secret_value() if (key := settings().evolution_global_key) else ""
