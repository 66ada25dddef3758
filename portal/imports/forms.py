from typing import Any

from flask_wtf.file import FileField, FileRequired
from wtforms import BooleanField, SelectField

from portal.contacts.forms import ShopField
from portal.core.i18n import _, lazy
from portal.imports.models import Import
from portal.imports.reading import Column
from portal.web.fields import Form, choices, optional_id


class UploadForm(Form):
    file = FileField(
        lazy("File"),
        [FileRequired(lazy("Choose a file."))],
        description=lazy("Excel (.xlsx) or CSV, just as you saved it."),
        render_kw={"accept": ".xlsx,.csv,.tsv,.txt"},
    )
    company_id = ShopField(description=lazy("Everybody in the file becomes its customer, and its people see them."))
    sender_id = SelectField(lazy("Sender for new contacts"), coerce=optional_id)
    consented_again = BooleanField(
        lazy("Those marked S have consented again, after any revocation"),
        description=lazy("Tick it only if that is true. Otherwise, whoever revoked stays revoked."),
    )


def columns_form(upload: Import, **options: Any) -> Form:
    """One select for each thing that a column can be."""
    headers = {
        str(index): header or _("Column %(number)d", number=index + 1) for index, header in enumerate(upload.headers)
    }
    offered = choices({"": _("Not in the file"), **headers})
    fields = {column.value: SelectField(column.label, choices=offered, default="") for column in Column}
    form: Form = type("ColumnsForm", (Form,), fields)(
        data={name: str(index) for name, index in (upload.columns or {}).items()}, **options
    )
    return form
