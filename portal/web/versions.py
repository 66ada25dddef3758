"""A form carries the version of what it showed, and acts only if that still holds under the lock."""

import hashlib
from collections.abc import Callable
from typing import TypeVar

from flask import request

from portal.core.database import recheck_under_lock
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.web.fields import Form
from portal.web.requests import db

F = TypeVar("F", bound=Form)
VERSION_FIELD = "form_version"


def version_of(*shown: object) -> str:
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:32]


def require_version(current: Callable[[], str], field: str = VERSION_FIELD) -> None:
    """Has the next use case refuse if the posted version is no longer `current`. For buttons and confirmations."""

    def check() -> None:
        if posted != current():
            raise RefusedError(_("This has changed since you opened the page, so nothing was done. Look at it again."))

    if posted := request.form.get(field):
        recheck_under_lock(db(), check)


def editing(build: Callable[..., F]) -> F:
    """The form that edits a stored record. With `formdata=None`, `build` must give it as the record is then.

    The first use case after the form validates refuses if the record has changed, and the form then shows both.
    """
    form, posted = build(), request.form.get(VERSION_FIELD)

    def check() -> None:
        stored = build(formdata=None)
        form.version = _version_of_fields(stored)
        if form.version != posted and (differences := form.differences_from(stored)):
            form.conflict = differences
            raise RefusedError(_("This was changed after you opened it, so nothing was saved."))

    form.version = posted or _version_of_fields(build(formdata=None) if form.is_submitted() else form)
    form.recheck = check if posted else None
    return form


def _version_of_fields(form: Form) -> str:
    return version_of([(field.name, field.data) for field in form.all_fields()])
