"""Makes one contact's own row out of two."""

from collections.abc import Mapping
from datetime import datetime

from portal.contacts.models import Contact, shop_field
from portal.contacts.rules import MAX_TAGS, is_greeted
from portal.core import phones
from portal.core.database import Json
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.core.text import fold
from portal.merging.rules import CHOSEN_FIELDS


def holders_by_field(one: Contact, other: Contact) -> dict[str, list[Contact]]:
    """For each field, the contacts whose value may stay, the likelier first. With two, somebody must choose."""
    found = {}
    for field in CHOSEN_FIELDS:
        by_age = sorted((one, other), key=lambda each: each.id)
        holders = [each for each in by_age if _has(each, field)] or by_age[:1]
        if len({getattr(each, field) for each in holders}) == 1:
            holders = holders[:1]
        found[field] = sorted(holders, key=lambda each: _merit(each, field), reverse=True)
    return found


def _has(contact: Contact, field: str) -> bool:
    if field == "phone":
        return not phones.is_filler(contact.phone)
    return is_greeted(contact.birth_date) if field == "birth_date" else bool(getattr(contact, field))


def _merit(contact: Contact, field: str) -> list[float]:
    """The fuller name, and of anything else what was heard last."""
    return [len(contact.name_key)] if field == "name" else contact.observed.get(field, [])


def as_stored(contact: Contact) -> Json:
    return {field: str(value) if (value := getattr(contact, field)) else None for field in CHOSEN_FIELDS}


def join(kept: Contact, gone: Contact, chosen: Mapping[str, Contact], now: datetime) -> None:
    """It counts as an edit by staff, so neither a late event nor an undone import takes back what was chosen."""
    values: dict[str, object] = {field: getattr(holder, field) for field, holder in chosen.items()}
    former_names = _former_names(kept, gone, chosen["name"].name, now)
    latest = max((kept, gone), key=lambda each: (each.company_id is not None, _merit(each, "company_id")))
    values["company_id"] = latest.company_id
    values |= {"tags": _tags(kept, gone), "sender_id": kept.sender_id or gone.sender_id}
    values["company_ids"] = shops = list(dict.fromkeys([*(kept.company_ids or ()), *(gone.company_ids or ())])) or None
    decided = [field for field in CHOSEN_FIELDS if getattr(kept, field) != getattr(gone, field)]
    kept.overrule(values, {field: at for field, at in gone.observed.items() if at > kept.observed.get(field, [])})
    kept.overrule({}, dict.fromkeys(decided, [now.timestamp()] * 2))
    kept.confirm([*CHOSEN_FIELDS, "company_id", "tags", *map(shop_field, shops or ())], now)
    kept.former_names = former_names


def _tags(kept: Contact, gone: Contact) -> list[str] | None:
    tags: dict[str, str] = {}
    for tag in (*(kept.tags or ()), *(gone.tags or ())):
        tags.setdefault(fold(tag), tag)
    if len(tags) > MAX_TAGS:
        raise RefusedError(_("Together they have more than %(most)d tags. Remove some first.", most=MAX_TAGS))
    return list(tags.values()) or None


def _former_names(kept: Contact, gone: Contact, name: str, now: datetime) -> list[Json] | None:
    """Each says what it became, since the next in the list may be the other contact's."""
    former = []
    for contact in (kept, gone):
        former += [each | {"then": then} for each, then in contact.renamings]
        if contact.name_key != fold(name):
            former.append({"name": contact.name, "until": now.isoformat(), "then": name})
    return sorted(former, key=lambda each: datetime.fromisoformat(each["until"])) or None
