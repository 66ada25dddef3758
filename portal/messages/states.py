"""The states and kinds of a send."""

from enum import StrEnum

from portal.core.codes import Labelled
from portal.core.i18n import lazy


class SendState(Labelled):
    SCHEDULED = "scheduled", lazy("Scheduled")
    SENDING = "sending", lazy("Sending")
    SENT = "sent", lazy("Sent")
    DELIVERED = "delivered", lazy("Delivered")
    READ = "read", lazy("Read")
    FAILED = "failed", lazy("Failed")
    CANCELLED = "cancelled", lazy("Cancelled")
    EXPIRED = "expired", lazy("Expired")
    UNKNOWN = "unknown", lazy("Outcome unknown")


PENDING = (SendState.SCHEDULED, SendState.SENDING)
WENT = (SendState.SENT, SendState.DELIVERED, SendState.READ)
MAY_HAVE_GONE = (*WENT, SendState.SENDING, SendState.UNKNOWN)
LOST = (SendState.FAILED, SendState.CANCELLED, SendState.EXPIRED)


class SendKind(StrEnum):
    JOURNEY = "journey"
    RESEND = "resend"
    DUPLICATE = "duplicate"
    """A step that two merged contacts both had. Only the other one's counts, and this never starts again."""
    REPLY = "reply"
    OPENING = "opening"
    """Staff start a conversation, or reopen one with a template."""
    THANKS = "thanks"
    """For a score."""
    OUT_OF_HOURS = "out_of_hours"
    TEST = "test"


BY_STAFF = (SendKind.REPLY, SendKind.OPENING)
AUTOMATIC_ANSWERS = (SendKind.THANKS, SendKind.OUT_OF_HOURS)
