"""Says which contacts are meant: by a list, by its download, or by a change to many of them."""

from collections.abc import Collection
from datetime import date
from decimal import Decimal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, SQLColumnExpression, Text, and_, exists, func, literal, true, tuple_
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session, aliased

from portal.contacts.models import Contact
from portal.contacts.queries import PRESENT
from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE, Standing
from portal.contacts.search import found_by, in_shops
from portal.contacts.standing import has_standing
from portal.core.database import among
from portal.core.text import fold
from portal.journeys.queries import buyers_of
from portal.orders.history import is_purchase, prescription_stands
from portal.orders.items import has_item_containing
from portal.orders.models import Order, Prescription
from portal.visibility.limits import shops_on_show


class Audience(BaseModel):
    """Filters on contacts, all of which must hold. With none it means everybody."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    companies: tuple[str, ...] = ()
    """The customers of these shops, judged by the purchases and prescriptions of these shops alone."""
    search: str = ""
    consent: Standing | None = None
    tags_any: tuple[str, ...] = ()
    tags_none: tuple[str, ...] = ()
    last_purchase_after: date | None = None
    last_purchase_before: date | None = None
    """Neither includes its own day, nor anybody who never bought."""
    expiry_from: date | None = None
    expiry_to: date | None = None
    """Some prescription expires on one of these days or between them."""
    no_later_expiry: bool = False
    """And none expires after them, as a newer one would."""
    birthday_month: int | None = Field(None, ge=1, le=12)
    items_contain: tuple[str, ...] = ()
    total_at_least: Decimal | None = Field(None, ge=0)
    """Some one purchase has an item with one of those texts, and at least this total."""
    such_purchase_after: date | None = None
    such_purchase_before: date | None = None
    """As for the last purchase, but of the last one with those items and that total."""

    @property
    def asks_such_purchase(self) -> bool:
        is_dated = bool(self.such_purchase_after or self.such_purchase_before)
        return is_dated or bool(self.items_contain) or self.total_at_least is not None

    @property
    def asks_last_purchase(self) -> bool:
        return bool(self.last_purchase_after or self.last_purchase_before)

    @property
    def asks_expiry(self) -> bool:
        return bool(self.expiry_from or self.expiry_to)

    def without(self, *names: str) -> "Audience":
        return Audience(**self.model_dump(exclude=set(names)))

    def shops(self, session: Session) -> Collection[str]:
        """The shops whose history counts. Empty means all."""
        return self.companies or shops_on_show(session)

    def conditions(self, session: Session, organization_id: int) -> list[ColumnElement[bool]]:
        """What to ask of `Contact`, in a query of this session."""
        return [Contact.organization_id == organization_id, PRESENT, *self.filters(session, organization_id)]

    def filters(self, session: Session, organization_id: int) -> list[ColumnElement[bool]]:
        """The same, for a query that already keeps to the organization's contacts who were not erased."""
        conditions = []
        # If the session says so already, a repeat would only mislead PostgreSQL's estimates.
        if self.companies and set(self.companies) != set(shops_on_show(session)):
            conditions.append(in_shops(Contact.company_ids, self.companies))
        if self.search:
            buyers = buyers_of(session, organization_id, self.search, self.shops(session))
            conditions.append(found_by(self.search) | among(Contact.id, buyers))
        if self.consent:
            conditions.append(has_standing(session, organization_id, self.consent))
        if self.tags_any:
            conditions.append(has_any_tag(self.tags_any))
        if self.tags_none:
            conditions.append(~has_any_tag(self.tags_none))
        if self.asks_last_purchase:
            conditions.append(_has(Order, self.is_last_purchase(session)))
        if self.asks_such_purchase:
            such = self.is_such_purchase(session)  # It goes last, so that fewer orders have their items searched.
            after, before = self.such_purchase_after, self.such_purchase_before
            conditions.append(_has(Order, is_between(Order.bought_on, after, None) & such))
            if before:
                conditions.append(~_has(Order, (Order.bought_on >= before) & such))
        if self.asks_expiry:
            conditions.append(_has(Prescription, self.is_first_expiry(session)))
        if self.birthday_month:
            conditions.append(func.date_part("month", Contact.birth_date) == self.birthday_month)
            conditions.append(Contact.birth_date != PLACEHOLDER_BIRTH_DATE)
        return conditions

    def is_last_purchase(self, session: Session) -> ColumnElement[bool]:
        """Holds for the one `Order` of a contact that is its last purchase, if that falls in the period."""
        shops, later = self.shops(session), aliased(Order)
        bought_again = exists().where(
            later.contact_id == Order.contact_id,
            is_purchase(later, shops),
            tuple_(later.bought_on, later.id) > tuple_(Order.bought_on, Order.id),
        )
        return and_(
            is_purchase(Order, shops),
            is_between(Order.bought_on, self.last_purchase_after, self.last_purchase_before),
            ~bought_again,
        )

    def is_such_purchase(self, session: Session) -> ColumnElement[bool]:
        """Holds for an `Order` that is a purchase with the items and the total asked for."""
        return and_(
            is_purchase(Order, self.shops(session)),
            Order.total >= self.total_at_least if self.total_at_least is not None else true(),
            has_item_containing(self.items_contain) if self.items_contain else true(),
        )

    def is_first_expiry(self, session: Session) -> ColumnElement[bool]:
        """Holds for the one `Prescription` of a contact that is its first to expire in the period.

        With `no_later_expiry` it holds for the last of all to expire, if that falls in the period.
        """
        shops, other = self.shops(session), aliased(Prescription)
        own, others = tuple_(Prescription.expires_on, Prescription.id), tuple_(other.expires_on, other.id)
        gives_way = exists().where(
            other.contact_id == Prescription.contact_id,
            others > own if self.no_later_expiry else self.is_in_expiry_period(other) & (others < own),
            prescription_stands(other, shops),
        )
        return and_(self.is_in_expiry_period(Prescription), prescription_stands(Prescription, shops), ~gives_way)

    def is_in_expiry_period(self, prescription: type[Prescription]) -> ColumnElement[bool]:
        return prescription.expires_on.between(self.expiry_from or date.min, self.expiry_to or date.max)


def is_between(day: SQLColumnExpression[date | None], after: date | None, before: date | None) -> ColumnElement[bool]:
    """Neither limit is included, and either may be absent."""
    return and_(day > after if after else true(), day < before if before else true())


def _has(model: type[Order | Prescription], which: ColumnElement[bool]) -> ColumnElement[bool]:
    theirs = (model.contact_id == Contact.id) & (model.organization_id == Contact.organization_id)
    return exists().where(theirs, which).correlate_except(model)


def has_any_tag(
    tags: Collection[str], own: SQLColumnExpression[list[str] | None] = Contact.tags
) -> ColumnElement[bool]:
    """Ignores case and accents, as an automation's condition does."""
    wanted = func.tag_keys(literal([*tags, *map(fold, tags)], ARRAY(Text)))
    return own.is_not(None) & func.tag_keys(own).bool_op("&&")(wanted)
