"""Rows with history, and what the latest import made of them."""

from portal.imports import queries
from portal.imports.models import Import
from tests.support.shop import phone, work

HISTORY = (
    "nome;telefone;data_nascimento;consentimento_whatsapp;"
    "loja;codigo_rb;data_compra;valor_compra;produto;data_receita;validade_receita;etiquetas\n"
)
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
