"""One record of every kind that a URL can name."""

import io

from flask import url_for

from portal.accounts.guards import rule_of
from portal.accounts.models import Affiliation
from portal.automations.models import Automation
from portal.calls import service as calls
from portal.calls.rules import Outcome
from portal.campaigns import ready
from portal.contacts import notes
from portal.contacts.models import ConsentEntry, Contact
from portal.conversations import saved_replies
from portal.core.clock import now
from portal.emails.models import EmailMessage
from portal.imports.service import receive
from portal.journeys.audience import Audience
from portal.media import service as media
from portal.media.models import Media
from portal.messages.models import Send
from portal.notifications.models import Notification
from portal.orders.models import Order, Prescription
from portal.pictures import service as pictures
from portal.providers.events import Attachment, Content
from portal.rb_events.models import Event
from portal.scores import service as scores
from portal.scores.models import Score
from portal.senders.models import Agent, Sender
from portal.shops.models import Shop as ShopRecord
from portal.whatsapp_inbound.models import Reply, Thread
from portal.whatsapp_inbound.replies import simulate
from tests.support.pictures import picture


def newest(model):
    return lambda shop: shop.all(model)[-1].id


def revocation(shop):
    shop.send("consentimento_revogado", who=99)
    return newest(ConsentEntry)(shop)


def customer_reply(shop):
    simulate(shop.db, shop.actor, shop.all(Sender)[0], shop.all(Contact)[0], "Obrigada!")
    return newest(Reply)(shop)


def photo(shop, reply=None):
    """A stored file, for the given reply or a new one."""
    reply_id = reply.id if reply else customer_reply(shop)
    media.expect(shop.db, shop.all(Sender)[0], Content.IMAGE, Attachment("1"), reply_id=reply_id)
    media.store(shop.db, media_id := newest(Media)(shop), picture())
    return media_id


def low_score(shop, question=None):
    scores.record(shop.db, question or shop.all(Send, Send.run_id.is_not(None))[0], 3, now())
    return newest(Score)(shop)


def thread(shop):
    customer_reply(shop)
    return newest(Thread)(shop)


def namesake(shop):
    """A likely duplicate of the first contact."""
    first = shop.all(Contact)[0]
    twin = Contact(organization_id=shop.id, name=f"{first.name} Reis", phone=first.phone, observed={})
    shop.db.add(twin)
    shop.db.commit()
    return twin.id


def draft_campaign(shop):
    return ready.create(shop.db, shop.actor, "Volte", Audience(), ready.READY["gone"]).id


def notification(shop):
    shop.rotate()
    return shop.all(Notification, Notification.notifiable_id == shop.all(Affiliation)[0].id)[0].id


# For each URL argument, a record of that kind in the given shop.
RECORDS = {
    "affiliation_id": lambda shop: shop.all(Affiliation)[0].id,
    "agent_id": newest(Agent),
    "automation_id": newest(Automation),
    "call_id": lambda shop: calls.record(shop.db, shop.actor, shop.all(Order)[0], Outcome.NO_ANSWER, "Caixa postal").id,
    "campaign_id": draft_campaign,
    "chapter": lambda shop: "automations",
    "code": lambda shop: "no_receipts",
    "connection_id": lambda shop: shop.connection.id,
    "contact_id": newest(Contact),
    "digest": lambda shop: pictures.store(shop.db, shop.id, picture((20 + shop.id % 900, 20))),
    "entry_id": revocation,
    "event_id": newest(Event),
    "import_id": lambda shop: receive(shop.db, shop.actor, io.BytesIO(b"nome;telefone"), "a.csv", None, False).id,
    "media_id": photo,
    "message_id": lambda shop: shop.all(EmailMessage, EmailMessage.purpose == "account_created")[-1].id,
    "note_id": lambda shop: notes.add(shop.db, shop.actor, shop.all(Contact)[0], "Prefere de manhã").id,
    "notification_id": notification,
    "order_id": newest(Order),
    "organization_id": lambda shop: shop.id,
    "other_id": namesake,
    "prescription_id": newest(Prescription),
    "reply_id": customer_reply,
    "saved_reply_id": lambda shop: saved_replies.save(shop.db, shop.actor, None, "Saudação", "Olá, {nome}!").id,
    "score_id": low_score,
    "send_id": newest(Send),
    "sender_id": newest(Sender),
    "shop_id": newest(ShopRecord),
    "thread_id": thread,
    "token": lambda shop: "made-up",
    "user_id": lambda shop: shop.all(Affiliation)[0].user_id,
}


def furnish(shop):
    shop.provision(users=[{"email": f"eva@{shop.slug}.example.com", "name": "Eva Luz", "role": "administrator"}])
    shop.member("administrator")
    shop.send()
    return {name: build(shop) for name, build in RECORDS.items()}


def paths_of(app, role, records):
    """Of every page that the role may open."""
    with app.test_request_context():
        return [
            url_for(route.endpoint, **{name: records[name] for name in route.arguments})
            for route in app.url_map.iter_rules()
            if "GET" in route.methods and role in (rule_of(route.endpoint).roles or [role])
            if route.arguments <= records.keys()
        ]
