from collections.abc import Mapping
from datetime import date, datetime, time

from sqlalchemy import Date, ForeignKey, UniqueConstraint
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.core.database import Json, Owned
from portal.senders.models import Sender
from portal.shops.calendar import ClosedDays, Holiday
from portal.shops.rules import ShopDraft, Week, week_in_words


class Shop(Owned):
    """One of RB's `EMP_ID`s. The connection's list says which exist and what they are called."""

    __tablename__ = "shops"
    __table_args__ = (UniqueConstraint("organization_id", "company_id"),)

    company_id: Mapped[str]
    name: Mapped[str]
    sender_id: Mapped[int | None] = mapped_column(ForeignKey("senders.id"))
    address: Mapped[str] = mapped_column(server_default="")
    review_url: Mapped[str] = mapped_column(server_default="")
    hours: Mapped[Json] = mapped_column(server_default="{}")
    closed_on: Mapped[list[date]] = mapped_column(ARRAY(Date), server_default="{}")
    holidays: Mapped[list[str]] = mapped_column(server_default="{}")
    state: Mapped[str] = mapped_column(server_default="")
    archived_at: Mapped[datetime | None]
    """When it closed. RB's events for it are still accepted."""
    removed_at: Mapped[datetime | None]
    """When it left the connection's list. The row stays, so that putting it back loses nothing."""

    sender: Mapped[Sender | None] = relationship()

    @property
    def week(self) -> Week:
        return {
            int(day): (time.fromisoformat(span[0]), time.fromisoformat(span[1])) for day, span in self.hours.items()
        }

    @property
    def closed(self) -> ClosedDays:
        return ClosedDays(frozenset(self.closed_on), frozenset(map(Holiday, self.holidays)), self.state)

    @property
    def hours_in_words(self) -> str:
        return week_in_words(self.week)

    def as_draft(self) -> ShopDraft:
        return ShopDraft(self.name, self.sender_id, self.address, self.review_url, self.week, self.closed)

    def take(self, draft: ShopDraft) -> None:
        self.name, self.sender_id = draft.name, draft.sender_id
        self.address, self.review_url = draft.address, draft.review_url
        self.hours = {str(day): [f"{hour:%H:%M}" for hour in span] for day, span in draft.week.items()}
        self.closed_on, self.state = sorted(draft.closed.dates), draft.closed.state
        self.holidays = sorted(each.value for each in draft.closed.holidays)


def shop_among(shops: Mapping[str, Shop], company_id: str | None) -> Shop | None:
    """The shop with that id. A contact with no shop counts as the only shop's, where there is just one."""
    return next(iter(shops.values())) if company_id is None and len(shops) == 1 else shops.get(company_id or "")
