"""One contact's story: events, history, notes, calls, scores, consent, replies, and messages with their reasons."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from portal.accounts.queries import names_of
from portal.calls.models import Call
from portal.calls.queries import calls
from portal.connections.queries import sends_are_paused
from portal.contacts.ledger import entries_about
from portal.contacts.merges import merges_into
from portal.contacts.models import ConsentEntry, Contact, Note
from portal.contacts.queries import links_of
from portal.contacts.rules import Kind, Purpose, Source, consent_from, deciding_entry
from portal.core import clock
from portal.core.database import among, owned
from portal.core.i18n import _, lazy
from portal.core.phones import is_filler
from portal.journeys.doubts import contacts_in_doubt
from portal.journeys.forecast import forecast_of, time_shown
from portal.journeys.models import Decision
from portal.messages.models import Send
from portal.messages.queries import sends
from portal.messages.states import SendState
from portal.orders import history
from portal.orders.models import Order, Prescription
from portal.rb_events.models import Event
from portal.reasons import Reason
from portal.scores.models import Score
from portal.scores.queries import scores_of
from portal.visibility.limits import limit_of, whole_chain
from portal.whatsapp_inbound.queries import replies_of

LATEST = 200
"""Of each kind of entry."""

_CONSENT_SENTENCES = {
    (Kind.GRANT, Source.RB): lazy("RB reported the customer's consent"),
    (Kind.GRANT, Source.IMPORT): lazy("A spreadsheet reported the customer's consent"),
    (Kind.GRANT, Source.STAFF): lazy("Consent recorded at the shop"),
    (Kind.GRANT, Source.CUSTOMER): lazy("The customer asked on WhatsApp to get messages again"),
    (Kind.REVOCATION, Source.RB): lazy("RB reported that consent was revoked"),
    (Kind.REVOCATION, Source.IMPORT): lazy("A spreadsheet reported that there is no consent"),
    (Kind.REVOCATION, Source.STAFF): lazy("Revocation recorded at the shop"),
    (Kind.REVOCATION, Source.CUSTOMER): lazy("The customer opted out on WhatsApp"),
    (Kind.OFFERS_REFUSAL, Source.CUSTOMER): lazy("The customer asked on WhatsApp to get no more offers"),
    (Kind.OFFERS_OFF, Source.CUSTOMER): lazy("The customer turned off offers in WhatsApp's settings"),
    (Kind.OFFERS_ON, Source.CUSTOMER): lazy("The customer turned offers back on in WhatsApp's settings"),
    (Kind.WITHDRAWAL, Source.IMPORT): lazy("An import was undone, and the consent that it brought was withdrawn"),
    (Kind.WITHDRAWAL, Source.STAFF): lazy("A consent no longer counts: it was for the phone that a merge dropped"),
    **{(Kind.LIFTING, source): lazy("An earlier refusal was lifted") for source in Source},
}


@dataclass(frozen=True)
class Moment:
    at: datetime
    kind: str
    """Names the macro that shows it."""
    record: object
    title: str = ""
    author: str | None = None
    decisions: list[Decision] = field(default_factory=list)
    is_coming: bool = False


@dataclass(frozen=True)
class Permission:
    purpose: Purpose
    is_given: bool
    why: str
    since: datetime | None = None
    is_held: bool = False


def ledger_of(session: Session, contact: Contact) -> Collection[ConsentEntry]:
    return entries_about(session, contact.organization_id, [contact])[contact.id]


def permissions_of(
    session: Session, contact: Contact, entries: Collection[ConsentEntry] | None = None
) -> list[Permission]:
    """For service and for marketing, whether the contact gets it, and the entry of the ledger that decides."""
    entries = ledger_of(session, contact) if entries is None else entries
    consent, shown = consent_from(entries), _visible(session, entries)
    with whole_chain(session):  # A reply to any shop holds the offers of all.
        is_in_doubt = bool(contacts_in_doubt(session, contact.organization_id, [contact]))

    def permission(purpose: Purpose) -> Permission:
        if (entry := deciding_entry(entries, purpose)) is None:
            return Permission(purpose, False, consent.standing.label)
        is_given = consent.stands and not (purpose is Purpose.MARKETING and consent.refuses_offers)
        if is_given and is_filler(contact.phone):
            return Permission(purpose, False, _("The phone is nobody's"))
        if is_given and purpose is Purpose.MARKETING and is_in_doubt:
            return Permission(purpose, False, Reason.STOP_IN_DOUBT.sentence, is_held=True)
        if entry not in shown:
            return Permission(
                purpose, is_given, _("Refused offers") if consent.stands and not is_given else consent.standing.label
            )
        return Permission(purpose, is_given, _sentence(entry), entry.observed_at or entry.created_at)

    return [permission(purpose) for purpose in Purpose]


def _sentence(entry: ConsentEntry) -> str:
    said = _CONSENT_SENTENCES[entry.kind, entry.source]
    is_restated = entry.by_merge and entry.kind not in (Kind.WITHDRAWAL, Kind.LIFTING)
    return _("Still holds after a merge: %(refusal)s", refusal=said) if is_restated else said


def _visible(session: Session, entries: Collection[ConsentEntry]) -> Collection[ConsentEntry]:
    """The entries that the reader may see. The others count all the same."""
    if not limit_of(session):
        return entries
    return session.scalars(select(ConsentEntry).where(among(ConsentEntry.id, (each.id for each in entries)))).all()


def timeline_of(session: Session, contact: Contact, entries: Collection[ConsentEntry] | None = None) -> list[Moment]:
    """The contact's moments, the latest first, with the coming messages on top."""
    moments = _consent(session, ledger_of(session, contact) if entries is None else entries)
    for read in (_entered_history, _events_and_decisions, _sends, _notes):
        moments += read(session, contact)
    if not (limit := limit_of(session)) or set(contact.company_ids or ()) <= set(limit):  # They name no shop.
        moments += _merges(session, contact) + _renamings(contact)
    moments += (Moment(reply.created_at, "reply", reply) for reply in reversed(replies_of(session, contact, LATEST)))
    moments += _scores_and_calls(session, contact)
    # The sort is stable, so at one instant a cause stays under its effect.
    return sorted(moments, key=lambda moment: (moment.is_coming, moment.at))[::-1]


