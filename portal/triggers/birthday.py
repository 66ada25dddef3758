from datetime import date

from sqlalchemy import ColumnElement

from portal.contacts.models import Contact
from portal.contacts.rules import PLACEHOLDER_BIRTH_DATE, is_greeted
from portal.core.i18n import lazy
from portal.reasons import Reason
from portal.triggers.base import YearlyTrigger


class Birthday(YearlyTrigger):
    code = "aniversario"
    label = lazy("Birthday")
    occasion = lazy("Around each birthday")
    anchor = lazy("Counts from the contact's birthday, every year.")
    activation_note = lazy("Whoever was already greeted today is not greeted again.")
    contact_field = "birth_date"
    corrected = Reason.BIRTH_DATE_CORRECTED

    @property
    def has_date(self) -> ColumnElement[bool]:
        return Contact.birth_date != PLACEHOLDER_BIRTH_DATE

    def date_of(self, contact: Contact) -> date | None:
        return contact.birth_date if is_greeted(contact.birth_date) else None

    def identity(self, contact: Contact, year: int) -> str:
        return f"birthday:{contact.id}:{year}"
