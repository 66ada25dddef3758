"""Meta's WhatsApp Cloud API."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from portal.core.i18n import lazy
from portal.core.settings import settings
from portal.providers.base import Finding, NumberFacts, Pace, Provider, Registration, Setting, Submitted, Values
from portal.providers.events import WarningEvent
from portal.providers.meta import assumptions, media, submission
from portal.providers.meta.graph import outcome_of_code
from portal.providers.meta.transport import MOST_IN_A_SECOND, Meta
from portal.providers.meta.webhook import MetaWebhook
from portal.providers.whatsapp import Image, Outcome


class MetaProvider(Provider):
    code = "meta"
    label = "Meta Cloud API"
    about = lazy(
        "WhatsApp's official API, billed by Meta. A conversation starts only with a template that Meta has approved."
    )
    settings = (
        Setting("phone_number_id", lazy("Phone number ID"), secret=False, pattern=r"[\w-]{1,40}"),
        Setting("waba_id", lazy("WhatsApp Business account ID"), secret=False, pattern=r"[\w-]{1,40}"),
        Setting("access_token", lazy("Access token")),
        Setting("app_secret", lazy("App secret")),
        Setting("verify_token", lazy("Verify token (make one up)")),
    )
    webhook = MetaWebhook()
    has_templates = reviews_templates = True
    account_setting = "waba_id"
    window = timedelta(hours=23, minutes=50)  # Meta's 24 hours, less a margin.
    pace = Pace(per_second=MOST_IN_A_SECOND, burst=32, most_in_a_second=MOST_IN_A_SECOND)

    def transport(self, values: Values) -> Meta:
        return Meta(
            settings().meta_graph_url,
            values["phone_number_id"],
            values["waba_id"],
            values["access_token"],
            values.get("app_secret", ""),
            values.get("verify_token", ""),
        )

    def fetch_media(self, values: Values, reference: str) -> bytes:
        return media.download(self.transport(values).graph, values["phone_number_id"], reference)

    def mark_read(self, values: Values, phone: str | None, message_ids: Sequence[str]) -> None:
        self.transport(values).mark_read(message_ids[-1])

    def templates(self, values: Values) -> list[dict[str, Any]]:
        return self.transport(values).templates()

    def submit_template(self, values: Values, definition: Mapping[str, Any], sample: Image | None) -> Submitted:
        return submission.submit(self.transport(values).graph, values["waba_id"], definition, sample)

    def delete_template(self, values: Values, name: str) -> None:
        submission.delete(self.transport(values).graph, values["waba_id"], name)

    def registered_webhook(self, values: Values) -> Registration | None:
        return self.transport(values).subscription.registration()

    def join_webhook(self, values: Values, url: str) -> bool:
        return self.transport(values).subscription.join_callback(url)

    def try_assumptions(self, values: Values, webhook_url: str) -> Iterator[Finding]:
        return assumptions.try_all(self.transport(values), webhook_url)

    def number_facts(self, values: Values) -> NumberFacts:
        return self.transport(values).number_facts()

    def health(self, values: Values) -> WarningEvent | None:
        return self.transport(values).health()

    def outcome_of_failure(self, code: int | None) -> Outcome:
        return super().outcome_of_failure(code) if code is None else outcome_of_code(code, None)
