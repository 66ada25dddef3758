from enum import StrEnum

from portal.core.codes import Explained, Labelled
from portal.core.i18n import lazy

MAX_BODY_BYTES = 2**20
KEPT_REFUSALS = 50


class EventState(Labelled):
    PENDING = "pending", lazy("Pending")
    PROCESSING = "processing", lazy("Processing")
    PROCESSED = "processed", lazy("Processed")
    BLOCKED = "blocked", lazy("Blocked")
    CLOSED = "closed", lazy("Closed")
    """Set aside for good, unprocessed."""


QUEUED = (EventState.PENDING, EventState.PROCESSING)


class Problem(Explained):
    """Why a stored event was not processed."""

    NO_SINGLE_SENDER = (
        "RB_INSTANCE_UNDEFINED_OR_AMBIGUOUS",
        lazy(
            "The customer has no sender yet, and this shop's active automations use none or more than "
            "one. An administrator must adjust the automations or give the shop its number, then try again."
        ),
    )
    AMBIGUOUS_CONTACT = (
        "RB_CONTACT_AMBIGUOUS",
        lazy("Several contacts have this phone. An administrator must choose the right one on the event's page."),
    )
    FAILED = (
        "RB_PROCESSING_FAILED",
        lazy("A fault in the portal kept it from being processed. The server's log has the cause."),
    )
    INTERRUPTED = "RB_PROCESSING_INTERRUPTED", lazy("The server stopped while processing it.")
    ACCESS_CHANGED = (
        "RB_ACCESS_CHANGED",
        lazy("The RB access changed before it was processed; it does not carry over to the new one."),
    )
    ERASED = "RB_CUSTOMER_ERASED", lazy("It happened before the customer's data was erased, so it is not processed.")


class Refusal(StrEnum):
    """Why the webhook turned a request away, in the order of its checks."""

    UNSUPPORTED_MEDIA_TYPE = "UNSUPPORTED_MEDIA_TYPE"
    PAYLOAD_TOO_LARGE = "PAYLOAD_TOO_LARGE"
    CONNECTION_NOT_FOUND = "CONNECTION_NOT_FOUND"
    INVALID_SIGNATURE = "INVALID_SIGNATURE"
    INVALID_JSON = "INVALID_JSON"
    INVALID_IDENTIFIER = "INVALID_IDENTIFIER"
    INVALID_EVENT = "INVALID_EVENT"
    SCOPE_MISMATCH = "SCOPE_MISMATCH"
    IDEMPOTENCY_CONFLICT = "IDEMPOTENCY_CONFLICT"
    UNAVAILABLE = "UNAVAILABLE"
    RATE_LIMITED = "RATE_LIMITED"

    @property
    def code(self) -> str:
        return f"RB_JOURNEYS_{self}"

    @property
    def status(self) -> int:
        return _REFUSALS[self][0]

    @property
    def is_temporary(self) -> bool:
        return self in (Refusal.UNAVAILABLE, Refusal.RATE_LIMITED)

    @property
    def sentence(self) -> str:
        return _REFUSALS[self][1]


_REFUSALS = {
    Refusal.UNSUPPORTED_MEDIA_TYPE: (415, lazy("Send application/json in UTF-8, uncompressed.")),
    Refusal.PAYLOAD_TOO_LARGE: (413, lazy("The body is over 1 MiB.")),
    Refusal.CONNECTION_NOT_FOUND: (404, lazy("No connection has this URL.")),
    Refusal.INVALID_SIGNATURE: (
        401,
        lazy("The signature is missing or wrong, or its timestamp is more than 300 seconds off."),
    ),
    Refusal.INVALID_JSON: (400, lazy("The body must be a JSON object in UTF-8, nested at most 32 deep.")),
    Refusal.INVALID_IDENTIFIER: (
        400,
        lazy("The connection's id, event_id and Idempotency-Key must be UUIDs, the last two equal."),
    ),
    Refusal.INVALID_EVENT: (422, lazy("The event breaks the contract.")),
    Refusal.SCOPE_MISMATCH: (403, lazy("ACES_ID or EMP_ID does not belong to this connection.")),
    Refusal.IDEMPOTENCY_CONFLICT: (
        409,
        lazy("This event_id came before with other bytes. A correction needs a new event_id."),
    ),
    Refusal.UNAVAILABLE: (
        503,
        lazy("The integration is paused or unavailable. Repeat later, with the same body and a new signature."),
    ),
    Refusal.RATE_LIMITED: (429, lazy("Too many requests in one minute. Repeat in 60 seconds.")),
}


class RequestRefusedError(Exception):
    def __init__(self, refusal: Refusal, faults: dict[str, str] | None = None) -> None:
        super().__init__(refusal)
        self.refusal, self.faults = refusal, faults or {}
