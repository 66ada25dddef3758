"""RQ's entry points. A job has no arguments: it drains what PostgreSQL says is due."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import TypeVar

from sqlalchemy import Select
from sqlalchemy.orm import Session

from jobs import import_process, turns
from jobs.send_pool import send_pool
from portal.accounts import sign_in
from portal.campaigns import entry, fixing
from portal.core import clock
from portal.core.database import built_once, new_session
from portal.core.queue import Job, wake
from portal.core.settings import settings
from portal.dashboard import watch
from portal.dashboard.activity import fold_tallies
from portal.emails import private, transport
from portal.figures import service as figures
from portal.imports import queries as imports
from portal.imports import work as import_work
from portal.imports.models import Import
from portal.imports.service import forget_old
from portal.journeys import bulk_changes, dispatch, outcomes, yearly
from portal.journeys.services import sender_health
from portal.journeys.services import senders as sender_service
from portal.media import service as media
from portal.opportunities import queries as _opportunities  # noqa: F401  Registers its question.
from portal.pictures import service as pictures
from portal.privacy import erasure, search_keys
from portal.rb_events import processing
from portal.results import monthly
from portal.retention import queries as retentions
from portal.retention import service as retention
from portal.senders import warnings, webhooks
from portal.submissions import service as submissions
from portal.whatsapp_inbound import read_marks, statuses

log = logging.getLogger(__name__)
T = TypeVar("T")
stopping = threading.Event()
in_worker = threading.Event()
"""Set in the worker's own process, which leaves imports to a child."""
MANY_ORGANIZATIONS = 8
_last_turns: dict[int, float] = {}
"""By sender, when this process last looked for sends to start."""
_senders_with_work = built_once(dispatch.senders_with_work)
_organizations_with_events = built_once(lambda now: processing.organizations_with_work(now))


@contextlib.contextmanager
def _session(failed: set[int] | None = None, key: int = 0) -> Iterator[Session]:
    """Logs a failure here instead of raising it: RQ would keep the exception's text in Redis."""
    try:
        with new_session() as session:
            yield session
    except Exception:
        log.exception("Background work failed and will be tried again")
        if failed is not None:
            failed.add(key)


def _found(find: Callable[[Session], Iterable[T]]) -> list[T]:
    """What has work, or nothing after a failure."""
    with _session() as session:
        found = list(find(session))
        session.commit()  # A rollback would discard the connection's prepared statements.
        return found
    return []


def _in_turns(job: Job, find: Callable[[Session], Iterable[int]], do_batch: Callable[[Session, int], None]) -> None:
    """Does one batch for each organization, round after round, so that no backlog starves another."""
    left: set[int] = set()
    while not stopping.is_set():
        waiting = [organization_id for organization_id in _found(find) if organization_id not in left]
        if not waiting:
            return
        for organization_id in waiting:
            with _session(left, organization_id) as session:
                if not turns.take(session, job, organization_id, do_batch):
                    left.add(organization_id)


def _process(job: Job, find: Callable[[Session], Iterable[int]]) -> None:
    if settings().worker_enabled:
        _in_turns(job, find, processing.process_batch)


def _with_events(session: Session) -> Sequence[int]:
    return session.scalars(*_organizations_with_events(clock.now())).all()


def process_events() -> None:
    def find(session: Session) -> Sequence[int]:
        if len(waiting := _with_events(session)) >= MANY_ORGANIZATIONS:
            wake(Job.PROCESS_BACKLOG)
        return waiting

    _process(Job.PROCESS_EVENTS, find)


def process_backlog() -> None:
    """Helps `process_events` through a long queue: one batch is read while the other waits for PostgreSQL."""

    def find(session: Session) -> Iterable[int]:
        if len(waiting := _with_events(session)) >= MANY_ORGANIZATIONS:
            return reversed(waiting)  # From the other end.
        return session.scalars(processing.organizations_with_backlog(clock.now()))

    _process(Job.PROCESS_BACKLOG, find)


def plan_birthdays() -> None:
    _in_turns(Job.PLAN_BIRTHDAYS, yearly.organizations_with_work, yearly.plan_batch)


def apply_changes() -> None:
    _in_turns(
        Job.APPLY_CHANGES, lambda session: session.scalars(bulk_changes.organizations_with_work()), bulk_changes.advance
    )


