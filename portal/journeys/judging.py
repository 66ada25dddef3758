"""Puts an entrant or a send to the engine's decisions, with the facts that each one takes."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from sqlalchemy.orm import Session

from portal.automations import variables
from portal.automations.models import Automation, Step
from portal.automations.wording import is_deliverable
from portal.conditions.base import Case
from portal.conditions.rules import Conditions, given
from portal.contacts.ledger import refusal_heard_at, refusal_of_phone
from portal.contacts.merges import phone_keys_of
from portal.contacts.rules import Consent, Purpose
from portal.core.phones import is_filler, match_key
from portal.journeys import automatic_answers, restores
from portal.journeys.ai_text import is_by_ai
from portal.journeys.daily_limits import was_greeted_today
from portal.journeys.doubts import is_phone_in_doubt
from portal.journeys.facts import Facts
from portal.journeys.forecast import filler_in, gap_in, timing_of
from portal.journeys.holdout import is_held_out
from portal.journeys.openings import reason_against_opening
from portal.journeys.repeats import twin_of, words_of, would_repeat
from portal.journeys.rules import EntryFacts, EntryVerdict, SendFacts, SendTiming, StopFacts, decide_entry
from portal.messages.models import Run, Send
from portal.messages.states import AUTOMATIC_ANSWERS, MAY_HAVE_GONE, PENDING, SendKind, SendState
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.senders.queries import has_asked_since
from portal.shops.models import Shop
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
    sender_id = automation.sender_for(entrant.company_id, entrant.contact.sender_id)
    entry = EntryFacts(
        facts.stop_facts(automation, entrant),
        sender_id,
        sender_id if automation.shop_sender else automation.sender_id,
        covers_shop=automation.covers(entrant.company_id),
        lacks=entrant.lacks,
        has_identity=entrant.identity is not None,
        has_entered=has_entered,
        may_return=bool(automation.trigger.revived_by_entry),
        due_times=[entrant.anchor_at + step.offset for step in steps] if entrant.anchor_at else [],
        only_ahead=only_ahead,
        unmet=_unmet(facts, automation.conditions, entrant, entrant.occurred_at or facts.now),
    )
    return decide_entry(entry, facts.now)


def send_facts(
    facts: Facts,
    send: Send,
    sender: Sender,
    held_by: Reason | None = None,
    outdated: Reason | None = None,
    sender_is_full: bool = False,
) -> SendFacts:
    """Gathers the facts of a due send. The dispatcher adds what holds it, what edit ends it, and if it has room."""
    run, step = send.run, send.step
    if run is None or step is None:
        return _facts_without_a_run(facts, send, sender, held_by, sender_is_full)
    automation, contact, cap = run.automation, run.contact, facts.organization.daily_message_cap
    held_by = held_by or gap_in(automation, step, run.company_id, sender) or _doubt(facts, run, step, sender)
    held_by = held_by or restores.wait_for_confirmation(facts, send, run)
    timing = dataclasses.replace(
        timing_of(automation, step, send.kind, send.due_at, held_by, run.company_id),
        previous_step_until=previous_step_until(send, run.sends, facts.now),
        cap_reached=cap is not None and facts.count_sent_today(contact, automation.purpose) >= cap,
    )
    found = SendFacts(
        timing,
        facts.reason_to_stop(run, step, sender) or outdated or filler_in(run) or _already_greeted(facts, send, run),
        facts.restored_at,
        already_received=len(run.sends) > 1
        and would_repeat(send, run, run.sends, sender, values_for(facts, run), by_ai=is_by_ai(send, sender)),
        window_closed=not (step.template or step.versions or facts.window_is_open(sender, contact.phone)),
        over_marketing_cap=_is_over_marketing_cap(facts, run, step, sender),
        sender_is_full=sender_is_full,
        held_out=is_held_out(facts, send, run),
        was_due_earlier=restores.was_due_earlier(facts, send, run, step),
    )
    if send.is_hand_picked:
        return found
    twin = _twin(facts, run, step, sender) if automation.skip_repeats else None
    return dataclasses.replace(
        found,
        unmet=_unmet_by_step(facts, run, step),
        later_steps=_later_steps(facts, send, run, sender) if automation.latest_step_only else (),
        twin_sent_at=twin.started_at if twin else None,
        twin_is_sending=twin is not None and twin.state is SendState.SENDING,
    )


def _is_over_marketing_cap(facts: Facts, run: Run, step: Step, sender: Sender) -> bool:
    if (cap := facts.organization.marketing_cap) is None:
        return False
    return run.automation.purpose_of(step, sender) is Purpose.MARKETING and facts.count_offers(run.contact) >= cap


def _doubt(facts: Facts, run: Run, step: Step, sender: Sender) -> Reason | None:
    is_offer = run.automation.purpose_of(step, sender) is Purpose.MARKETING
    return Reason.STOP_IN_DOUBT if is_offer and facts.is_in_doubt(run.contact) else None


def _facts_without_a_run(facts: Facts, send: Send, sender: Sender, held_by: Reason | None, is_full: bool) -> SendFacts:
    phone, is_offer, cap = send.phone or "", send.purpose is Purpose.MARKETING, facts.organization.marketing_cap
    if is_offer and is_phone_in_doubt(facts.session, send.organization_id, phone):
        held_by = held_by or Reason.STOP_IN_DOUBT
    elif send.kind is SendKind.THANKS and facts.connection and facts.connection.holds_sends:
        held_by = held_by or Reason.PAUSED  # Not its whole queue, in which staff's answers go on.
    timing = timing_of(None, None, send.kind, send.due_at, held_by or automatic_answers.gap_in_thanks(send))
    if send.kind in AUTOMATIC_ANSWERS:
        timing = dataclasses.replace(timing, quiet_until=automatic_answers.quiet_until(facts.session, send))
    return SendFacts(
        timing,
        _stop_without_a_run(facts, send, sender),
        facts.restored_at,
        window_closed=send.template is None and not facts.window_is_open(sender, phone),
        over_marketing_cap=bool(is_offer and cap and send.contact and facts.count_offers(send.contact) >= cap),
        sender_is_full=is_full,
    )


def _stop_without_a_run(facts: Facts, send: Send, sender: Sender) -> Reason | None:
    phone, purpose = send.phone or "", send.purpose or Purpose.SERVICE
    moved = Reason.PHONE_CHANGED if send.contact and send.contact.phone_key != match_key(phone) else None
    if send.kind is SendKind.OPENING:
        return reason_against_opening(facts.session, sender, phone, send.contact, purpose, facts.now) or moved
    if send.kind is SendKind.REPLY:
        refusal = refusal_of_answer(facts.session, sender, phone, facts.now)
    else:
        refusal = refusal_of_phone(facts.session, send.organization_id, phone, purpose)
    if refusal:  # A bare phone needs no consent on record, so only its refusal counts.
        return StopFacts(refusal).reason_to_stop if refusal.is_refused else Reason.OFFERS_REFUSED
    if send.kind is SendKind.THANKS:
        return automatic_answers.reason_to_stop_thanks(facts, send) or moved
    return Reason.FILLER_PHONE if send.kind is SendKind.TEST and is_filler(phone) else None


def refusal_of_answer(session: Session, sender: Sender, phone: str, now: datetime) -> Consent | None:
    """The refusal that bars an answer to a phone. Whoever wrote after we learnt of it may be answered."""
    refusal = refusal_of_phone(session, sender.organization_id, phone)
    since = refusal_heard_at(session, sender.organization_id, phone) if refusal else None
    return None if since and has_asked_since(session, sender, phone, since, now) else refusal


def _unmet(
    facts: Facts,
    conditions: Conditions,
    about: Run | Entrant,
    began_at: datetime,
    first_message_at: datetime | None = None,
) -> Conditions | None:
    """The first condition that does not hold, with its value."""
    if not conditions:
        return None
    items, total = _contents(facts, about)
    for condition, value in given(conditions):
        orders = facts.orders_of(about.contact) if condition.reads_orders else ()
        loaded = facts.loaded_for(condition)
        if not condition.holds(
            value, Case(facts.now, about.contact, about.order, items, total, began_at, first_message_at, orders, loaded)
        ):
            return {condition.code: value}
    return None


def _contents(facts: Facts, about: Run | Entrant) -> tuple[Sequence[str], Decimal]:
    """The order's items and total. An event that lists the whole order is judged on its own, whatever came since."""
    if isinstance(about, Entrant) and about.event and about.event.lists_whole_order:
        return about.event.descriptions, about.event.total
    return (facts.items_of(about.order), about.order.total or Decimal(0)) if about.order else ((), Decimal(0))


