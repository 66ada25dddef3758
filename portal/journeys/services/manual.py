"""What a person does to messages: cancel one, settle it, send it again, or try one out."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.audit import service as audit
from portal.automations.wording import Wording, asks_the_model, word
from portal.contacts.ledger import refusal_of_phone
from portal.contacts.rules import Purpose
from portal.core import clock, phones
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.queue import Job, wake_after_commit
from portal.journeys import bulk_changes, scheduling
from portal.journeys.ai_text import kept_text
from portal.journeys.doubts import is_phone_in_doubt
from portal.journeys.facts import Facts
from portal.journeys.forecast import filler_in
from portal.journeys.judging import values_of
from portal.journeys.models import ChangeKind
from portal.journeys.passes import ResendFailed
from portal.journeys.retries import outdated
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE, SendKind, SendState
from portal.pictures import service as pictures
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.shops.models import shop_among
from portal.shops.queries import shops_of

TESTS_PER_DAY = 20


def may_resend(send: Send) -> bool:
    undelivered = send.state in (SendState.UNKNOWN, SendState.FAILED) and send.reason is not Reason.RESENT
    return undelivered and send.run is not None and not send.run.contact.erased_at


def wording_today(session: Session, send: Send) -> str | None:
    """The text of a journey's message that is yet to go, or that may have gone without being written here."""
    return found.text if (found := message_today(session, send)) else None


def message_today(session: Session, send: Send) -> Wording | None:
    """The same, with its picture and buttons."""
    if send.state is SendState.SCHEDULED or (send.text is None and send.state in MAY_HAVE_GONE):
        return _wording(session, send, send.sender)
    return None


def wording_if_resent(session: Session, send: Send) -> tuple[str, bool] | None:
    """The text of a resend now, and whether that is only the fallback for what a model is yet to write."""
    sender = session.get_one(Sender, _sender_of_resend(send))
    if send.step is None or (wording := _wording(session, send, sender)) is None:
        return None
    return wording.text, asks_the_model(send.step.as_draft(), sender) and not kept_text(send, sender)


def _wording(session: Session, send: Send, sender: Sender) -> Wording | None:
    if send.run is None or send.step is None or send.run.contact.erased_at:
        return None
    organization = session.get_one(Organization, send.organization_id)
    shop = shop_among(send.run.automation.shops, send.run.company_id)
    values = values_of(send.run, shops_of(session, organization.id), organization.name, shop)
    return word(send.step.as_draft(), sender, values, kept_text(send, sender))


def _sender_of_resend(send: Send) -> int:
    return (send.run.sender_id if send.run else None) or send.sender_id


def _take(session: Session, send: Send) -> None:
    """Locks the organization and the send's row, because outcomes and receipts arrive without the organization's."""
    lock_organization(session, send.organization_id)
    session.refresh(send, with_for_update=True)


def _overtaken() -> RefusedError:
    return RefusedError(_("The message has changed in the meantime, so nothing was done."))


@use_case
def cancel(session: Session, actor: Actor, send: Send) -> None:
    _take(session, send)
    if send.state is not SendState.SCHEDULED:
        raise _overtaken()
    send.close(SendState.CANCELLED, Reason.CANCELLED_BY_HAND, clock.now())
    scheduling.release_following(send, clock.now())
    audit.record(session, actor, "send.cancelled", send.id)


@use_case
def settle(session: Session, actor: Actor, send: Send, went: bool) -> None:
    _take(session, send)
    if not send.is_open_question:
        raise _overtaken()
    state, reason = (SendState.SENT, Reason.SETTLED_AS_SENT) if went else (SendState.FAILED, Reason.SETTLED_AS_NOT_SENT)
    send.close(state, reason, clock.now())
    audit.record(session, actor, "send.settled", send.id, state=state)


def require_own_shop(actor: Actor, send: Send) -> None:
    """Refuses to resend a greeting whose contact has passed to somebody else's shop, since it would go as theirs."""
    if actor.company_ids and send.run and not (send.run.contact and actor.reaches([send.run.company_id or ""])):
        raise RefusedError(_("Only an administrator of the whole chain can do this."))


