"""Customers with a history, and campaigns to them."""

import io
from datetime import timedelta

from portal.campaigns.models import Campaign
from portal.contacts.models import Contact
from portal.core import clock
from portal.journeys.models import Decision
from tests.support.shop import phone, work

CAMPAIGN = "campanha"
HEADER = (
    "nome;telefone;consentimento_whatsapp;loja;codigo_rb;data_compra;valor_compra;produto;validade_receita;etiquetas\n"
)


def day(days):
    return "" if days is None else f"{clock.day_of(clock.now()) + timedelta(days=days):%d/%m/%Y}"


def row(who, name, *, number=None, consent="S", shop="1", bought=-400, total="500,00", item="Armação", **more):
    """`bought` and `expiry` are in days from today."""
    cells = [name, number or phone(who), consent, shop, str(who), day(bought), total, item]
    return ";".join([*cells, day(more.get("expiry")), more.get("tags", "")]) + "\n"


def import_rows(shop, *rows):
    file = (io.BytesIO("".join([HEADER, *rows]).encode()), "clientes.csv")
    path = shop.admin.post("/contacts/imports", {"file": file, "sender_id": shop.first_sender_id}).request.path
    work()
    shop.admin.post(f"{path}/confirm")
    work()
    return path


def people(shop, count):
    """Pessoa1 to PessoaN, who bought for more the higher their number."""
    import_rows(shop, *(row(who, f"Pessoa{who} Paz", total=f"{who}00,00") for who in range(1, count + 1)))


def provision(shop, text="{primeiro_nome}", **options):
    """Starts a campaign, or applies its file again, and leaves the work to the caller."""
    shop.provision(automations=[shop.automation(CAMPAIGN, text, name="Volte", audience={}) | options])
    return shop.all(Campaign)[-1]


def run(shop, *arguments, **options):
    provision(shop, *arguments, **options)
    work()
    return shop.all(Campaign)[-1]


def later(traveller, **delta):
    traveller.shift(timedelta(**delta))
    work()


def audience_of(shop):
    """What was decided of each first name."""
    names = {each.id: each.name.partition(" ")[0] for each in shop.all(Contact)}
    campaign = shop.all(Campaign)[-1]
    return {
        names[each.contact_id]: each.reason.value
        for each in shop.all(Decision, Decision.automation_id == campaign.automation_id)
    }


def contact_named(shop, name):
    return shop.one(Contact, Contact.name.startswith(f"{name} "))
