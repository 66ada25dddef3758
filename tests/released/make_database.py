"""Writes a small database as a release makes it, for `test_upgrade.py`.

Copy this file into `tests/` of a checkout of that release, and run there: scripts/test tests/make_database.py
"""

import json
from datetime import timedelta
from pathlib import Path

from sqlalchemy import text
from tests.receipts.hooks import post, upsert

from portal.core.database import Base
from tests.support.shop import Shop, ago, work

SALE, RELEASE, DELIVERY = "venda_convertida", "mercadoria_liberada", "venda_entregue"
DAY = 24 * 60


def listing(*descriptions):
    return {"order.items": [{"description": each, "total_amount": 10.5} for each in descriptions]}


def test_write(new_shop, evolution, clock):
    thanks = [{"text": "Obrigada: {rb.items}"}, *({"offset_minutes": n * DAY, "text": f"Dia {n}"} for n in (1, 2))]
    shop = new_shop(
        Shop.automation(SALE, steps=thanks),
        Shop.automation("receita_vencida", "Vence em {rb.recipe_expiry}", offset=-30 * DAY),
        Shop.automation("aniversario", "Parabéns, {primeiro_nome}", offset=9 * 60),
        provider="evolution",
    )
    shop.admin.get("/")
    first = shop.send(
        order=100, changes=listing("Lente de\u0000 contato", "Armação") | {"customer.birth_date": "1990-11-05"}
    )
    shop.send(RELEASE, order=100, changes=listing("Estojo", None) | {"order.extra": 10**400}, occurred_at=ago(hours=-1))
    shop.send(DELIVERY, who=2, order="2", changes=listing("Multifocal") | {"customer.name": "Rui Melo"})
    shop.send(
        who=2, order="2", changes=listing("Lente trocada") | {"customer.name": "Rui Melo"}, occurred_at=ago(hours=1)
    )
    shop.send(who=3, order="3", changes={"customer.name": "Ivo Paz"})
    shop.send(who=4, order="4", changes={"customer.name": "Eva Luz"})
    clock.shift(timedelta(minutes=1))
    post(shop, upsert("SAIR", "5541999990003@s.whatsapp.net"))
    erased = shop.db.scalar(text("SELECT id FROM contacts WHERE name = 'Eva Luz'"))
    shop.admin.post(f"/contacts/{erased}/erase", confirmed="yes")
    work()
    shop.accept(who=5, order="5", changes=listing("Óculos de sol") | {"customer.name": "Lia Couto"})

    rows = {name: shop.db.scalar(text(f"SELECT json_agg(each) FROM {name} AS each")) for name in Base.metadata.tables}
    lines = [
        {"revision": shop.db.scalar(text("SELECT version_num FROM alembic_version"))}
        | {"slug": shop.slug, "secret": shop.secret, "first_event": first},
        *({name: row} for name in sorted(rows) for row in rows[name] or ()),
    ]
    Path("database.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
