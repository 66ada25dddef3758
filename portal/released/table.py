"""Where each released module and name is now. Add a line whenever something public moves or is renamed."""

_WRAPPED = "portal.released.wrappers"

PACKAGES = {
    "portal.inbox": "portal.rb_events",
    "portal.overview": "portal.dashboard",
    "portal.receipts": "portal.whatsapp_inbound",
}
"""Renamed with their modules."""

MODULES: dict[str, tuple[str, ...]] = {
    "jobs.couriers": ("jobs.send_pool",),
    "portal.accounts.views.doorway": ("portal.accounts.views.login",),
    "portal.automations.forms": ("portal.automations.forms.step",),
    "portal.automations.ready": ("portal.automations.gallery",),
    "portal.automations.variables": ("portal.orders.variables",),
    "portal.contacts.queries": ("portal.contacts.search",),
    "portal.contacts.views": ("portal.contacts.views.pages",),
    "portal.inbox.rules": ("portal.rb_events.rules", "portal.connections.rules"),
    "portal.journeys.birthdays": ("portal.journeys.yearly",),
    "portal.journeys.by_hand": ("portal.journeys.services.manual",),
    "portal.journeys.counter": ("portal.journeys.services.contacts",),
    "portal.journeys.editing": ("portal.journeys.services.automations",),
    "portal.journeys.models": ("portal.messages.models", "portal.orders.models"),
    "portal.journeys.orders": ("portal.orders.book", "portal.orders.events"),
    "portal.journeys.queries": ("portal.messages.queries", "portal.orders.queries"),
    "portal.journeys.reasons": ("portal.reasons", "portal.messages.states"),
    "portal.journeys.returns": ("portal.journeys.retries",),
    "portal.journeys.routing": (
        "portal.journeys.services.senders",
        "portal.journeys.services.moves",
        "portal.journeys.services.sender_health",
    ),
    "portal.journeys.services.senders": ("portal.journeys.services.moves", "portal.journeys.services.sender_health"),
    "portal.journeys.situation": ("portal.journeys.facts",),
    "portal.journeys.views": ("portal.messages.views",),
    "portal.journeys.writing": ("portal.journeys.ai_text",),
    "portal.overview.calls": ("portal.calls.queries", "portal.calls.service"),
    "portal.overview.health": ("portal.operations.probes",),
    "portal.overview.rehearsal": ("portal.rehearsal.replay",),
    "portal.overview.rehearsal_history": ("portal.rehearsal.history",),
    "portal.overview.rehearsal_views": ("portal.rehearsal.views",),
    "portal.overview.results": ("portal.results.queries",),
    "portal.overview.timeline": ("portal.timeline.queries",),
    "portal.overview.views": ("portal.dashboard.views", "portal.calls.views"),
    "portal.privacy.leftovers": ("portal.privacy.import_data",),
    "portal.providers.evolution": ("portal.providers.evolution.transport",),
    "portal.providers.evolution_webhooks": ("portal.providers.evolution.webhook",),
    "portal.providers.meta": ("portal.providers.meta.transport",),
    "portal.providers.meta_webhooks": ("portal.providers.meta.webhook",),
    "portal.providers.news": ("portal.providers.events",),
    "portal.providers.smtp": ("portal.providers.smtp_client",),
}
"""Moved or split: a name that the old module lacks is looked for in these, in order."""