def _unmet_by_step(facts: Facts, run: Run, step: Step) -> Conditions | None:
    if not step.conditions:
        return None
    # A message skipped as a repeat stands for the identical one that went, which the customer may have answered.
    went = (each.started_at if each.state in MAY_HAVE_GONE else each.twin_sent_at for each in run.sends)
    # A yearly run is stored up to a year ahead, and begins with its first step.
    began_at = run.occurred_at or min(each.due_at for each in run.sends)
    return _unmet(facts, step.conditions, run, began_at, min(filter(None, went), default=None))


def _later_steps(facts: Facts, send: Send, run: Run, sender: Sender) -> list[SendTiming]:
    """The timing of the run's later sends that are due and would go. Steps with one offset go together."""
    return [
        timing_of(run.automation, other.step, other.kind, other.due_at, None, run.company_id)
        for other in run.sends
        if other.state is SendState.SCHEDULED and other.kind is SendKind.JOURNEY and other.step
        if send.due_at < other.due_at <= facts.now and is_deliverable(other.step.as_draft(), sender)
        if not (gap_in(run.automation, other.step, run.company_id, sender) or _doubt(facts, run, other.step, sender))
        if not (facts.reason_to_stop(run, other.step, sender) or _unmet_by_step(facts, run, other.step))
        if not _is_over_marketing_cap(facts, run, other.step, sender)
    ]


def _twin(facts: Facts, run: Run, step: Step, sender: Sender) -> Send | None:
    others = facts.possible_twins(run.contact, step, words_of(step, sender, values_for(facts, run)))
    to_another_phone = any(each.phone != run.contact.phone for each in others)
    merged = phone_keys_of(facts.session, [run.contact])[run.contact.id] if to_another_phone else ()
    return twin_of(run, step, others, sender, lambda its: values_for(facts, its), merged) if others else None


def _already_greeted(facts: Facts, send: Send, run: Run) -> Reason | None:
    is_greeting = run.automation.trigger.is_yearly and not send.is_hand_picked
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


def values_of(run: Run, shops: dict[str, str], organization_name: str, shop: Shop | None = None) -> dict[str, str]:
    of_person = variables.of_person(run.contact.name, shops.get(run.company_id or "") or organization_name)
    return run.data | of_person | variables.of_shop(shop)


def values_for(facts: Facts, run: Run) -> dict[str, str]:
    return values_of(run, facts.shops, facts.organization.name, facts.shop(run.company_id))
