"""Calls Evolution API, and says what each of its answers means for a message."""

import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx

from portal.core import clock, deadlines
from portal.providers import http
from portal.providers.base import Registration
from portal.providers.events import dig, identifier, items
from portal.providers.sockets import deadline
from portal.providers.whatsapp import MAX_MEDIA_BYTES, Fault, Message, Outcome, ProviderError, Result

WEBHOOK_EVENTS = ["MESSAGES_UPDATE", "MESSAGES_UPSERT", "MESSAGES_EDITED", "MESSAGES_DELETE", "CONNECTION_UPDATE"]
SECRET_HEADER = "X-Hook-Secret"
SEND_TIMEOUT = http.within(deadlines.NUMBER_LOOKUP_SECONDS)
KIND_TIMEOUT = http.within(5)
MOST_MEDIA_REPLY_BYTES = MAX_MEDIA_BYTES * 4 // 3 + 2**16
"""A file in base64, and what is said of it."""
TRUST_OPEN_SECONDS = 5
CONNECTING_GRACE = timedelta(minutes=2)
"""An instance reconnects by itself now and then. One that waits for its QR code is `connecting` too, for long."""
FORGET_CONNECTING = timedelta(minutes=10)
_seen_open: dict["Evolution", float] = {}
_seen_connecting: dict["Evolution", tuple[datetime, datetime]] = {}
"""The first and the latest time, since this process last saw another state."""


class StatusError(ProviderError):
    """Evolution answered with an HTTP error."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(_classify(response).fault or Fault.UNCLEAR_ANSWER)
        self.status = response.status_code
        # A wrong address gives 404 too.
        self.lacks_instance = self.status == 404 and "instance does not exist" in response.text


@dataclass(frozen=True)
class Evolution:
    base_url: str | None
    instance: str
    api_key: str = field(repr=False)
    webhook_secret: str = field(default="", repr=False)

    def send(self, message: Message) -> Outcome:
        if self.base_url is None:
            return Outcome(Result.NOT_SENT, fault=Fault.NOT_CONFIGURED, detail="EVOLUTION_API_URL")
        call, body = _call_for(message)
        try:
            response = self._request("POST", self.path(call), json=body, timeout=SEND_TIMEOUT)
        except httpx.HTTPError as error:
            return http.outcome_of(error)
        return _classify(response)

    def fetch_media(self, message_id: str) -> bytes:
        """Raises MediaTooLargeError or ProviderError."""
        if self.base_url is None:
            raise ProviderError(Fault.NOT_CONFIGURED)
        url = f"{self.base_url}/{self.path('chat/getBase64FromMediaMessage')}"
        body = {"message": {"key": {"id": message_id}}, "convertToMp4": False}
        response = http.download("POST", url, MOST_MEDIA_REPLY_BYTES, headers={"apikey": self.api_key}, json=body)
        if not response.is_success:
            raise StatusError(response)
        try:
            return base64.b64decode(dig(http.body_of(response), "base64"), validate=True)
        except (TypeError, ValueError):
            raise ProviderError(Fault.UNCLEAR_ANSWER) from None

    def mark_read(self, phone: str, message_ids: Sequence[str]) -> None:
        jid = f"{phone.removeprefix('+')}@s.whatsapp.net"
        keys = [{"id": each, "fromMe": False, "remoteJid": jid} for each in message_ids]
        self.ask("POST", self.path("chat/markMessageAsRead"), json={"readMessages": keys})

    def check(self) -> Fault | None:
        with deadline(deadlines.PROVIDER_SECONDS):
            return self._check_state() or self._check_kind()

    def connect_webhook(self, url: str) -> None:
        self.ask("POST", self.path("webhook/set"), json={"webhook": self.wanted_webhook(url)})

    def wanted_webhook(self, url: str) -> dict[str, Any]:
        webhook = {"enabled": True, "url": url, "headers": {SECRET_HEADER: self.webhook_secret}}
        return webhook | {"byEvents": False, "base64": False, "events": WEBHOOK_EVENTS}

    def registered_webhook(self) -> Registration:
        response = self.ask("GET", self.path("webhook/find"))
        match http.body_of(response):
            case {"url": str(url)} as found if url:
                has_secret = dig(found, "headers", SECRET_HEADER) == self.webhook_secret
                has_events = all(each in items(found, "events") for each in WEBHOOK_EVENTS)
                is_on = found.get("enabled") is True and not found.get("webhookByEvents")  # That lengthens the URL.
                return Registration(url, has_secret, is_on and has_events)
            case found if isinstance(found, dict) or response.content.strip() in (b"", b"null"):
                return Registration(None)
        raise ProviderError(Fault.UNCLEAR_ANSWER)

    def state(self) -> str | None:
        """`open`, `connecting`, `close` or `refused`; None for an instance that is not running."""
        instance = dig(http.body_of(self.ask("GET", self.path("instance/connectionState"))), "instance")
        if not isinstance(instance, dict):
            raise ProviderError(Fault.UNCLEAR_ANSWER)
        return identifier(instance.get("state"))

    def record(self) -> Any:
        """What Evolution has stored about the instance, its token included. None if it does not say."""
        query = {"instanceName": self.instance}
        try:
            found = http.body_of(self.ask("GET", "instance/fetchInstances", params=query, timeout=KIND_TIMEOUT))
        except ProviderError:
            return None  # Some servers keep this call from an instance's token, which is no reason to stop.
        return found[0] if isinstance(found, list) and len(found) == 1 else None

    def _check_state(self) -> Fault | None:
        try:
            state = self.state()
        except ProviderError as error:
            return error.fault
        if state == "connecting":
            return Fault.RECONNECTING if self._note_connecting() < CONNECTING_GRACE else Fault.DISCONNECTED
        _seen_connecting.pop(self, None)
        return None if state == "open" else Fault.DISCONNECTED

    def _note_connecting(self) -> timedelta:
        """Returns for how long the instance has been connecting."""
        now = clock.now()
        first, latest = _seen_connecting.get(self, (now, now))
        first = first if now - latest < FORGET_CONNECTING else now
        _seen_connecting[self] = first, now
        return now - first

    def _check_kind(self) -> Fault | None:
        """Refuses an instance backed by the Cloud API, where free text is accepted and then dropped by Meta."""
        return Fault.UNSUPPORTED_INSTANCE if dig(self.record(), "integration") == "WHATSAPP-BUSINESS" else None

    def path(self, call: str) -> str:
        return f"{call}/{quote(self.instance, safe='')}"

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return http.request(method, f"{self.base_url}/{path}", headers={"apikey": self.api_key}, **options)

    def ask(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Makes a call that sends no message. Raises ProviderError."""
        if self.base_url is None:
            raise ProviderError(Fault.NOT_CONFIGURED)
        with http.as_provider_error():
            response = self._request(method, path, **options)
        if not response.is_success:
            raise StatusError(response)
        return response


