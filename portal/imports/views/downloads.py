"""The list's download, and the streaming that every CSV file shares."""

from collections.abc import Callable, Iterable, Iterator

from flask import Response, request
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import STAFF
from portal.audit.service import record_read
from portal.contacts.views.filters import stated_audience
from portal.imports import writing
from portal.shops.views.filter import filter_by_shop
from portal.web.requests import db


def download(name: str, write: Callable[[Session], Iterable[str]]) -> Response:
    session = db()

    def chunks() -> Iterator[str]:
        with session:  # The request has closed it by the time that this streams. Opened again, it keeps its limits.
            yield from write(session)

    return Response(chunks(), mimetype="text/csv", headers={"Content-Disposition": f"attachment; filename={name}"})


@allow(STAFF)
def export() -> ResponseReturnValue:
    filter_by_shop(remembered=False)
    scope, history = organization_id(), bool(request.args.get("history"))
    where = stated_audience().filters(db(), scope)
    record_read(db(), actor(), "contact.exported", None)
    return download("contatos.csv", lambda session: writing.export_contacts(session, scope, True, history, where))
