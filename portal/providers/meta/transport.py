"""Sends through the Cloud API, and asks it about one number."""

import functools
from dataclasses import dataclass, field
from typing import Any

import httpx

from portal.core import deadlines
from portal.providers import http
from portal.providers.base import NumberFacts
from portal.providers.departures import Departures
from portal.providers.events import WarningEvent
from portal.providers.meta import media
from portal.providers.meta.account import TIER_FIELD, read_health, read_number
from portal.providers.meta.graph import Graph, GraphError
from portal.providers.meta.graph import outcome_of_code as outcome_of_code
from portal.providers.meta.subscription import Subscription
from portal.providers.sockets import deadline
from portal.providers.whatsapp import Fault, Image, Message, Outcome, ProviderError, Result

MOST_IN_A_SECOND = 80
"""Meta's limit on one number's messages."""
MAX_TEMPLATE_PAGES = 100
LISTING_SECONDS = 4 * deadlines.PROVIDER_SECONDS
"""For all the pages together."""
TEMPLATE_FIELDS = "name,language,status,category,components,quality_score,rejected_reason"
NUMBER_FIELDS = f"display_phone_number,verified_name,quality_rating,{TIER_FIELD}"


@functools.lru_cache(1024)
def _departures(base_url: str, phone_number_id: str) -> Departures:
    return Departures(MOST_IN_A_SECOND)


@dataclass(frozen=True)
class Meta:
    base_url: str
    phone_number_id: str
    waba_id: str
    access_token: str = field(repr=False)
    app_secret: str = field(default="", repr=False)
    verify_token: str = field(default="", repr=False)

    @property
    def graph(self) -> Graph:
        return Graph(self.base_url, self.access_token)

    @property
    def subscription(self) -> Subscription:
        return Subscription(self.graph, self.phone_number_id, self.waba_id, self.app_secret)

    def send(self, message: Message) -> Outcome:
        try:
            with deadline(deadlines.SEND_SECONDS):
                if message.image:
                    return self._send_picture(message, message.image)
                if message.document:
                    media_id = media.upload_document(self.graph, self.phone_number_id, message.document)
                    return self._post(_body(message, media_id))
                return self._post(_body(message, None))
        except ProviderError as error:
            return media.outcome_of_failed_upload(error)

    def _send_picture(self, message: Message, image: Image) -> Outcome:
        """Raises ProviderError if an upload fails."""
        upload = media.upload_of(self.graph, self.phone_number_id, image)
        media_id, is_new = upload.media_id(self.graph, image)
        outcome = self._post(_body(message, media_id))
        # A media id that Meta has dropped gets no code of its own. A refusal is certain, so nothing can go twice.
        if outcome.fault is Fault.REJECTED and not is_new:
            media_id, _ = upload.media_id(self.graph, image, instead_of=media_id)
            return self._post(_body(message, media_id))
        return outcome

    def _post(self, body: dict[str, Any]) -> Outcome:
        turn = _departures(self.base_url, self.phone_number_id).wait_for_turn()
        try:
            response = self.graph.request("POST", f"{self.phone_number_id}/messages", json=body, when_sent=turn.note)
        except httpx.HTTPError as error:
            return http.outcome_of(error)
        match http.body_of(response):
            case {"messages": [{"id": str(message_id)} as taken, *_]} if response.is_success and message_id:
                is_held = taken.get("message_status") == "held_for_quality_assessment"
                return Outcome(Result.ACCEPTED, message_id, is_under_review=is_held)
        return GraphError(response).outcome

    def mark_read(self, message_id: str) -> None:
        """Marks that message and those before it."""
        body = {"messaging_product": "whatsapp", "status": "read", "message_id": message_id}
        self.graph.ask("POST", f"{self.phone_number_id}/messages", json=body)

    def check(self) -> Fault | None:
        try:
            health = self.health()
        except ProviderError as error:
            return error.fault
        return health.fault if health else None

    def health(self) -> WarningEvent | None:
        return read_health(self.graph.ask("GET", self.phone_number_id, params={"fields": "health_status"}))

    def number_facts(self) -> NumberFacts:
        return read_number(self.graph.ask("GET", self.phone_number_id, params={"fields": NUMBER_FIELDS}))

    def connect_webhook(self, url: str) -> None:
        """Makes `url` the app's callback, given the app's secret, and subscribes the app to the business account."""
        if self.app_secret:
            self.subscription.register(url, self.verify_token)
            self.subscription.use_callback()
        else:
            self.subscription.join_account()

    def templates(self) -> list[dict[str, Any]]:
        """Fetches every page, or raises.

        `paging.next` is not followed: the token goes only to the configured address.
        """
        with deadline(LISTING_SECONDS):
            return self._template_pages()

    def _template_pages(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        query = {"fields": TEMPLATE_FIELDS, "limit": "100"}
        for _ in range(MAX_TEMPLATE_PAGES):
            match self.graph.ask("GET", f"{self.waba_id}/message_templates", params=query):
                case {"data": list(page), "paging": {"next": str(), "cursors": {"after": str(after)}}}:
                    found, query["after"] = found + page, after
                case {"data": list(page)}:
                    return found + page
                case _:
                    break
        raise ProviderError(Fault.UNCLEAR_ANSWER)


def _body(message: Message, media_id: str | None) -> dict[str, Any]:
    # The attempt's id comes back in receipts, which is what settles a call that got no answer.
    body = {"messaging_product": "whatsapp", "to": message.phone, "biz_opaque_callback_data": message.attempt_id}
    template = message.template
    if template and media_id:
        header = {"type": "header", "parameters": [{"type": "image", "image": {"id": media_id}}]}
        template = template | {"components": [header, *template.get("components", [])]}
    if template:
        return {**body, "type": "template", "template": template}
    caption = {"caption": message.text} if message.text else {}
    if media_id and message.document:
        return {**body, "type": "document", "document": {"id": media_id, "filename": message.document.name, **caption}}
    if media_id:
        return {**body, "type": "image", "image": {"id": media_id, **caption}}
    return {**body, "type": "text", "text": {"body": message.text, "preview_url": False}}
