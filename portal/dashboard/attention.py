"""What needs a person in one organization. The home page and the daily summary both say this."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial

from sqlalchemy.orm import Session

from portal.automations.gaps import missing_customers
from portal.automations.hours import SendingHours
from portal.automations.queries import automations_of, lacking_templates
from portal.connections.queries import connection_of
from portal.core import clock
from portal.core.database import count_rows, owned
from portal.core.i18n import lazy
from portal.dashboard.queries import sends_to_settle
from portal.dashboard.troubles import SENDERS_PAGE, TROUBLES, kept_for_senders
from portal.going_live.queries import is_being_set_up
from portal.journeys.queries import open_diagnostics
from portal.journeys.restores import count_unconfirmed
from portal.rb_events.queries import events
from portal.rb_events.rules import EventState
from portal.senders.models import Sender
from portal.visibility.limits import limit_of
from portal.whatsapp_inbound.queries import unanswered

WORKING_DAYS = SendingHours(weekdays=frozenset(range(5)), skip_holidays=True)
SILENT_DAYS = 2


@dataclass(frozen=True)
class Concern:
    label: str
    advice: str
    count: int
    path: str
    """Lists exactly what was counted."""
    for_administrators: bool = False
    """Whether only the whole chain's administrators may open that list."""
    needs_administrator: bool = False


def concerns_of(session: Session, organization_id: int, now: datetime) -> list[Concern]:
    """Under a limit, it counts only those shops' records, and leaves out the senders and the connection."""
    count, is_limited = partial(count_rows, session), bool(limit_of(session))
    down = owned(Sender, organization_id).where(Sender.active, Sender.fault.is_not(None), ~is_being_set_up(now))
    concerns = [
        Concern(
            lazy("Blocked events"),
            lazy("Their messages wait for a person."),
            count(events(organization_id, state=EventState.BLOCKED)),
            "/events?state=blocked",
            needs_administrator=True,
        ),
        Concern(
            lazy("Open diagnostics"),
            lazy("RB owes a prescription's expiry."),
            count(open_diagnostics(organization_id)),
            "/events/diagnostics",
        ),
        Concern(
            lazy("Senders down"),
            lazy("Messages kept until they are back: %(count)d.", count=count(kept_for_senders(organization_id, now))),
            count(down),
            "/senders?state=down",
            for_administrators=True,
            needs_administrator=True,
        ),
        *(
            Concern(
                each.label,
                each.remedy,
                each.count(session, organization_id, now),
                each.page,
                for_administrators=each.page == SENDERS_PAGE,
                needs_administrator=True,
            )
            for each in TROUBLES
            if is_limited or not each.for_limited_alone
        ),
        Concern(
            lazy("Automations that need a template"),
            lazy("Without an approved one, Meta delivers only to those who wrote in the last 24 hours."),
            len(lacking_templates(session, organization_id)),
            "/automations?lacks=template",
            needs_administrator=True,
        ),
        Concern(
            lazy("Automations that miss some shops' new customers"),
            lazy("They are tied to one sender. Have them use the shop's number, or limit them to that sender's shops."),
            len(missing_customers(automations_of(session, organization_id))),
            "/automations?lacks=customers",
            needs_administrator=True,
        ),
        Concern(
            lazy("Steps to confirm after a restore"),
            lazy("Until then, the later messages of journeys that had begun wait."),
            0 if is_limited else count_unconfirmed(session, organization_id),
            "/automations/after-restore",
            for_administrators=True,
            needs_administrator=True,
        ),
        Concern(
            lazy("Messages with an unknown outcome"),
            lazy("Check on WhatsApp whether they went."),
            count(sends_to_settle(organization_id)),
            "/messages/unsettled",
            needs_administrator=True,
        ),
        Concern(
            lazy("Customers waiting for an answer"),
            lazy("Answer from here."),
            count(unanswered(organization_id)),
            "/conversations",
        ),
        Concern(
            lazy("Working days without events from RB"),
            lazy("Ask RB whether it is still sending."),
            0 if is_limited else _silence(session, organization_id, now),
            "/events",
        ),
    ]
    return [concern for concern in concerns if concern.count and not (is_limited and concern.for_administrators)]


def _silence(session: Session, organization_id: int, now: datetime) -> int:
    connection = connection_of(session, organization_id)
    if connection is None or not (connection.active and connection.enabled):
        return 0
    days = working_days_between(clock.day_of(connection.last_received_at or connection.created_at), clock.day_of(now))
    return days if days >= SILENT_DAYS else 0


def working_days_between(first: date, last: date) -> int:
    """Counts the working days between two dates, leaving out both."""
    return sum(WORKING_DAYS.opens_on(first + timedelta(days=days)) for days in range(1, (last - first).days))
