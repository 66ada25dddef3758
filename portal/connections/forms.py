import re
from typing import Any

from wtforms import BooleanField, ValidationError
from wtforms.validators import InputRequired, Optional, Regexp

from portal.connections.models import Connection
from portal.connections.rules import MAX_ID_LENGTH, ConnectionDraft
from portal.core.i18n import _, lazy
from portal.core.text import one_line
from portal.web.fields import EmailField, Form, LineField, ParagraphField, SecretField

_SHOP = re.compile(rf"([^=]{{1,{MAX_ID_LENGTH}}}?) ?= ?(.{{1,120}})")


class ConnectionForm(Form):
    active = BooleanField(
        lazy("Connection active"),
        default=True,
        description=lazy("While inactive, events are refused and messages wait."),
    )
    rb_aces_id = LineField(lazy("RB access (ACES_ID)"), [InputRequired()], max_length=MAX_ID_LENGTH)
    shops = ParagraphField(
        lazy("Shops"),
        [InputRequired()],
        max_length=50_000,
        description=lazy(
            "One per line: its EMP_ID, an equals sign, and the name that customers know. Example: 1 = Loja Centro"
        ),
    )
    base_url = LineField(
        lazy("RB's base URL (optional)"),
        [Optional(), Regexp(r"https?://\S+$", message=lazy("Start it with https:// or http://."))],
        max_length=500,
    )
    token = SecretField(
        lazy("RB token (optional)"),
        description=lazy(
            "Stored encrypted and never shown. Leave it empty to keep the current one. Journeys do not use it."
        ),
    )
    technical_contact_name = LineField(lazy("Technical contact at RB (optional)"))
    technical_contact_email = EmailField(lazy("Their e-mail (optional)"))

    @classmethod
    def editing(cls, connection: Connection | None, **options: Any) -> "ConnectionForm":
        shops = connection.companies if connection else {}
        return cls(
            obj=connection,
            shops="\n".join(f"{company_id} = {name}" for company_id, name in sorted(shops.items())),
            **options,
        )

    def validate_shops(self, field: ParagraphField) -> None:
        self._companies: dict[str, str] = {}
        for number, line in enumerate(map(one_line, field.text.splitlines()), 1):
            shop = _SHOP.fullmatch(line)
            if line and shop is None:
                raise ValidationError(_("Line %(line)d should look like 1 = Loja Centro.", line=number))
            if shop and self._companies.setdefault(shop[1], shop[2]) != shop[2]:
                raise ValidationError(_("Line %(line)d repeats an EMP_ID.", line=number))

    def draft(self, same_rb: bool = False) -> ConnectionDraft:
        return ConnectionDraft(
            self.rb_aces_id.text,
            self._companies,
            self.active.data,
            self.base_url.text,
            self.technical_contact_name.text,
            self.technical_contact_email.text,
            self.token.text,
            same_rb,
        )


class ResumeForm(Form):
    drop_overdue = BooleanField(lazy("Drop the overdue messages instead of sending them"))
