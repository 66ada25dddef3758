"""Wires the features into one Flask application."""

import importlib
from pathlib import Path

from flask import Flask
from sqlalchemy import MetaData

from portal.accounts import guards
from portal.core import logs
from portal.core.database import Base
from portal.core.memory import loading_for_good, share_one_heap
from portal.core.settings import settings
from portal.released.endpoints import url_of_renamed
from portal.submissions import drafts, repeats
from portal.web import errors, requests, security, templating, tracing
from portal.web.front.server import Front
from portal.web.unread_bodies import close_after_unread_body

BLUEPRINTS = (
    "accounts.views.login",
    "accounts.views.people",
    "accounts.views.security",
    "accounts.views.system",
    "audit.views",
    "automations.views.approvals",
    "automations.views.editor",
    "automations.views.listing",
    "automations.views.ready",
    "automations.views.restores",
    "calls.views",
    "campaigns.views.making",
    "campaigns.views.pages",
    "connections.api",
    "connections.views",
    "contacts.views.history",
    "contacts.views.notes",
    "contacts.views.pages",
    "contacts.views.tags",
    "conversations.views.actions",
    "conversations.views.pages",
    "conversations.views.settings",
    "costs.views",
    "dashboard.views",
    "emails.views",
    "going_live.views",
    "help.views",
    "imports.views",
    "media.views",
    "merging.views",
    "messages.views",
    "notifications.views",
    "numbers.views",
    "operations.probes",
    "operations.views",
    "opportunities.views",
    "pairing.views",
    "pictures.views",
    "privacy.views",
    "rb_events.api",
    "rb_events.views",
    "rehearsal.views",
    "results.views",
    "retention.views",
    "scores.views",
    "senders.views",
    "shops.views.pages",
    "submissions.views",
    "whatsapp_inbound.api",
    "whatsapp_inbound.views",
)


def create_app() -> Flask:
    all_tables()
    app = Flask("portal")
    app.json.ensure_ascii = app.json.sort_keys = False  # type: ignore[attr-defined]
    for part in (tracing, requests, security, drafts):
        part.init_app(app)
    guards.init_app(app, repeats.init_app)
    for part in (security.csrf, templating, errors):
        part.init_app(app)
    for name in BLUEPRINTS:
        app.register_blueprint(importlib.import_module(f"portal.{name}").blueprint)
    app.url_build_error_handlers.append(url_of_renamed)
    app.wsgi_app = close_after_unread_body(app.wsgi_app)  # type: ignore[method-assign, assignment]
    return app


def create_front() -> Front:
    """What each process of `jornadas web` serves."""
    logs.configure(settings().log_level)
    share_one_heap()
    with loading_for_good():
        return Front(create_app(), guards.organization_of)


def all_tables() -> MetaData:
    """Loads every feature's models. Foreign keys name tables by string, so none resolves until all are loaded."""
    for models in sorted(Path(__file__).parent.glob("*/models.py")):
        importlib.import_module(f"portal.{models.parent.name}.models")
    return Base.metadata