class CheckedEvolution(Evolution):
    """Asks for the connection's state first: sending to a closed or ailing instance can end as "maybe sent"."""

    def send(self, message: Message) -> Outcome:
        seen_open = _seen_open.get(self)
        if seen_open is None or time.monotonic() - seen_open >= TRUST_OPEN_SECONDS:
            # The instance's kind is costly to ask for, so only a first send, or one after a failure, does.
            if fault := self.check() if seen_open is None else self._check_state():
                fault = fault if fault.stops_sender or fault.is_temporary else Fault.UNAVAILABLE
                return Outcome(Result.NOT_SENT, fault=fault, detail="connectionState")
            _seen_open[self] = time.monotonic()
        outcome = super().send(message)
        if outcome.fault:
            _seen_open.pop(self, None)
        return outcome


def _call_for(message: Message) -> tuple[str, dict[str, Any]]:
    number = message.phone.removeprefix("+")
    if (file := message.document or message.image) is None:
        return "message/sendText", {"number": number, "text": message.text, "linkPreview": False}
    about = {"mediatype": "image", "mimetype": "image/jpeg", "fileName": "image.jpg"}
    if message.document:
        about = {"mediatype": "document", "mimetype": "application/pdf", "fileName": message.document.name}
    media = base64.b64encode(file.content).decode()
    return "message/sendMedia", {"number": number, "caption": message.text, "media": media, **about}


def _classify(response: httpx.Response) -> Outcome:
    result, fault = Result.NOT_SENT, Fault.UNCLEAR_ANSWER
    match response.status_code, http.body_of(response):
        case _, {"key": {"id": str(message_id)}} if response.is_success and message_id:
            return Outcome(Result.ACCEPTED, message_id)
        case 400, {"response": {"message": [{"exists": False}, *_]}}:
            fault = Fault.NOT_ON_WHATSAPP
        case 400, {"response": {"message": [list(), *_]}}:
            fault = Fault.REJECTED
        case 401 | 404, _:
            fault = Fault.BAD_CREDENTIALS
        case 429, _:
            fault = Fault.RATE_LIMITED
        case 503, _ if "LICENSE_REQUIRED" in response.text:
            fault = Fault.NOT_CONFIGURED
        case 500, _ if "Connection Closed" in response.text:
            fault = Fault.DISCONNECTED
        case 500, {"status": 500, "response": {"message": _}}:
            fault = Fault.UNAVAILABLE  # Evolution's own, which it gives only before it starts to send.
        case 400, _ if "Connection Closed" in response.text:
            result, fault = Result.MAYBE_SENT, Fault.DISCONNECTED
        case _:
            # Evolution answers 400 for failures both before and after transmission.
            result = Result.MAYBE_SENT
    return Outcome(result, fault=fault, detail=f"HTTP {response.status_code}")
