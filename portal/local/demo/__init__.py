"""An invented optical shop to look around in. It has only a sandbox sender, so it reaches no phone."""

import dataclasses
import secrets
from datetime import timedelta

from sqlalchemy.orm import Session

from portal.accounts import queries as people
from portal.accounts.passwords import hash_password
from portal.automations import gallery, ready
from portal.automations.hours import SendingHours
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import forget_holds, use_case
from portal.core.i18n import speaking
from portal.journeys.services import automations as automation_service
from portal.local.demo.playback import Playback
from portal.local.demo.story import ACCESS_ID, SHOPS, Story
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision
from portal.rb_events import control
from portal.senders.queries import senders_of

SLUG = "otica-aurora"
EMAIL = "demo@example.com"
SETUP = {
    "organization": {"slug": SLUG, "name": "Ótica Aurora"},
    "users": [{"email": EMAIL, "name": "Ana Dias", "role": "administrator", "password": secrets.token_urlsafe()}],
    "connection": {"rb_aces_id": ACCESS_ID, "companies": SHOPS},
    "senders": [
        {"name": "Simulador", "provider": "sandbox", "agent": {"name": "Aurora", "instructions": "Cordial e breve."}}
    ],
}
# Whoever tries the demo must see a message at once: at any hour, and from an example dated months ago.
THANKS_AT_ONCE = dataclasses.replace(
    gallery.THANKS,
    hours=SendingHours(),
    messages=[dataclasses.replace(message, late_days=None) for message in gallery.THANKS.messages],
)


@use_case
def open_demo(session: Session, *, with_history: bool = True) -> str:
    """Creates the shop on the first start. Returns a fresh password, since only its hash is kept.

    It is one transaction, so a start that is killed leaves nothing, and the next one begins again.
    """
    if people.organization_by_slug(session, SLUG) is None:
        story = Story(clock.now())
        with speaking("pt_BR"), clock.stopped_at(story.begins_at - timedelta(hours=1)):
            connection, actor = _set_up(session)
            if with_history:
                Playback(session, connection, actor, story).run()
        forget_holds(session)
    password = secrets.token_urlsafe(9)
    if user := people.user_by_email(session, EMAIL):
        user.password_hash = hash_password(password)
    return password


def _set_up(session: Session) -> tuple[Connection, Actor]:
    connection = session.get_one(Connection, provision(session, Setup.model_validate(SETUP))["connection_id"])
    actor = session.scalars(people.managed_by(Actor(connection.organization_id))).one().actor
    [sender] = senders_of(session, actor.organization_id)
    for journey in (gallery.JOURNEYS | {"thanks": THANKS_AT_ONCE}).values():
        automation_service.set_active(session, actor, ready.add(session, actor, journey, sender.id), True)
    connections.rotate_secret(session, actor, connection)
    control.set_enabled(session, actor, connection, True)
    return connection, actor