def _renamings(contact: Contact) -> list[Moment]:
    return [
        Moment(datetime.fromisoformat(each["until"]), "renaming", (each["name"], name))
        for each, name in contact.renamings
    ]


def _merges(session: Session, contact: Contact) -> list[Moment]:
    merges = merges_into(session, contact)
    names = names_of(session, (each.affiliation_id for each in merges)) if merges else {}
    return [Moment(each.created_at, "merge", each, author=names.get(each.affiliation_id)) for each in merges]


def _notes(session: Session, contact: Contact) -> list[Moment]:
    notes = session.scalars(
        select(Note).where(Note.contact_id == contact.id).order_by(Note.id.desc()).limit(LATEST)
    ).all()
    names = names_of(session, (note.affiliation_id for note in notes))
    return [Moment(note.created_at, "note", note, author=names.get(note.affiliation_id)) for note in reversed(notes)]


def _scores_and_calls(session: Session, contact: Contact) -> list[Moment]:
    scores = scores_of(contact.organization_id, contact.id).order_by(Score.id.desc()).limit(LATEST)
    made = calls(contact.organization_id).where(Call.contact_id == contact.id).order_by(Call.id.desc()).limit(LATEST)
    return [
        *(Moment(each.given_at, "score", each) for each in reversed(session.scalars(scores).all())),
        *(Moment(each.created_at, "call", each) for each in reversed(session.scalars(made).all())),
    ]


