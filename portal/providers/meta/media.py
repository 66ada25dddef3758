"""Uploads the files of messages, remembering the id that Meta gave to each picture, and downloads customers'."""

import re
import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache

import httpx

from portal.core import clock
from portal.providers import http
from portal.providers.events import number
from portal.providers.meta.graph import Graph, GraphError, text_at
from portal.providers.sockets import deadline
from portal.providers.whatsapp import (
    MAX_MEDIA_BYTES,
    Document,
    Fault,
    Image,
    MediaTooLargeError,
    Outcome,
    ProviderError,
    Result,
)

UPLOAD_SECONDS = 20
"""With the wait for another thread's upload. Two of these and two sends fit in the time of one attempt."""
REMEMBERED = timedelta(hours=6)
"""Meta keeps a picture for 30 days. One that it loses may show only in receipts, which cannot reach this process."""
MEDIA_DOMAINS = (".fbsbx.com", ".fbcdn.net", ".whatsapp.net")
_MEDIA_ID = r"[\w-]{1,100}"


@dataclass
class Upload:
    """One picture on one number."""

    phone_number_id: str
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _latest: tuple[str, datetime] | None = None

    def media_id(self, graph: Graph, image: Image, instead_of: str | None = None) -> tuple[str, bool]:
        """Its id, and whether this call had to upload it. Raises ProviderError."""
        with deadline(UPLOAD_SECONDS), self._lock:
            if self._latest and self._latest[0] != instead_of and clock.now() < self._latest[1]:
                return self._latest[0], False
            self._latest = None
            self._latest = upload(graph, self.phone_number_id, image), clock.now() + REMEMBERED
            return self._latest[0], True


_finding = threading.Lock()


def upload_of(graph: Graph, phone_number_id: str, image: Image) -> Upload:
    with _finding:  # Threads that miss the cache together would each get their own.
        return uploads(graph.base_url, phone_number_id, image.digest)


@lru_cache(maxsize=4096)
def uploads(base_url: str, phone_number_id: str, digest: str) -> Upload:
    return Upload(phone_number_id)


def upload(graph: Graph, phone_number_id: str, image: Image) -> str:
    """Returns the media id. Raises ProviderError."""
    return _upload(graph, phone_number_id, "picture.jpg", image.content, "image/jpeg")


def upload_document(graph: Graph, phone_number_id: str, document: Document) -> str:
    """Returns the media id. Raises ProviderError."""
    return _upload(graph, phone_number_id, "document.pdf", document.content, "application/pdf")


def _upload(graph: Graph, phone_number_id: str, name: str, content: bytes, media_type: str) -> str:
    form, files = {"messaging_product": "whatsapp", "type": media_type}, {"file": (name, content, media_type)}
    return text_at(graph.ask("POST", f"{phone_number_id}/media", data=form, files=files), "id", _MEDIA_ID)


def download(graph: Graph, phone_number_id: str, media_id: str) -> bytes:
    """Asks for the file's address, which lasts five minutes, and fetches it.

    Raises MediaTooLargeError or ProviderError.
    """
    if not re.fullmatch(_MEDIA_ID, media_id):
        raise ProviderError(Fault.REJECTED)
    try:
        about = graph.ask("GET", media_id, params={"phone_number_id": phone_number_id})
    except GraphError as error:
        if error.subcode == 33:  # No such object, which here is the file and not the number.
            raise ProviderError(Fault.REJECTED) from None
        raise
    if (number(about.get("file_size")) or 0) > MAX_MEDIA_BYTES:
        raise MediaTooLargeError
    if not may_get_the_token(url := text_at(about, "url", r"[\x21-\x7e]{1,4000}"), graph.base_url):
        raise ProviderError(Fault.REJECTED)
    response = http.download("GET", url, MAX_MEDIA_BYTES, headers={"Authorization": f"Bearer {graph.token}"})
    if not response.is_success:
        raise ProviderError(Fault.UNAVAILABLE)
    return response.content


def may_get_the_token(url: str, graph_url: str) -> bool:
    """Whether the address is on the configured Graph host, or on one of Meta's own media hosts."""
    try:
        given, graph = httpx.URL(url), httpx.URL(graph_url)
    except httpx.InvalidURL:
        return False
    is_metas = (given.scheme, given.port) == ("https", None) and given.host.endswith(MEDIA_DOMAINS)
    is_graphs = (given.scheme, given.netloc) == (graph.scheme, graph.netloc)
    return (is_metas or is_graphs) and not given.userinfo


def outcome_of_failed_upload(error: ProviderError) -> Outcome:
    """The message never left, so even an upload without a clear answer may be tried again."""
    is_unclear = error.fault in (Fault.NO_ANSWER, Fault.UNCLEAR_ANSWER)
    cause = error.outcome.detail if isinstance(error, GraphError) else error.fault
    return Outcome(Result.NOT_SENT, fault=Fault.UNAVAILABLE if is_unclear else error.fault, detail=f"Upload: {cause}")
