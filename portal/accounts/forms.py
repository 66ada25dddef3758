from collections.abc import Iterable, Mapping
from typing import Any

from wtforms import RadioField, SelectField
from wtforms.validators import InputRequired

from portal.accounts.rules import MIN_PASSWORD_LENGTH, Role
from portal.core.i18n import _, lazy
from portal.web.fields import CheckboxesField, EmailField, Form, LineField, SecretField, choices, optional_id

PASSWORD_HINT = lazy("At least %(least)d characters. A phrase is easy to remember.", least=MIN_PASSWORD_LENGTH)
NOTICE_HINT = lazy("Optional. This affiliation's notices go there instead of to the account's address.")


class LoginForm(Form):
    email = EmailField(lazy("E-mail"), [InputRequired()], render_kw={"autocomplete": "username"})
    password = SecretField(lazy("Password"), [InputRequired()], render_kw={"autocomplete": "current-password"})


class SetupForm(Form):
    organization = LineField(lazy("Name of the business"), [InputRequired()])
    name = LineField(lazy("Your name"), [InputRequired()])
    email = EmailField(lazy("E-mail"), [InputRequired()])
    password = SecretField(lazy("Password"), [InputRequired()], description=PASSWORD_HINT)


class ForgotPasswordForm(Form):
    email = EmailField(lazy("E-mail"), [InputRequired()], render_kw={"autocomplete": "username"})


class NewPasswordForm(Form):
    password = SecretField(lazy("New password"), [InputRequired()], description=PASSWORD_HINT)


class CodeForm(Form):
    code = LineField(
        lazy("Code"),
        [InputRequired()],
        description=lazy("The six digits in your authenticator app, or one of your recovery codes."),
        render_kw={"autocomplete": "one-time-code"},
    )


class CurrentPasswordForm(Form):
    current_password = SecretField(
        lazy("Your current password"), [InputRequired()], render_kw={"autocomplete": "current-password"}
    )


class PasswordAndCodeForm(CurrentPasswordForm, CodeForm):
    pass


class TurnOnForm(CurrentPasswordForm):
    code = LineField(
        lazy("Code shown by the app"),
        [InputRequired()],
        render_kw={"autocomplete": "one-time-code", "inputmode": "numeric"},
    )


class ChangePasswordForm(CurrentPasswordForm):
    password = SecretField(lazy("New password"), [InputRequired()], description=PASSWORD_HINT)


class ChangeEmailForm(CurrentPasswordForm):
    email = EmailField(lazy("New e-mail"), [InputRequired()])


class NameForm(Form):
    name = LineField(lazy("Your name"), [InputRequired()])


class OrganizationForm(Form):
    name = LineField(lazy("Name of the business"), [InputRequired()])


class ShopsField(CheckboxesField):
    def __init__(self, **options: Any) -> None:
        super().__init__(lazy("Only these shops"), **options)

    def offer(self, shops: Mapping[str, str], kept: Iterable[str], *, may_be_empty: bool) -> None:
        """A removed shop that is `kept` stays ticked: without it, the person might come to have every shop."""
        self.choices = choices({each: _("%(id)s (removed shop)", id=each) for each in kept} | dict(shops))
        self.description = (
            _("The person sees only their customers, messages and figures. With none ticked, the whole chain's.")
            if may_be_empty
            else _("The person sees only their customers, messages and figures.")
        )


class ShopsForm(Form):
    company_ids = ShopsField()


class NoticeEmailForm(Form):
    notice_email = EmailField(lazy("E-mail for notices"), description=NOTICE_HINT)


class InvitationForm(Form):
    email = EmailField(lazy("E-mail"), [InputRequired()], description=lazy("The person signs in with it."))
    name = LineField(lazy("Name (optional)"), description=lazy("Somebody who already has an account keeps their own."))
    role = RadioField(
        lazy("Role"),
        coerce=Role,
        description=lazy(
            "A viewer only reads. Staff also edit and import contacts. An administrator does everything"
            " in the organization."
        ),
    )
    organization = SelectField(
        lazy("Organization"), coerce=optional_id, description=lazy("A system administrator has none.")
    )
    company_ids = ShopsField()
    notice_email = EmailField(lazy("E-mail for notices"), description=NOTICE_HINT)

    def offer(self, roles: list[Role], organizations: dict[int, str]) -> None:
        self.role.choices = choices({role.value: role.label for role in roles})
        if Role.SYSTEM_ADMINISTRATOR in roles:
            self.organization.choices = choices({"": "—", **organizations})
        else:
            del self.organization
