"""Who has a conversation: taking it, handing it over, and closing it."""

import uuid
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.accounts.models import Affiliation
from portal.accounts.rules import STAFF
from portal.core import clock
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.notifications.queries import active_members
from portal.notifications.service import Notice, announce
from portal.whatsapp_inbound import answers
from portal.whatsapp_inbound.models import Reply, Thread
from portal.whatsapp_inbound.queries import UNANSWERED, in_conversation_of
from portal.whatsapp_inbound.threads import threads_of


def candidates(session: Session, thread: Thread) -> list[Affiliation]:
    """Those who may answer in the thread's shop, by name."""
    members = active_members(session, thread.organization_id, STAFF)
    return sorted((each for each in members if each.actor.sees([thread.company_id or ""])), key=lambda each: each.name)


def _own_threads(session: Session, actor: Actor, thread: Thread) -> Sequence[Thread]:
    """Takes the lock, and returns the conversation's threads in the actor's shops."""
    thread_id = thread.id
    lock_organization(session, actor.organization_id)
    threads = threads_of(session, get_owned(session, Thread, actor.organization_id, thread_id))
    return [each for each in threads if actor.sees([each.company_id or ""])]


@use_case
def assign(session: Session, actor: Actor, thread: Thread, assignee_id: int | None, shown_id: int | None) -> None:
    """Gives it to somebody, who is told, or to nobody. `shown_id` is who had it on the actor's page."""
    threads = _own_threads(session, actor, thread)
    if thread.assignee_id == assignee_id:
        return
    if thread.assignee and thread.assignee_id != shown_id:
        raise RefusedError(
            _("%(name)s has just taken this conversation, so nothing was done.", name=thread.assignee.name)
        )
    assignee = next((each for each in candidates(session, thread) if each.id == assignee_id), None)
    if assignee_id and assignee is None:
        raise RefusedError(_("Choose somebody who can answer for this shop."))
    for each in threads:
        if assignee is None or assignee.actor.sees([each.company_id or ""]):
            each.assignee_id, each.closed_at = assignee_id, None
    if assignee and assignee.id != actor.affiliation_id:
        paragraphs = (lazy("It is on your list, under Conversations."),)
        title, path = lazy("A conversation was handed to you"), f"/conversations/{thread.id}"
        notice = Notice("conversation_handed_over", title, paragraphs, path, by_email=False)
        announce(session, actor, f"handed_over:{uuid.uuid4()}", notice, [assignee])


@use_case
def close(session: Session, actor: Actor, thread: Thread, last_read_id: int) -> None:
    """Takes it off the lists of those waiting and of whoever has it. The customer's next message reopens it."""
    threads = _own_threads(session, actor, thread)
    answers.dismiss_up_to(session, thread, last_read_id)
    left = session.scalars(select(Reply).where(in_conversation_of(thread), UNANSWERED))
    if waiting := [each for each in left if actor.sees([each.company_id or ""])]:
        if any(each.is_in_doubt for each in waiting):
            raise RefusedError(_("First say whether the customer asked to stop."))
        raise RefusedError(_("The customer has just written, so the conversation stays open."))
    for each in threads:
        each.assignee_id, each.closed_at = None, clock.now()
