import dataclasses
from datetime import timedelta

from portal.connections.rules import EventType
from portal.rb_events import checklist, control
from tests.imports.conftest import bring, upload  # noqa: F401
from tests.support.browser import words
from tests.support.shop import START


def ticks(shop):
    shop.db.expire_all()
    return "".join("x" if item.seen_at else "." for item in checklist.items_of(shop.db, shop.connection))


def test_each_case_is_ticked_when_it_happens_and_a_new_access_starts_afresh(shop, new_shop, bring, clock):  # noqa: F811
    shop.post(shop.event(), secret="wrong")
    bring(shop, "Rui Dias;41988880001;;S;\n")
    assert ticks(shop) == ".........."
    event = shop.send(changes={"customer.birth_date": "1900-01-01"})
    assert ticks(shop) == "x........."
    for kind in EventType:
        shop.send(kind.value)
    assert ticks(shop) == "xxxxx....."
    shop.post(event)
    assert ticks(shop) == "xxxxxx...."
    shop.post(event | {"ATEN_NO": "other"})
    assert ticks(shop) == "xxxxxxx..."
    shop.enable(False)
    shop.post(shop.event())
    shop.enable()
    assert ticks(shop) == "xxxxxxxx.."
    shop.send(who=2, changes={"customer.birth_date": "1980-05-04"})
    assert ticks(shop) == "xxxxxxxxx."
    bring(shop, "Rui Dias;41988880001;04/05/1970;S;\n")
    assert "10 de 10 casos vistos" in words(shop.admin.get("/connections/rb/journeys"))

    clock.shift(timedelta(hours=1))
    shop.post(event)
    assert {item.seen_at for item in checklist.items_of(shop.db, shop.connection)} == {START}
    assert ticks(new_shop()) == ".........."
    control.save_connection(shop.db, shop.actor, dataclasses.replace(shop.connection.as_draft(), rb_aces_id="71"))
    assert ticks(shop) == ".........."
