"""Evolution API v2, an unofficial client for an ordinary WhatsApp number."""

from portal.core.i18n import lazy
from portal.core.settings import settings
from portal.providers.base import Provider, Registration, Setting, Values
from portal.providers.evolution.transport import CheckedEvolution
from portal.providers.evolution.webhook import EvolutionWebhook


class EvolutionProvider(Provider):
    code = "evolution"
    label = "Evolution API"
    about = lazy(
        "An ordinary WhatsApp number, through an unofficial client. WhatsApp may ban the number, at any pace; a long "
        "gap between messages lowers the risk but does not remove it."
    )
    settings = (
        Setting("instance", lazy("Instance name"), secret=False, pattern=r"\w[\w .@+-]{0,119}"),
        Setting("api_key", lazy("Instance token")),
        Setting("webhook_secret", lazy("Webhook secret")),
    )
    webhook = EvolutionWebhook()
    usual_gap_seconds = 20

    def transport(self, values: Values) -> CheckedEvolution:
        return CheckedEvolution(
            settings().evolution_api_url, values["instance"], values["api_key"], values["webhook_secret"]
        )

    def registered_webhook(self, values: Values) -> Registration:
        return self.transport(values).registered_webhook()
