from portal.core.i18n import lazy
from portal.web.fields import CheckboxesField, Form


class NotifyForm(Form):
    people = CheckboxesField(lazy("Who should know?"))
