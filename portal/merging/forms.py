from collections.abc import Mapping

from wtforms import RadioField

from portal.contacts.models import Contact
from portal.core.i18n import lazy
from portal.merging import profiles
from portal.web.fields import Form, choices


class MergeForm(Form):
    """Asks whose value stays, in the fields where the two contacts differ."""

    name = RadioField(lazy("Name"), coerce=int)
    phone = RadioField(lazy("Phone"), coerce=int)
    email = RadioField(lazy("E-mail"), coerce=int)
    birth_date = RadioField(lazy("Birth date"), coerce=int)

    def __init__(self, one: Contact, other: Contact) -> None:
        self.holders = profiles.holders_by_field(one, other)
        super().__init__(data={field: holders[0].id for field, holders in self.holders.items()})
        self._contacts = {each.id: each for each in (one, other)}
        for field, holders in self.holders.items():
            if len(holders) > 1:
                self[field].choices = choices({each.id: getattr(each, field) for each in (one, other)})
            else:
                del self[field]

    def chosen(self) -> Mapping[str, Contact]:
        return {field.name: self._contacts[field.data] for field in self}
