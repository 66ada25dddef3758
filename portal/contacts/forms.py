from collections.abc import Sequence
from typing import Any

from wtforms import DateField, RadioField, SelectField, ValidationError
from wtforms.validators import InputRequired, Optional

from portal.accounts.guards import actor
from portal.contacts.models import Contact
from portal.contacts.rules import MAX_NAME_LENGTH, Kind, Profile, is_possible_birth_date
from portal.core import clock, phones
from portal.core.i18n import _, lazy
from portal.senders.models import Sender
from portal.shops.models import Shop
from portal.shops.views.filter import shop_names
from portal.web.fields import EmailField, Form, LineField, ParagraphField, choices, optional_id

MAX_NOTE_LENGTH = 2000


class DayField(DateField):
    """A date that may be left empty."""

    def __init__(self, label: str, **options: Any) -> None:
        super().__init__(label, [Optional()], format=["%Y-%m-%d", "%d/%m/%Y"], **options)


class ShopField(SelectField):
    """The shop at which contacts are entered."""

    def __init__(self, **options: Any) -> None:
        super().__init__(lazy("Shop"), choices=[], validate_choice=False, **options)

    def offer(self, shops: Sequence[Shop], *, may_be_empty: bool) -> None:
        names = {shop.company_id: shop.name for shop in shops}
        self.choices = choices({"": _("No shop yet"), **names} if may_be_empty else names)
        if not self.choices:
            self.description = _("Your shops are archived or removed, so no contact can be entered.")
        self.validate_choice = bool(self.raw_data)
        if not may_be_empty and not self.raw_data and self.data not in names:
            self.data = next(iter(names), None)


class ContactForm(Form):
    name = LineField(lazy("Name"), [InputRequired()], max_length=MAX_NAME_LENGTH)
    phone = LineField(lazy("Phone"), [InputRequired()], render_kw={"type": "tel"})
    birth_date = DayField(lazy("Birth date (optional)"))
    email = EmailField(lazy("E-mail (optional)"))
    company_id = ShopField(description=lazy("Its people see the contact, and the birthday greeting comes from it."))

    def validate_phone(self, field: LineField) -> None:
        if (phone := phones.normalize(field.text)) is None:
            raise ValidationError(_("Type the phone with its area code, such as (41) 99999-0000."))
        if phones.is_filler(phone) and phone != field.object_data:  # One that it has must not stop other edits.
            raise ValidationError(_("That is nobody's phone. Type the customer's own."))

    def validate_birth_date(self, field: DateField) -> None:
        if field.data and not is_possible_birth_date(field.data, clock.day_of(clock.now())):
            raise ValidationError(_("Must be between 1900 and today."))

    def profile(self) -> Profile:
        return Profile(
            self.name.text, phones.normalize(self.phone.text) or "", self.email.text or None, self.birth_date.data
        )


def offer_senders(field: SelectField, senders: Sequence[Sender]) -> None:
    """Fills the field's choices. An only sender is preset; among several, the automations may decide."""
    if actor().company_ids and len(senders) > 1:  # The numbers are the chain's to give out.
        senders = []
    names = {sender.id: sender.name for sender in senders}
    field.choices = choices(names if len(senders) == 1 else {"": _("Decide by the automations"), **names})
    if len(senders) == 1 and field.data is None:
        field.data = senders[0].id


class NewContactForm(ContactForm):
    sender_id = SelectField(lazy("Sender"), coerce=optional_id)


class TagsForm(Form):
    tags = LineField(lazy("Tags"), max_length=2000, description=lazy("Separate them with commas."))


class NewTagsForm(Form):
    tags = LineField(lazy("Tags"), [InputRequired()], max_length=2000, description=lazy("Separate them with commas."))


class ManyTagsForm(NewTagsForm):
    change = RadioField(
        lazy("What to do"),
        choices=choices({"add": lazy("Add these tags"), "remove": lazy("Remove these tags")}),
        default="add",
    )


class AtOneOfItsShops(Form):
    """For a new record of a contact. It asks for the shop only if the person and the contact share several."""

    company_id = SelectField(lazy("Shop"))

    def __init__(self, contact: Contact, **options: Any) -> None:
        names = shop_names()
        shared = {each: names[each] for each in (contact.company_id, *(contact.company_ids or ())) if each in names}
        super().__init__(company_id=next(iter(shared), None), **options)
        if len(shared) > 1:
            self.company_id.choices = choices(shared)
        else:
            del self.company_id


class NoteForm(AtOneOfItsShops):
    text = ParagraphField(lazy("New note"), [InputRequired()], max_length=MAX_NOTE_LENGTH)


class PrescriptionForm(Form):
    issued_on = DayField(lazy("Prescription date"))
    expires_on = DayField(lazy("Prescription expiry"), description=lazy("Without it, no reminder goes."))


class NewPrescriptionForm(PrescriptionForm, AtOneOfItsShops):
    pass


class ConsentForm(Form):
    kind = RadioField(
        lazy("What did the customer say?"),
        [InputRequired()],
        choices=choices(
            {Kind.GRANT: lazy("Agrees to get messages on WhatsApp"), Kind.REVOCATION: lazy("Does not want messages")}
        ),
    )
    note = ParagraphField(
        lazy("Note"), max_length=500, description=lazy("How and when they said it. Needed for a consent.")
    )

    def validate_note(self, field: ParagraphField) -> None:
        if self.kind.data == Kind.GRANT and not field.text:
            raise ValidationError(_("Say how the customer gave consent."))
