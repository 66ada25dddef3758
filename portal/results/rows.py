"""The rows behind each figure. Each query is in falling order of its `position` column, by which it is paged."""

from sqlalchemy import ColumnElement, SQLColumnExpression, exists, select
from sqlalchemy.dialects.postgresql import distinct_on

from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.messages.models import Run, Send
from portal.messages.queries import shown_in_lists
from portal.orders.models import Order
from portal.results.groups import drawn_phones
from portal.results.rules import Figure
from portal.results.selection import Query, Selection
from portal.whatsapp_inbound.models import Reply


def of_figure(selection: Selection, figure: Figure) -> Query:
    key = Run.contact_id if figure.counts_people else Send.id
    return _last_send_by(key, selection.sends(Send).where(selection.has(figure)))


def of_choice(selection: Selection, step_id: int, label: str) -> Query:
    chose: ColumnElement[bool] = exists().where(Reply.tapped_send_id == Send.id, Reply.choice == label)
    return _last_send_by(Run.contact_id, selection.sends(Send).where(Send.step_id == step_id, chose))


def buyers(selection: Selection, purpose: Purpose) -> Query:
    return _last_send_by(Run.contact_id, selection.purchases(purpose, Send))


def orders(selection: Selection, purpose: Purpose) -> Query:
    """Each with the send before it."""
    return _last_send_by(Order.id, selection.purchases(purpose, Send, Order))


def _last_send_by(key: SQLColumnExpression[int], sends: Query) -> Query:
    shown = sends.options(*shown_in_lists()).add_columns(key.label("position"))
    return shown.ext(distinct_on(key)).order_by(key.desc(), Send.happened_at.desc(), Send.id.desc())


def of_group(selection: Selection, percent: int | None, is_held_out: bool, only_buyers: bool) -> Query:
    """A group's phones, each as the contact who was drawn. With no percentage, all whose days have not passed."""
    phone = drawn_phones(selection, [selection.automation_id or 0]).c
    query = select(Contact, phone.drawn_at, phone.is_held_out, phone.orders, phone.spent, phone.id.label("position"))
    query = query.join(Contact, Contact.id == phone.contact_id).order_by(phone.id.desc())
    if percent is None:
        return query.where(~phone.is_complete)
    query = query.where(phone.is_complete, phone.holdout_percent == percent, phone.is_held_out == is_held_out)
    return query.where(phone.orders > 0) if only_buyers else query
