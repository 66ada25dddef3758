from wtforms import RadioField, SelectField
from wtforms.validators import InputRequired

from portal.accounts.rules import MIN_PASSWORD_LENGTH, Role
from portal.core.i18n import lazy
from portal.web.fields import EmailField, Form, LineField, SecretField, choices, optional_id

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
    notice_email = EmailField(lazy("E-mail for notices"), description=NOTICE_HINT)

    def offer(self, roles: list[Role], organizations: dict[int, str]) -> None:
        self.role.choices = choices({role.value: role.label for role in roles})
        if Role.SYSTEM_ADMINISTRATOR in roles:
            self.organization.choices = choices({"": "—", **organizations})
        else:
            del self.organization
