"""Puts the contacts that a batch creates to the automations: one of each kind, whose entries the others copy."""

import functools
import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import cast

from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.contacts.queries import contacts_by_id
from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE
from portal.core import clock
from portal.imports.history.storing import Added
from portal.imports.models import Import
from portal.imports.plan import Plan
from portal.journeys import reminders, yearly
from portal.journeys.copying import Copy, copy_entries
from portal.journeys.facts import Facts
from portal.orders.models import Order, Prescription
from portal.triggers.base import Trigger, YearlyTrigger
from portal.triggers.dates import next_anniversary


class _Contact:
    """As much of a contact as a run's identity takes."""

    id: int


class Newcomers:
    def __init__(self, session: Session, upload: Import, plan: Plan, automations: Sequence[Automation]) -> None:
        self._session, self._upload, self._plan = session, upload, plan
        self._yearly = [each for each in automations if each.active and each.trigger.is_yearly]
        self._following = reminders.following(automations)

    def judged_alone(self) -> tuple[int, int]:
        """About how many the engine will judge itself: for their birthdays, and for their prescriptions."""
        return len(set(self._dated.values())), len(set(self._reminded.values()))

    @functools.cached_property
    def _dated(self) -> dict[int, Hashable]:
        """The kind of each new person whom a yearly automation may concern, by place in the plan."""
        if not self._yearly:
            return {}
        alike = _treat_alike(self._yearly)
        return self._kinds([place for place, each in enumerate(self._plan.new) if each.birth_date or not alike], alike)

    @functools.cached_property
    def _reminded(self) -> dict[int, Hashable]:
        """The same for those with a reminder ahead."""
        if not self._following:
            return {}
        past, news = reminders.last_expiry_past(self._following, clock.now()).isoformat(), self._plan.news
        places = [
            place
            for place, person in enumerate(self._plan.new)
            if person.line in news and any(each.expires_on > past for each in news[person.line].prescriptions)
        ]
        return self._kinds(places, _treat_alike(self._following))

    def _kinds(self, places: Sequence[int], alike: bool) -> dict[int, Hashable]:
        """People of one kind get one verdict. Somebody whose verdict may depend on more is a kind alone."""
        entries, known, shops_of = self._plan.entries, self._plan.known_phones, self._upload.destination.shops_of
        unknown_birth = PLACEHOLDER_BIRTH_DATE.isoformat()
        return {
            place: place
            if not alike or each.phone_key in known or each.birth_date == unknown_birth
            else (entries.get(each.line), not each.birth_date, tuple(shops_of(each)[:1]) if each.histories else None)
            for place, each in zip(places, map(self._plan.new.__getitem__, places), strict=True)
        }

    def plan_yearly(self, ids: Sequence[int]) -> None:
        """`ids` are those of the plan's new people, in order."""
        if not self._dated:
            return
        models = {kind: ids[place] for place, kind in self._dated.items()}
        yearly.plan(facts := self._facts(list(models.values())))
        trigger, today = cast(YearlyTrigger, self._yearly[0].trigger), clock.day_of(facts.now)
        people, contact, copies = self._plan.new, _Contact(), []
        for place, kind in self._dated.items():
            contact.id = ids[place]
            if (model_id := models[kind]) != contact.id:
                year, anchor_at = _next_birthday(people[place].birth_date[5:], today)
                copies.append((model_id, contact.id, trigger.identity(cast(Contact, contact), year), anchor_at))
        copy_entries(self._session, self._yearly, copies, had_no_sender=self._upload.sender_id is None)

    def plan_reminders(self, ids: Sequence[int], added: Sequence[Added], now: datetime) -> None:
        """`added` are all of their prescriptions. Those with no step ahead are left to the caller."""
        if not self._reminded:
            return
        past, theirs = reminders.last_expiry_past(self._following, now).isoformat(), defaultdict(list)
        for each in added:
            theirs[each.contact_id].append(each)
        offsets = {step.offset for automation in self._following for step in automation.steps}
        models: dict[Hashable, int] = {}
        copies, judged = [], []
        for place, kind in self._reminded.items():
            its_id = ids[place]
            ahead = [each for each in theirs[its_id] if each.row.expires_on > past]
            stored = {each.id: _as_stored(each, self._upload, now) for each in theirs[its_id]}
            if (
                isinstance(kind, int)
                or len(ahead) != 1
                or any(each.ranks_from > stored[ahead[0].id].ranks_from for each in stored.values())
            ):
                models[None, its_id] = its_id
                judged += [each.id for each in ahead]
                continue
            entrant = self._following[0].trigger.stored_entrant(own := stored[ahead[0].id])
            assert entrant.identity and entrant.anchor_at
            steps_ahead = sum(entrant.anchor_at + offset > now for offset in offsets)
            model_id = models.setdefault((kind, own.company_id, steps_ahead, *entrant.data), its_id)
            if model_id == its_id:
                judged.append(own.id)
            else:
                anchor_at, data = entrant.anchor_at.isoformat(), json.dumps(entrant.data)
                copies.append(Copy(model_id, its_id, entrant.identity, anchor_at, data, ahead[0].order_id, own.id))
        facts = self._facts(list(models.values()))
        facts.now = now
        reminders.plan(facts, set(judged))
        copy_entries(self._session, self._following, copies, had_no_sender=self._upload.sender_id is None)

    def _facts(self, ids: Sequence[int]) -> Facts:
        organization_id = self._upload.organization_id
        return Facts(self._session, organization_id, contacts_by_id(self._session, organization_id, ids))


def _treat_alike(automations: Sequence[Automation]) -> bool:
    """Whether their verdicts on a new contact depend only on its consent, shop and sender."""
    triggers: set[Trigger] = {each.trigger for each in automations}
    by_birth = all(each.contact_field == "birth_date" for each in triggers if isinstance(each, YearlyTrigger))
    return len(triggers) == 1 and by_birth and not any(each.conditions for each in automations)


@functools.lru_cache(1000)
def _next_birthday(month_and_day: str, today: date) -> tuple[int, str]:
    """Its year and its start."""
    upcoming = next_anniversary(date.fromisoformat(f"2000-{month_and_day}"), today)
    return upcoming.year, clock.at(upcoming).isoformat()


def _as_stored(added: Added, upload: Import, now: datetime) -> Prescription:
    """The prescription as it would be loaded. It stays out of the session."""
    row, order = added.row, None
    company_id = row.company_id or upload.company_id
    if added.order_id:
        items = [{"description": row.product}] if row.product else None
        total = Decimal(row.total) if row.total else None
        order = Order(number="", company_id=company_id, bought_on=_day(row.bought_on), total=total, items=items)
    dates: Mapping[str, object] = {"issued_on": _day(row.issued_on), "expires_on": _day(row.expires_on)}
    return Prescription(id=added.id, order=order, company_id=company_id, entered_at=now, **dates)


def _day(text: str) -> date | None:
    return date.fromisoformat(text) if text else None
