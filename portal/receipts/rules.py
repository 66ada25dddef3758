"""When a receipt moves a send, and what a customer's words ask for."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import StrEnum

from portal.core.i18n import lazy
from portal.core.text import fold
from portal.journeys.reasons import WENT, SendState
from portal.providers.news import Content, Status


class Wish(StrEnum):
    OPT_OUT = "opt_out"
    OPT_IN = "opt_in"


_WORDS = dict.fromkeys(("sair", "parar", "cancelar", "stop"), Wish.OPT_OUT) | {"voltar": Wish.OPT_IN}
PREFERENCES = (Content.MARKETING_STOPPED, Content.MARKETING_RESUMED)
"""Switches in WhatsApp's settings. They are no messages, and open no window."""

CONTENT_LABELS = {
    Content.IMAGE: lazy("Photo"),
    Content.AUDIO: lazy("Audio"),
    Content.VIDEO: lazy("Video"),
    Content.DOCUMENT: lazy("Document"),
    Content.STICKER: lazy("Sticker"),
    Content.LOCATION: lazy("Location"),
    Content.REACTION: lazy("Reaction"),
    Content.OTHER: lazy("A kind of message that the portal cannot show"),
    Content.MARKETING_STOPPED: lazy("Turned off offers in WhatsApp's settings"),
    Content.MARKETING_RESUMED: lazy("Turned offers back on in WhatsApp's settings"),
}


def wish_in(content: Content, text: str) -> Wish | None:
    """Only the word by itself counts: "vou sair às 18h" asks for nothing."""
    if content is Content.MARKETING_STOPPED:
        return Wish.OPT_OUT
    return _WORDS.get(fold(text).replace(" ", "")) if content is Content.TEXT else None


def calls_for_answer(content: Content) -> bool:
    return content is not Content.REACTION and content not in PREFERENCES


def date_of_opt_in(
    written_at: datetime, opt_outs: Iterable[tuple[datetime, datetime]], now: datetime
) -> datetime | None:
    """Places it after the opt-outs that were written before it. None if the customer has opted out since.

    Each opt-out is a pair: when it was written, and when it was received, which is its date in the ledger.
    """
    dates = [written_at]
    for opt_out_written_at, received_at in opt_outs:
        if opt_out_written_at > written_at:
            return None
        dates.append(received_at + timedelta(microseconds=1))
    return min(max(dates), now)


def moves(status: Status, state: SendState, *, has_failed: bool) -> bool:
    """Sent, failed, delivered, read: the furthest stands, whatever the order of arrival.

    `has_failed` is whether a receipt has already reported this very attempt as failed.
    """
    match status:
        case Status.SENT:
            return state not in WENT and not has_failed
        case Status.FAILED:
            return state in (SendState.SENDING, SendState.UNKNOWN, SendState.SENT)
        case Status.DELIVERED:
            return state not in (SendState.DELIVERED, SendState.READ)
        case Status.READ:
            return state is not SendState.READ
