"""What holds or fails messages. The home page counts each trouble, and administrators hear of it once."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, bindparam, exists, func, literal, select
from sqlalchemy.orm import Session, aliased

from portal.accounts.models import Organization
from portal.contacts.rules import Purpose
from portal.core.database import NOW, Instant
from portal.core.i18n import lazy
from portal.going_live.queries import is_being_set_up
from portal.journeys import holds
from portal.journeys.models import BulkChange
from portal.messages import failures
from portal.messages.models import Send
from portal.messages.states import PENDING, SendState
from portal.providers.llm import Unusable
from portal.providers.registry import PROVIDERS
from portal.reasons import Reason
from portal.senders.health import RECEIPT_PRECISION
from portal.senders.models import Sender, SenderWarning

LATELY = timedelta(days=1)
RECEIPTS_TAKE = timedelta(hours=1)
A_FEW = 5
SENDERS_PAGE = "/senders"
FILL_IN_THE_SHOP = lazy("Fill it in under Shops, and they go by themselves.")
STUCK_AFTER = timedelta(minutes=10)
OrganizationId = int | SQLColumnExpression[int]


@dataclass(frozen=True)
class Trouble:
    code: str
    label: str
    remedy: str
    rows: Callable[[OrganizationId, Instant], Select[int]]
    """The ids of what is counted. It is empty while all is well."""
    path: str = ""
    """Without one, the rows are sends, and have a page of their own."""
    for_limited_alone: bool = False
    """Whether the whole chain's administrators hear of it in another way."""

    @property
    def counts_sends(self) -> bool:
        """Whether its rows are sends, which belong to shops. Any other trouble is the whole chain's."""
        return self.page.startswith("/messages")

    @property
    def page(self) -> str:
        return self.path or f"/messages/attention/{self.code}"

    def count(self, session: Session, organization_id: int, now: datetime) -> int:
        return session.scalar(self._count, {"organization": organization_id, "now": now}) or 0

    def organizations(self, session: Session, now: datetime) -> set[int]:
        """Those that have it."""
        return set(session.scalars(self._organizations, {"now": now}))

    @cached_property
    def _count(self) -> Select[int]:
        rows = self.rows(bindparam("organization", type_=Organization.id.type), NOW)
        return rows.with_only_columns(func.count(), maintain_column_froms=True)

    @cached_property
    def _organizations(self) -> Select[int]:
        first = self.rows(Organization.id, NOW).limit(1).correlate(Organization).scalar_subquery()
        return select(Organization.id).where(first.is_not(None))


def _held(reason: Reason, label: str, remedy: str) -> Trouble:
    return Trouble(reason.value, label, remedy, partial(holds.held_sends, reason))


def kept_for_senders(organization_id: OrganizationId, now: Instant) -> Select[int]:
    kept = select(Send.id).join(Sender, Send.sender_id == Sender.id).where(holds.is_due(now))
    return kept.where(Sender.organization_id == organization_id, Sender.active, Sender.fault.is_not(None))


def _waiting_for(reason: Reason, organization_id: OrganizationId, now: Instant) -> Select[int]:
    written_out = literal(reason.value, literal_execute=True)  # Or a prepared plan could not use the partial index.
    return select(Send.id).where(Send.organization_id == organization_id, Send.reason == written_out)


def _of_shop(reason: Reason, label: str, remedy: str) -> Trouble:
    return Trouble(reason.value, label, remedy, partial(_waiting_for, reason))


def _service_awaiting_room(organization_id: OrganizationId, now: Instant) -> Select[int]:
    """Marketing is meant to wait for the limit, and is no trouble."""
    is_service = Send.purpose == literal(Purpose.SERVICE.value, literal_execute=True)
    return _waiting_for(Reason.SENDER_LIMIT, organization_id, now).where(is_service)


def _without_receipts(organization_id: OrganizationId, now: Instant) -> Select[int]:
    """The sends that a sender took since its last receipt, if there are a few and they have had their time."""
    since = func.greatest(Sender.last_receipt_at + RECEIPT_PRECISION, now - LATELY)

    def unanswered(send: type[Send]) -> ColumnElement[bool]:
        in_time = (send.started_at > since) & (send.started_at < now - RECEIPTS_TAKE)
        return (send.sender_id == Sender.id) & in_time & (send.state == SendState.SENT)

    other = aliased(Send)
    are_a_few = select(other.id).where(unanswered(other)).correlate(Sender).offset(A_FEW - 1).exists()
    reports = Sender.provider.in_([each for each in PROVIDERS if each.webhook])
    # Said again as an index has it, or PostgreSQL may read every send before it looks at the senders.
    lately = (Send.organization_id == organization_id) & (Send.happened_at > now - LATELY)
    silent = select(Send.id).join(Sender, unanswered(Send)).where(lately)
    return silent.where(Sender.organization_id == organization_id, Sender.active, reports, are_a_few)


def _without_the_model(organization_id: OrganizationId, now: Instant) -> Select[int]:
    """The sends that went with their fixed text since the model last wrote, because it refused its key."""
    later = aliased(Send)
    has_written = exists().where(
        later.organization_id == Send.organization_id, later.ai_text.is_not(None), later.started_at > Send.started_at
    )
    refused = select(Send.id).where(Send.organization_id == organization_id, Send.ai_unusable == Unusable.KEY_REFUSED)
    return refused.where(Send.started_at > now - LATELY, ~has_written)