def _entered_history(session: Session, contact: Contact) -> list[Moment]:
    """The purchases and prescriptions that came in a spreadsheet or were typed. RB's events tell of the others."""
    imported = history.purchases(contact).where(Order.is_imported).order_by(Order.bought_on.desc(), Order.id.desc())
    entered = select(Prescription).where(Prescription.contact_id == contact.id).order_by(Prescription.id.desc())
    orders = session.scalars(imported.limit(LATEST)).all()
    prescriptions = session.scalars(entered.where(Prescription.entered_at.is_not(None)).limit(LATEST)).all()
    return [
        *(Moment(clock.at(each.bought_on), "purchase", each) for each in reversed(orders) if each.bought_on),
        *(Moment(each.entered_at, "prescription", each) for each in reversed(prescriptions) if each.entered_at),
    ]


def _consent(session: Session, its_own: Collection[ConsentEntry]) -> list[Moment]:
    entries = sorted(_visible(session, its_own), key=lambda entry: entry.id)
    # An opt-out has an entry for each contact with the phone, and is told once.
    once = {(entry.kind, entry.source, entry.by_merge, entry.observed_at or entry.id): entry for entry in entries}
    distinct = list(once.values())[-LATEST:]
    names = names_of(session, (entry.affiliation_id for entry in distinct))
    return [
        Moment(
            entry.observed_at or entry.created_at,
            "consent",
            entry,
            _sentence(entry),
            names.get(entry.affiliation_id),
        )
        for entry in distinct
    ]


def _events_and_decisions(session: Session, contact: Contact) -> list[Moment]:
    its_own = owned(Event, contact.organization_id).where(Event.contact_id == contact.id)
    events = set(session.scalars(its_own.order_by(Event.id.desc()).limit(LATEST)))
    for link in links_of(session, contact):  # Those still waiting or blocked have no contact yet.
        waiting = owned(Event, contact.organization_id).where(
            Event.customer_id == link.customer_id, Event.access_version == link.access_version
        )
        events.update(session.scalars(waiting.where(Event.contact_id.is_(None)).limit(LATEST)))
    decisions = defaultdict(list)
    theirs = select(Decision).where(Decision.contact_id == contact.id).order_by(Decision.id.desc())
    of_events = session.scalars(theirs.where(among(Decision.event_id, (event.id for event in events))))
    for decision in reversed([*of_events, *session.scalars(theirs.where(Decision.event_id.is_(None)).limit(LATEST))]):
        decisions[decision.event_id].append(decision)
    return [
        *(
            Moment(event.occurred_at, "event", event, decisions=decisions[event.id])
            for event in sorted(events, key=lambda event: event.id)
        ),
        *(Moment(decision.created_at, "decision", decision) for decision in decisions[None]),
    ]


def next_messages(session: Session, contact: Contact, most: int) -> list[Moment]:
    """The first of the contact's scheduled messages, the soonest on top."""
    query = sends(contact.organization_id, state=SendState.SCHEDULED, contact_id=contact.id)
    first = session.scalars(query.order_by(Send.due_at, Send.id).limit(most)).all()
    return sorted(_as_moments(session, contact, first), key=lambda moment: moment.at)


def _sends(session: Session, contact: Contact) -> list[Moment]:
    query = sends(contact.organization_id, contact_id=contact.id).order_by(Send.id.desc()).limit(LATEST)
    return _as_moments(session, contact, session.scalars(query).all()[::-1])


def _as_moments(session: Session, contact: Contact, its_sends: Sequence[Send]) -> list[Moment]:
    is_paused, now = sends_are_paused(session, contact.organization_id), clock.now()

    def moment(send: Send) -> Moment:
        ahead = forecast_of(send, now, is_paused=is_paused) if send.state is SendState.SCHEDULED else None
        return Moment(time_shown(send, ahead), "send", send, is_coming=ahead is not None)

    return list(map(moment, its_sends))
