"""The base form and fields: text arrives clean and bounded, and errors speak the reader's language."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import wtforms
from flask import flash
from flask_wtf import FlaskForm
from wtforms import widgets
from wtforms.validators import StopValidation

from portal.core.database import recheck_under_lock
from portal.core.errors import RefusedError
from portal.core.i18n import _, language
from portal.core.text import MAX_EMAIL_LENGTH, clean, is_email, one_line
from portal.web.requests import db


class Difference(NamedTuple):
    label: str
    stored: str
    typed: str


class Form(FlaskForm):
    # `versions.editing` sets these three.
    version = ""
    recheck: Callable[[], None] | None = None
    conflict: Sequence[Difference] = ()

    class Meta:
        csrf = False  # CSRFProtect checks every request, with or without a form.

        @property
        def locales(self) -> list[str]:
            return [language.get().partition("_")[0]]

    def validate(self, extra_validators: Mapping[str, Sequence[Any]] | None = None) -> bool:
        is_valid: bool = super().validate(extra_validators)
        if is_valid and self.recheck:
            recheck_under_lock(db(), self.recheck)
        return is_valid

    def summary(self) -> dict[str, tuple[str, str]]:
        """Each field's label and its value in words, by a key that is the same in two copies of the form."""
        shown = (field for field in self if not isinstance(field, SecretField | wtforms.FieldList))
        return {field.name: (str(field.label.text), in_words(field)) for field in shown}

    def differences_from(self, stored: "Form") -> list[Difference]:
        theirs, ours = stored.summary(), self.summary()
        rows = (
            Difference(label, theirs.get(key, ("", ""))[1], ours.get(key, ("", ""))[1])
            for key, (label, _words) in (ours | theirs).items()
        )
        return [row for row in rows if row.stored != row.typed]

    def all_fields(self) -> Iterator[wtforms.Field]:
        """Every field, those of repeated subforms included."""
        for field in self:
            if isinstance(field, wtforms.FieldList):
                yield from (inner for entry in field for inner in entry.form)
            else:
                yield field

    def show(self, refusal: RefusedError) -> None:
        if field := next((field for field in self.all_fields() if field.name == refusal.field), None):
            field.errors = [*field.errors, str(refusal)]
        else:
            self.form_errors.append(str(refusal))

    @contextlib.contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Puts a use case's refusal beside its field, so the page comes back with what was typed."""
        try:
            yield
        except RefusedError as refusal:
            self.show(refusal)


def in_words(field: Any) -> str:
    if isinstance(field, wtforms.BooleanField):
        return _("Yes") if field.data else _("No")
    if hasattr(field, "iter_choices"):
        return ", ".join(str(choice.label) for choice in field.iter_choices() if choice.selected)
    return str(field._value()).replace("\r\n", "\n")


@contextlib.contextmanager
def flashing_refusals() -> Iterator[None]:
    """Shows a use case's refusal as a flash, for buttons with no form to come back to."""
    try:
        yield
    except RefusedError as refusal:
        flash(str(refusal), "danger")


class LineField(wtforms.StringField):
    max_length = 120

    def __init__(self, *args: Any, max_length: int | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.max_length = max_length or self.max_length

    @property
    def text(self) -> str:
        return self.data or ""

    def tidy(self, typed: str) -> str:
        return one_line(typed)

    def process_formdata(self, valuelist: list[Any]) -> None:
        if valuelist:
            self.data = self.tidy(str(valuelist[0]))
            self.raw_data = [self.data]  # So that a field of spaces counts as empty.

    def pre_validate(self, form: wtforms.form.BaseForm) -> None:
        if len(self.text) > self.max_length:
            raise StopValidation(_("Use at most %(most)d characters.", most=self.max_length))


class ParagraphField(LineField):
    widget = widgets.TextArea()
    max_length = 4000

    def tidy(self, typed: str) -> str:
        return clean(typed).strip()


class EmailField(LineField):
    widget = widgets.EmailInput()
    max_length = MAX_EMAIL_LENGTH

    def pre_validate(self, form: wtforms.form.BaseForm) -> None:
        if self.text and not is_email(self.text):
            raise StopValidation(_("This is not an e-mail address."))


class SecretField(LineField):
    """Kept exactly as typed, and never sent back to the browser."""

    widget = widgets.PasswordInput()
    max_length = 2000

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.render_kw = {"autocomplete": "new-password", **(self.render_kw or {})}

    def tidy(self, typed: str) -> str:
        return typed


class WholeNumberField(wtforms.IntegerField):
    """NumberRange turns its value into a float, which a few hundred digits overflow."""

    def process_formdata(self, valuelist: list[Any]) -> None:
        super().process_formdata(valuelist)
        if self.data is not None:
            self.data = max(-sys.maxsize, min(self.data, sys.maxsize))


class CheckboxesField(wtforms.SelectMultipleField):
    widget = widgets.ListWidget(prefix_label=False)
    option_widget = widgets.CheckboxInput()


def optional_id(value: Any) -> int | None:
    """Coerces a select whose first choice means "none"."""
    return int(value) if value else None


def choices(labels: Mapping[Any, str]) -> list[wtforms.SelectChoice]:
    return [wtforms.SelectChoice(value, label) for value, label in labels.items()]
