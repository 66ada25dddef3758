from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from portal.core.codes import Labelled
from portal.core.i18n import lazy
from portal.providers.smtp import Trouble

MAX_ATTEMPTS = 3
AUTOMATIC_RETRY_AFTER = timedelta(minutes=5)


class Purpose(Labelled):
    NOTIFICATION = "notification", lazy("Operational notification")
    ACCOUNT_CREATED = "account_created", lazy("Account created")
    NEW_AFFILIATION = "new_affiliation", lazy("New affiliation")
    ACCOUNT_EMAIL_CHANGED = "account_email_changed", lazy("Account e-mail changed")
    ADMINISTRATIVE_CHANGE = "administrative_change", lazy("Administrative change")


class Status(Labelled):
    QUEUED = "queued", lazy("Queued")
    SENT = "sent", lazy("Accepted by the server")
    """The SMTP server accepted it, which says nothing of its arrival."""
    FAILED = "failed", lazy("Failed")


TROUBLE_SENTENCES = {
    Trouble.NOT_CONFIGURED: lazy("No mail server is configured (SMTP_URL)."),
    Trouble.UNREACHABLE: lazy("The mail server could not be reached."),
    Trouble.TLS_FAILED: lazy("No verified, encrypted connection to the mail server could be made."),
    Trouble.LOGIN_REFUSED: lazy("The mail server refused the portal's user or password."),
    Trouble.LOGIN_NOT_OFFERED: lazy("The mail server offers no way to sign in with a user and password."),
    Trouble.DEFERRED: lazy("The mail server asked to try later."),
    Trouble.REFUSED: lazy("The mail server refused it."),
    Trouble.BAD_ADDRESS: lazy("The mail server cannot take this address."),
    Trouble.OUTCOME_UNKNOWN: lazy("The hand-over was cut short, so it may or may not have gone."),
}


@dataclass(frozen=True)
class Content:
    template_id: str
    subject: str
    text: str
    html: str


@dataclass(frozen=True)
class Scope:
    """The affected record as it was, which decides who may read the mail. Never its recipient or requester."""

    user_id: int | None
    affiliation_ids: Sequence[int]
    affiliation_types: Sequence[str]
    campus_ids: Sequence[int]
    """Organizations, under the contract's name for them."""

    def as_json(self) -> dict[str, object]:
        return {
            "user_id": self.user_id,
            "affiliation_ids": sorted(set(self.affiliation_ids)),
            "affiliation_types": sorted(set(map(str, self.affiliation_types))),
            "campus_ids": sorted(set(self.campus_ids)),
        }
