"""Customers with a history, and campaigns to them."""

import io
from datetime import timedelta

from portal.core import clock
from tests.support.shop import phone, work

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
