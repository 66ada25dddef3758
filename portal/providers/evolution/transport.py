"""Calls Evolution API, and says what each of its answers means for a message."""

import time
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from portal.providers import http
from portal.providers.whatsapp import Fault, Message, Outcome, ProviderError, Result

WEBHOOK_EVENTS = ["MESSAGES_UPDATE", "MESSAGES_UPSERT", "CONNECTION_UPDATE"]
TRUST_OPEN_SECONDS = 5
_seen_open: dict["Evolution", float] = {}


@dataclass(frozen=True)
class Evolution:
    base_url: str | None
    instance: str
    api_key: str = field(repr=False)
    webhook_secret: str = field(default="", repr=False)

    def send(self, message: Message) -> Outcome:
        if self.base_url is None:
            return Outcome(Result.NOT_SENT, fault=Fault.NOT_CONFIGURED, detail="EVOLUTION_API_URL")
        body = {"number": message.phone.removeprefix("+"), "text": message.text, "linkPreview": False}
        try:
            response = http.client().post(self._url("message/sendText"), json=body, headers={"apikey": self.api_key})
        except httpx.HTTPError as error:
            return http.outcome_of(error)
        return _classify(response)

    def check(self) -> Fault | None:
        if self.base_url is None:
            return Fault.NOT_CONFIGURED
        try:
            response = http.client().get(self._url("instance/connectionState"), headers={"apikey": self.api_key})
        except httpx.HTTPError as error:
            return http.outcome_of(error).fault
        match http.body_of(response):
            case {"instance": dict(instance)} if response.is_success:
                return None if instance.get("state") == "open" else Fault.DISCONNECTED
        return _classify(response).fault

    def connect_webhook(self, url: str) -> None:
        if self.base_url is None:
            raise ProviderError(Fault.NOT_CONFIGURED)
        webhook = {"enabled": True, "url": url, "headers": {"X-Hook-Secret": self.webhook_secret}}
        webhook |= {"byEvents": False, "base64": False, "events": WEBHOOK_EVENTS}
        with http.as_provider_error():
            response = http.client().post(
                self._url("webhook/set"), json={"webhook": webhook}, headers={"apikey": self.api_key}
            )
        if not response.is_success:
            raise ProviderError(_classify(response).fault or Fault.UNCLEAR_ANSWER)

    def _url(self, call: str) -> str:
        return f"{self.base_url}/{call}/{quote(self.instance, safe='')}"


class CheckedEvolution(Evolution):
    """Asks for the connection's state first: sending to a closed or ailing instance can end as "maybe sent"."""

    def send(self, message: Message) -> Outcome:
        if time.monotonic() - _seen_open.get(self, -TRUST_OPEN_SECONDS) >= TRUST_OPEN_SECONDS:
            if fault := self.check():
                fault = fault if fault.stops_sender or fault.is_temporary else Fault.UNAVAILABLE
                return Outcome(Result.NOT_SENT, fault=fault, detail="connectionState")
            _seen_open[self] = time.monotonic()
        outcome = super().send(message)
        if outcome.fault:
            _seen_open.pop(self, None)
        return outcome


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
        case 503, _ if "LICENSE_REQUIRED" in response.text:
            fault = Fault.NOT_CONFIGURED
        case 500, _ if "Connection Closed" in response.text:
            fault = Fault.DISCONNECTED
        case 400, _ if "Connection Closed" in response.text:
            result, fault = Result.MAYBE_SENT, Fault.DISCONNECTED
        case _:
            # Evolution answers 400 for failures both before and after transmission.
            result = Result.MAYBE_SENT
    return Outcome(result, fault=fault, detail=f"HTTP {response.status_code}")
