"""Keeps a number within its limit of people in 24 hours, and keeps a fifth of that for service.

Counting the day's people is too slow for every round. So each account stores an upper bound: its last exact count,
plus the sends started since. The organization's lock guards it, across all workers.
"""

import functools
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from portal.contacts.rules import Purpose
from portal.core.phones import match_key
from portal.messages.models import Send
from portal.messages.states import SendKind
from portal.numbers import use
from portal.numbers.models import ReachBound
from portal.numbers.queries import tier_of
from portal.senders.models import Sender
from portal.senders.queries import numbers_of_account
from portal.visibility.limits import whole_chain

RECOUNT_AFTER = timedelta(minutes=1)
QUICK_TO_COUNT = 1_000
"""So few people are counted again by any round that finds the bound full."""


def limit_of(session: Session, sender: Sender) -> int | None:
    """The least of the provider's tier and the sender's own limit. A sandbox's tier is made up, and limits nothing."""
    with whole_chain(session):
        tier = tier_of(session, sender) if sender.provider.account_setting and not sender.is_sandbox else None
    return min(filter(None, (tier.people if tier else None, sender.daily_limit)), default=None)


def marketing_share(limit: int) -> int:
    """Four fifths, rounded down. A limit of one cannot be shared, and goes to whichever message comes first."""
    return max(1, limit * 4 // 5)


def forget_counts(session: Session, organization_id: int) -> None:
    """Has each account counted afresh, after a change of limits or accounts. Hold the lock."""
    session.execute(delete(ReachBound).where(ReachBound.organization_id == organization_id))


class SenderLimit:
    """Says which sends of one batch fit. Hold the lock, and tell it of each that starts."""

    def __init__(self, session: Session, sender: Sender, sends: Collection[Send], now: datetime) -> None:
        self._session, self._sender, self._sends, self._now = session, sender, sends, now
        self._has_recounted = False
        self._started: set[str] = set()
        self._need_no_room: set[str] | None = None
        """Read only once the bound is full. Until then every phone is taken for a new one."""

    def is_reached_for(self, send: Send, purpose: Purpose) -> bool:
        if self._limit is None or send.kind is SendKind.REPLY:
            return False
        most = marketing_share(self._limit) if purpose is Purpose.MARKETING else self._limit
        bound = self._bound or self._first_count()
        if bound.people < most:
            return False
        if self._need_no_room is None:
            keys = {_phone_key(each) for each in self._sends}
            self._need_no_room = use.need_no_room(self._session, self._sender, self._numbers, keys, self._now)
        if not self._needs_room(_phone_key(send)):
            return False
        is_time = bound.people <= QUICK_TO_COUNT or self._now - bound.counted_at >= RECOUNT_AFTER
        if is_time and not self._has_recounted:
            self._count(bound)
        return bound.people >= most

    def note_start(self, send: Send) -> None:
        """A number with no limit adds to the bound too, since another of its account may have one."""
        key = _phone_key(send)
        if self._bound and send.kind is not SendKind.REPLY and self._needs_room(key):
            self._bound.people += 1
            self._started.add(key)

    def _needs_room(self, key: str) -> bool:
        return key not in self._started and key not in (self._need_no_room or ())

    def _first_count(self) -> ReachBound:
        bound = ReachBound(organization_id=self._sender.organization_id, account=self._account)
        self._count(bound)
        self._session.add(bound)
        self._bound = bound
        return bound

    def _count(self, bound: ReachBound) -> None:
        self._session.flush()  # This batch's starts count.
        bound.people, bound.counted_at = use.people_reached(self._session, self._numbers, self._now), self._now
        self._has_recounted = True

    @functools.cached_property
    def _limit(self) -> int | None:
        return limit_of(self._session, self._sender)

    @functools.cached_property
    def _bound(self) -> ReachBound | None:
        if not (self._sender.provider.account_setting or self._limit):
            return None
        with self._session.no_autoflush:  # Or the batch's first send would be written twice.
            return self._session.get(ReachBound, (self._sender.organization_id, self._account))

    @property
    def _account(self) -> str:
        return self._sender.account if self._sender.provider.account_setting else f"sender:{self._sender.id}"

    @functools.cached_property
    def _numbers(self) -> Sequence[Sender]:
        return numbers_of_account(self._session, self._sender)


def _phone_key(send: Send) -> str:
    return match_key(send.run.contact.phone if send.run else send.phone or "")
