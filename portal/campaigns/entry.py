"""The worker's look at a campaign under way: it ends, pauses itself, or lets its next people enter."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, exists, func, select, update
from sqlalchemy.orm import Session

from portal.campaigns import alarms, queries, service
from portal.campaigns.models import Campaign
from portal.campaigns.room import LATER, SOON, Room, day_of_pace, entered_today, left_today_in, room_in
from portal.campaigns.rules import Stage
from portal.campaigns.screening import sender_of_contact, shop_of_contact
from portal.connections.neighbours import has_just_had_an_event
from portal.contacts.models import Contact
from portal.core import bulk, clock
from portal.core.database import among, lock_organization, use_case
from portal.journeys.entering import Enroller
from portal.journeys.facts import Facts
from portal.journeys.models import Decision
from portal.journeys.queries import changes_under_way
from portal.journeys.rules import EntryVerdict
from portal.messages.models import Run
from portal.reasons import Reason
from portal.triggers.campaign import CAMPAIGN

BESIDE_EVENTS = 15
"""People a second, while any organization is receiving events. At full speed a campaign fills a worker."""


@dataclass(frozen=True)
class Turn:
    """The people who are next. They are found with no lock, since that may mean passing over a closed shop's many."""

    organization_id: int
    campaign_id: int
    decision_ids: Sequence[int]
    queued: int
    rest: timedelta = timedelta()
    """Until the next turn."""

    def take(self, session: Session, organization_id: int) -> None:
        _enter(session, organization_id, self)


def due(now: datetime) -> Select[int]:
    return select(Campaign.id).where(Campaign.look_at <= now, Campaign.fixed_at.is_not(None))


def look_at(session: Session, campaign_id: int) -> Turn | None:
    """Returns those who may enter now, or else sets the time of the next look."""
    campaign, now = session.get_one(Campaign, campaign_id), clock.now()
    seen = campaign.look_at
    if changes_under_way(session, campaign.organization_id):  # Senders and steps may be half moved.
        wait = SOON
    elif service.finish_if_over(session, campaign) or alarms.pause_if_alarming(session, campaign):
        wait = LATER
    elif queries.is_anybody_awaiting(session, campaign):
        room = room_in(session, campaign, now)
        if ids := _next_in(session, campaign, room):
            if session.scalar(select(exists().where(has_just_had_an_event(now)))):
                return Turn(campaign.organization_id, campaign.id, ids[:BESIDE_EVENTS], room.queued, SOON)
            return Turn(campaign.organization_id, campaign.id, ids, room.queued)
        wait = room.look_again_in
    else:  # One whose last people entered today is soon seen to finish.
        wait = SOON if campaign.counted_day == day_of_pace(campaign, now) else LATER
    _put_off(session, campaign.id, seen, now + wait)
    return None


def _next_in(session: Session, campaign: Campaign, room: Room) -> Sequence[int]:
    awaiting = select(Decision.id).where(queries.in_audience(campaign.automation_id, Reason.AWAITING_TURN))
    if room.full_sender_ids or room.closed_shop_ids:
        is_full = among(func.coalesce(sender_of_contact(campaign.automation), 0), room.full_sender_ids)
        is_closed = among(shop_of_contact(campaign.automation), room.closed_shop_ids)
        # A value and not a join, so that PostgreSQL reads the audience in its order and stops early.
        must_wait = select(is_full | is_closed).where(Contact.id == Decision.contact_id).scalar_subquery()
        awaiting = awaiting.where(~must_wait)
    return session.scalars(awaiting.order_by(Decision.id).limit(room.people)).all() if room.people else ()


@use_case
def _put_off(session: Session, campaign_id: int, seen: datetime | None, until: datetime) -> None:
    """Unless somebody has paused or changed it meanwhile."""
    session.execute(update(Campaign).where(Campaign.id == campaign_id, Campaign.look_at == seen).values(look_at=until))


@use_case
def _enter(session: Session, organization_id: int, turn: Turn) -> None:
    """Puts these people to the engine, and writes its verdict on their decisions, in one commit."""
    lock_organization(session, organization_id)
    campaign = session.get_one(Campaign, turn.campaign_id)
    if campaign.stage is not Stage.UNDER_WAY or campaign.fixed_at is None:
        return
    theirs = select(Decision.id, Contact).join(Contact, Contact.id == Decision.contact_id)
    theirs = theirs.where(among(Decision.id, turn.decision_ids), Decision.reason == Reason.AWAITING_TURN)
    most = max(0, left_today_in(campaign, clock.now(), turn.queued))
    people = dict(session.execute(theirs.order_by(Decision.id).limit(most)).all())
    facts = Facts(session, organization_id, set(people.values()))
    enroller, entered = Enroller(facts, ()), _entered_with_their_phones(facts, campaign)
    campaign.entered_that_day = entered_today(campaign, facts.now, turn.queued)
    campaign.counted_day, decided = day_of_pace(campaign, facts.now), []
    for place, (decision_id, contact) in enumerate(people.items()):
        if first := entered.get(contact.phone_key):
            verdict = EntryVerdict(Reason.ALREADY_ENROLLED if first == contact.id else Reason.SHARED_PHONE)
        else:  # A microsecond apart, so that their messages keep this order.
            at = facts.now - (len(people) - place) * datetime.resolution
            entrant = CAMPAIGN.entrant(contact, at, campaign.fixed_at, campaign.automation.shop_of(contact))
            verdict = enroller.enter(campaign.automation, entrant)
        if verdict.enters:
            entered[contact.phone_key] = contact.id
            campaign.entered_that_day += 1
        decided.append({"id": decision_id, "reason": verdict.reason, "condition": verdict.condition})
    enroller.batch.store()
    campaign.look_at = facts.now + turn.rest
    bulk.update_rows(session, Decision, [each | {"created_at": facts.now} for each in decided])


def _entered_with_their_phones(facts: Facts, campaign: Campaign) -> dict[str, int]:
    """Who has entered, by phone. Since the audience was fixed, contacts may have been merged or changed number."""
    same_phone = among(Contact.phone_key, {each.phone_key for each in facts.contacts if each.phone_key})
    # The `+ 0` keeps PostgreSQL from reading the index of all the campaign's runs.
    has_entered = select(Run.id).where(Run.contact_id == Contact.id, Run.automation_id + 0 == campaign.automation_id)
    holders = select(Contact.phone_key, Contact.id).where(Contact.organization_id == facts.organization_id, same_phone)
    return dict(facts.session.execute(holders.where(has_entered.limit(1).scalar_subquery().is_not(None))).all())
