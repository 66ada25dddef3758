from typing import Any

from flask_wtf.file import FileField, FileRequired
from wtforms import BooleanField, SelectField
from wtforms.validators import NumberRange, Optional

from portal.contacts.forms import ShopField
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.imports.models import Import
from portal.imports.reading import Column
from portal.imports.rules import MAX_VALIDITY_MONTHS
from portal.web.fields import Form, WholeNumberField, choices, optional_id

COLUMNS_OFFERED = 150


class UploadForm(Form):
    file = FileField(
        lazy("File"),
        [FileRequired(lazy("Choose a file."))],
        description=lazy("Excel, LibreOffice or CSV, just as you saved it."),
        render_kw={"accept": ".xlsx,.xls,.xlsb,.ods,.csv,.tsv,.txt"},
    )
    company_id = ShopField(
        description=lazy("For rows that name no shop. They become its customers, and its people see them.")
    )
    sender_id = SelectField(lazy("Sender for new contacts"), coerce=optional_id)
    consented_again = BooleanField(
        lazy("Those marked S have consented again, after any revocation"),
        description=lazy("Tick it only if that is true. Otherwise, whoever revoked stays revoked."),
    )


def columns_form(upload: Import, **options: Any) -> Form:
    """One select for each thing that a column can be. Scripts post this; the page has `meanings_form`."""
    headers = {str(index): upload.header_of(index) for index in range(len(upload.headers))}
    offered = choices({"": _("Not in the file"), **headers})
    fields = {column.value: SelectField(column.label, choices=offered, default="") for column in Column}
    form: Form = type("ColumnsForm", (Form,), fields)(
        data={name: str(index) for name, index in (upload.columns or {}).items()}, **options
    )
    return form


class MeaningsForm(Form):
    """Has a select for each of the file's columns, called `column-` and its index."""

    validity_months = WholeNumberField(
        lazy("Months that a prescription lasts"),
        [Optional(), NumberRange(1, MAX_VALIDITY_MONTHS)],
        description=lazy("Only for prescriptions that have a date and no expiry. Left empty, they get no reminder."),
    )

    @property
    def selects(self) -> dict[int, SelectField]:
        return {int(each.name.removeprefix("column-")): each for each in self if isinstance(each, SelectField)}

    def chosen(self) -> dict[Column, int]:
        columns: dict[Column, int] = {}
        for index, select in self.selects.items():
            if select.data and columns.setdefault(column := Column(select.data), index) != index:
                raise RefusedError(_("Another column is already “%(name)s”.", name=column.label), field=select.name)
        return columns


def meanings_form(upload: Import, **options: Any) -> MeaningsForm:
    """Offers the columns in use and those that hold anything."""
    meanings = {index: name for name, index in (upload.columns or {}).items()}
    filled = [index for index, _header in enumerate(upload.headers) if upload.cells_under(index)]
    offered = choices({"": _("Ignore it"), **{column.value: column.label for column in Column}})
    fields = {
        f"column-{index}": SelectField(
            upload.header_of(index),
            choices=offered,
            default=meanings.get(index, ""),
            description=" · ".join(upload.cells_under(index)),
        )
        for index in sorted({*meanings, *(filled or range(len(upload.headers)))[:COLUMNS_OFFERED]})
    }
    form: MeaningsForm = type("MeaningsForm", (MeaningsForm,), fields)(
        validity_months=upload.validity_months, **options
    )
    return form
