"""A history written straight into the tables, with times in days from now."""

import html
import itertools
import re
from datetime import timedelta
from decimal import Decimal

from portal.automations.models import Automation
from portal.campaigns.models import Campaign
from portal.contacts.models import Contact
from portal.core import clock
from portal.messages.models import Run, Send
from portal.messages.states import WENT, SendState
from portal.orders.models import Order
from portal.results.questions import Results
from portal.triggers.campaign import CAMPAIGN
from portal.whatsapp_inbound.models import Reply
from tests.journeys.helpers import DELIVERY, automation
from tests.support.browser import count_rows
from tests.support.shop import phone

_serial = itertools.count(1)


def at(days):
    return clock.now() + timedelta(days=days)


class History:
    """An organization with two marketing automations, `offer` and `other`, and one of `service`."""

    def __init__(self, new_shop, **options):
        purposes = {"Oferta": "marketing", "Outra": "marketing", "Aviso": "service"}
        self.shop = new_shop(
            *(automation(DELIVERY, name=name, purpose=each, active=False) for name, each in purposes.items()), **options
        )
        self.shop.setup.pop("automations")  # So that adding a member undoes no later change.
        self.db, self.sender_id = self.shop.db, self.shop.first_sender_id
        self.offer, self.other, self.service = self.shop.all(Automation)

    def add(self, model, **values):
        self.db.add(row := model(organization_id=self.shop.id, **values))
        return row

    def as_campaign(self, its, started=True):
        its.trigger = CAMPAIGN
        times = dict.fromkeys(["started_at", "fixed_at", "finished_at"], at(-400) if started else None)
        self.add(Campaign, automation=its, filters={}, **times)

    def person(self, name="Marina Lopes", number=None, shop="1"):
        shops = {"company_id": shop, "company_ids": [shop] if shop else None}
        return self.add(Contact, name=name, phone=number or phone(next(_serial) % 10_000), observed={}, **shops)

    def message(self, its, person, days, state="read", order=None, percent=None, held_out=False, **more):
        """One run with one send. With a percentage, the run is drawn at that time."""
        state = SendState.CANCELLED if held_out else SendState(state)
        run = self.add(Run, automation=its, identity=str(next(_serial)), contact=person, order=order, data={})
        run.anchor_at = at(days)
        if percent:
            run.drawn_at, run.holdout_percent, run.is_held_out = at(days), percent, held_out
        values = {"kind": "journey", "sender_id": self.sender_id, "company_id": person.company_id, "text": "Oi"}
        values |= {"reason": "held_out" if held_out else "accepted", "due_at": at(days), "closed_at": at(days)}
        if state in (*WENT, SendState.FAILED):
            values |= {"started_at": at(days), "purpose": its.purpose}
        return self.add(Send, run=run, step=its.steps[0], contact=person, state=state, **(values | more))

    def order(self, person, days, total=100, **more):
        values = {"company_id": person.company_id, "bought_on": clock.day_of(at(days)), "converted_at": at(days)}
        values |= {"number": "A-1", "observed": {}, "total": total and Decimal(total)}
        return self.add(Order, contact=person, **(values | more))

    def reply(self, person, days, content="text", **more):
        values = {"sender_id": self.sender_id, "provider_message_id": str(next(_serial)), "text": "Oi"}
        values |= {"simulated": True, "needs_answer": False, "company_id": person.company_id}
        return self.add(Reply, contact=person, content=content, written_at=at(days), **values, **more)

    def trial(self, its, messaged, held_out, days=-40):
        """Each group is its people and its buyers, who spend R$ 500."""
        for is_held_out, (people, buyers) in enumerate([messaged, held_out]):
            for number in range(people):
                self.message(its, person := self.person(), days, percent=50, held_out=bool(is_held_out))
                if number < buyers:
                    self.order(person, days + 3, 500)

    def report(self, span="90", days=30, **more):
        self.db.commit()
        return Results(span=span, days=days, **more).answer(self.db, self.shop.id)

    def get(self, path, visitor=None, status=200):
        self.db.commit()
        return (visitor or self.shop.admin).get(path, status)


def counted_links(page):
    """Each link to a list of rows whose text starts with a count, with that count."""
    found = re.findall(r'href="(/results/(?:messages|orders|\d+/group)\?[^"]+)">(?:<strong>)?(\d+)\b', page.text)
    return [(html.unescape(path), int(count)) for path, count in found]


def rows_behind(visitor, path):
    page = visitor.get(path)
    following = re.search(r'href="([^"]+)" rel="next"', page.text)
    return count_rows(page) + (rows_behind(visitor, html.unescape(following[1])) if following else 0)
