import io

import pytest

from tests.imports.helpers import HISTORY
from tests.support.shop import work

HEADER = "nome;telefone;data_nascimento;consentimento_whatsapp;email\n"


@pytest.fixture
def upload():
    def check(shop, rows, header=HEADER, **fields):
        """Uploads through the page, lets the worker check it, and returns the import's path."""
        file = (io.BytesIO((header + rows).encode() if isinstance(rows, str) else rows), "clientes.csv")
        page = shop.admin.post("/contacts/imports", {"file": file, "sender_id": shop.first_sender_id, **fields})
        work()
        return page.request.path

    return check


@pytest.fixture
def bring(upload):
    def apply(shop, rows, **options):
        path = upload(shop, rows, **options)
        shop.admin.post(f"{path}/confirm")
        work()
        return path

    return apply


@pytest.fixture
def history(bring, clock):
    def bring_rows(shop, *rows):
        """An import has an instant of its own, by which undo knows what it wrote."""
        clock.shift(1)
        path = bring(shop, "".join(rows), header=HISTORY)
        clock.shift(1)
        return path

    return bring_rows