def _obstacle_to_resending(session: Session, send: Send, run: Run) -> Reason | None:
    if stop := Facts(session, send.organization_id, [run.contact]).reason_to_stop(
        run, send.step, send.sender
    ) or outdated(send, run):
        return stop
    if filler := filler_in(run):
        return filler
    its_day_is_over = run.hours.next_opening(clock.now()) >= clock.end_of_day(send.due_at)
    return Reason.DAY_ENDED if its_day_is_over and run.automation.trigger.is_yearly else None


@use_case
def resend(session: Session, actor: Actor, send: Send) -> Send:
    """Queues the same step once more, due now, under its automation's rules. The first keeps its state."""
    _take(session, send)
    if not may_resend(send) or send.run is None:
        raise _overtaken()
    require_own_shop(actor, send)
    if stop := _obstacle_to_resending(session, send, send.run):
        raise RefusedError(_("It cannot be sent again. %(why)s", why=stop.sentence))
    send.reason = Reason.RESENT
    again = Send(organization_id=send.organization_id, kind=SendKind.RESEND, run_id=send.run_id, step_id=send.step_id)
    again.contact_id, again.sender_id = send.run.contact_id, _sender_of_resend(send)
    again.company_id, again.wording_key, again.ai_text = send.run.company_id, send.wording_key, send.ai_text
    queue(session, again)
    audit.record(session, actor, "send.resent", send.id, again=again.id)
    return again


@use_case
def resend_failed(session: Session, actor: Actor, cause: str, since: datetime, company_id: str = "") -> None:
    """Queues once more every message that failed for that cause. One whose outcome is unknown is never among them."""
    lock_organization(session, actor.organization_id)
    shops = [company_id] if company_id and actor.reaches([company_id]) else list(actor.company_ids)
    resend_all = ResendFailed(cause=cause, since=since, asked_at=clock.now(), company_ids=shops)
    bulk_changes.begin(session, actor.organization_id, ChangeKind.RESEND, [resend_all])
    audit.record(session, actor, "organization.failures_resent", actor.organization_id, cause=cause)


def sample_shop(session: Session, organization_id: int, preferred: Collection[str] = ()) -> str:
    shops = shops_of(session, organization_id)
    return (
        shops[min(shops.keys() & set(preferred) or shops)]
        if shops
        else session.get_one(Organization, organization_id).name
    )


@use_case
def send_test(
    session: Session,
    actor: Actor,
    sender: Sender | None,
    wording: Wording,
    typed_phone: str,
    purpose: Purpose = Purpose.SERVICE,
) -> Send:
    """Queues a preview's words to a typed phone. It passes the same last recheck as any message."""
    organization_id = actor.organization_id
    lock_organization(session, organization_id)
    if sender is None:
        raise RefusedError(_("It has no sender."), field="sender_id")
    if (phone := phones.normalize(typed_phone)) is None:
        raise RefusedError(_("Type the phone with its area code, such as (41) 99999-0000."), field="test_phone")
    if phones.is_filler(phone):
        raise RefusedError(_("This phone is a filler, and nothing is sent to one."), field="test_phone")
    if refusal := refusal_of_phone(session, organization_id, phone, purpose):
        if refusal.is_refused:
            raise RefusedError(_("Somebody with this phone asked to get no messages."), field="test_phone")
        raise RefusedError(_("Somebody with this phone refused offers, and this is marketing."), field="test_phone")
    if purpose is Purpose.MARKETING and is_phone_in_doubt(session, organization_id, phone):
        raise RefusedError(_("This phone may have asked to stop, and this is marketing."), field="test_phone")
    recent = select(func.count()).where(
        Send.organization_id == organization_id, Send.run_id.is_(None), Send.kind == SendKind.TEST
    )
    if (session.scalar(recent.where(Send.created_at > clock.now() - timedelta(days=1))) or 0) >= TESTS_PER_DAY:
        raise RefusedError(
            _("The limit of %(most)d tests in 24 hours was reached.", most=TESTS_PER_DAY), field="test_phone"
        )
    test = Send(organization_id=organization_id, kind=SendKind.TEST, sender_id=sender.id, phone=phone)
    pictures.keep(session, organization_id, wording.picture)
    test.take(wording)
    test.purpose, test.company_id = purpose, min(actor.company_ids, default=None)  # Or its author could not follow it.
    queue(session, test)
    audit.record(session, actor, "send.tested", test.id)
    return test


def queue(session: Session, send: Send) -> None:
    send.schedule(clock.now())
    session.add(send)
    session.flush()
    wake_after_commit(session, Job.DISPATCH_SENDS)
