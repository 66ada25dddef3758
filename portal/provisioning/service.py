"""Applies a provisioning file: atomically, repeatably, and removing nothing."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Session

from portal.accounts import membership
from portal.accounts import queries as people
from portal.accounts import service as accounts
from portal.accounts.models import Organization
from portal.accounts.rules import Role
from portal.automations.gaps import gaps_of
from portal.automations.hours import SendingHours
from portal.automations.queries import automation_named, senders_of_draft
from portal.automations.rules import AutomationDraft, StepDraft, TemplateUse
from portal.connections.queries import connection_of
from portal.connections.rules import ConnectionDraft
from portal.conversations import saved_replies
from portal.core import clock, time_outs
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import speaking
from portal.core.settings import settings
from portal.journeys.services import automations as automation_service
from portal.journeys.services import senders as sender_service
from portal.journeys.services import shops as shop_service
from portal.pictures import service as pictures
from portal.providers.whatsapp import Fault, ProviderError
from portal.provisioning import campaigns, schema
from portal.rb_events import control
from portal.retention import service as retention
from portal.senders import templates, webhooks
from portal.senders.buttons import Button, Kind, arranged
from portal.senders.models import Sender
from portal.senders.queries import sender_named, senders_of
from portal.senders.rules import SenderDraft, check_settings
from portal.shops.calendar import ClosedDays
from portal.shops.queries import shops_by_id
from portal.shops.service import require_shops
from portal.whatsapp_inbound import out_of_hours
from portal.whatsapp_inbound.rules import check_quick_replies

log = logging.getLogger(__name__)
_Listing = list[Any] | Fault | None
"""A sender's templates, or why they could not be fetched."""


def provision(session: Session, setup: schema.Setup) -> dict[str, Any]:
    asked_at = clock.now()
    listed = {
        part.name: _fetch_templates(session, setup, part) for part in setup.senders if part.provider.has_templates
    }
    result = _apply(session, setup, listed, asked_at)
    for sender in _senders_with_new_secrets(session, setup):  # The provider is told once they are committed.
        webhooks.renew(session, sender)
    return result


@use_case
def _senders_with_new_secrets(session: Session, setup: schema.Setup) -> list[Sender]:
    organization = people.organization_by_slug(session, setup.organization.slug)
    return [each for each in senders_of(session, organization.id) if each.webhook_due_at] if organization else []


def _fetch_templates(session: Session, setup: schema.Setup, part: schema.SenderPart) -> _Listing:
    """Fetches a sender's templates before the transaction begins. Without them, only template steps fail."""
    organization = people.organization_by_slug(session, setup.organization.slug)
    stored = sender_named(session, organization.id, part.name) if organization else None
    values = (stored.provider_settings() if stored and stored.provider == part.provider else {}) | part.settings
    session.commit()
    with _naming(f"Sender “{part.name}”"):
        check_settings(part.provider, values)
    try:
        return None if settings().demo else part.provider.templates(values)
    except ProviderError as error:
        log.warning("The templates of sender “%s” could not be fetched: %s", part.name, error.fault)
        return error.fault


@use_case
def _apply(session: Session, setup: schema.Setup, listings: dict[str, _Listing], asked_at: datetime) -> dict[str, Any]:
    time_outs.be_patient(session)
    organization = _organization(session, setup.organization)
    actor = Actor(organization.id)
    if setup.connection:
        _connection(session, actor, setup.connection)
    for user in sorted(setup.users, key=lambda each: bool(each.companies)):  # So that a chain keeps an administrator.
        with _naming(f"User {user.email}"):
            _user(session, actor, user)
    for sender in setup.senders:
        with _naming(f"Sender “{sender.name}”"):
            saved = _sender(session, actor, sender)
        match listings.get(sender.name):
            case Fault() as fault:
                templates.note_failure(session, saved, fault)
            case list(listed):
                sender_service.store_templates(session, saved, listed, asked_at)
    for company_id, shop in setup.connection.companies.items() if setup.connection else ():
        if isinstance(shop, schema.ShopPart):
            with _naming(f"Shop “{shop.name}”"):
                _shop(session, actor, company_id, shop)
    for automation in setup.automations:
        with _naming(f"Automation “{automation.name}”"):
            _automation(session, actor, automation)
    if _stated(setup.organization, "out_of_hours_answer"):
        with _naming("The out-of-hours answer"):
            out_of_hours.save(session, actor, setup.organization.out_of_hours_answer or "")
    for reply in setup.saved_replies:
        with _naming(f"Saved reply “{reply.name}”"):
            stored = saved_replies.named(session, organization.id, reply.name)
            saved_replies.save(session, actor, stored, reply.name, reply.text)
    connection = connection_of(session, organization.id)
    return {
        "connection_id": connection.id if connection else None,
        "senders": {
            sender.name: {"webhook_url": sender.webhook_url} for sender in senders_of(session, organization.id)
        },
    }