NAMES: dict[str, dict[str, str]] = {
    "jobs.couriers": {"Couriers": _WRAPPED, "couriers": _WRAPPED},
    "portal.automations.ready": {"JOURNEYS": _WRAPPED},
    "portal.automations.rules": {"Trigger": _WRAPPED},
    "portal.automations.variables": {"LABELS": _WRAPPED},
    "portal.calls.queries": {"callable_ids": _WRAPPED},
    "portal.cli.operations": dict.fromkeys(("backup", "hold_back", "restore"), "portal.cli.backups"),
    "portal.connections.queries": {"shops_of": "portal.shops.queries"},
    "portal.inbox.processing": {"as_order_event": _WRAPPED},
    "portal.journeys.birthdays": {"REVIVED": _WRAPPED, "plan": _WRAPPED, "run_identity": _WRAPPED},
    "portal.journeys.diagnostics": {"update": _WRAPPED},
    "portal.journeys.dispatch": {
        "Call": "portal.journeys.dispatch:StartedSend",
        "previous_step_until": "portal.journeys.judging",
        "values_of": "portal.journeys.judging",
    },
    "portal.journeys.editing": {"replan_birthdays": "portal.journeys.scheduling:replan_yearly"},
    "portal.journeys.services.automations": {"replan_yearly": "portal.journeys.scheduling"},
    "portal.journeys.enrolment": {"Enrolment": _WRAPPED, "REVIVED_BY_A_CORRECTION": _WRAPPED},
    "portal.journeys.orders": {"OrderEvent": _WRAPPED},
    "portal.journeys.rules": {
        "Grounds": "portal.journeys.rules:StopFacts",
        "SendKind": "portal.messages.states",
        "Timing": _WRAPPED,
        "anchor_of": "portal.triggers.dates",
        "birthday_in": _WRAPPED,
        "judge": _WRAPPED,
        "next_birthday": _WRAPPED,
    },
    "portal.journeys.scheduling": {
        "Agenda": "portal.journeys.scheduling:RunBatch",
        "CONSENT_REASONS": "portal.reasons",
        "cancel_groundless": _WRAPPED,
    },
    "portal.journeys.situation": {
        "Situation": "portal.journeys.facts:Facts",
        "grounds_of": _WRAPPED,
        "reason_to_pass_over": _WRAPPED,
    },
    "portal.journeys.today": {"Today": _WRAPPED},
    "portal.journeys.unprocessed": {"UnprocessedEvents": _WRAPPED},
    "portal.journeys.writing": {
        "Commission": "portal.journeys.ai_text:AiTextJob",
        "fulfil": _WRAPPED,
        "store": _WRAPPED,
    },
    "portal.overview.calls": {"callable_ids": _WRAPPED},
    "portal.overview.rehearsal_history": {"MESSAGE_TYPES": _WRAPPED, "birthdays_in": _WRAPPED},
    "portal.overview.views": {"outcome": "portal.results.views:index"},
    "portal.providers.news": {
        "ConnectionNews": "portal.providers.events:ConnectionEvent",
        "MessageNews": "portal.providers.events:ReplyEvent",
        "News": "portal.providers.events:ProviderEvent",
        "StatusNews": "portal.providers.events:StatusEvent",
        "TemplateNews": "portal.providers.events:TemplateEvent",
    },
    "portal.providers.whatsapp": {"Sandbox": "portal.providers.sandbox.transport"},
    "portal.receipts.api": dict.fromkeys(("evolution", "meta", "meta_handshake"), _WRAPPED),
    "portal.receipts.intake": dict.fromkeys(
        ("is_signed_for", "knows_secret", "receive_from_evolution", "receive_from_meta"), _WRAPPED
    ),
    "portal.receipts.replies": {"hear": _WRAPPED},
    "portal.receipts.statuses": {"note": _WRAPPED},
    "portal.senders.rules": {
        "Setting": "portal.providers.base",
        **dict.fromkeys(
            ("FREE_TEXT_WINDOW", "META_BURST", "META_MOST_IN_A_SECOND", "META_PER_SECOND", "Provider"), _WRAPPED
        ),
    },
    "portal.senders.service": {"meta_of": _WRAPPED},
}
"""Renamed, moved alone, or wrapped because their arguments changed: `module`, or `module:new_name`."""

ENDPOINTS = {
    "inbox.": "rb_events.",
    "journeys.": "messages.",
    "overview.called_": "calls.called_",
    "overview.outcome": "results.index",
    "overview.uncollected": "calls.uncollected",
    "overview.undelivered": "calls.undelivered",
    "overview.": "dashboard.",
}
"""For `url_for`: the start of an endpoint's name. The first that matches counts."""