def apply_retention() -> None:
    _in_turns(
        Job.APPLY_RETENTION,
        lambda session: session.scalars(retentions.organizations_with_work(clock.now())),
        retention.advance,
    )


def _due_now(find: Callable[[datetime], Select[int]]) -> list[int]:
    return _found(lambda session: session.scalars(find(clock.now())))


def fix_audiences() -> None:
    for campaign_id in _due_now(fixing.due):
        if not stopping.is_set():
            with _session() as session:
                fixing.fix_audience(session, campaign_id)


def run_campaigns() -> None:
    """Gives each campaign that is due a turn, round after round."""
    left: set[int] = set()
    while not stopping.is_set() and (due := [each for each in _due_now(entry.due) if each not in left]):
        for campaign_id in due:
            with _session(left, campaign_id) as session:
                turn = entry.look_at(session, campaign_id)
                if not (turn and turns.take(session, Job.RUN_CAMPAIGNS, turn.organization_id, turn.take)):
                    left.add(campaign_id)


def _one_by_one(do_next: Callable[[Session], bool]) -> None:
    """Calls `do_next` until it finds nothing to do, or fails."""
    did_one = True
    while did_one and not stopping.is_set():
        did_one = False
        with _session() as session:
            did_one = do_next(session)


def count_figures() -> None:
    _one_by_one(figures.count_next)


def fetch_media() -> None:
    _one_by_one(media.fetch_next)


def mark_read() -> None:
    _one_by_one(read_marks.report_next)


def dispatch_sends() -> None:
    """Makes one round over the senders, longest unserved first. Each call that ends, and the tick, asks for another."""
    waiting = _found(lambda session: session.execute(*_senders_with_work(clock.now())))
    # While an organization's lock is busy, only the first of its senders waits for it. Even gaps also fill the batches.
    waiting.sort(key=lambda found: _last_turns.get(found[1], 0))
    for organization_id, sender_id in waiting:
        if not stopping.is_set() and send_pool.free_for(sender_id):
            with _session() as session:
                turns.take(session, Job.DISPATCH_SENDS, organization_id, partial(_dispatch, sender_id))


def _dispatch(sender_id: int, session: Session, organization_id: int) -> None:
    _last_turns[sender_id] = time.monotonic()
    free = send_pool.free_for(sender_id), send_pool.model_free_for(sender_id), send_pool.free_for_offers(sender_id)
    send_pool.submit(sender_id, dispatch.start_sends(session, organization_id, sender_id, *free))
    if send_pool.is_in_use_by(sender_id):
        wake(Job.DISPATCH_SENDS)  # A paced sender's next turn does not come with the end of a call.


def match_receipts() -> None:
    _in_turns(
        Job.MATCH_RECEIPTS, lambda session: session.scalars(statuses.organizations_with_work()), statuses.match_batch
    )


def _each(*chores: Callable[[Session], None]) -> None:
    """Does them in turn. One that fails stops no other."""
    for chore in chores:
        with _session() as session:
            chore(session)


def sweep() -> None:
    _each(
        outcomes.give_up_lost_calls,
        statuses.forget_unmatched,
        sign_in.forget_expired,
        submissions.forget_expired,
        forget_old,
        pictures.forget_unused,
        media.expire_old,
        figures.forget_unasked,
        erasure.finish_all,
        fold_tallies,
        watch.report_blocked_events,
        watch.report_senders_down,
        watch.report_troubles,
        watch.send_daily_summaries,
        monthly.send_summaries,
        search_keys.index_new,
    )


def check_senders() -> None:
    _each(
        sender_health.retry_marketing,
        sender_health.check_senders_down,
        sender_service.sync_stale_templates,
        webhooks.renew_due,
        warnings.forget_old,
    )


def send_mail() -> None:
    """Sends all mail that is due, first the links that somebody is waiting for."""
    with _session() as session:
        while not stopping.is_set() and (private.send_next(session) or transport.send_next(session)):
            session.expunge_all()


def run_imports() -> None:
    """Does a step of each import in turn, so that a small file does not wait for a large one."""
    if in_worker.is_set():
        import_process.run(stopping)
        return
    advanced = True
    while advanced and not stopping.is_set():
        advanced = False
        for import_id in _due_now(lambda now: imports.due(now).with_only_columns(Import.id)):
            with _session() as session:
                upload = session.get(Import, import_id)
                advanced |= upload is not None and import_work.advance(session, upload)
