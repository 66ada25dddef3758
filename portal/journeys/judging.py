"""Puts an entrant or a send to the engine's decisions, with the facts that each one takes."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime

from portal.automations import variables
from portal.automations.models import Automation, Step
from portal.contacts.ledger import refusal_of_phone
from portal.journeys.ai_text import is_by_ai
from portal.journeys.daily_limits import count_today, was_greeted_today
from portal.journeys.facts import Facts
from portal.journeys.forecast import timing_of
from portal.journeys.repeats import would_repeat
from portal.journeys.rules import EntryFacts, EntryVerdict, SendFacts, SendTiming, StopFacts, decide_entry
from portal.messages.models import Run, Send
from portal.messages.states import PENDING, SendKind, SendState
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.triggers.base import Entrant


def judge_entry(
    facts: Facts,
    automation: Automation,
    entrant: Entrant,
    steps: Sequence[Step] = (),
    *,
    has_entered: bool = False,
    only_ahead: bool = False,
) -> EntryVerdict:
    """Whether the entrant enters. `steps` are those that it would get."""
    entry = EntryFacts(
        facts.stop_facts(automation, entrant),
        entrant.contact.sender_id,
        automation.sender_id,
        covers_shop=automation.covers(entrant.company_id),
        lacks=entrant.lacks,
        has_identity=entrant.identity is not None,
        has_entered=has_entered,
        may_return=bool(automation.trigger.revived_by_entry),
        due_times=[entrant.anchor_at + step.offset for step in steps] if entrant.anchor_at else [],
        only_ahead=only_ahead,
    )
    return decide_entry(entry, facts.now)


def send_facts(
    facts: Facts, send: Send, sender: Sender, held_by: Reason | None = None, outdated: Reason | None = None
) -> SendFacts:
    """All that decides a due send. The dispatcher adds what holds it and what edit ends it; a rehearsal has neither."""
    run, step = send.run, send.step
    if run is None or step is None:
        refusal = refusal_of_phone(facts.session, send.organization_id, send.phone or "")
        return SendFacts(
            SendTiming(send.due_at, held_by=held_by),
            StopFacts(refusal).reason_to_stop if refusal else None,
            facts.restored_at,
            window_closed=send.template is None and not facts.window_is_open(sender, send.phone or ""),
        )
    automation, contact, cap = run.automation, run.contact, facts.organization.daily_message_cap
    timing = dataclasses.replace(
        timing_of(automation, step, send.kind, send.due_at, held_by),
        previous_step_until=previous_step_until(send, run.sends, facts.now),
        cap_reached=cap is not None and count_today(facts.recent_sends_to(contact), facts.now) >= cap,
    )
    return SendFacts(
        timing,
        facts.reason_to_stop(run) or outdated or _already_greeted(facts, send, run),
        facts.restored_at,
        already_received=would_repeat(
            send, run, run.sends, sender, values_for(facts, run), by_ai=is_by_ai(send, sender)
        ),
        window_closed=step.template is None and not facts.window_is_open(sender, contact.phone),
    )


def _already_greeted(facts: Facts, send: Send, run: Run) -> Reason | None:
    is_greeting = run.automation.trigger.is_yearly and send.kind is SendKind.JOURNEY
    if is_greeting and was_greeted_today(run, facts.recent_sends_to(run.contact), facts.now):
        return Reason.ALREADY_GREETED
    return None


def previous_step_until(send: Send, others: Sequence[Send], now: datetime) -> datetime | None:
    waits = [
        other.next_try_at if other.state is SendState.SCHEDULED else now
        for other in others
        if other.run_id == send.run_id and other.state in PENDING and (other.due_at, other.id) < (send.due_at, send.id)
    ]
    return max(filter(None, waits), default=None)


def values_of(run: Run, shops: dict[str, str], organization_name: str) -> dict[str, str]:
    return run.data | variables.of_person(run.contact.name, shops.get(run.company_id or "") or organization_name)


def values_for(facts: Facts, run: Run) -> dict[str, str]:
    return values_of(run, facts.shops, facts.organization.name)
