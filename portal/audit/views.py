from dataclasses import dataclass
from typing import Any

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from portal.accounts.guards import actor, allow, may_open
from portal.accounts.models import Affiliation, Organization, User
from portal.accounts.queries import names_of
from portal.accounts.rules import ADMINISTRATORS, SYSTEM
from portal.audit import queries
from portal.audit.models import AuditEntry
from portal.audit.rules import SENTENCES
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core.database import Record, among
from portal.emails.models import EmailMessage
from portal.emails.queries import readable_in
from portal.imports.models import Import
from portal.messages.models import Send
from portal.orders.models import Order
from portal.rb_events.models import Event
from portal.senders.models import Agent, Sender
from portal.shops.models import Shop
from portal.web.paging import Page, newest_first
from portal.web.requests import db, text_argument

blueprint = Blueprint("audit", __name__, url_prefix="/audit")

# For each kind of target: its model, the attribute that names it, and its page with that page's argument.
_KINDS: dict[str, tuple[type[Record], str, str, str]] = {
    "affiliation": (Affiliation, "full_label", "people.show", "affiliation_id"),
    "agent": (Agent, "name", "senders.agent", "agent_id"),
    "automation": (Automation, "name", "automations.show", "automation_id"),
    "contact": (Contact, "name", "contacts.show", "contact_id"),
    "email": (EmailMessage, "", "emails.show", "message_id"),
    "event": (Event, "order_number", "rb_events.event", "event_id"),
    "import": (Import, "filename", "imports.show", "import_id"),
    "order": (Order, "number", "", ""),
    "organization": (Organization, "name", "system.rename_organization", "organization_id"),
    "send": (Send, "", "messages.send", "send_id"),
    "sender": (Sender, "name", "senders.show", "sender_id"),
    "shop": (Shop, "name", "shops.show", "shop_id"),
    "user": (User, "name", "system.show_user", "user_id"),
}


@dataclass(frozen=True)
class Target:
    name: str = ""
    url: str | None = None


def _targets(page: Page[AuditEntry]) -> dict[int, Target]:
    """Each entry's target, with its name as it is now. One that is gone keeps its number, with no link."""
    targets = {entry.id: Target(f"#{entry.target_id}" if entry.target_id else "") for entry in page}
    for kind in {entry.target_kind for entry in page} & _KINDS.keys():
        model, naming, endpoint, argument = _KINDS[kind]
        entries = [entry for entry in page if entry.target_kind == kind]
        readable = readable_in(actor().scope) if model is EmailMessage else select(model)
        for record in db().scalars(readable.where(among(model.id, (entry.target_id for entry in entries)))):
            has_page = endpoint and may_open(endpoint) and not getattr(record, "deleted_at", None)
            arguments: dict[str, Any] = {argument: record.id}
            name = getattr(record, naming, "") or f"#{record.id}"
            target = Target(name, url_for(endpoint, **arguments) if has_page else None)
            targets |= {entry.id: target for entry in entries if entry.target_id == record.id}
    return targets


@blueprint.get("")
@allow(ADMINISTRATORS | SYSTEM)
def index() -> ResponseReturnValue:
    page = newest_first(queries.entries(actor().scope, text_argument("action")), AuditEntry)
    return render_template(
        "audit/index.html",
        page=page,
        sentences=dict(sorted(SENTENCES.items(), key=lambda item: str(item[1]))),
        names=names_of(db(), (entry.affiliation_id for entry in page)),
        targets=_targets(page),
    )
