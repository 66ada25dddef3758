"""Which files are kept, judged by their bytes and never by what their author calls them."""

import re
from datetime import timedelta
from typing import NamedTuple

import filetype

from portal.core.codes import Explained
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.pictures.rules import as_jpeg
from portal.providers.events import Content
from portal.providers.whatsapp import MAX_MEDIA_BYTES, MAX_MEDIA_MEGABYTES

KEPT_FOR = timedelta(days=90)
JPEG, PDF = "image/jpeg", "application/pdf"
MAX_NAME_LENGTH = 100


class MediaState(Explained):
    AWAITED = "awaited", lazy("Fetching the file…")
    STORED = "stored", lazy("The file is stored.")
    FAILED = "failed", lazy("The file could not be fetched.")
    TOO_LARGE = "too_large", lazy("The file was refused: it is over %(most)d MB.", most=MAX_MEDIA_MEGABYTES)
    MISTYPED = (
        "mistyped",
        lazy("The file was refused: it is not what it claims to be, or is of a kind that is not kept."),
    )
    EXPIRED = "expired", lazy("Files are kept for %(days)d days, and this one is older.", days=KEPT_FOR.days)


_IMAGES = {JPEG: "jpg", "image/png": "png", "image/webp": "webp"}
_AUDIO = {"audio/ogg": "ogg", "audio/mpeg": "mp3", "audio/mp4": "m4a", "audio/aac": "aac", "audio/amr": "amr"}
_OFFICE = {
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/vnd.oasis.opendocument.text": "odt",
    "application/vnd.oasis.opendocument.spreadsheet": "ods",
}
EXTENSIONS = {**_IMAGES, **_AUDIO, **_OFFICE, PDF: "pdf", "text/plain": "txt"}
KEPT_TYPES = {Content.IMAGE: _IMAGES.keys(), Content.AUDIO: _AUDIO.keys(), Content.DOCUMENT: EXTENSIONS.keys()}


class File(NamedTuple):
    kind: Content
    media_type: str
    name: str
    content: bytes


def type_of(kind: Content, claimed: str, content: bytes) -> str | None:
    """The type to serve a customer's file as, or None to refuse it."""
    claimed, found = claimed.partition(";")[0].strip().lower(), filetype.guess_mime(content)
    if kind is Content.AUDIO and found == "video/mp4":  # Sound alone comes in the same container.
        found = "audio/mp4"
    if found is None and content and claimed == "text/plain":  # Text has no signature.
        found = claimed
    # Phones give pictures and sounds their neighbours' types, so only the family must agree.
    is_as_claimed = claimed not in EXTENSIONS or claimed.partition("/")[0] == (found or "").partition("/")[0]
    return str(found) if found in KEPT_TYPES[kind] and is_as_claimed else None


def file_name(given: str, media_type: str) -> str:
    """The given name in plain characters, ending as its content requires."""
    stem = re.sub(r"[^\w ()-]+", "_", re.sub(r"\.\w{1,5}$", "", given)).strip("_ ")[:MAX_NAME_LENGTH]
    return f"{stem or 'arquivo'}.{EXTENSIONS[media_type]}"


def too_many_bytes() -> str:
    return _("The file is over %(most)d MB. Choose a smaller one.", most=MAX_MEDIA_MEGABYTES)


def as_attachment(upload: bytes, name: str, field: str | None = None) -> File:
    """Checks what staff attach. A photo is written anew, without its metadata."""
    if len(upload) > MAX_MEDIA_BYTES:
        raise RefusedError(too_many_bytes(), field=field)
    if (found := filetype.guess_mime(upload)) == PDF:
        return File(Content.DOCUMENT, PDF, file_name(name, PDF), upload)
    if found not in _IMAGES:
        raise RefusedError(_("Attach a photo (JPEG, PNG or WebP) or a PDF."), field=field)
    return File(Content.IMAGE, JPEG, file_name(name, JPEG), as_jpeg(upload, field))
