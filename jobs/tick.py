"""Asks PostgreSQL what has come due, and queues the jobs for it. This is what makes Redis disposable."""

from datetime import datetime

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from portal.campaigns import entry, fixing
from portal.core.database import built_once
from portal.core.queue import Job
from portal.core.settings import settings
from portal.emails import private, transport
from portal.figures import service as figures
from portal.imports import queries as imports
from portal.journeys import bulk_changes, dispatch
from portal.media import service as media
from portal.rb_events import processing
from portal.retention import queries as retentions
from portal.whatsapp_inbound import read_marks, statuses

TICK_SECONDS = 0.25
PERIODIC = (Job.SWEEP, Job.PLAN_BIRTHDAYS, Job.CHECK_SENDERS)
"""Queued once every RB_JOURNEYS_WORKER_POLL_MS."""


def due_jobs(session: Session, now: datetime) -> list[Job]:
    """The jobs that have work. It costs one index probe for each sender and connection, whatever lies ahead."""
    answers = session.execute(*_whether_due(now, processing.BATCH)).one()
    due = [Job(name) for name, is_due in answers._asdict().items() if is_due]
    return [job for job in due if settings().worker_enabled or job not in (Job.PROCESS_EVENTS, Job.PROCESS_BACKLOG)]


@built_once
def _whether_due(now: datetime, batch: int) -> Select[*tuple[bool, ...]]:
    work: dict[Job, ColumnElement[bool]] = {
        Job.DISPATCH_SENDS: dispatch.senders_with_work(now).exists(),
        Job.APPLY_CHANGES: bulk_changes.organizations_with_work().exists(),
        Job.MATCH_RECEIPTS: statuses.organizations_with_work().exists(),
        Job.FETCH_MEDIA: media.due(now).exists(),
        Job.MARK_READ: read_marks.due().exists(),
        Job.RUN_IMPORTS: imports.due(now).exists(),
        Job.FIX_AUDIENCES: fixing.due(now).exists(),
        Job.RUN_CAMPAIGNS: entry.due(now).exists(),
        Job.COUNT_FIGURES: figures.due(now).exists(),
        Job.APPLY_RETENTION: retentions.organizations_with_work(now).exists(),
        Job.SEND_MAIL: transport.due_attempts(now).exists() | private.due_mail(now).exists(),
        Job.PROCESS_EVENTS: processing.organizations_with_work(now).exists(),
        Job.PROCESS_BACKLOG: processing.organizations_with_work(now, more_than=batch).exists(),
    }
    return select(*(is_due.label(job.value) for job, is_due in work.items()))
