"""Finds the rows that are a relative's, though their file has nobody else with that phone."""

from collections.abc import Mapping, Sequence

from sqlalchemy.orm import Session

from portal.contacts.rules import first_names_differ
from portal.imports.history.queries import with_history
from portal.imports.queries import listed_by, refusals_of
from portal.imports.rules import Holder, Person

Families = Mapping[str, Mapping[str, list[Holder]]]
"""Contacts by phone key and by name key."""


def mark_relatives(session: Session, organization_id: int, people: Sequence[Person], holders: Families) -> None:
    strangers = [
        person
        for person in people
        if person.phone_key in holders and (person.name_key or person.name) not in holders[person.phone_key]
    ]
    _recall_relatives(session, organization_id, strangers, holders)
    _keep_histories_apart(session, strangers, holders)


def _recall_relatives(session: Session, organization_id: int, strangers: Sequence[Person], holders: Families) -> None:
    """Marks a mended row as a relative's, if the file that refused it brought somebody else with its phone."""
    if not (refusals := refusals_of(session, organization_id, strangers) if strangers else {}):
        return
    ids = {key: {each.id for named in by_name.values() for each in named} for key, by_name in holders.items()}
    listed = listed_by(session, set().union(*refusals.values()), set().union(*ids.values()))
    for person in strangers:
        import_ids = set(refusals.get(person.name_key, ()))
        names = (named[0].name for named in holders[person.phone_key].values())
        if all(first_names_differ(name, person.name) for name in names):  # The name may be what was mended.
            import_ids.update(refusals.get(person.phone_key, ()))
        person.has_relatives |= any(listed[each] & ids[person.phone_key] for each in import_ids)


def _keep_histories_apart(session: Session, strangers: Sequence[Person], holders: Families) -> None:
    """Marks a row with another first name as a relative's, where renaming would give one person another's history.

    RB's next event would put right the name on its own orders, and nothing would on entered ones.
    """
    lone = [
        (person, contacts[0])
        for person in strangers
        if len(contacts := [each for named in holders[person.phone_key].values() for each in named]) == 1
        if first_names_differ(contacts[0].name, person.name)
    ]
    is_entered = with_history(session, [contact.id for _, contact in lone]) if lone else {}
    for person, contact in lone:
        if contact.id in is_entered:
            rows = (person.histories or {}).values()
            person.has_relatives |= is_entered[contact.id] or any(
                each.bought_on or each.issued_on or each.expires_on for each in rows
            )