def _failures(organization_id: OrganizationId, now: Instant) -> Select[int]:
    """The day's failures, if a few have a cause that is not the customer's, or a sender's last few all failed."""
    failed = select(Send.id).where(Send.organization_id == organization_id, failures.failed_since(now - LATELY))
    mendable = failed.where(failures.CAUSE.not_in([each.value for each in failures.OF_THE_CUSTOMER]))
    ended = select(Send.state).where(Send.sender_id == Sender.id, Send.started_at > now - LATELY)
    last = ended.where(Send.state.not_in(PENDING)).order_by(Send.started_at.desc(), Send.id.desc()).limit(A_FEW)
    states = last.correlate(Sender).lateral()
    in_a_row = select(Sender.id).join(states, states.c.state == SendState.FAILED)
    in_a_row = in_a_row.where(Sender.organization_id == organization_id).group_by(Sender.id)
    return failed.where(
        mendable.offset(A_FEW - 1).correlate_except(Send).exists()
        | in_a_row.having(func.count() == A_FEW).correlate_except(Sender, states).exists()
    )


def _senders(which: ColumnElement[bool], organization_id: OrganizationId, now: Instant) -> Select[int]:
    return select(Sender.id).where(
        Sender.organization_id == organization_id, Sender.active, which, ~is_being_set_up(now)
    )


def _stuck_changes(organization_id: OrganizationId, now: Instant) -> Select[int]:
    first = select(BulkChange.id, BulkChange.advanced_at).where(BulkChange.organization_id == organization_id)
    oldest = first.order_by(BulkChange.id).limit(1).correlate_except(BulkChange).lateral()
    return select(oldest.c.id).where(oldest.c.advanced_at < now - STUCK_AFTER)


TROUBLES = (
    _held(Reason.PAUSED, lazy("Messages held by the pause"), lazy("Activate the journeys in the RB connection.")),
    _held(
        Reason.AUTOMATION_INACTIVE,
        lazy("Messages held by an inactive automation"),
        lazy("Activate it, or archive it to cancel them."),
    ),
    _held(
        Reason.SENDER_INACTIVE,
        lazy("Messages held by an inactive sender"),
        lazy("Activate it, or move everything to another sender."),
    ),
    _held(
        Reason.AGENT_INACTIVE,
        lazy("Messages held for want of an active agent"),
        lazy("Activate the sender's agent, or give it another."),
    ),
    _held(
        Reason.TEMPLATE_UNAVAILABLE,
        lazy("Messages held by their template"),
        lazy("Meta has paused, disabled or changed it. Choose another in the automation, or wait for its return."),
    ),
    _held(
        Reason.MARKETING_OFF,
        lazy("Marketing held by Meta"),
        lazy("Switch marketing back on in WhatsApp Manager. The portal tries again every half hour."),
    ),
    Trouble(
        "number_down",
        lazy("Messages held while their number is down"),
        lazy("They go by themselves once it is mended."),
        kept_for_senders,
        for_limited_alone=True,
    ),
    Trouble(
        Reason.SENDER_LIMIT.value,
        lazy("Service messages waiting for a number's daily limit"),
        lazy("They go as room comes back. The sender's page shows whether the limit is Meta's or one you can raise."),
        _service_awaiting_room,
    ),
    _of_shop(Reason.SHOP_LACKS_SENDER, lazy("Messages waiting for a shop's number"), FILL_IN_THE_SHOP),
    _of_shop(Reason.SHOP_LACKS_ADDRESS, lazy("Messages waiting for a shop's address"), FILL_IN_THE_SHOP),
    _of_shop(Reason.SHOP_LACKS_HOURS, lazy("Messages waiting for a shop's opening hours"), FILL_IN_THE_SHOP),
    _of_shop(Reason.SHOP_LACKS_REVIEW_URL, lazy("Messages waiting for a shop's review link"), FILL_IN_THE_SHOP),
    _of_shop(
        Reason.NO_SHOP,
        lazy("Messages waiting for their contact to have a shop"),
        lazy("Edit the contact, or import the file again and choose the shop."),
    ),
    Trouble(
        "sender_warnings",
        lazy("Senders with a warning"),
        lazy("Open the sender to see what is wrong and how to mend it."),
        partial(_senders, Sender.warnings.any(SenderWarning.concern.is_not(None))),
        SENDERS_PAGE,
    ),
    Trouble(
        "template_sync",
        lazy("Senders whose templates could not be synced"),
        lazy("The portal goes on with its last copy. Open the sender to see why, and sync again."),
        partial(_senders, Sender.templates_fault.is_not(None)),
        SENDERS_PAGE,
    ),
    Trouble(
        "failures",
        lazy("Failed messages in the last 24 hours"),
        lazy("See their causes, mend them, and send the messages again."),
        _failures,
        "/messages/failed?days=1",
    ),
    Trouble(
        "no_receipts",
        lazy("Messages with no receipt"),
        lazy("Their sender has reported nothing since, so replies and opt-outs may be lost too. Connect its webhook."),
        _without_receipts,
    ),
    Trouble(
        "model_key",
        lazy("Messages that went without the AI"),
        lazy("The model refuses the portal's key, so the fixed text goes. Tell whoever runs the portal."),
        _without_the_model,
    ),
    Trouble(
        "stuck_change",
        lazy("Changes that have stopped halfway"),
        lazy("Messages and events may be waiting for them. Tell whoever runs the portal."),
        _stuck_changes,
        "/changes",
    ),
)
