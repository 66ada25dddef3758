"""Changes to a number's limit of people a day, with what they mean for waiting sends."""

from sqlalchemy.orm import Session

from portal.core.database import lock_organization, use_case
from portal.journeys import bulk_changes, sender_limit
from portal.journeys.models import ChangeKind
from portal.journeys.passes import JudgeWaitingAgain
from portal.numbers import service as numbers
from portal.senders.models import Sender


@use_case
def follow_limit(session: Session, organization_id: int) -> None:
    """Has the people counted afresh, and the sends that wait for room judged again."""
    lock_organization(session, organization_id)
    sender_limit.forget_counts(session, organization_id)
    bulk_changes.begin(session, organization_id, ChangeKind.LIMIT, [JudgeWaitingAgain()])


def refresh_number(session: Session, sender: Sender) -> None:
    """Asks the provider about the number, and follows a change of its tier."""
    before = sender_limit.limit_of(session, sender)
    numbers.refresh(session, sender)
    if before is not None and sender_limit.limit_of(session, sender) != before:
        follow_limit(session, sender.organization_id)
    session.commit()  # A network call may come next.