@contextlib.contextmanager
def _naming(part: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as refusal:
        raise RefusedError(f"{part}: {refusal} Nothing was changed.") from None


def _stated(part: schema.Part, *names: str) -> dict[str, Any]:
    """What the file says. What it leaves out keeps whatever was set in the portal."""
    return {name: getattr(part, name) for name in part.model_fields_set if not names or name in names}


def _organization(session: Session, part: schema.OrganizationPart) -> Organization:
    organization = people.organization_by_slug(session, part.slug)
    organization = organization or accounts.create_organization(session, Actor(None), part.name, part.slug)
    lock_organization(session, organization.id)
    cap = _stated(part).get("daily_message_cap", organization.daily_message_cap)
    offers = _stated(part, "marketing_cap")
    sender_service.save_organization(session, Actor(organization.id), organization, part.name, cap, **offers)
    if _stated(part, "retention_months"):
        retention.set_months(session, Actor(organization.id), part.retention_months)
    return organization


def _user(session: Session, actor: Actor, part: schema.UserPart) -> None:
    scope = None if part.role is Role.SYSTEM_ADMINISTRATOR else actor.organization_id
    people.lock_people(session)
    user = people.user_by_email(session, part.email)
    held = people.affiliations_of(session, user.id) if user else []
    if part.companies and scope is None:
        raise RefusedError("A system administrator takes no `companies`.")
    require_shops(session, actor, part.companies, field="companies")
    if own := next((each for each in held if (each.organization_id, each.role) == (scope, part.role)), None):
        if "companies" in part.model_fields_set:
            membership.set_shops(session, Actor(scope), own.id, part.companies)
    elif part.password is None:
        membership.invite(session, Actor(scope), part.email, part.name, part.role, scope, company_ids=part.companies)
    else:
        user = user or accounts.create_user(session, actor, part.email, part.name, part.password)
        added = accounts.affiliate(session, actor, user, part.role, scope)
        added.invited_as, added.company_ids = part.name, sorted(set(part.companies))


def _connection(session: Session, actor: Actor, part: schema.ConnectionPart) -> None:
    existing = connection_of(session, actor.organization_id)
    current = existing.as_draft() if existing else ConnectionDraft(part.rb_aces_id, {})
    names = {company_id: shop if isinstance(shop, str) else shop.name for company_id, shop in part.companies.items()}
    changes: dict[str, Any] = _stated(part) | {"companies": {**current.companies, **names}}
    control.save_connection(session, actor, dataclasses.replace(current, **changes))


def _shop(session: Session, actor: Actor, company_id: str, part: schema.ShopPart) -> None:
    shop = shops_by_id(session, actor.organization_id)[company_id]
    stated, changes = _stated(part), _stated(part, "address", "review_url")
    if "sender" in stated:
        changes["sender_id"] = _sender_called(session, actor, part.sender).id if part.sender else None
    kept = shop.closed
    closed = ClosedDays(
        stated.get("closed_on", kept.dates), stated.get("holidays", kept.holidays), stated.get("state", kept.state)
    )
    draft = dataclasses.replace(shop.as_draft(), week=stated.get("hours", shop.week), closed=closed, **changes)
    shop_service.save_shop(session, actor, shop, draft)


def _sender_called(session: Session, actor: Actor, name: str) -> Sender:
    if (sender := sender_named(session, actor.organization_id, name)) is None:
        raise RefusedError(f"There is no sender called “{name}”.")
    return sender


def _sender(session: Session, actor: Actor, part: schema.SenderPart) -> Sender:
    sender = sender_named(session, actor.organization_id, part.name)
    agent = sender.agent if sender else None
    if part.agent:
        kept: dict[str, Any] = {"instructions": agent.instructions, "active": agent.active} if agent else {}
        agent = sender_service.save_agent(
            session, actor, agent, **(part.agent.model_dump() | kept | _stated(part.agent))
        )
    draft = SenderDraft(part.name, part.provider, agent.id if agent else None, settings=part.settings)
    if sender:
        draft = dataclasses.replace(draft, gap_seconds=sender.gap_seconds, active=sender.active)
    return sender_service.save_sender(
        session, actor, sender, dataclasses.replace(draft, **_stated(part, "gap_seconds", "active", "daily_limit"))
    )


def _automation(session: Session, actor: Actor, part: schema.AutomationPart) -> None:
    """Saves an automation as the file describes it, whole: its options are off unless the file turns them on."""
    sender = _sender_called(session, actor, part.sender) if part.sender else None
    numbers = AutomationDraft(part.name, part.trigger, None, [], part.companies, shop_sender=True)
    senders = [sender] if sender else senders_of_draft(session, actor.organization_id, numbers)
    automation = automation_named(session, actor.organization_id, part.name)
    steps = [
        dataclasses.replace(
            _step(step, senders),
            conditions=step.conditions,
            picture=pictures.store(session, actor.organization_id, step.picture) if step.picture else None,
            buttons=_buttons(step.buttons),
            score_thanks=step.asks_score.thanks.strip() if step.asks_score else None,
        )
        for step in part.steps
    ]
    draft = AutomationDraft(
        part.name,
        part.trigger,
        sender.id if sender else None,
        _matched(steps, automation.as_draft().steps if automation else []),
        part.companies,
        SendingHours(part.opens_at, part.closes_at, frozenset(part.weekdays), part.skip_holidays),
        part.stop_on_delivery,
        part.stop_on_new_prescription,
        part.purpose,
        part.conditions,
        part.skip_repeats,
        part.latest_step_only,
        part.shop_sender,
        part.shop_hours,
        part.holdout_percent,
    )
    if part.audience and (automation is None or automation.trigger.has_audience):
        automation = campaigns.apply(session, actor, part, draft)
    else:
        automation = automation_service.save_automation(session, actor, automation, draft)
        if part.active is not None:
            automation_service.set_active(session, actor, automation, part.active)
    with speaking("en"):
        for gap in gaps_of(automation):
            log.warning("Automation “%s”: %s", part.name, gap)


def _step(part: schema.StepPart, senders: Sequence[Sender]) -> StepDraft:
    if part.template and part.buttons:
        raise RefusedError("A step with `template` takes no `buttons`: it has the template's.")
    if part.text and (part.template or part.ai):
        raise RefusedError("A step with `template` or `ai` takes no `text`.")
    instructions, fallback, filled_by_ai = (
        (part.ai.instructions, part.ai.fallback, part.ai.parameter) if part.ai else (None, part.text, None)
    )
    if part.template is None:
        return StepDraft(part.offset_minutes, fallback, part.lateness_minutes, ai_instructions=instructions)
    name, language, parameters = part.template.name, part.template.language, part.template.parameters
    if isinstance(parameters, list):
        template = next(filter(None, (each.template(name, language) for each in senders)), None)
        keys = template.layout.keys if template else []
        parameters = {
            keys[index] if index < len(keys) else f"#{index + 1}": text for index, text in enumerate(parameters)
        }
    if filled_by_ai and fallback:
        parameters = parameters | {filled_by_ai: fallback}
    use = TemplateUse(name, language, parameters, filled_by_ai)
    return StepDraft(part.offset_minutes, "", part.lateness_minutes, use, instructions)


def _buttons(parts: Sequence[schema.ButtonPart]) -> tuple[Button, ...]:
    replies = [each.label for each in parts if not (each.link or each.phone)]
    links = [Button(Kind.LINK, each.label, each.link) for each in parts if each.link]
    calls = [Button(Kind.PHONE, each.label, each.phone) for each in parts if each.phone]
    if len(links) > 1 or len(calls) > 1:
        raise RefusedError("A step takes one button with `link` and one with `phone`.")
    check_quick_replies(replies)
    return arranged(replies, *links, *calls)


def _matched(wanted: list[StepDraft], stored: Sequence[StepDraft]) -> list[StepDraft]:
    """Gives each step the id of the stored one with its content, else its offset, else its turn."""
    unclaimed = list(stored)
    for key in ("content", "offset_minutes", None):
        for index, step in enumerate(wanted):
            twin = next((old for old in unclaimed if key is None or getattr(old, key) == getattr(step, key)), None)
            if step.id is None and twin:
                wanted[index] = dataclasses.replace(step, id=twin.id)
                unclaimed.remove(twin)
    return wanted
