from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from ipaddress import ip_address
from urllib.parse import urlsplit

from portal.core.codes import Labelled
from portal.core.i18n import lazy

PREVIOUS_SECRET_LIFETIME = timedelta(hours=24)
MAX_ID_LENGTH = 128


class Status(Labelled):
    UNCONFIGURED = "unconfigured", lazy("No credential yet")
    PAUSED = "paused", lazy("Paused")
    ERROR = "error", lazy("Needs attention")
    RECEIVING = "receiving", lazy("Receiving events")
    WAITING = "waiting", lazy("Waiting for the first event")


class Case(StrEnum):
    """The cases of homologation that leave no event of their own behind."""

    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    UNAVAILABLE = "unavailable"
    BIRTHDAY_BY_EVENT = "birthday_by_event"
    BIRTHDAY_BY_IMPORT = "birthday_by_import"


@dataclass(frozen=True)
class ConnectionDraft:
    rb_aces_id: str
    companies: Mapping[str, str]
    active: bool = True
    base_url: str = ""
    technical_contact_name: str = ""
    technical_contact_email: str = ""
    token: str = field(default="", repr=False)
    """Empty keeps the stored one."""
    same_rb: bool = False
    """The administrator's word that a new base URL leads to the same database."""


def status_of(*, configured: bool, open_to_events: bool, has_error: bool, has_events: bool) -> Status:
    if not configured:
        return Status.UNCONFIGURED
    if not open_to_events:
        return Status.PAUSED
    if has_error:
        return Status.ERROR
    return Status.RECEIVING if has_events else Status.WAITING


def secret_place(connection_id: int) -> str:
    return f"connections/{connection_id}/secret"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class EventType(Labelled):
    SALE = "venda_convertida", lazy("Sale converted")
    RELEASE = "mercadoria_liberada", lazy("Goods released")
    DELIVERY = "venda_entregue", lazy("Sale delivered")
    CANCELLATION = "pedido_cancelado", lazy("Order cancelled")
    REVOCATION = "consentimento_revogado", lazy("Consent revoked")
