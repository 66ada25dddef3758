"""An invented chain of optical shops to look around in. It has only sandbox senders, so it reaches no phone."""

import dataclasses
import secrets
from datetime import timedelta

from sqlalchemy.orm import Session

from portal.accounts import queries as people
from portal.accounts.passwords import hash_password
from portal.accounts.rules import ADMINISTRATORS
from portal.automations import gallery, ready
from portal.automations.hours import SendingHours
from portal.connections import service as connections
from portal.connections.models import Connection
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import forget_holds, use_case
from portal.core.i18n import speaking
from portal.journeys.services import automations as automation_service
from portal.local.demo.attachments import add_picture_and_buttons
from portal.local.demo.past import CUSTOMERS, Past
from portal.local.demo.playback import Playback, import_spreadsheet
from portal.local.demo.story import ACCESS_ID, SHOPS, STAFFED_SHOP, Story
from portal.local.demo.win_back import WinBack
from portal.notifications.queries import active_members
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision
from portal.rb_events import control

SLUG = "otica-aurora"
EMAIL = "demo@example.com"
STAFF_EMAIL = "balcao@example.com"
_WEEKDAYS = {day: ["09:00", "19:00"] for day in range(5)}
_DETAILS = {
    "1": {"sender": "Centro", "address": "Rua das Araucárias, 120", "hours": _WEEKDAYS | {5: ["09:00", "13:00"]}},
    "2": {"sender": "Batel", "address": "Avenida dos Ipês, 900", "hours": _WEEKDAYS | {5: ["10:00", "18:00"]}},
    "3": {"sender": "Portão", "address": "Rua do Pinhão, 45", "hours": _WEEKDAYS | {5: ["09:00", "13:00"]}},
}
_EVERY_SHOP = {"holidays": ["national"], "state": "PR", "review_url": "https://example.com/avalie"}
SETUP = {
    "organization": {"slug": SLUG, "name": "Ótica Aurora"},
    "users": [
        {"email": EMAIL, "name": "Ana Dias", "role": "administrator", "password": secrets.token_urlsafe()},
        {
            "email": STAFF_EMAIL,
            "name": "Ivo Paz",
            "role": "staff",
            "password": secrets.token_urlsafe(),
            "companies": [STAFFED_SHOP],
        },
    ],
    "connection": {
        "rb_aces_id": ACCESS_ID,
        "companies": {key: {"name": name, **_DETAILS[key], **_EVERY_SHOP} for key, name in SHOPS.items()},
    },
    "senders": [
        {"name": shop["sender"], "provider": "sandbox", "agent": {"name": "Aurora", "instructions": "Cordial e breve."}}
        for shop in _DETAILS.values()
    ],
    "saved_replies": [
        {"name": "Endereço e horário", "text": "A {loja} fica na {endereco}. Abrimos de {horario}."},
        {
            "name": "Retirada por outra pessoa",
            "text": "Pode sim, {primeiro_nome}! Basta informar o pedido {rb.order_number}.",
        },
        {"name": "Saudação", "text": "Olá! Aqui é {atendente}, da {loja}. Como posso ajudar?"},
    ],
}
# Whoever tries the demo must see a message at once: at any hour, and from an example dated months ago.
THANKS_AT_ONCE = dataclasses.replace(
    gallery.THANKS,
    hours=SendingHours(),
    messages=[dataclasses.replace(message, late_days=None) for message in gallery.THANKS.messages],
)


@use_case
def open_demo(session: Session, *, with_history: bool = True, past_customers: int = CUSTOMERS) -> str:
    """Creates the chain on the first start. Returns a fresh password for its logins, since only a hash is kept.

    It is one transaction, so a start that is killed leaves nothing, and the next one begins again. With no
    `past_customers` the history has only its last weeks, and no campaign.
    """
    if people.organization_by_slug(session, SLUG) is None:
        story = Story(clock.now())
        with speaking("pt_BR"), clock.stopped_at(story.begins_at - timedelta(hours=1)):
            connection, actor = _set_up(session)
            # Before the journeys, or reminders of its prescriptions would outnumber the story's messages.
            win_back = _import_past(session, actor, story, past_customers) if with_history and past_customers else None
            _add_journeys(session, actor)
            if with_history:
                Playback(session, connection, actor, story, win_back).run()
        forget_holds(session)
    password = secrets.token_urlsafe(9)
    for user in filter(None, (people.user_by_email(session, email) for email in (EMAIL, STAFF_EMAIL))):
        user.password_hash = hash_password(password)
    return password


def _set_up(session: Session) -> tuple[Connection, Actor]:
    connection = session.get_one(Connection, provision(session, Setup.model_validate(SETUP))["connection_id"])
    [administrator] = active_members(session, connection.organization_id, ADMINISTRATORS)
    actor = administrator.actor
    connections.rotate_secret(session, actor, connection)
    control.set_enabled(session, actor, connection, True)
    return connection, actor


def _import_past(session: Session, actor: Actor, story: Story, customers: int) -> WinBack:
    past = Past(clock.day_of(story.begins_at), customers)
    for sheet in past.spreadsheets:
        import_spreadsheet(session, actor, sheet)
    return WinBack(session, actor, story, past.customers)


def _add_journeys(session: Session, actor: Actor) -> None:
    for journey in (gallery.JOURNEYS | {"thanks": THANKS_AT_ONCE}).values():
        automation = ready.add(session, actor, journey, None)
        if journey is THANKS_AT_ONCE:
            add_picture_and_buttons(session, actor, automation)
        automation_service.set_active(session, actor, automation, True)
