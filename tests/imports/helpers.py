"""Rows with history, and what the latest import made of them."""

from portal.imports import queries, writing
from portal.imports.models import Import
from portal.orders.models import Order
from tests.journeys.helpers import DAY, HOUR
from tests.support.shop import phone, work

HISTORY = (
    "nome;telefone;data_nascimento;consentimento_whatsapp;"
    "loja;codigo_rb;data_compra;valor_compra;produto;data_receita;validade_receita;etiquetas\n"
)
REMINDER = {"text": "{primeiro_nome} {rb.recipe_expiry}", "offset": -30 * DAY + 9 * HOUR}
USUAL = {
    "born": "",
    "consent": "S",
    "shop": "1",
    "code": None,
    "bought": "31/03/2026",
    "total": "R$ 1.234,50",
    "product": "Armação",
    "issued": "31/03/2026",
    "expires": "31/03/2027",
    "tags": "",
}


def row(who=1, name="Dora Leme", **cells):
    return ";".join([name, phone(who), *(USUAL | {"code": str(who)} | cells).values()]) + "\n"


def counts(shop, names):
    return [shop.all(Import)[-1].count(name) for name in names.split()]


def refusals(shop):
    """The first sentence of each, by line."""
    return {each.line: each.message.split(". ")[0] for each in queries.refused_rows(shop.db, shop.all(Import)[-1].id)}


def undo(shop, path):
    shop.admin.post(f"{path}/undo", confirmed="yes")
    work()


def purchases(shop):
    return [
        (str(each.bought_on), each.total, [item["description"] for item in each.items or ()])
        for each in shop.all(Order)
    ]


def exported(shop, for_excel=False):
    return "".join(writing.export_contacts(shop.db, shop.id, for_excel, history=True))
