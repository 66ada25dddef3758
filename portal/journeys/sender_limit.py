from sqlalchemy.orm import Session

from portal.senders.models import Sender


def limit_of(session: Session, sender: Sender) -> int | None:
    return sender.daily_limit


def marketing_share(limit: int) -> int:
    return limit * 4 // 5
