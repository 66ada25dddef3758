"""A chain of two shops with a number each, and people limited to the second."""

import io
import re
import uuid

from portal.accounts.models import Affiliation, User
from portal.contacts.models import Contact
from portal.messages.models import Send
from portal.providers.events import Content, ReplyEvent
from portal.senders.models import Sender
from portal.shops.models import Shop as ShopRecord
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.replies import hear
from tests.support.browser import PASSWORD, Visitor
from tests.support.shop import Shop, phone, work

WEEK = {str(day): ["09:00", "18:00"] for day in range(5)}
CENTRE = {"name": "Loja Centro", "sender": "principal", "address": "Rua A, 1", "hours": WEEK}
SOUTH = {"name": "Loja Sul", "sender": "sul", "address": "Rua B, 2", "hours": WEEK}
HEADER = "nome;telefone;data_nascimento;consentimento_whatsapp;email\n"


def by_shop(trigger, text="Oi", offset=0, **more):
    """An automation that writes from the shop's number."""
    journey = Shop.automation(trigger, text, offset, shop_sender=True, **more)
    del journey["sender"]
    return journey


def make_chain(new_shop, *automations, centre=CENTRE, south=SOUTH, provider="sandbox"):
    chain = new_shop(provider=provider)
    chain.provision(
        senders=[
            Shop.sender(name, provider) for name in dict.fromkeys(["principal", "sul", centre.get("sender") or "sul"])
        ],
        connection={"rb_aces_id": "70", "companies": {"1": centre, "2": south}},
        automations=list(automations),
    )
    chain.setup = {"organization": chain.setup["organization"]}  # So that adding a member undoes no later change.
    return chain


def limited(chain, role, shops=("2",), name="Ivo Paz"):
    email = f"{role}-{re.sub('[^0-9]', '-', '-'.join(shops))}@{chain.slug}.example.com"
    chain.provision(
        users=[{"email": email, "name": name, "role": role, "password": PASSWORD, "companies": list(shops)}]
    )
    visitor = Visitor(chain.app, email)
    visitor.id = chain.one(Affiliation, Affiliation.user.has(User.email == email)).id
    return visitor


def shop_of(chain, company_id):
    return chain.one(ShopRecord, ShopRecord.company_id == company_id)


def sender_id(chain, name):
    return chain.one(Sender, Sender.name == name).id


def contact(chain, who=1):
    return chain.one(Contact, Contact.phone == phone(who))


def through(chain):
    """Each send's sender and state."""
    return [(send.sender.name, send.state.value) for send in chain.all(Send)]


def write_to(chain, name, text, who=1):
    hear(
        chain.db,
        chain.one(Sender, Sender.name == name),
        ReplyEvent(uuid.uuid4().hex, phone(who), None, Content.TEXT, text),
    )
    return chain.all(Reply)[-1]


def upload(visitor, rows, company_id="2", name="clientes.csv", header=HEADER):
    """Returns the path of the import, checked."""
    file = (io.BytesIO((header + rows).encode()), name)
    path = visitor.post("/contacts/imports", {"file": file, "company_id": company_id}).request.path
    work()
    return path


def bring(visitor, rows, **options):
    path = upload(visitor, rows, **options)
    visitor.post(f"{path}/confirm")
    work()
    return path
