"""Short ways to arrange the engine's facts, and to make two transactions meet."""

import contextlib
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime

from sqlalchemy import event, text
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.contacts import ledger
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind, Source
from portal.core import clock
from portal.core.database import engine, lock_organization, new_session
from portal.journeys import dispatch, stops
from portal.journeys.forecast import forecast_of
from portal.journeys.models import Decision
from portal.journeys.services import automations as automation_service
from portal.rb_events import processing
from portal.rb_events.models import Event
from portal.senders.models import Sender
from tests.support.shop import Shop, phone, work

SALE, RELEASE, DELIVERY = "venda_convertida", "mercadoria_liberada", "venda_entregue"
CANCELLATION, REVOCATION = "pedido_cancelado", "consentimento_revogado"
PRESCRIPTION, BIRTHDAY = "receita_vencida", "aniversario"
HOUR, DAY = 60, 24 * 60
SENT, WAITING = ("sent", "sandbox"), ("scheduled", "not_due")
FIRST_PHONE = phone(1)
automation = Shop.automation


def steps(*offsets):
    return [{"offset_minutes": offset, "text": f"Passo {number}"} for number, offset in enumerate(offsets, 1)]


def local(written):
    return datetime.fromisoformat(written).replace(tzinfo=clock.SAO_PAULO)


def work_at(traveller, written):
    traveller.move_to(local(written).timestamp())
    work()


def due(shop):
    return sorted(f"{send.due_at.astimezone(clock.SAO_PAULO):%Y-%m-%d %H:%M}" for send in shop.pending())


def waits(shop):
    """What the pages say that each pending send waits for."""
    return [forecast_of(send, clock.now(), is_paused=False).reason.value for send in shop.pending()]


def decisions(shop):
    return [decision.reason.value for decision in shop.all(Decision)]


def events(shop):
    return [(each.state.value, each.problem and each.problem.value) for each in shop.all(Event)]


def standings(shop):
    contacts = shop.all(Contact)
    consents = ledger.consents_of(shop.db, shop.id, contacts)
    return [consents[contact.id].standing.value for contact in contacts]


def recipes(*expiries, issued_at="2026-10-01"):
    listed = [{"id": f"rx-{n}", "issued_at": issued_at, "expires_at": day} for n, day in enumerate(expiries, 1)]
    return {"order.recipes": listed}


def items(*descriptions):
    return {"order.items": [{"description": each, "total_amount": "10.00"} for each in descriptions]}


def offers(shop):
    """For each contact, whether offers are refused."""
    contacts = shop.all(Contact)
    consents = ledger.consents_of(shop.db, shop.id, contacts)
    return ["refused" if consents[contact.id].refuses_offers else "allowed" for contact in contacts]


def add_contact(shop, name="Marina Lopes", number=FIRST_PHONE, **fields):
    """As a spreadsheet would: no link to RB, no sender, and an undated consent."""
    contact = Contact(organization_id=shop.id, name=name, phone=number, observed={}, **fields)
    shop.db.add(contact)
    shop.db.flush()
    add_entry(shop, Kind.GRANT, Source.IMPORT, contact_id=contact.id, observed_at=None)
    return contact


def add_entry(shop, kind, source, **fields):
    lock_organization(shop.db, shop.id)
    shop.db.add(
        ConsentEntry(organization_id=shop.id, kind=kind, source=source, **{"observed_at": clock.now()} | fields)
    )
    stops.reconsider(shop.db, shop.id, shop.db.query(Contact).filter_by(organization_id=shop.id).all())
    shop.db.commit()


def customer_says(shop, kind, number=FIRST_PHONE):
    add_entry(shop, kind, Source.CUSTOMER, phone_hash=ledger.phone_hasher(shop.db, shop.id)(number))


def edit(shop, **changes):
    only = shop.one(Automation)
    automation_service.save_automation(shop.db, shop.actor, only, dataclasses.replace(only.as_draft(), **changes))


def activate(shop, active=True, index=0):
    automation_service.set_active(shop.db, shop.actor, shop.all(Automation)[index], active)


def process(shop):
    """One batch of events, and no dispatch."""
    with new_session() as session:
        processing.process_batch(session, shop.id)


def start_sends(shop, most=32):
    """Returns the calls, unmade."""
    with new_session() as session:
        sender = session.query(Sender).filter_by(organization_id=shop.id).one()
        return dispatch.start_sends(session, shop.id, sender.id, most)


def race(first, second):
    """Runs `second` in a thread while `first` is about to commit, until it ends or waits for a lock.

    Returns both results, and whether `second` had to wait.
    """
    leader, rival, waited = threading.current_thread(), [], []

    def let_the_rival_in(session):
        if threading.current_thread() is leader and not rival:
            rival.append(pool.submit(second))
            with engine(autocommit=True).connect() as observer:
                while not waited and wait(rival, timeout=0.005).not_done:
                    waited.extend(observer.execute(text("SELECT 1 FROM pg_locks WHERE NOT granted")))

    with ThreadPoolExecutor(1) as pool, _listening(Session, "before_commit", let_the_rival_in):
        return first(), rival[0].result(), bool(waited)


def count_statements(action):
    statements = []
    with _listening(engine(), "before_cursor_execute", lambda *call: statements.append(call[2])):
        action()
    return len(statements)


@contextlib.contextmanager
def _listening(target, name, listener):
    event.listen(target, name, listener)
    try:
        yield
    finally:
        event.remove(target, name, listener)
