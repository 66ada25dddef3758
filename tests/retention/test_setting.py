from datetime import timedelta

import pytest
from pydantic import ValidationError

from jobs import tick
from portal.audit.models import AuditEntry
from portal.core.clock import now
from portal.rb_events.models import Event
from portal.retention import service
from portal.retention.queries import months_of
from tests.support.browser import words
from tests.support.shop import work


def audited(shop):
    entries = shop.all(AuditEntry, AuditEntry.action.startswith("organization.retention"))
    return [each.details.get("count") for each in entries]


def test_an_administrator_sees_the_counts_before_anything_goes(shop, db, clock):
    shop.send()
    clock.shift(timedelta(days=1))
    shop.send(order="101")
    clock.move_to(now().replace(month=12))
    work()
    page = shop.admin.open("/retention")
    assert "está desligada" in page.words
    for months in ("0", "121", "x"):
        assert "Confira" in page.submit(months=months).words
    asked = page.submit(months="2")
    assert "anterior a 21/10/2026" in asked.words and "não pode ser desfeito" in asked.words
    assert "eventos do RB: 1 Textos de mensagens: 1 Respostas de clientes: 0" in asked.words
    assert (months_of(db, shop.id), audited(shop)) == (None, [])

    stale = shop.admin.open("/retention/confirm?months=1")
    assert "ainda não terminou" in asked.submit().words
    assert "nada foi feito" in stale.submit().words
    work()
    assert shop.texts() == [None, "Pedido A-101"]
    page = shop.admin.open("/retention")
    assert "eventos do RB 1 Textos de mensagens 1" in page.words and "Próxima vez: 22/12/2026 03:00" in page.words

    assert "foi desligada" in page.submit(months="").words
    assert audited(shop) == [2, None]
    assert "Definiu os meses de retenção (2)" in words(shop.admin.get("/audit"))
    clock.shift(timedelta(days=9))
    work()
    assert shop.texts() == [None, "Pedido A-101"]


def test_a_confirmation_left_open_overnight_counts_again(shop, db, clock):
    clock.shift(timedelta(hours=11, minutes=59))
    asked = shop.admin.open("/retention/confirm?months=1")
    clock.shift(120)
    assert "anterior a 21/09/2026" in asked.submit().words
    assert months_of(db, shop.id) is None


def test_the_provisioning_file_sets_keeps_and_ends_it(shop, db):
    organization = shop.setup["organization"]
    for stated, expected in [({"retention_months": 6}, 6), ({"retention_months": 6}, 6), ({}, 6)]:
        shop.provision(organization=organization | stated)
        assert months_of(db, shop.id) == expected
    shop.provision(organization=organization | {"retention_months": None})
    assert (audited(shop), tick.due_jobs(db, now())) == ([6, None], [])
    for months in (0, 121, True):
        with pytest.raises(ValidationError):
            shop.provision(organization=organization | {"retention_months": months})


def test_a_batch_is_bounded_by_size_and_none_starts_once_it_is_off(shop, db, clock, monkeypatch):
    for order in "123":
        shop.accept(order=order)
    work()
    clock.shift(timedelta(days=40))
    monkeypatch.setattr(service, "BATCH_BYTES", 1)
    service.set_months(db, shop.actor, 1)
    for _batch in range(2):
        service.advance(db, shop.id)
    service.set_months(db, shop.actor, None)
    service.advance(db, shop.id)
    assert len(shop.all(Event, Event.has_body)) == 1
